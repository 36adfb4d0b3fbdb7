"""Which data to read, and which of it to use."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from gwastool.settings.base import Settings, file, flag, within


class InMemory(str):
    """Stands where a path would, for text that a Python caller holds. The string names it in messages."""

    content: bytes
    is_frame: bool  # whether it is known to be a header and then rows, with tabs and decimal points

    def __new__(cls, name: str, content: bytes, is_frame: bool = False) -> Self:
        self = super().__new__(cls, name)
        self.content, self.is_frame = content, is_frame
        return self


class GenotypeSource(Settings):
    bfile: str | None = file()
    vcf: str | None = file()
    hapmap: str | None = file()

    @property
    def formats(self) -> list[str]:
        """The options that were given."""
        return [flag(name) for name, path in self.as_options().items() if path]

    def conflicts(self) -> Iterator[str]:
        if len(self.formats) > 1:
            yield f"Give one source of genotypes, not both {self.formats[0]} and {self.formats[1]}."


class TraitSource(Settings):
    pheno: tuple[str, ...] = file(())
    pheno_name: tuple[str, ...] = ()
    mpheno: int | None = within(1, default=None)
    transform: Literal["none", "log", "rank"] = "none"
    covar: tuple[str, ...] = file(())
    covar_name: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    kinship: str | None = file()

    def conflicts(self) -> Iterator[str]:
        if self.pheno_name and self.mpheno:
            yield "Choose traits with --pheno-name or with --mpheno, not both."
        for name in ("covar_name", "factor", "numeric"):
            if getattr(self, name) and not self.covar:
                yield f"{flag(name)} has no effect without --covar. Leave it out."


class TableOptions(Settings):
    """What the user settles about tables of samples."""

    id_column: tuple[str, ...] = ()
    duplicates: Literal["error", "mean"] = "error"
    missing: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None

    def with_absolute_paths(self) -> Self:
        choices = (item.rpartition("=") for item in self.id_column)
        return replace(
            self,
            id_column=tuple(f"{Path(path).absolute()}={name}" if path else name for path, _, name in choices),
        )


class Filters(Settings):
    chr: tuple[str, ...] = ()
    extract: tuple[str, ...] = file(())
    exclude: tuple[str, ...] = file(())
    keep: tuple[str, ...] = file(())
    remove: tuple[str, ...] = file(())
    mind: float | None = within(0, 1, default=None)
    geno: float | None = within(0, 1, default=None)
    hwe: float | None = within(0, 1, default=None)
    maf: float | None = within(0, 0.5, default=None)
    min_mac: int | None = within(1, default=None)
    max_het: float | None = within(0, 1, default=None)


ANALYSIS_MAF = 0.01  # the default of the commands that fit models; `qc` and `simulate` have none
