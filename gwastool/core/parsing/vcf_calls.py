"""Turns the text of VCF sites into a row of `dosage_code` for each ALT allele."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Bytes, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.dosage_code import NO_CALL, WHOLE, Coded
from gwastool.core.parsing.decimals import number_at
from gwastool.settings.inputs import MOST_PLOIDY

# What became of a line. From WRONG_WIDTH on they are faults.
CALLS, DOSAGES, BLANK, NO_CALLS, WRONG_WIDTH, BAD_CALL, BAD_DOSAGE, BAD_CHANCES, _NO_ROOM = range(9)
_TAB, _NEWLINE, _SPACE, _HASH, _COMMA, _DOT, _SLASH, _ZERO, _NINE, _COLON, _BAR = b"\t\n #,./09:|"
_GT, _DS, _GP = (int.from_bytes(key, "little") for key in (b"GT", b"DS", b"GP"))
# `0/0<tab>` and `0|0<tab>` as little-endian words. The mask lets either 0 be a 1.
_UNPHASED, _PHASED, _EITHER_ALLELE = 0x09302F30, 0x09307C30, 0xFFFEFFFE
_UNCALLED = 0x092E2F2E  # `./.<tab>`
_SHARE_OF_A_COPY = WHOLE / np.maximum(np.arange(MOST_PLOIDY + 1), 1)
_ROUNDING = 0.02  # that a dosage may pass its bounds by
_LOOKAHEAD = 8


class _Site(NamedTuple):
    allele: int  # the one to count
    alternatives: int
    has_calls: bool
    dosage_field: int  # the place of DS among the keys, or -1
    chances_field: int  # of GP
    ploidy: int  # as the user gave it, or 0


@inlined
def _call(text: Bytes, at: int, site: _Site) -> tuple[int, int, int]:
    """The code of the GT at `at` or minus the fault, its number of alleles, and where it ends."""
    if text[at] == _SLASH or text[at] == _BAR:
        at += 1
    ploidy = copies = unknown = 0
    while True:
        start, allele = at, 0
        while _ZERO <= text[np.uint64(at)] <= _NINE and allele <= site.alternatives:
            allele, at = 10 * allele + text[np.uint64(at)] - _ZERO, at + 1
        if at == start and text[at] == _DOT:
            unknown, at = unknown + 1, at + 1
        elif at == start or allele > site.alternatives or at > start + 1 + (allele > 9) + (allele > 99):
            return (-WRONG_WIDTH if text[start] == _NEWLINE else -BAD_CALL), 0, at
        copies, ploidy = copies + (allele == site.allele), ploidy + 1
        if text[at] != _SLASH and text[at] != _BAR:
            break
        at += 1
    if ploidy > MOST_PLOIDY:
        return -BAD_CALL, 0, at
    if unknown:
        return NO_CALL, (ploidy if ploidy > 1 else 0), at
    return int(copies * _SHARE_OF_A_COPY[ploidy] + 0.5), ploidy, at


@inlined
def _dosage(text: Bytes, at: int, site: _Site, ploidy: int) -> tuple[int, int]:
    """The code of the DS at `at` or minus the fault, and where it ends."""
    code = -BAD_DOSAGE
    for allele in range(1, site.alternatives + 2):
        value, end = number_at(text, at, False)
        if np.isnan(value):
            if end != at + 1 or text[at] != _DOT:
                return -BAD_DOSAGE, at
            code = NO_CALL if allele <= site.allele else code
        elif not -_ROUNDING <= value <= ploidy + _ROUNDING:
            return -BAD_DOSAGE, at
        elif allele == site.allele:
            code = int(min(max(value, 0), ploidy) * _SHARE_OF_A_COPY[ploidy] + 0.5)
        if text[end] != _COMMA:
            return code, end
        at = end + 1
    return -BAD_DOSAGE, at


@kernel
def _expected(text: Bytes, at: int, site: _Site, genotype: Ints) -> tuple[int, int, int]:
    """As `_call`, for the GP at `at`. Its length gives the ploidy. `genotype` is (ploidy + 1,) scratch."""
    count, end = 1, at
    while text[end] != _COLON and text[end] > _SPACE:
        count, end = count + (text[end] == _COMMA), end + 1
    if text[at] == _DOT and not _ZERO <= text[at + 1] <= _NINE:
        return NO_CALL, 0, end
    ploidy, genotypes = 1, site.alternatives + 1
    while genotypes < count and ploidy < MOST_PLOIDY:
        ploidy += 1
        genotypes = genotypes * (site.alternatives + ploidy) // ploidy
    for place in range(ploidy):
        genotype[place] = 0
    genotype[ploidy], total, copies = site.alternatives + 1, 0.0, 0.0
    for _ in range(count):
        chance, at = number_at(text, at, False)
        if genotypes != count or not chance >= 0 or (at < end and text[at] != _COMMA):
            return -BAD_CHANCES, 0, end
        total, at = total + chance, at + 1
        for place in range(ploidy):
            copies += chance * (genotype[place] == site.allele)
        # The specification's order: the first allele that can rise does, and those before it start again.
        for place in range(ploidy):
            rises = genotype[place] < genotype[place + 1]
            genotype[place] = genotype[place] + 1 if rises else 0
            if rises:
                break
    if not total:
        return NO_CALL, 0, end
    if abs(total - 1) > 5 * _ROUNDING:
        return -BAD_CHANCES, 0, end
    return int(copies / total * _SHARE_OF_A_COPY[ploidy] + 0.5), ploidy, end


@inlined
def _cell(text: Bytes, at: int, site: _Site, scratch: Ints) -> tuple[int, int, int]:
    """As `_call`, for a whole cell. A dosage that is given comes before GP, and both before GT."""
    code, ploidy, settled = NO_CALL, 0, False
    for field in range(max(site.dosage_field, site.chances_field, 0) + 1):
        if field == 0 and site.has_calls:
            code, ploidy, at = _call(text, at, site)
        elif field == site.dosage_field:
            own = 1 if ploidy == 1 else site.ploidy or ploidy or 2
            found, at = _dosage(text, at, site, own)
            if found != NO_CALL:
                code, ploidy, settled = found, own, True
        elif field == site.chances_field and not settled:
            found, own, at = _expected(text, at, site, scratch)
            if found != NO_CALL:
                code, ploidy = found, own
        else:
            while text[np.uint64(at)] != _COLON and text[np.uint64(at)] > _SPACE:
                at += 1
        if code < 0:
            return code, 0, at
        if text[at] != _COLON:
            if text[at] > _SPACE or (text[at] == _SPACE and text[at + 1] > _SPACE):
                return -BAD_CALL, 0, at
            break
        at += 1
    while text[np.uint64(at)] > _NEWLINE:
        at += 1
    return code, (0 if code == NO_CALL else ploidy), at


@inlined
def _is_plain(word: int) -> bool:
    form = word & _EITHER_ALLELE
    return (form == _UNPHASED) | (form == _PHASED)


@inlined
def _copies(word: int) -> int:
    return (word & 1) + (word >> 16 & 1)


@kernel
def _plain_calls(text: Bytes, at: int, copy: int, row: Ints) -> bool:
    """Fill (k,) `row`, and say if all its cells were plain or `./.`, and some plain. It has no branch."""
    known, called = True, False
    for sample in range(len(row)):
        word = simd.load_half_word(text, at + 4 * sample)
        plain = _is_plain(word)
        row[sample] = _copies(word) * copy if plain else NO_CALL
        known, called = known & (plain | (word == _UNCALLED)), called | plain
    return known & called


@inlined
def _row(text: Bytes, at: int, site: _Site, row: Ints, scratch: Ints) -> tuple[int, int, int, int]:
    """The fault or 0, the sample at fault, the highest ploidy, and a place no further than the line's end."""
    highest, quick = 0, site.has_calls and site.alternatives > 0
    copy = WHOLE // 2 if site.allele == 1 else 0
    first, end = 0, at + 4 * len(row) - 1
    if quick and end < len(text) and text[end] == _NEWLINE and _plain_calls(text, at, copy, row[:-1]):
        first, at, highest = len(row) - 1, end - 3, 2
    for sample in range(first, len(row)):
        word = simd.load_word(text, at)
        if _is_plain(word) and quick:
            code, ploidy, at = _copies(word) * copy, 2, at + 4
        elif text[at] == _NEWLINE:
            return WRONG_WIDTH, sample, 0, at
        else:
            code, ploidy, at = _cell(text, at, site, scratch)
            if code < 0:
                return -code, sample, 0, at
            at += text[at] == _TAB
        row[np.uint64(sample)], highest = code, max(highest, ploidy)
    while text[at] != _NEWLINE:
        if text[at] > _SPACE:
            return WRONG_WIDTH, len(row), 0, at
        at += 1
    return 0, 0, highest, at


