"""What `gwastool report` was asked for."""

from typing import Literal

from gwastool.settings.base import Settings, file


class ReportSettings(Settings):
    format: Literal["png", "pdf"] = "png"
    dpi: int = 300
    trait: tuple[str, ...] = ()
    max_traits: int = 200
    max_loci: int = 10
    highlight: str | None = file()
