"""Small pieces of messages."""

import difflib
import itertools
from collections.abc import Iterable, Sequence


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Iterable[str], most: int = 4) -> str:
    """A few names for a message."""
    shown = [name[:40] for name in itertools.islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(name: str, names: Sequence[str]) -> str:
    by_folded = {other.casefold(): other for other in names}
    close = difflib.get_close_matches(name.casefold(), by_folded, 1)
    return f"Did you mean {by_folded[close[0]]!r}?" if close else f"It has: {some_of(names, 8)}"


def listed_name(name: str) -> str:
    """As it stands in a cell that lists names between commas."""
    return name.replace(",", ";")
