"""What must agree for two runs to be parts of one: the version, the settings and the inputs' contents."""

import json
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gwastool import __version__
from gwastool.run.files.checksum import checksum
from gwastool.settings.inputs import Invocation

FILE_OPTIONS = (
    "bfile",
    "vcf",
    "hapmap",
    "pheno",
    "covar",
    "kinship",
    "genes",
    "extract",
    "exclude",
    "keep",
    "remove",
)
_NO_EFFECT_ON_RESULTS = {"out", "force", "quiet", "plot", "threads", "shard", "resume", "scheduler"}

Fingerprint = dict[str, Any]


def _checksum(path: Path) -> str:
    if not path.is_file():
        return f"pipe:{uuid.uuid4()}"  # it can be read only once, so it matches nothing
    return checksum(path)


def fingerprint(invocation: Invocation, inputs: Iterable[Path]) -> Fingerprint:
    """Files count by their contents, so a job may work on a copy."""
    settings = {
        f"--{name.replace('_', '-')}": len(value)
        if isinstance(value, tuple) and name in FILE_OPTIONS
        else bool(value)
        if name in FILE_OPTIONS
        else value
        for name, value in invocation.options.items()
        if name not in _NO_EFFECT_ON_RESULTS
    }
    parts = {
        "version": __version__,
        "command": invocation.command,
        "input files": list(map(_checksum, inputs)),
    }
    as_stored: Fingerprint = json.loads(json.dumps(parts | settings))
    return as_stored


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    return ", ".join(key for key in {**one, **other} if one.get(key) != other.get(key))
