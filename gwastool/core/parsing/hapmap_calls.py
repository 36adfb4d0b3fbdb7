"""Turns the text of HapMap calls into packed genotypes."""

import numpy as np

from gwastool.core.arrays import Bytes, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.core.genotypes.bed_code import pack
from gwastool.core.parsing.lines import BAD_CALL, MULTIALLELIC, READ, WRONG_WIDTH, Lines

_TAB, _NEWLINE, _SLASH, _BAR = b"\t\n/|"
# A HapMap call is a set of alleles, with one bit for each of these.
HAPMAP_ALLELES = "ACGT+-ID"
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_UNKNOWN = "NX?./"
_NOT_A_CALL = 255


def allele_set(letters: str) -> int:
    return sum(1 << HAPMAP_ALLELES.index(letter) for letter in set(letters.upper()) & set(HAPMAP_ALLELES))


def _call_table() -> Bytes:
    """Allele sets by the first and last byte of a cell, where the last is 0 for a single letter."""
    letters = HAPMAP_ALLELES + _UNKNOWN
    calls = {first + last: allele_set(first + last) for first in HAPMAP_ALLELES for last in HAPMAP_ALLELES}
    calls |= {
        pair: 0 for unknown in _UNKNOWN for other in letters for pair in (unknown + other, other + unknown)
    }
    calls |= {f"{letter}\0": allele_set(_IUPAC.get(letter, letter)) for letter in [*letters, *_IUPAC]}
    calls |= {"00": 0, "\0\0": 0}
    table = np.full((256, 256), _NOT_A_CALL, np.uint8)
    for call, alleles in calls.items():
        for first, last in (call.encode(), call.lower().encode()):
            table[first, last] = alleles
    return table


@kernel
def _parse_hapmap(text: Bytes, table: Bytes, calls: Bytes, outcomes: Ints) -> int:
    """Fill (lines, n) `calls` with allele sets by the (256, 256) `table`, and (lines, 2) `outcomes`.

    `text` has a line of tab-separated calls for each SNP. Returns the number of lines up to the first fault.
    """
    at = 0
    for line in range(len(calls)):
        for sample in range(calls.shape[1]):
            start = at
            while text[np.uint64(at)] != _TAB and text[np.uint64(at)] != _NEWLINE:
                at += 1
            size = at - start
            alleles = table[text[start] if size else 0, text[at - 1] if size > 1 else 0]
            if size > 3 or (size == 3 and text[start + 1] != _SLASH and text[start + 1] != _BAR):
                alleles = _NOT_A_CALL
            calls[line, sample] = alleles
            if alleles == _NOT_A_CALL:
                outcomes[line, 0], outcomes[line, 1] = BAD_CALL, sample
                return line + 1
            if text[at] == _NEWLINE and sample < calls.shape[1] - 1:
                outcomes[line, 0] = WRONG_WIDTH
                return line + 1
            at += text[at] == _TAB
        while text[at] != _NEWLINE:
            if text[at] != _TAB:
                outcomes[line, 0] = WRONG_WIDTH
                return line + 1
            at += 1
        at += 1
    return len(calls)


def _lowest(sets: Bytes) -> Bytes:
    return sets & (~sets + np.uint8(1))


def parse_hapmap(calls_text: list[str], listed: Bytes, n: int) -> tuple[Lines, Bytes]:
    """Each line's tab-separated calls, and the (lines, 2) allele sets that its `alleles` column lists.

    Also returns the sets of A1 and A2 for the lines READ. A1 is the second listed allele if the calls agree
    with the list, else the minor one.
    """
    text = np.frombuffer("\n".join([*calls_text, ""]).encode(errors="replace"), np.uint8)
    calls, outcomes = np.zeros((len(listed), n), np.uint8), np.zeros((len(listed), 2), np.int32)
    count = _parse_hapmap(text, _call_table(), calls, outcomes)
    declared = listed[:, 0] | listed[:, 1]
    # Where no indel is listed or called, `-` and `0` are how other programs spell a missing call.
    plain = (declared & allele_set("+-") == 0) & ~(calls == allele_set("+")).any(axis=1)
    calls *= ~plain[:, None] | (calls & allele_set("-") == 0)
    seen = np.bitwise_or.reduce(calls, axis=1)
    outcomes[(np.bitwise_count(seen) > 2) & (outcomes[:, 0] == READ), 0] = MULTIALLELIC
    alleles = listed[:, ::-1].copy()
    odd = np.flatnonzero((seen & ~declared != 0) | (listed[:, 0] == listed[:, 1]))
    first = _lowest(seen[odd])
    second = seen[odd] ^ first
    first_is_minor = (second != 0) & (
        (calls[odd] == first[:, None]).sum(1) < (calls[odd] == second[:, None]).sum(1)
    )
    alleles[odd] = np.where(first_is_minor, [first, second], [second, first]).T
    read = outcomes[:, 0] == READ
    calls, alleles = calls[read], alleles[read]
    has_a1, has_a2 = calls & alleles[:, :1] != 0, calls & alleles[:, 1:] != 0
    return Lines(outcomes[:count], pack(2 * has_a2.view(np.uint8) + ~has_a1)), alleles
