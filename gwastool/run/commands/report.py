"""`gwastool report`, and every command's --plot."""

import logging
import os
from pathlib import Path

from gwastool.errors import InputError
from gwastool.io import results
from gwastool.report.finished import FinishedRun
from gwastool.report.page import Failure, Picture, Section, write_page
from gwastool.run.session import ANY_FIGURE, Session, log, session
from gwastool.settings.report import ReportSettings
from gwastool.settings.requests import STDOUT, ReportRequest
from gwastool.wording import count_of


def _finished_runs(prefix: str) -> dict[str, FinishedRun]:
    if prefix == STDOUT:
        raise InputError("A report is drawn from files, and --out - writes none. Give a prefix.")
    runs = {
        kind: FinishedRun(prefix, record)
        for kind in results.REPORTED_KINDS
        if (record := results.read_record(prefix, kind))
    }
    if runs:
        return runs
    path = Path(prefix)
    folder = path if path.is_dir() else path.parent
    others = sorted(
        {
            str(found).removesuffix(f".{kind}.json")
            for kind in results.REPORTED_KINDS
            for found in folder.glob(f"*.{kind}.json")
        }
    )
    meant = [other for other in others if str(path).startswith(other)][-1:] or others[:3]
    remedy = f"Did you mean {' or '.join(meant)}?" if meant else "Give the --out of a run that has ended."
    raise InputError(
        f"No finished run at {prefix}: there is no {prefix}.association.json or the like. {remedy}"
    )


def _prepare_matplotlib(run: Session) -> None:
    """Without a writable home, it would leave a font cache in the temporary folder on every run."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    if not os.access(os.environ.get("HOME", ""), os.W_OK):
        os.environ.setdefault("MPLCONFIGDIR", str(run.outputs.folder / "new.matplotlib"))


def _draw(
    run: Session, runs: dict[str, FinishedRun], settings: ReportSettings, threads: int
) -> list[Failure]:
    _prepare_matplotlib(run)
    from gwastool.report import association, evaluation, qc, structure
    from gwastool.report.gallery import Gallery

    if "association" in runs:
        association.named_traits(runs["association"], settings)  # a typing slip keeps the last report
    folder = run.outputs.folder / "new.plots"
    folder.mkdir(exist_ok=True)
    gallery = Gallery(folder, settings)
    builders = {
        "association": lambda finished: association.sections(finished, gallery, threads),
        "qc": lambda finished: [qc.section(finished, gallery)],
        "structure": lambda finished: [structure.section(finished, gallery)],
        "evaluate": lambda finished: [evaluation.section(finished, gallery)],
    }
    page = Section(Path(run.outputs.prefix).name, "top")
    for kind, finished in runs.items():
        page.blocks += builders[kind](finished)

    pictures = [block for block in page.walk() if isinstance(block, Picture)]
    for picture in pictures:
        run.outputs.stage(f"plots/{picture.file}")
    write_page(page, run.outputs.final("plots").name, run.outputs.stage("report.html"))
    log.info("Drew %s in %s", count_of(len(pictures), "figure"), run.outputs.final("plots"))
    failures = [block for block in page.walk() if isinstance(block, Failure)]
    for failure in failures:
        log.debug("%s", failure.text)
    return failures


def draw_report(request: ReportRequest) -> None:
    """Report on every finished run at the prefix."""
    runs = _finished_runs(request.out)
    with session(request, "report", ["report.html", ANY_FIGURE], []) as run:
        run.facts["describes"] = list(runs)
        failures = _draw(run, runs, request.report, request.threads)
    if failures:
        raise InputError(
            f"{failures[0].text}\nThe tables and the other figures are complete; "
            f"{run.outputs.final('report.log')} lists {count_of(len(failures), 'failure')}."
        )
