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


GENOTYPE_FORMATS = ("bfile", "vcf", "hapmap", "geno_table", "pfile", "bcf", "file")
MOST_PLOIDY = 12
# The formats that each option is for.
SUITED_FORMATS = {
    "map": ("geno_table",),
    "geno_ids": ("geno_table",),
    "geno_rows": ("geno_table",),
    "geno_coding": ("geno_table",),
    "map_unit": ("geno_table", "file"),
    "dosage": ("vcf", "bcf", "pfile", "geno_table"),
}


class GenotypeSource(Settings):
    bfile: tuple[str, ...] = file(())
    vcf: tuple[str, ...] = file(())
    hapmap: tuple[str, ...] = file(())
    geno_table: tuple[str, ...] = file(())
    pfile: tuple[str, ...] = file(())
    bcf: tuple[str, ...] = file(())
    map: tuple[str, ...] = file(())
    geno_ids: str | None = file()
    geno_rows: Literal["samples", "snps"] | None = None
    geno_coding: tuple[float, ...] = ()  # the numbers for no copy of A1 and for all
    map_unit: Literal["bp", "kb", "mb", "cm"] | None = None
    dosage: bool = False
    ploidy: int | None = within(2, MOST_PLOIDY, default=None)
    file: tuple[str, ...] = file(())  # last, as it hides the function

    @property
    def format(self) -> str:
        """The option that was given, if any."""
        return next((name for name in GENOTYPE_FORMATS if getattr(self, name)), "")

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(getattr(self, self.format, ()))

    def conflicts(self) -> Iterator[str]:
        if len(given := [flag(name) for name in GENOTYPE_FORMATS if getattr(self, name)]) > 1:
            yield f"Give one source of genotypes, not both {given[0]} and {given[1]}."
        for name, formats in SUITED_FORMATS.items():
            if getattr(self, name) and self.format not in formats:
                yield (
                    f"{flag(name)} has no effect without {' or '.join(flag(one) for one in formats)}. "
                    "Leave it out."
                )
        if self.geno_coding and not (
            len(self.geno_coding) == 2 and self.geno_coding[0] < self.geno_coding[1]
        ):
            yield "--geno-coding takes the numbers of the two homozygotes, the lower first, as in 0,2."


class TraitSource(Settings):
    pheno: tuple[str, ...] = file(())
    pheno_name: tuple[str, ...] = ()
    mpheno: int | None = within(1, default=None)
    transform: Literal["none", "log", "rank"] = "none"
    env: tuple[str, ...] = ()
    design: tuple[str, ...] = ()
    by_env: bool = False
    joint: tuple[str, ...] = ()  # each is NAME=A,B,C
    covar: tuple[str, ...] = file(())
    covar_name: tuple[str, ...] = ()
    factor: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    kinship: str | None = file()

    @property
    def is_trial(self) -> bool:
        return bool(self.env or self.design)

    @property
    def is_joint(self) -> bool:
        return bool(self.joint or (self.env and not self.by_env))

    @property
    def joined(self) -> dict[str, tuple[str, ...]]:
        """The columns of each --joint."""
        parts = (one.partition("=") for one in self.joint)
        return {name.strip(): tuple(filter(None, map(str.strip, rest.split(",")))) for name, _, rest in parts}

    def conflicts(self) -> Iterator[str]:
        if any(not name.isprintable() or not name or len(own) < 2 for name, own in self.joined.items()):
            yield "--joint takes a name and two columns or more, as in --joint height=h2023,h2024."
        if len(self.joined) < len(self.joint):
            yield "Give each --joint its own name."
        for name in ("by_env", "mpheno"):
            if self.joint and getattr(self, name):
                yield f"--joint cannot be combined with {flag(name)}. Leave one out."
        if self.is_trial and not self.pheno:
            yield "--env and --design name columns of --pheno. Give that table."
        if self.by_env and not self.env:
            yield "--by-env needs --env, the columns that make an environment."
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
    sheet: tuple[str, ...] = ()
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
    var_filter: bool = False
    keep: tuple[str, ...] = file(())
    remove: tuple[str, ...] = file(())
    mind: float | None = within(0, 1, default=None)
    geno: float | None = within(0, 1, default=None)
    hwe: float | None = within(0, 1, default=None)
    maf: float | None = within(0, 0.5, default=None)
    min_mac: int | None = within(1, default=None)
    max_het: float | None = within(0, 1, default=None)


ANALYSIS_MAF = 0.01  # the default of the commands that fit models; `qc` and `simulate` have none
