"""Multi-locus genome-wide association. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

from gwastool.errors import InputError
from gwastool.version import __version__ as __version__

if TYPE_CHECKING:
    from gwastool.api import Result, genotypes_from_array, lmm, mblasso, read_genotypes, read_traits, tslrf

__all__ = [
    "InputError",
    "Result",
    "genotypes_from_array",
    "lmm",
    "mblasso",
    "read_genotypes",
    "read_traits",
    "tslrf",
]


def __getattr__(name: str) -> Any:
    """The numerical libraries load on first use, so that `import gwastool` and `--help` stay quick."""
    if name in __all__:
        return getattr(importlib.import_module("gwastool.api"), name)
    raise AttributeError(f"module 'gwastool' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
