"""What `gwastool report` was asked for. `--help` imports this file, so it imports nothing slow."""

from dataclasses import dataclass
from typing import Literal

from gwastool.settings.inputs import Settings


@dataclass(frozen=True)
class ReportSettings(Settings):
    format: Literal["png", "pdf"] = "png"
    dpi: int = 300
    trait: tuple[str, ...] = ()
    max_traits: int = 200
    max_loci: int = 10
