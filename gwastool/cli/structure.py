"""`gwastool structure`"""

from typing import Any

from gwastool.cli import options
from gwastool.cli.command import command, option, request_of
from gwastool.cli.options import setting
from gwastool.settings.inputs import ANALYSIS_MAF
from gwastool.settings.methods import Model
from gwastool.settings.requests import StructureRequest


@command("gwastool structure --bfile panel --ancestries auto --out panel")
@options.genotypes
@setting("Model", Model, "pcs", "Principal components to write.", default=10)
@options.ancestries
@option(
    "Model", "--no-kinship", is_flag=True, help="Do not write the kinship, which is large for many samples."
)
@options.filters(ANALYSIS_MAF)
@options.out
@options.plot
@options.quiet
@options.threads
@options.seed
def structure(**_: Any) -> None:
    """Kinship, principal components and ancestry.

    Writes PREFIX.kinship.tsv, for --kinship, and PREFIX.pcs.tsv, for --covar. With --ancestries it also
    writes PREFIX.ancestry.tsv, for --covar.
    """
    request = request_of(StructureRequest)
    from gwastool.run.commands.structure import run_structure

    run_structure(request)
