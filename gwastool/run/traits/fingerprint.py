"""What must agree for two runs to be parts of one: the version, the settings and the inputs' contents."""

import json
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gwastool.run.files.checksum import checksum
from gwastool.settings.base import flag
from gwastool.settings.requests import Request
from gwastool.version import __version__

_NO_EFFECT_ON_RESULTS = {"out", "force", "quiet", "plot", "threads", "shard", "resume", "scheduler"}

Fingerprint = dict[str, Any]


def _checksum(path: Path) -> str:
    if not path.is_file():
        return f"pipe:{uuid.uuid4()}"  # it can be read only once, so it matches nothing
    return checksum(path)


def fingerprint(request: Request, inputs: Iterable[Path]) -> Fingerprint:
    """Files count by their contents, so a job may work on a copy."""
    options = request.as_options(files=False)
    options["id_column"] = [Path(item).name for item in options["id_column"]]
    for name, paths in request.as_options(files=True).items():
        options[name] = len(paths) if isinstance(paths, tuple) else bool(paths)
    settings = {flag(name): value for name, value in options.items() if name not in _NO_EFFECT_ON_RESULTS}
    parts = {
        "version": __version__,
        "command": request.command,
        "input files": list(map(_checksum, inputs)),
    }
    as_stored: Fingerprint = json.loads(json.dumps(parts | settings))
    return as_stored


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    return ", ".join(key for key in {**one, **other} if one.get(key) != other.get(key))
