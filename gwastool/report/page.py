"""The HTML page: what it can hold, and writing it."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import jinja2

from gwastool.version import __version__

# Bytes of pictures. Base64 adds a third, which leaves the page small enough to mail.
PICTURE_BUDGET = 17_000_000
_LONG_WORD = re.compile(r"[^\s\N{EN DASH}]{15}")


@dataclass
class Text:
    text: str
    command: str = ""
    kind: str = "text"  # or "note"


@dataclass
class Failure:
    """Stands where a figure or a section could not be made."""

    text: str
    kind = "failure"


@dataclass
class Picture:
    file: str
    caption: str
    preview: bytes | None  # a PNG; without one, the page links to the file
    size: tuple[int, int]  # CSS pixels
    detail: int  # the highest are the first to leave a page that is too large
    kind = "picture"


class Link(NamedTuple):
    text: str
    target: str


Cell = str | float | Link | None


@dataclass
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    kind = "table"

    @property
    def numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [not any(isinstance(row[column], str | Link) for row in self.rows) for column in columns]


@dataclass
class References:
    works: Sequence[Link]
    kind = "references"


@dataclass
class Section:
    title: str
    anchor: str
    blocks: list[Block] = field(default_factory=list)
    kind = "section"

    def walk(self) -> Iterator[Block]:
        for block in self.blocks:
            yield block
            if isinstance(block, Section):
                yield from block.walk()


Block = Text | Failure | Picture | Table | References | Section


def number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    whole = isinstance(value, int) or value == 0 or 99.95 <= abs(value) < 1e12
    return f"{round(value):,}" if whole else f"{value:#.3g}"


def _keep_within_budget(page: Section) -> None:
    pictures = [block for block in page.walk() if isinstance(block, Picture)]
    used = 0
    for picture in sorted(pictures, key=lambda picture: picture.detail):
        used += len(picture.preview or b"")
        if used > PICTURE_BUDGET:
            picture.preview = None


def write_page(page: Section, plots_folder: str, path: Path) -> None:
    """`plots_folder` is the name of the folder beside the page that holds the figures."""
    _keep_within_budget(page)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gwastool.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.tests["link"] = lambda cell: isinstance(cell, Link)
    environment.tests["unbroken"] = lambda cell: isinstance(cell, str) and bool(_LONG_WORD.search(cell))
    folder = quote(plots_folder, errors="surrogateescape")
    stream = environment.get_template("report.html").stream(page=page, folder=folder, version=__version__)
    stream.dump(str(path), "utf-8", errors="replace")
