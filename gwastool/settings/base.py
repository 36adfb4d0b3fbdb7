"""How settings are declared, checked, and made from options or turned back into them."""

import math
import numbers
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from gwastool.errors import SettingError


def within(least: float, most: float | None = None, *, default: Any) -> Any:
    """A number's field."""
    return field(default=default, metadata={"least": least, "most": most})


def file(default: Any = None) -> Any:
    """The field of a path, or with the default () of several."""
    return field(default=default, metadata={"file": True})


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Domain:
    """The values that a setting may take."""

    default: Any
    words: tuple[str, ...]
    kinds: tuple[type, ...]
    least: float | None
    most: float | None

    def allows(self, value: Any) -> bool:
        if isinstance(value, str):
            return value in self.words or str in self.kinds
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            of_kind = float in self.kinds or (int in self.kinds and isinstance(value, numbers.Integral))
            least, most = self.least or 0, math.inf if self.most is None else self.most
            return of_kind and math.isfinite(value) and least <= float(value) <= most
        return isinstance(value, self.kinds)

    def __str__(self) -> str:
        span = f"from {self.least or 0:g} " + ("up" if self.most is None else f"to {self.most:g}")
        nouns = {int: f"a whole number {span}", float: f"a number {span}", bool: "True or False", str: "text"}
        return " or ".join([*(nouns[kind] for kind in self.kinds if kind in nouns), *map(repr, self.words)])


def domains(kind: type[Settings]) -> dict[str, Domain]:
    found = {}
    for one in fields(kind):
        is_union = isinstance(one.type, types.UnionType)
        parts = typing.get_args(one.type) if is_union else (one.type,)
        words = [
            word for part in parts if typing.get_origin(part) is Literal for word in typing.get_args(part)
        ]
        kinds = [typing.get_origin(part) or part for part in parts if typing.get_origin(part) is not Literal]
        bounds = one.metadata.get("least"), one.metadata.get("most")
        found[one.name] = Domain(one.default, tuple(words), tuple(kinds), *bounds)
    return found


# Without comparisons and reprs, which nothing needs and every start would pay for.
_as_dataclass = dataclass(frozen=True, kw_only=True, eq=False, repr=False)


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """A subclass is a dataclass, whose fields are named after their options or are settings themselves."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        _as_dataclass(cls)

    @classmethod
    def from_options(cls, options: Mapping[str, Any], **given: Any) -> Self:
        """The options may come from the command line, a Python call or the record of a run."""
        for name, domain in domains(cls).items():
            kind = domain.kinds[0] if domain.kinds else str
            if name in given:
                continue
            if issubclass(kind, Settings):
                given[name] = kind.from_options(options)
            elif kind is tuple and (value := options.get(name)) is not None:
                given[name] = tuple(value) if isinstance(value, list | tuple) else (value,)
            elif name in options and (options[name] is not None or type(None) in domain.kinds):
                given[name] = options[name]
        return cls(**given)

    def _parts(self) -> Iterator[Settings]:
        yield self
        for one in fields(self):
            if isinstance(part := getattr(self, one.name), Settings):
                yield from part._parts()

    def as_options(self, files: bool | None = None) -> dict[str, Any]:
        """With `files`, only those that name files, or only the others."""
        return {
            one.name: value
            for part in self._parts()
            for one in fields(part)
            if not isinstance(value := getattr(part, one.name), Settings)
            and files in (None, "file" in one.metadata)
        }

    def with_absolute_paths(self) -> Self:
        changes: dict[str, Any] = {}
        for one in fields(self):
            if isinstance(value := getattr(self, one.name), Settings):
                changes[one.name] = value.with_absolute_paths()
            elif value and "file" in one.metadata:
                paths = tuple(
                    str(Path(path).absolute()) for path in (value if isinstance(value, tuple) else [value])
                )
                changes[one.name] = paths if isinstance(value, tuple) else paths[0]
        return replace(self, **changes)

    def conflicts(self) -> Iterator[str]:
        """Complaints about values that cannot go together."""
        return iter(())

    def check(self) -> Self:
        for part in self._parts():
            for name, domain in domains(type(part)).items():
                if not domain.allows(value := getattr(part, name)):
                    raise SettingError(f"{flag(name)} must be {domain}, not {value!r}.")
            for complaint in part.conflicts():
                raise SettingError(complaint)
        return self
