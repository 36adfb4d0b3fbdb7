"""Turns the text of VCF calls into packed genotypes."""

import numpy as np

from gwastool.core.arrays import Bytes, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING
from gwastool.core.parsing.lines import (
    BAD_CALL,
    BLANK,
    MULTIALLELIC,
    NO_CALLS,
    POLYPLOID,
    READ,
    WRONG_WIDTH,
    Lines,
)

_TAB, _NEWLINE, _SPACE, _HASH, _COMMA, _DOT, _SLASH, _ZERO, _COLON, _BAR, _G, _T = b"\t\n #,./0:|GT"
# `0/0<tab>` and `0|0<tab>` as little-endian words. The mask lets either 0 be a 1.
_UNPHASED, _PHASED, _EITHER_ALLELE = 0x09302F30, 0x09307C30, 0xFFFEFFFE
_LOOKAHEAD = 8


@inlined
def _vcf_call(text: Bytes, at: int, alternatives: int) -> tuple[int, int]:
    """The code of the cell at `at`, or minus the fault, and where the cell ends."""
    if text[at] == _SLASH or text[at] == _BAR:
        at += 1
    ploidy = copies = unknown = 0
    while True:
        if text[at] == _DOT:
            unknown += 1
        elif _ZERO <= text[at] <= _ZERO + alternatives:
            copies += text[at] - _ZERO
        else:
            return -BAD_CALL, at
        ploidy += 1
        at += 1
        if text[at] != _SLASH and text[at] != _BAR:
            break
        at += 1
    if text[at] != _COLON and text[at] > _SPACE:
        return -BAD_CALL, at
    if text[at] == _SPACE and text[at + 1] > _SPACE:
        return -BAD_CALL, at
    while text[np.uint64(at)] > _NEWLINE:
        at += 1
    if unknown:
        return MISSING, at
    if ploidy > 2:
        return -POLYPLOID, at
    return (HOM_A2 if copies == 0 else HOM_A1 if copies == ploidy else HET), at


@inlined
def _vcf_calls(text: Bytes, at: int, n: int, alternatives: int, row: Bytes) -> tuple[int, int, int]:
    """The line's outcome, the sample at fault, and a place no further than the line's end."""
    bits = 0
    for sample in range(n):
        word = simd.load_word(text, at)
        form = word & _EITHER_ALLELE
        if (form == _UNPHASED) | (form == _PHASED) and alternatives:
            first, second = word & 1, word >> 16 & 1
            code = 3 - (first | second) - 2 * (first & second)
            at += 4
        else:
            code, at = _vcf_call(text, at, alternatives)
            if code < 0:
                return (WRONG_WIDTH if text[at] == _NEWLINE else -code), sample, at
            at += text[at] == _TAB
        bits = bits >> 2 | code << 6
        row[np.uint64(sample >> 2)] = bits
    row[len(row) - 1] = bits >> 2 * (-n % 4)
    while text[at] != _NEWLINE:
        if text[at] > _SPACE:
            return WRONG_WIDTH, n, at
        at += 1
    return READ, n, at


@kernel
def _parse_vcf(text: Bytes, n: int, outcomes: Ints, packed: Bytes, sites: Bytes) -> tuple[int, int, int]:
    """Returns the number of lines, of those READ, and of bytes in `sites`.

    `text` is whole lines and _LOOKAHEAD more bytes. It fills `outcomes` (lines, 2) and `packed` (lines,
    ceil(n / 4)), and copies the first five columns of each line READ to `sites`.
    """
    at = lines = rows = site_bytes = 0
    while at < len(text) - _LOOKAHEAD:
        start, site_end, tabs, alternatives, blank = at, at, 0, 1, True
        while tabs < 8 and text[at] != _NEWLINE:
            blank &= text[at] <= _SPACE
            if text[at] == _TAB:
                tabs += 1
                site_end = at if tabs == 5 else site_end
            elif tabs == 4 and text[at] == _COMMA:
                alternatives = 2
            at += 1
        if text[site_end - 1] == _DOT and text[site_end - 2] == _TAB:
            alternatives = 0
        has_calls = text[at] == _G and text[at + 1] == _T and (text[at + 2] == _COLON or text[at + 2] == _TAB)
        while text[at] > _NEWLINE:
            blank &= text[at] <= _SPACE
            at += 1
        sample = 0
        if blank or text[start] == _HASH:
            outcome = BLANK
        elif text[at] != _TAB:
            outcome = WRONG_WIDTH
        elif alternatives > 1 or not has_calls:
            outcome = MULTIALLELIC if has_calls else NO_CALLS
        else:
            outcome, sample, at = _vcf_calls(text, at + 1, n, alternatives, packed[rows])
        outcomes[lines, 0], outcomes[lines, 1] = outcome, sample
        lines += 1
        if outcome >= WRONG_WIDTH:
            break
        if outcome == READ:
            for place in range(start, site_end):
                sites[site_bytes + place - start] = text[place]
            site_bytes += site_end - start + 1
            sites[site_bytes - 1] = _NEWLINE
            rows += 1
        while text[at] != _NEWLINE:
            at += 1
        at += 1
    return lines, rows, site_bytes


def parse_vcf(lines: list[bytes], n: int) -> tuple[Lines, bytes]:
    """Whole lines of a VCF, in pieces. A1 is ALT. Also returns the first five columns of those READ."""
    ending = b"" if lines[-1].endswith(b"\n") else b"\n"
    text = np.frombuffer(b"".join([*lines, ending, bytes(_LOOKAHEAD)]), np.uint8)
    # Sized for the shortest lines possible; pages that are never written cost nothing.
    outcomes = np.empty((len(text), 2), np.int32)
    packed = np.empty((len(text) // (2 * n) + 1, -(-n // 4)), np.uint8)
    sites = np.empty(len(text), np.uint8)
    count, rows, site_bytes = _parse_vcf(text, n, outcomes, packed, sites)
    return Lines(outcomes[:count].copy(), packed[:rows].copy()), sites[:site_bytes].tobytes()
