"""`gwastool evaluate`"""

from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import command, option, request_of
from gwastool.cli.options import FRACTION, POSITIVE, Number, choice, file_option
from gwastool.settings.requests import EvaluateRequest
from gwastool.settings.simulation import Scoring

_DISTANCE = click.IntRange(0, 10**12)


@command(
    "gwastool evaluate --truth sim.truth.tsv --results run --bfile panel\n"
    "gwastool evaluate --truth sim.truth.tsv --results MBLASSO=run --results GEMMA=output/ --out both"
)
@file_option("Input", "--truth", "The QTNs of each trait, as `simulate` writes them.", required=True)
@option(
    "Input",
    "--results",
    multiple=True,
    required=True,
    metavar="[LABEL=]PATH",
    help="A run's prefix, a table with trait, chromosome and position, or a folder or quoted pattern of "
    "GEMMA's files, each named after its trait. Repeat it to compare runs.",
)
@options.genotypes
@option(
    "Calls",
    "--rule",
    type=choice("calibrated", "published", "both"),
    help="Which calls of mblasso and tslrf to score. Without it, those that the run reported.",
)
@option("Calls", "--lod", type=Number(0), metavar="X", help="Score mblasso's published rule at this LOD.")
@option(
    "Calls", "--top", type=POSITIVE, metavar="N", help="Score tslrf's published rule with this many SNPs."
)
@option(
    "Calls",
    "--p-threshold",
    type=FRACTION,
    metavar="P",
    help="Largest P of a call in other programs' tables. Without it, Bonferroni's for a whole scan.",
)
@option(
    "Scoring",
    "--window",
    type=_DISTANCE,
    default=Scoring.window,
    metavar="BP",
    help="A call this near finds a QTN.",
)
@option(
    "Scoring",
    "--locus-window",
    type=_DISTANCE,
    default=Scoring.locus_window,
    metavar="BP",
    help="A call this near finds its locus.",
)
@option(
    "Scoring",
    "--locus-r2",
    type=FRACTION,
    default=Scoring.locus_r2,
    metavar="X",
    help="So does one on its chromosome at a higher r2, given the genotypes.",
)
@option(
    "Scoring",
    "--tested",
    type=POSITIVE,
    metavar="N",
    help="SNPs tested, for the type I error of a bare list of calls. Without it, those of the genotypes.",
)
@option(
    "Output",
    "--out",
    type=click.Path(readable=False, allow_dash=True),
    metavar="PREFIX",
    help="Start of the output files' names; - prints the table. Without it, the first run's prefix.",
)
@options.force
@options.plot
@options.quiet
@options.threads
def evaluate(**values: Any) -> None:
    """Score runs against known causes.

    Writes power, false calls and effect error to PREFIX.evaluation.tsv, and for several runs, paired
    t tests to PREFIX.comparison.tsv.
    """
    tunes_published = values["lod"] is not None or values["top"] is not None
    request = request_of(EvaluateRequest, rule=values["rule"] or ("published" if tunes_published else None))
    from gwastool.run.commands.evaluate import run_evaluate

    run_evaluate(request)
