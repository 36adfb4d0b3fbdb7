"""`gwastool structure`"""

from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import command, invocation_with_genotypes, option


@command("gwastool structure --bfile panel --ancestries auto --out panel")
@options.genotypes
@option(
    "Model",
    "--pcs",
    type=click.IntRange(min=0),
    default=10,
    metavar="N",
    help="Principal components to write.",
)
@options.ancestries
@option(
    "Model", "--no-kinship", is_flag=True, help="Do not write the kinship, which is large for many samples."
)
@options.filters(maf=0.01)
@options.out
@options.plot
@options.quiet
@options.threads
@options.seed
def structure(**values: Any) -> None:
    """Kinship, principal components and ancestry.

    Writes PREFIX.kinship.tsv, for --kinship, and PREFIX.pcs.tsv, for --covar. With --ancestries it also
    writes PREFIX.ancestry.tsv, for --covar.
    """
    if values["no_kinship"] and not values["pcs"] and not values["ancestries"]:
        raise click.UsageError("--no-kinship with --pcs 0 leaves nothing to write. Add --ancestries.")
    if values["plot"] and values["out"] == "-":
        raise click.UsageError("--plot needs files. Give --out a prefix.")
    request = invocation_with_genotypes()
    from gwastool.run.commands.structure import run_structure

    run_structure(request)
