"""The options that commands share, each defined once."""

import math
from collections.abc import Callable
from typing import Any

import click

from gwastool.cli.command import Decorator, combine, option
from gwastool.settings.base import Settings, domains, flag
from gwastool.settings.inputs import Filters, GenotypeSource, TableOptions, TraitSource
from gwastool.settings.methods import Model


class Names(click.ParamType[Any]):
    name = "A,B"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, ...]:
        if isinstance(value, tuple):
            return value
        return tuple(name.strip() for name in value.split(",") if name.strip()) or ("",)


class CountOr(click.ParamType[Any]):
    """A positive whole number, or one word."""

    def __init__(self, word: str) -> None:
        self.word, self.name = word, f"N|{word}"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if str(value).lower() == self.word:
            return self.word
        if not str(value).isdecimal() or int(value) < 1:
            self.fail(f"{value!r} is neither a positive whole number nor '{self.word}'.", param, ctx)
        return int(value)


class Number(click.FloatRange):
    """A range that NaN and infinity do not slip through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


def choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


def setting(group: str, settings: type[Settings], name: str, help: str, **attributes: Any) -> Decorator:
    """The option for a field, with its default and the values that it allows."""
    domain = domains(settings)[name]
    if bool in domain.kinds:
        return option(group, flag(name), is_flag=True, help=help)
    if float in domain.kinds:
        usual = {"type": Number(domain.least, domain.most), "metavar": "X"}
    elif int not in domain.kinds:
        usual = {"type": choice(*domain.words)}
    elif domain.words:
        usual = {"type": CountOr(*domain.words)}
    else:
        usual = {"type": click.IntRange(domain.least, domain.most), "metavar": "N"}  # type: ignore[arg-type]
    return option(group, flag(name), help=help, **{"default": domain.default, **usual, **attributes})


def names_option(group: str, name: str, help: str) -> Decorator:
    """Repeats add up."""
    return option(
        group, name, type=Names(), multiple=True, callback=lambda _c, _p, lists: sum(lists, ()), help=help
    )


def file_option(group: str, name: str, help: str, **attributes: bool) -> Decorator:
    """Readers report a missing file, as bad input rather than wrong usage."""
    return option(group, name, type=click.Path(readable=False), metavar="FILE", help=help, **attributes)


def files_option(group: str, name: str, help: str) -> Decorator:
    return file_option(group, name, f"{help} May be repeated.", multiple=True)


FRACTION = Number(0, 1)
POSITIVE = click.IntRange(min=1)


def genotype_files(name: str, metavar: str, help: str) -> Decorator:
    return option(
        "Genotypes", name, type=click.Path(readable=False), metavar=f"{metavar}...", multiple=True, help=help
    )


def each_as(kind: click.ParamType[Any]) -> Callable[[click.Context, click.Parameter, Any], tuple[Any, ...]]:
    """The callback of an option of `Names`."""
    return lambda context, parameter, words: tuple(
        kind.convert(word, parameter, context) for word in words or ()
    )


genotypes = combine(
    genotype_files(
        "--bfile", "PREFIX", "PLINK bed/bim/fam. Several files of any one format are joined by sample."
    ),
    genotype_files("--vcf", "FILE", "VCF, plain or gzipped."),
    genotype_files("--hapmap", "FILE", "HapMap, plain or gzipped."),
    genotype_files(
        "--geno-table", "FILE", "Table of numbers or letters, with a row for each sample or each SNP."
    ),
    genotype_files("--pfile", "PREFIX", "PLINK 2 pgen/pvar/psam."),
    genotype_files("--bcf", "FILE", "BCF."),
    genotype_files("--file", "PREFIX", "PLINK ped/map."),
    genotype_files("--map", "FILE", "Names, chromosomes and positions of a table's SNPs."),
    file_option("Genotypes", "--geno-ids", "Names of a table's samples, in its order."),
    setting("Genotypes", GenotypeSource, "geno_rows", "What a table's rows are, if in doubt."),
    option(
        "Genotypes",
        "--geno-coding",
        type=Names(),
        callback=each_as(Number(-3, 12)),
        metavar="LOW,HIGH",
        help=(
            "A table's numbers for the two homozygotes, if in doubt. Whole numbers outside them are missing."
        ),
    ),
    setting("Genotypes", GenotypeSource, "map_unit", "The unit of the positions, if in doubt."),
    setting("Genotypes", GenotypeSource, "dosage", "Prefer a VCF's DS or GP to its GT."),
    setting(
        "Genotypes", GenotypeSource, "ploidy", "Copies of each chromosome. Without it, as the calls show."
    ),
)

traits = combine(
    files_option("Traits", "--pheno", "Table of traits; without one, those of the .fam."),
    names_option("Traits", "--pheno-name", "Traits to use. Without it, every column of measurements."),
    setting("Traits", TraitSource, "mpheno", "Use the Kth trait alone.", metavar="K"),
    option(
        "Traits",
        "--sheet",
        multiple=True,
        metavar="NAME",
        help="The sheet of a workbook. Repeat it to give each workbook its own.",
    ),
    names_option(
        "Traits", "--env", "In a table of plots, the columns that make an environment, such as site,year."
    ),
    names_option("Traits", "--design", "The factors within an environment, such as rep,block."),
    setting("Traits", TraitSource, "by_env", "Analyse each environment alone, in place of all together."),
    setting("Traits", TableOptions, "duplicates", "What to do with a sample that has several rows."),
    names_option(
        "Traits",
        "--missing",
        "Words that mean missing, or numbers in place of -9, -999 and the like; NA for no number. "
        "COLUMN=CODE replaces all the usual codes in one column, so that with region= even NA is a level.",
    ),
    setting("Traits", TableOptions, "decimal", "The tables' decimal mark, if in doubt."),
)

transform = setting("Traits", TraitSource, "transform", "Analyse the natural log, or rank-normal scores.")

ancestries = setting(
    "Model",
    Model,
    "ancestries",
    "Ancestry proportions of N populations (ADMIXTURE model); auto picks 1-5 by cross-validation.",
)

covariates = combine(
    files_option("Model", "--covar", "Table of covariates."),
    names_option("Model", "--covar-name", "Covariates to use. Without it, all."),
    names_option(
        "Model", "--factor", "Covariates that name groups. Text does, and whole numbers that fit better so."
    ),
    names_option("Model", "--numeric", "Covariates that are amounts, with one slope."),
)
model = combine(
    covariates,
    setting("Model", Model, "pcs", "Principal components to add."),
    ancestries,
    file_option(
        "Model", "--kinship", "Kinship matrix (GEMMA, GCTA, PLINK or labelled), in place of our own."
    ),
)


def filters(maf: float | None, testing: bool = False) -> Decorator:
    verb, rest = ("Test only", " The kinship still uses the others.") if testing else ("Keep", "")
    return combine(
        names_option("Filters", "--chr", f"{verb} these chromosomes, such as 1-5,X.{rest}"),
        files_option("Filters", "--extract", f"{verb} the SNPs listed.{rest}"),
        files_option("Filters", "--exclude", "Drop the SNPs listed."),
        setting("Filters", Filters, "var_filter", "Drop sites whose FILTER is not PASS."),
        files_option("Filters", "--keep", "Keep the samples listed."),
        files_option("Filters", "--remove", "Drop the samples listed."),
        option(
            "Filters",
            "--id-column",
            multiple=True,
            metavar="[FILE=]NAME",
            help="Name or number of the column of sample IDs in a table or list, if in doubt; none if its "
            "rows follow the genotypes. May be repeated.",
        ),
        setting("Filters", Filters, "mind", "Drop samples with more than this share of calls missing."),
        setting("Filters", Filters, "geno", "Drop SNPs with more than this share of calls missing."),
        setting("Filters", Filters, "hwe", "Drop SNPs whose Hardy-Weinberg P is lower."),
        setting("Filters", Filters, "maf", "Drop SNPs whose minor allele is rarer.", default=maf),
        setting("Filters", Filters, "min_mac", "Drop SNPs with fewer minor alleles."),
        setting("Filters", Filters, "max_het", "Drop SNPs with more than this share of calls heterozygous."),
    )


force = option(
    "Output", "--force", is_flag=True, help="Replace files that were changed, or are not this command's."
)
out = combine(
    option(
        "Output",
        "--out",
        type=click.Path(readable=False, allow_dash=True),
        required=True,
        metavar="PREFIX",
        help="Start of the output files' names; - prints the main table and writes no file.",
    ),
    force,
)
quiet = option("Output", "--quiet", is_flag=True, help="Show warnings and errors only.")
plot = option("Output", "--plot", is_flag=True, help="Also draw the figures and the HTML report.")
threads = option(
    "Running",
    "--threads",
    type=POSITIVE,
    metavar="N",
    help="Threads. Without it, the CPUs allocated to this job.",
)
seed = setting("Running", Model, "seed", "Random seed.")