@kernel
def _parse_vcf(
    text: Bytes, prefer_dosages: bool, ploidy: int, outcomes: Ints, codes: Ints, sites: Bytes
) -> tuple[int, int, int, int]:
    """Returns the number of lines, of rows and of bytes in `sites`, and the highest ploidy.

    `text` is whole lines and _LOOKAHEAD more bytes. It fills `outcomes` (lines, 2) and `codes` (rows, n), and
    copies the first seven columns of each line that has genotypes to `sites`.
    """
    at = lines = rows = site_bytes = highest = 0
    scratch = np.empty(MOST_PLOIDY + 1, np.int64)
    while at < len(text) - _LOOKAHEAD:
        start, site_end, tabs, alternatives, blank = at, at, 0, 1, True
        while tabs < 8 and text[at] != _NEWLINE:
            blank &= text[at] <= _SPACE
            if text[at] == _TAB:
                tabs += 1
                site_end = at if tabs == 7 else site_end
                if tabs == 5 and text[at - 1] == _DOT and text[at - 2] == _TAB:
                    alternatives = 0
            elif tabs == 4 and text[at] == _COMMA:
                alternatives += 1
            at += 1
        has_calls, dosages, chances, field, key = False, -1, -1, 0, at
        while True:
            if text[at] == _COLON or text[at] <= _NEWLINE:
                name = simd.load_word(text, key) & 0xFFFF if at == key + 2 else 0
                has_calls |= name == _GT and not field
                dosages, chances = (field if name == _DS else dosages), (field if name == _GP else chances)
                if text[at] != _COLON:
                    break
                field, key = field + 1, at + 1
            blank &= text[at] <= _SPACE
            at += 1
        if has_calls and not (prefer_dosages and alternatives):
            dosages = chances = -1
        outcome, sample = (CALLS if max(dosages, chances) < 0 else DOSAGES), 0
        if blank or text[start] == _HASH:
            outcome = BLANK
        elif text[at] != _TAB:
            outcome = WRONG_WIDTH
        elif outcome == CALLS and not has_calls:
            outcome = NO_CALLS
        elif rows + alternatives >= len(codes):
            outcome = _NO_ROOM
        else:
            first = at + 1
            for allele in range(1, max(alternatives, 1) + 1):
                site = _Site(
                    allele, max(alternatives, 0 if has_calls else 1), has_calls, dosages, chances, ploidy
                )
                fault, sample, own, at = _row(text, first, site, codes[rows], scratch)
                if fault:
                    outcome = fault
                    break
                rows, highest = rows + 1, max(highest, own)
        outcomes[lines, 0], outcomes[lines, 1] = outcome, sample
        lines += 1
        if outcome >= WRONG_WIDTH:
            break
        if outcome <= DOSAGES:
            for place in range(start, site_end):
                sites[site_bytes + place - start] = text[place]
            site_bytes += site_end - start + 1
            sites[site_bytes - 1] = _NEWLINE
        while text[at] != _NEWLINE:
            at += 1
        at += 1
    return lines, rows, site_bytes, highest


