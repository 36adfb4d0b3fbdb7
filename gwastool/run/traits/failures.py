"""How a run ends when traits have failed."""

from collections.abc import Mapping
from pathlib import Path

from gwastool.errors import InputError
from gwastool.run.files.outputs import Outputs
from gwastool.settings.requests import STDOUT

_FAILURES_SHOWN = 5
_STATUS_TABLES = {"association": "traits.tsv", "crossval": "crossval.tsv", "predict": "models.tsv"}


def _causes(failures: Mapping[str, str]) -> str:
    shown = [f"{name} ({cause})" for name, cause in list(failures.items())[:_FAILURES_SHOWN]]
    more = f"; and {len(failures) - len(shown)} more" if len(failures) > len(shown) else ""
    return "; ".join(shown) + more


def _has_results(table: Path) -> bool:
    if not table.is_file():
        return False
    with table.open("rb") as rows:
        return any(b"ok" in row.rstrip().split(b"\t")[1:] for row in rows)


def keep_earlier_results(outputs: Outputs, kind: str, failures: Mapping[str, str], remedy: str = "") -> None:
    """Ends a run that would replace results with nothing but failures."""
    table = _STATUS_TABLES[kind]
    if not failures or outputs.prefix == STDOUT or _has_results(outputs.stage(table)):
        return
    if _has_results(outputs.final(table)):
        raise InputError(
            f"Every trait failed, so the earlier results at {outputs.prefix} stay as they are: "
            f"{_causes(failures)}.{remedy}"
        )


def report_failures(failures: Mapping[str, str]) -> None:
    """Ends a run whose other traits are written."""
    if failures:
        count = "1 trait" if len(failures) == 1 else f"{len(failures)} traits"
        raise InputError(f"{count} failed; any others were written: {_causes(failures)}.")
