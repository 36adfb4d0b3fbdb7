from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import command, option, request_of
from gwastool.settings.report import ReportSettings
from gwastool.settings.requests import ReportRequest


@command("gwastool report results\ngwastool report results --trait height,yield --format pdf")
@click.argument("out", metavar="PREFIX", type=click.Path(readable=False))
@option(
    "Traits",
    "--trait",
    multiple=True,
    metavar="A,B",
    help="Draw these traits alone. May be repeated.",
)
@option(
    "Traits",
    "--max-traits",
    type=click.IntRange(min=0),
    default=ReportSettings.max_traits,
    metavar="N",
    help="Without --trait, draw this many: those with the strongest calls.",
)
@option(
    "Traits",
    "--max-loci",
    type=click.IntRange(min=0),
    default=ReportSettings.max_loci,
    metavar="N",
    help="Draw close-ups of each trait's N strongest calls.",
)
@option(
    "Output",
    "--format",
    type=options.choice("png", "pdf"),
    default=ReportSettings.format,
    help="Of the figures.",
)
@option(
    "Output",
    "--dpi",
    type=click.IntRange(72, 1200),
    default=ReportSettings.dpi,
    metavar="N",
    help="Resolution of a PNG, and of the dense points in a PDF.",
)
@options.force
@options.quiet
@options.threads
def report(**_: Any) -> None:
    """Draw the figures and one HTML page for a finished run.

    PREFIX is the --out of mblasso, tslrf, lmm, qc, structure or evaluate. Writes PREFIX.report.html, and the
    figures in PREFIX.plots/, in place of an earlier report's.
    """
    request = request_of(ReportRequest)
    from gwastool.run.commands.report import draw_report

    draw_report(request)
