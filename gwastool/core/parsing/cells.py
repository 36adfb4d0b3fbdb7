"""Turns lines of genotypes into a palette of their different cells, and each cell's place in it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.parsing.decimals import number_at

_NEWLINE, _SPACE, _QUOTE = b'\n "'
# Numbers in this range are rounded to steps, which three decimals fit exactly. Any other cell is a word.
LOWEST, STEPS = -3, 4000
NUMBERS = (12 - LOWEST) * STEPS + 1
MOST_WORDS = (1 << 16) - NUMBERS
_HASH_BITS = 14
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_USED, _WORDS, _HASHED = range(3)
_FINE, WRONG_WIDTH, TOO_MANY_WORDS = range(3)


class _Palette(NamedTuple):
    entries: Ints  # (2^16, 3): the number's step or -1, and where its first cell starts and ends
    of_step: Ints  # (NUMBERS,): the entry plus 1, or 0
    of_byte: Ints  # (256,): likewise, for cells of one byte
    keys: Any  # (2^_HASH_BITS,): hashes of other cells' text
    of_key: Ints
    sizes: Ints  # (3,)


@inlined
def _is_padding(byte: Any) -> Any:
    return (byte <= _SPACE) | (byte == _QUOTE)


@kernel
def _entry(text: Bytes, start: int, end: int, numbers: bool, palette: _Palette) -> int:
    """Plus 1, for the cell from `start` to `end` of `text`, which has not been met in this spelling."""
    while start < end and _is_padding(text[start]):
        start += 1
    while start < end and _is_padding(text[end - 1]):
        end -= 1
    value, stop = number_at(text, start, True)
    # In a file of commas, the next cell would pass for decimals.
    value, stop = number_at(text, start, False) if stop > end else (value, stop)
    step = np.rint((value - LOWEST) * STEPS)
    step = int(step) if numbers and stop == end and 0 <= step < NUMBERS else -1
    if step >= 0 and palette.of_step[step]:
        return int(palette.of_step[step])
    entry = palette.sizes[_USED]
    palette.entries[entry, 0], palette.entries[entry, 1], palette.entries[entry, 2] = step, start, end
    palette.sizes[_USED] += 1
    if step >= 0:
        palette.of_step[step] = entry + 1
    else:
        palette.sizes[_WORDS] += 1
    return int(entry + 1)


@inlined
def _cell_end(text: Bytes, at: int, separator: int) -> tuple[int, Any]:
    """With a hash of its text. The separator 0 is any white space."""
    key, quoted = np.uint64(1), False
    while True:
        byte = text[np.uint64(at)]
        if byte == _NEWLINE or (not quoted and (byte == separator or (not separator and byte <= _SPACE))):
            return at, key * _MIXER
        quoted ^= byte == _QUOTE
        key, at = key * np.uint64(0x100000001B3) + np.uint64(byte), at + 1


@inlined
def _past_spaces(text: Bytes, at: int) -> int:
    while text[np.uint64(at)] <= _SPACE and text[np.uint64(at)] != _NEWLINE:
        at += 1
    return at


@kernel
def _scan(
    text: Bytes, separator: int, leading: int, numbers: bool, palette: _Palette, places: Ints, cuts: Ints
) -> tuple[int, int]:
    """Fill (lines, width) `places`, and (lines, 2) `cuts` with where each line and its leading cells end.

    Returns the number of whole lines read, and the fault of the next.
    """
    at, quick, last = 0, separator or _SPACE, len(palette.keys) - 1
    of_byte, keys, of_key, sizes = palette.of_byte, palette.keys, palette.of_key, palette.sizes
    for line in range(len(places)):
        row, ended = places[line], False
        cuts[line, 1] = at
        for _ in range(leading):
            at = _cell_end(text, at if separator else _past_spaces(text, at), separator)[0]
            if text[at] == _NEWLINE:
                return line, WRONG_WIDTH
            cuts[line, 1], at = at, at + 1
        for column in range(len(row)):
            if ended:
                return line, WRONG_WIDTH
            known = of_byte[text[np.uint64(at)]]
            if known and text[np.uint64(at + 1)] == quick:
                row[np.uint64(column)], at = known - 1, at + 2
                continue
            start = at if separator else _past_spaces(text, at)
            at, key = _cell_end(text, start, separator)
            if at == start and not separator:
                return line, WRONG_WIDTH
            slot = np.int64(key >> np.uint64(64 - _HASH_BITS))
            while of_key[slot] and keys[slot] != key:
                slot = slot + 1 & last
            known = of_key[slot]
            if not known:
                words, known = sizes[_WORDS], _entry(text, start, at, numbers, palette)
                if sizes[_WORDS] >= MOST_WORDS:
                    return line, TOO_MANY_WORDS
                # Dosages may have any number of spellings, and room must be left for every word.
                if sizes[_WORDS] > words or sizes[_HASHED] < len(keys) // 2:
                    keys[slot], of_key[slot], sizes[_HASHED] = key, known, sizes[_HASHED] + 1
                if at == start + 1 and text[start] > _SPACE:
                    of_byte[text[start]] = known
            row[np.uint64(column)], ended = known - 1, text[np.uint64(at)] == _NEWLINE
            at += not ended
        while text[at] != _NEWLINE:
            if text[at] != separator and not _is_padding(text[at]):
                return line, WRONG_WIDTH
            at += 1
        cuts[line, 0], at = at, at + 1
    return len(places), _FINE


@kernel
def count_places(places: Ints, size: int) -> Ints:
    """(rows, size) uses of each entry of a palette, in each row of `places`."""
    counts = np.zeros((len(places), size), np.int32)
    for row in range(len(places)):
        own, target = places[row], counts[row]
        if size <= 8:  # these passes vectorise
            for entry in range(size):
                count = 0
                for column in range(len(own)):
                    count += own[column] == entry
                target[entry] = count
        else:
            for column in range(len(own)):
                target[own[column]] += 1
    return counts


@kernel
def look_up(places: Ints, sources: Ints, choices: Ints, tables: Ints) -> Ints:
    """(k, width) `places` of the (k,) rows `sources`, each through its row `choices` (k,) of `tables`."""
    out = np.empty((len(sources), places.shape[1]), np.uint16)
    for row in range(len(sources)):
        own, table, target = places[sources[row]], tables[choices[row]], out[row]
        for column in range(len(own)):
            target[column] = table[own[column]]
    return out


@dataclass(frozen=True)
class Cells:
    places: Ints  # (lines, width)
    steps: Ints  # for each entry of the palette, its number as steps above LOWEST, or -1
    words: dict[int, str]  # the text of the other entries
    first_lines: Ints  # where each entry is first used
    leading: list[bytes]  # each line's start


def number_of(steps: Ints) -> Floats:
    return steps / STEPS + LOWEST


class LineFault(Exception):
    def __init__(self, line: int, kind: int) -> None:
        self.line, self.kind = line, kind


def scan_cells(lines: list[str], separator: str | None, leading: int, width: int, numbers: bool) -> Cells:
    """Of the `width` cells after the `leading` ones. Without `numbers`, every cell is a word."""
    text = "\n".join([*lines, "\n"]).encode(errors="replace")
    palette = _Palette(
        np.empty((1 << 16, 3), np.int64),
        np.zeros(NUMBERS, np.uint16),
        np.zeros(256, np.uint16),
        np.empty(1 << _HASH_BITS, np.uint64),
        np.zeros(1 << _HASH_BITS, np.uint16),
        np.zeros(3, np.int64),
    )
    places, cuts = np.empty((len(lines), width), np.uint16), np.empty((len(lines), 2), np.int64)
    code = ord(separator or "\0")
    read, fault = _scan(np.frombuffer(text, np.uint8), code, leading, numbers, palette, places, cuts)
    if fault:
        raise LineFault(read, fault)
    entries = palette.entries[: palette.sizes[_USED]]
    words = {
        at: text[entries[at, 1] : entries[at, 2]].decode()
        for at in np.flatnonzero(entries[:, 0] < 0).tolist()
    }
    starts = [0, *(cuts[:-1, 0] + 1).tolist()]
    return Cells(
        places.astype(np.uint8) if len(entries) <= 256 else places,
        entries[:, 0].copy(),
        words,
        np.searchsorted(cuts[:, 0], entries[:, 1]),
        [text[start:end] for start, end in zip(starts, cuts[:, 1].tolist(), strict=True)],
    )
