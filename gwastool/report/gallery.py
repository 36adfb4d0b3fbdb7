"""Saves figures under safe names, and makes the small copies that the page holds."""

import hashlib
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from gwastool.errors import pass_on_interrupt
from gwastool.io.positions import Unit, shown
from gwastool.report import style
from gwastool.report.page import Failure, Picture
from gwastool.schema import Table
from gwastool.settings.report import ReportSettings

_PREVIEW_DPI = 150
_SCREEN_PIXELS_PER_INCH = 112


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """A different stem for each name, also where the file system ignores case."""
    spellings = Counter(name.lower() for name in names)

    def stem(name: str) -> str:
        unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        plain = re.sub(r"[^\w.-]+|^[.-]+|\.\.+", "_", unaccented)[:80]
        if plain == name and spellings[name.lower()] == 1:
            return plain
        # No unchanged name holds a `~`.
        return f"{plain.strip('_.-') or 'trait'}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"

    return {name: stem(name) for name in names}


def _pixels(figure: Figure, dpi: int) -> Image.Image:
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def _preview(image: Image.Image, dpi: int) -> bytes:
    small = image.reduce(max(1, dpi // _PREVIEW_DPI)).quantize(128, Image.Quantize.FASTOCTREE)
    # Quantising averages the background with its palest neighbours, which would show as a grey box.
    small.putpalette([255 if level > 250 else level for level in small.getpalette() or []])
    small.save(encoded := io.BytesIO(), "png")
    return encoded.getvalue()


@dataclass(frozen=True)
class Gallery:
    folder: Path
    settings: ReportSettings
    name: str  # of the report's prefix
    tables: dict[Table, pl.DataFrame] = field(default_factory=dict)  # to write beside the page

    def add_table(self, table: Table, rows: pl.DataFrame, unit: Unit) -> None:
        self.tables[table] = shown(rows, unit, ("START", "END"))

    def add(self, name: str, caption: str, draw: Callable[[], Figure], detail: int = 0) -> Picture | Failure:
        """Draw and save one figure. Only trouble with the disk is raised, so the other figures go on."""
        file = f"{name}.{self.settings.format}"
        try:
            style.apply()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
                figure = draw()
                preview = self._save(figure, self.folder / file)
        except OSError:
            raise
        except Exception as error:
            pass_on_interrupt(error)
            cause = str(error).partition("\n")[0] or type(error).__name__
            return Failure(f"Could not draw {file}: {cause}")
        width, height = figure.get_size_inches() * _SCREEN_PIXELS_PER_INCH
        return Picture(file, caption, preview, (round(width), round(height)), detail)

    def _save(self, figure: Figure, path: Path) -> bytes:
        dpi = self.settings.dpi
        if self.settings.format == "pdf":
            figure.savefig(path, dpi=dpi, metadata={"CreationDate": None})
            return _preview(_pixels(figure, _PREVIEW_DPI), _PREVIEW_DPI)
        image = _pixels(figure, dpi)
        image.save(path, dpi=(dpi, dpi), compress_level=3)
        return _preview(image, dpi)
