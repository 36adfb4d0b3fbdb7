"""SNPs with identical or mirrored genotypes, which no trait can tell apart."""

from collections.abc import Sequence

import numpy as np

from gwastool.core.arrays import Floats, Ints

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Twins:
    def __init__(self, fingerprints: Sequence[Floats]) -> None:
        """Each SNP has a few numbers, which only its twins share all of."""
        keys = np.zeros(len(fingerprints[0]), np.uint64)
        for part in fingerprints:
            keys = (keys ^ part.astype(np.float32).view(np.uint32)) * _MIXER
        self._members = np.argsort(keys)
        keys = keys[self._members]
        self._starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
        self._sizes = np.diff(self._starts)
        self._firsts = np.minimum.reduceat(self._members, self._starts[:-1])
        self._set_of = np.empty(len(keys), np.int64)
        self._set_of[self._members] = np.repeat(np.arange(len(self._sizes)), self._sizes)

    def first(self, snps: Ints | slice | int) -> Ints:
        """The SNP that stands for each."""
        return self._firsts[self._set_of[snps]]

    def of(self, snps: Ints) -> tuple[Ints, Ints]:
        """Ascending SNPs with all their twins, and for each the index of a twin among `snps`."""
        if self._sizes[self._set_of[snps]].max() == 1:
            return snps, np.arange(len(snps))
        sets, sources = np.unique(self._set_of[snps], return_index=True)
        sizes = self._sizes[sets]
        offsets = np.repeat(self._starts[sets] - (np.cumsum(sizes) - sizes), sizes)
        members = self._members[offsets + np.arange(len(offsets))]
        ascending = np.argsort(members)
        return members[ascending], np.repeat(sources, sizes)[ascending]