@dataclass(frozen=True)
class Lines:
    """A block of a VCF. Parsing stops at a fault, which is then the last line."""

    outcomes: Ints  # (lines, 2): what became of each, and the sample at fault
    coded: Coded
    sites: bytes  # CHROM to FILTER of the lines that have genotypes
    ploidy: int  # the highest


def parse_vcf(lines: list[bytes], n: int, prefer_dosages: bool, ploidy: int | None) -> Lines:
    """Whole lines of a VCF, in pieces."""
    ending = b"" if lines[-1].endswith(b"\n") else b"\n"
    text = np.frombuffer(b"".join([*lines, ending, bytes(_LOOKAHEAD)]), np.uint8)
    # Sized for the shortest lines possible; pages that are never written cost nothing.
    outcomes, sites, room = (
        np.empty((len(text), 2), np.int32),
        np.empty(len(text), np.uint8),
        len(text) // (2 * n) + 2,
    )
    while True:
        codes = np.empty((room, n), np.uint16)
        count, rows, size, highest = _parse_vcf(text, prefer_dosages, ploidy or 0, outcomes, codes, sites)
        if outcomes[count - 1, 0] != _NO_ROOM:
            return Lines(outcomes[:count].copy(), Coded.of(codes[:rows]), sites[:size].tobytes(), highest)
        room *= 4
