"""Calls that spell out their alleles, such as AG, A/G, R, AAAG or ATG/ATG."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Ints
from gwastool.core.genotypes.dosage_code import NO_CALL, WHOLE
from gwastool.core.parsing.cells import count_places, look_up
from gwastool.io.numbers import MISSING_WORDS
from gwastool.settings.inputs import MOST_PLOIDY

Call = tuple[str, ...]  # its alleles; none if it is missing
GAP = "-"
HETEROZYGOTE = "H"  # of whichever two alleles the site has
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_MISSING = {"00", "NC", "U", "NOCALL", "NO CALL", "UNCALLABLE", "FAIL", "FAILED", "MISSING", "---"}
_MISSING |= {word.upper() for word in MISSING_WORDS} - {"-", "--"}
_UNKNOWN = re.compile(r"[NX?.]+|")
_ALLELE = re.compile(r"[ACGT]+|[BIDH+-]|INS|DEL|<\w+>|\d")


@functools.lru_cache(1 << 14)
def _spelled(word: str) -> Call | None:
    """With "" for an unknown allele."""
    word = word.upper()
    if word in _MISSING:
        return ()
    alleles = re.split(r"[/|: ]", word)
    if len(alleles) == 1:
        alleles = list(_IUPAC.get(word, word * 2) if len(word) == 1 else word)
        if any(allele.isdigit() for allele in alleles):
            return None
    spelled = tuple("" if _UNKNOWN.fullmatch(allele) else allele for allele in alleles)
    is_call = len(spelled) <= MOST_PLOIDY and all(map(_ALLELE.fullmatch, filter(None, spelled)))
    return spelled if is_call else None


def call_of(word: str) -> Call | None:
    """None if the word is no call. A single letter stands for two, and a half call is missing."""
    spelled = _spelled(word)
    return () if spelled and not all(spelled) else spelled


def has_stray_mark(word: str, ploidy: int) -> bool:
    """Whether it has too many places for a half call, as `CC.` has in a diploid."""
    spelled = _spelled(word) or ()
    return len(spelled) > ploidy and any(spelled) and not all(spelled)


def usual_ploidy(calls: Sequence[Call], uses: Ints, given: int | None) -> tuple[int, list[int]]:
    """The commonest number of alleles, and the calls that are at odds with it."""
    real = {at: call for at, call in enumerate(calls) if set(call) - {GAP}}
    sizes, numbered = Counter({2: 0}), Counter({False: 0})
    for at, call in real.items():
        sizes[len(call)] += int(uses[at])
        numbered[call[0].isdigit()] += int(uses[at])
    ploidy, in_digits = given or sizes.most_common(1)[0][0], numbered.most_common(1)[0][0]

    def fits(call: Call) -> bool:
        # Two like letters may be a haploid call. With --ploidy, samples of a lower ploidy may be mixed in.
        sized = len(call) == ploidy or (len(call) < ploidy and (bool(given) or call == call[:1] * 2))
        return sized and all(allele.isdigit() == in_digits for allele in call)

    return ploidy, [at for at, call in real.items() if not fits(call)]


@dataclass(frozen=True)
class Split:
    """A row for each allele but A2 of each site."""

    codes: Ints
    sources: Ints  # each row's site
    a1: list[str]
    a2: list[str]


def _without_false_gaps(
    places: Ints, calls: Sequence[Call], listed: Mapping[int, tuple[str, str]]
) -> tuple[Ints, Ints]:
    """`-` is a deletion at a site that shows one, and elsewhere a missing call. Also counts the places."""
    counts = count_places(places, len(calls) + 1)
    gapped = np.array([GAP in call for call in calls] + [False])
    if not gapped.any():
        return places, counts
    # `0` and `A-` are spelled for missing calls too.
    shows = [set(call) == {"+"} or (GAP in call and max(map(len, call)) > 1) for call in calls]
    real = counts[:, :-1][:, shows].sum(axis=1) > 0
    real[[site for site, pair in listed.items() if {GAP, "+"} & set(pair)]] = True
    same = np.arange(len(calls) + 1)
    tables = np.array([np.where(gapped, len(calls), same), same], np.uint16)
    counts[np.ix_(~real, gapped)] = 0
    return look_up(places, np.arange(len(places)), real.astype(np.int64), tables), counts


def split_alleles(places: Ints, calls: Sequence[Call], listed: Mapping[int, tuple[str, str]]) -> Split:
    """From (sites, n) places among `calls`.

    A site's A1 and A2 are those `listed` for it, if its calls agree. Otherwise A2 is its commonest allele.
    """
    places, counts = _without_false_gaps(places, calls, listed)
    names = sorted({allele for own in (*calls, *listed.values()) for allele in own} - {HETEROZYGOTE})
    number_of = {name: number for number, name in enumerate([*names, "."])}
    shares = np.zeros((len(names) + 1, len(calls) + 1), np.float32)
    for at, call in enumerate(calls):
        for allele in () if HETEROZYGOTE in call else call:
            shares[number_of[allele], at] += 1 / len(call)
    totals, sites = counts.astype(np.float32) @ shares.T, np.arange(len(places))
    seen = totals > 0
    a2 = np.where(seen.any(axis=1), totals.argmax(axis=1), len(names))
    wanted = seen.copy()
    if listed:
        own, (first, second) = (
            np.array(list(listed)),
            np.array([[number_of[name] for name in pair] for pair in listed.values()]).T,
        )
        agree = seen[own].sum(axis=1) == seen[own, first].astype(int) + seen[own, second]
        a2[own[agree]], wanted[own[agree], first[agree]] = second[agree], True
    wanted[sites, a2] = False
    wanted[:, -1] = ~wanted.any(axis=1)
    sources, a1 = np.nonzero(wanted)
    shares[:, [at for at, call in enumerate(calls) if HETEROZYGOTE in call]] = 0.5
    tables = np.where([*map(bool, calls), False], np.rint(shares * WHOLE), NO_CALL).astype(np.uint16)
    spelled = np.array([*names, "."], object)
    codes = look_up(places, np.ascontiguousarray(sources), np.ascontiguousarray(a1), tables)
    return Split(codes, sources, spelled[a1].tolist(), spelled[a2[sources]].tolist())
