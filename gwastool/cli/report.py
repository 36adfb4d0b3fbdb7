from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import command, option, request_of
from gwastool.settings.report import ReportSettings
from gwastool.settings.requests import ReportRequest


@command(
    "gwastool report results\ngwastool report results --trait height,yield --format pdf\ngwastool report "
    "by_mblasso by_tslrf by_lmm --out methods"
)
@click.argument("runs", metavar="PREFIX...", nargs=-1, required=True, type=click.Path(readable=False))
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
@options.file_option(
    "Traits", "--highlight", "Mark these candidate genes: a list of names or IDs, or BED, GFF3 or GTF."
)
@option(
    "Output",
    "--out",
    type=click.Path(readable=False),
    metavar="PREFIX",
    help="Start of the report's file names. Without it, the run's; for several, their names joined by -.",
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

    PREFIX is the --out of mblasso, tslrf, lmm, predict, crossval, qc, structure or evaluate. Writes
    PREFIX.report.html, and the figures in PREFIX.plots/, in place of an earlier report's.

    Several runs of mblasso, tslrf or lmm are set side by side, with a row for each locus.
    """
    request = request_of(ReportRequest)
    from gwastool.run.commands.report import draw_report

    draw_report(request)
