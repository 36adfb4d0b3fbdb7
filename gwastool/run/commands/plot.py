"""--plot, without importing the report for runs that lack it."""

from gwastool.settings.requests import ReportRequest, Request


def plot_if_asked(request: Request) -> None:
    """Call it once the run's tables are published."""
    if request.plot:
        from gwastool.run.commands.report import draw_report

        shared = {
            "runs": [request.out],
            "force": request.force,
            "quiet": request.quiet,
            "threads": request.threads,
        }
        draw_report(ReportRequest.of("report", shared))
