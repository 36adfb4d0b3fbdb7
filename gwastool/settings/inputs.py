"""What the user asked for. Fields are named after the options that fill them.

`--help` imports this file, so it imports nothing slow.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Settings:
    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})


@dataclass(frozen=True)
class Invocation:
    """A command with all its options, defaults included."""

    command: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class GenotypeSource(Settings):
    bfile: str | None = None
    vcf: str | None = None
    hapmap: str | None = None


@dataclass(frozen=True)
class TraitSource(Settings):
    pheno: tuple[str, ...] = ()
    pheno_name: tuple[str, ...] = ()
    mpheno: int | None = None
    transform: Literal["none", "log", "rank"] = "none"
    covar: tuple[str, ...] = ()
    covar_name: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    kinship: str | None = None


@dataclass(frozen=True)
class TableOptions(Settings):
    """What the user settles about tables of samples."""

    id_column: tuple[str, ...] = ()
    duplicates: Literal["error", "mean"] = "error"
    missing: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None


@dataclass(frozen=True)
class Filters(Settings):
    chr: tuple[str, ...] = ()
    extract: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    mind: float | None = None
    geno: float | None = None
    hwe: float | None = None
    maf: float | None = None
    min_mac: int | None = None
    max_het: float | None = None


@dataclass(frozen=True)
class Analysis(Settings):
    """How one trait is analysed."""

    pcs: int = 0
    ancestries: int | Literal["auto"] | None = None
    rule: Literal["calibrated", "published"] = "calibrated"
    alpha: float = 0.05
    test: Literal["scores", "raw"] = "scores"
    screen_size: int | None = None
    scan: bool = False
    seed: int = 1
    # mblasso
    screen: Literal["both", "pearson", "mi", "none"] = "both"
    lod: float = 3.0
    # tslrf
    select: Literal["lars", "stepwise", "none"] = "lars"
    trees: int = 500
    mtry: int | Literal["tune"] | None = None
    top: int = 20
    # lmm
    exact: bool = False
    loco: bool = False
