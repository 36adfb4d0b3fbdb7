"""`gwastool qc`"""

from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import command, option, request_of, warn_of_idle
from gwastool.settings.requests import QcRequest


def _pruning(
    context: click.Context, parameter: click.Parameter, given: tuple[str, int, float] | None
) -> tuple[float, bool, int, float] | None:
    """The window, whether it is in kilobases, the step and r2."""
    if not given:
        return None
    text, step, r2 = given
    kb = text.lower().endswith("kb")
    kind: click.ParamType[Any] = options.Number(0, 1e12, min_open=True) if kb else click.IntRange(2, 10**12)
    window = kind.convert(text.lower().removesuffix("kb"), parameter, context)
    if step > (1 if kb else window):
        raise click.BadParameter("the step must be 1 for a window in kb, else at most the window.")
    return window, kb, step, r2


@command("gwastool qc --vcf calls.vcf.gz --mind 0.2 --geno 0.1 --maf 0.05 --pheno traits.csv --out panel")
@options.genotypes
@options.filters(maf=None)
@option(
    "Filters",
    "--indep-pairwise",
    type=(str, options.POSITIVE, options.FRACTION),
    callback=_pruning,
    metavar="WINDOW STEP R2",
    help="Drop one of each pair of SNPs in a window whose r2 is higher, as in 50 5 0.2 or 500kb 1 0.2.",
)
@options.traits
@options.out
@options.plot
@options.quiet
@options.threads
def qc(**values: Any) -> None:
    """Filter and summarise genotypes, and convert them.

    Writes PREFIX.bed, .bim and .fam, or .pgen, .pvar and .psam for dosages and polyploids.
    PREFIX.variants.tsv and .samples.tsv give the statistics of every SNP
    and sample, and why each was removed. With --pheno, PREFIX.phenotypes.tsv summarises the traits.
    """
    if not values["pheno"]:
        if values["pheno_name"] or values["mpheno"]:
            raise click.UsageError("qc summarises the traits of --pheno alone. Name that file.")
        warn_of_idle(["duplicates", "missing", "decimal", "sheet"], "without --pheno")
    request = request_of(QcRequest)
    from gwastool.run.commands.qc import run_qc

    run_qc(request)
