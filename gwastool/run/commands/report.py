"""`gwastool report`, and every command's --plot."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from gwastool.errors import InputError
from gwastool.io import results
from gwastool.report.finished import FinishedRun
from gwastool.report.page import Failure, Picture, Section, write_page
from gwastool.run.session import ANY_FIGURE, Session, log, session
from gwastool.settings.requests import STDOUT, ReportRequest
from gwastool.wording import count_of

if TYPE_CHECKING:
    from gwastool.report.gallery import Gallery


def _finished_runs(prefix: str) -> dict[str, FinishedRun]:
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


def _sections(runs: dict[str, FinishedRun], gallery: Gallery, threads: int) -> list[Section]:
    from gwastool.report import association, evaluation, prediction, qc, structure

    builders = {
        "association": lambda finished: association.sections(finished, gallery, threads),
        "qc": lambda finished: [qc.section(finished, gallery)],
        "structure": lambda finished: [structure.section(finished, gallery)],
        "evaluate": lambda finished: [evaluation.section(finished, gallery)],
        "crossval": lambda finished: [prediction.crossval(finished, gallery, threads)],
        "predict": lambda finished: [prediction.predict(finished, gallery, threads)],
    }
    return [section for kind, finished in runs.items() for section in builders[kind](finished)]


def _side_by_side(runs: list[dict[str, FinishedRun]], gallery: Gallery) -> list[Section]:
    from gwastool.report import comparison

    for own in runs:
        if "association" not in own:
            raise InputError(
                f"{next(iter(own.values())).prefix} has no run of mblasso, tslrf or lmm to set beside the "
                "others. "
                "Report on it alone."
            )
    return comparison.sections([own["association"] for own in runs], gallery)


def _draw(run: Session, runs: list[dict[str, FinishedRun]], request: ReportRequest) -> list[Failure]:
    _prepare_matplotlib(run)
    from gwastool.report.gallery import Gallery

    folder, name = run.outputs.folder / "new.plots", Path(run.outputs.prefix).name
    folder.mkdir(exist_ok=True)
    gallery = Gallery(folder, request.report, name)
    sections = _side_by_side(runs, gallery) if len(runs) > 1 else _sections(runs[0], gallery, request.threads)
    page = Section(name, "top", [*sections])
    for table, rows in gallery.tables.items():
        run.write_table(table, rows)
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
    """Report on every finished run at one prefix, or on the associations at several."""
    if request.out == STDOUT:
        raise InputError("A report is drawn from files and into files. Give a prefix in place of -.")
    runs, highlight = list(map(_finished_runs, request.runs)), request.report.highlight
    with session(
        request, "report", ["report.html", ANY_FIGURE], [Path(highlight)] if highlight else []
    ) as run:
        run.facts["describes"] = [
            kind for own in runs for kind, one in own.items() if one.prefix == request.out
        ]
        failures = _draw(run, runs, request)
    if failures:
        raise InputError(
            f"{failures[0].text}\nThe tables and the other figures are complete; "
            f"{run.outputs.final('report.log')} lists {count_of(len(failures), 'failure')}."
        )
