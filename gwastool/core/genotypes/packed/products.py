"""Products of every SNP with 32 vectors at a time, straight from the packed bytes, by `tables` of samples."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes import dominance
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING
from gwastool.core.genotypes.interface import VECTORS_A_PASS as LANES
from gwastool.core.genotypes.interface import Weights
from gwastool.core.genotypes.packed import tables
from gwastool.core.genotypes.packed.bits import WORD, sample_mask, word_at, word_from
from gwastool.core.genotypes.packed.tables import TABLE, TABLES, TILE

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

_A_TABLE = 1400  # SNPs, whose products stay in the cache
_GENOTYPES_A_CALL, _AHEAD = 1 << 23, 16
_GENOTYPES, _MISSING, _HETEROZYGOUS = range(3)
_FEW = 0.08  # a share of missing calls that is quicker to visit than to look up
_PARTS_BY_CODE = np.array([[1, 0, 0, -1], [0, 1, 0, 0], [0, 0, 1, 0]], np.int16)


class _Rounded(NamedTuple):
    """Vectors over a panel's samples, in groups of LANES."""

    rounded: Ints  # (groups, file samples, LANES)
    used: Bools  # (groups, tiles): those that are not all zero
    totals: Floats  # (groups x LANES,)
    units: Floats  # likewise: what undoes each one's scale
    mask: Ints  # of the samples


@kernel
def _round(vectors: Floats, samples: Ints, rounded: Ints, totals: Floats, units: Floats) -> None:
    """Fill a `_Rounded` from (k, n) `vectors`, scaled so that no tile's sum can overflow."""
    for index in range(len(vectors)):
        vector = vectors[index]
        largest, tile_sum, end = 0.0, 0.0, 0
        for i in range(len(samples)):
            if samples[i] >= end:
                end, tile_sum = (samples[i] // TILE + 1) * TILE, 0.0
            tile_sum += abs(vector[i])
            largest = max(largest, tile_sum)
        if largest > 0:
            scale, total = tables.LARGEST_SUM / largest, 0.0
            for i in range(len(samples)):
                value = np.rint(vector[i] * scale)
                rounded[index // LANES, samples[i], index % LANES] = np.int16(value)
                total += value
            totals[index], units[index] = total, 1 / scale


@inlined
def _fill(table: Ints, rounded: Ints, tile: int, part: int, values: Ints) -> None:
    """Of the genotypes, or over the missing or the heterozygous calls."""
    for number in range(TABLES):
        for call in range(3):
            sample = simd.load(rounded, (tile * TILE + 3 * number + call) * LANES, LANES)
            for code in range(4):
                simd.store(values, (4 * call + code) * LANES, sample * _PARTS_BY_CODE[part, code])
        tables.fill(table, number, values)


@inlined
def _look_up(table: Ints, packed: Bytes, start: int) -> Any:
    """Calls past the row's end meet only zeros."""
    total = zero = simd.splat(np.int16(0), LANES)
    for word in range(TABLES // 8):
        bits, own = word_from(packed, start + 6 * word), zero
        for place in range(8):
            own = own + simd.load(table, (8 * word + place) * TABLE + (bits >> 6 * place & 63) * LANES, LANES)
        total = total + own
    return simd.to_float(total, np.float32)


@inlined
def _add_part(
    packed: Bytes,
    rows: Ints,
    weights: Floats,
    part: int,
    rounded: Ints,
    used: Bools,
    table: Ints,
    products: Floats,
) -> None:
    """Times each SNP's one of the (m,) `weights`."""
    values, count = np.empty((3, 4, LANES), np.int16), 0
    needy, starts = np.empty(len(rows), np.uint32), np.zeros(len(rows) + _AHEAD, np.int64)
    for snp in range(len(rows)):
        needy[count], starts[count] = snp, rows[snp] * packed.shape[1]
        count += weights[snp] != 0
    for tile in range(len(used) if count else 0):
        if not used[tile]:
            continue
        _fill(table, rounded, tile, part, values)
        first = tile * (TILE // 4)
        for place in range(np.uint64(count)):
            simd.prefetch(packed, starts[place + np.uint64(_AHEAD)] + first + TILE // 4 + 1)
            at, more = np.int64(needy[place]) * LANES, _look_up(table, packed, starts[place] + first)
            simd.store(products, at, simd.load(products, at, LANES) + more * weights[needy[place]])


@inlined
def _over_gaps(packed: Bytes, row: int, mask: Ints, rounded: Ints, gaps: Ints) -> Any:
    """The vectors' sums over a row's missing calls, which it lists in `gaps`."""
    count = 0
    for word in range(0, -(-packed.shape[1] // WORD), 2):
        one, other = word_at(packed, row, word), word_at(packed, row, word + 1)
        bits = one & ~(one >> 1) & mask[word] | (other & ~(other >> 1) & mask[word + 1]) << 1
        at, count = count, count + simd.popcount(bits)
        while True:  # in fours, whatever their number, so that the branch is mostly predicted
            for step in range(4):
                lowest = simd.popcount(~bits & bits - 1)
                gaps[np.uint64(at + step)], bits = (
                    32 * (word + (lowest & 1)) + (lowest >> 1),
                    bits & bits - 1,
                )
            at += 4
            if not bits:
                break
    total = simd.splat(np.float32(0), LANES)
    for gap in gaps[:count]:
        total = total + simd.to_float(simd.load(rounded, gap * LANES, LANES), np.float32)
    return total


@kernel
def _multiply(
    packed: Bytes,
    rows: Ints,
    counts: Ints,
    means: Floats,
    part: int,
    vectors: _Rounded,
    group: int,
    table: Ints,
    products: Floats,
) -> None:
    """Fill (m, LANES) `products` of one group of vectors with the genotypes or the heterozygosity.

    `rows` and the part's `means` are (m,), and `counts` (m, 4).
    """
    rounded, totals = vectors.rounded[group], simd.load(vectors.totals, group * LANES, LANES)
    weights, gaps = np.zeros((2, len(rows)), np.float32), np.empty(32 * len(vectors.mask) + 64, np.int32)
    for snp in range(len(rows)):
        missing, absent = counts[snp, MISSING], simd.splat(np.float32(0), LANES)
        weights[0, snp] = part == _GENOTYPES or counts[snp, HET] > 0
        if missing > _FEW * 4 * packed.shape[1]:
            weights[1, snp] = means[snp]
        elif missing:
            absent = _over_gaps(packed, rows[snp], vectors.mask, rounded, gaps)
        simd.store(products, snp * LANES, (absent - totals) * means[snp])
    for step in range(2):
        _add_part(
            packed,
            rows,
            weights[step],
            _MISSING if step else part,
            rounded,
            vectors.used[group],
            table,
            products,
        )


@inlined
def _piece(count: int) -> int:
    """The size of equal parts of so many SNPs."""
    return -(-count // -(-count // _A_TABLE))


@kernel
def _products(
    packed: Bytes, rows: Ints, counts: Ints, means: Floats, vectors: _Rounded, table: Ints, out: Floats
) -> None:
    """Fill `out` (m, groups x LANES). The others are as in `_multiply`."""
    size, found = _piece(len(rows)), np.empty((_A_TABLE, LANES), np.float32)
    part: Any = np.int64(_GENOTYPES)  # for a constant, numba would compile `_multiply` again
    for start in range(0, len(rows), size):
        own = slice(start, min(start + size, len(rows)))
        for group in range(len(vectors.rounded)):
            _multiply(packed, rows[own], counts[own], means[own], part, vectors, group, table, found)
            units = simd.load(vectors.units, group * LANES, LANES)
            for snp in range(own.stop - start):
                at = (start + snp) * out.shape[1] + group * LANES
                simd.store(out, at, simd.load(found, snp * LANES, LANES) * units)


@inlined
def _add_squares(products: Floats, weights: Floats, group: int, out: Floats) -> None:
    """With (2, groups, LANES) `weights`, to the sums and the peaks in (m, 2) `out`."""
    in_sum, in_peak = simd.load(weights[0], group * LANES, LANES), simd.load(weights[1], group * LANES, LANES)
    for snp in range(np.uint64(len(out))):
        product = simd.load(products, np.int64(snp) * LANES, LANES)
        square = product * product
        out[snp, 0] += simd.total(square * in_sum)
        out[snp, 1] = max(out[snp, 1], simd.largest(square * in_peak))


@kernel
def _squares(
    packed: Bytes,
    rows: Ints,
    counts: Ints,
    means: Floats,
    slopes: Floats,
    vectors: _Rounded,
    weights: Floats,
    curved: int,
    table: Ints,
    out: Floats,
) -> None:
    """Add to `out` (2, m, 2) for the genotypes, and for their deviations with the first `curved` groups.

    `weights` is (2, 2, groups, LANES). A deviation has the (2, m) `slopes` of the genotype and of the
    heterozygosity.
    """
    size, found = _piece(len(rows)), np.empty((2, _A_TABLE, LANES), np.float32)
    shares, additive, deviations = np.empty(len(rows)), found[0], found[1]
    for snp in range(len(rows) if curved else 0):
        shares[snp] = counts[snp, HET] / max(counts[snp, HOM_A1] + counts[snp, HET] + counts[snp, HOM_A2], 1)
    for start in range(0, len(rows), size):
        own = slice(start, min(start + size, len(rows)))
        for group in range(len(vectors.rounded)):
            for kind in range(1 + (group < curved)):
                part, centres = (_HETEROZYGOUS, shares) if kind else (_GENOTYPES, means)
                _multiply(
                    packed, rows[own], counts[own], centres[own], part, vectors, group, table, found[kind]
                )
                for snp in range(own.stop - start if kind else 0):
                    straight = simd.load(additive, snp * LANES, LANES) * slopes[0, start + snp]
                    bent = simd.load(deviations, snp * LANES, LANES) * slopes[1, start + snp]
                    simd.store(deviations, snp * LANES, straight + bent)
                _add_squares(found[kind], weights[kind], group, out[kind, own])


def _rounded(panel: PackedPanel, vectors: Floats) -> _Rounded:
    groups, tiles = -(-len(vectors) // LANES), -(-panel.store.sample_count // TILE)
    rounded, (totals, units) = (
        np.zeros((groups, tiles * TILE, LANES), np.int16),
        np.zeros((2, groups * LANES), np.float32),
    )
    _round(np.ascontiguousarray(vectors, float), panel.samples, rounded, totals, units)
    used = rounded.reshape(groups, tiles, TILE * LANES).view(np.int64).any(axis=2)
    return _Rounded(rounded, used, totals, units, sample_mask(panel.samples, panel.store.packed.shape[1]))


def _blocks(panel: PackedPanel) -> list[slice]:
    """No product depends on them, so they can suit the threads."""
    threads, most = parallel.threads(), max(_GENOTYPES_A_CALL // panel.n, _A_TABLE)
    count = max(-(-panel.m // (threads * most)), 1) * threads
    return parallel.blocks(panel.m, max(-(-panel.m // count), _A_TABLE // 2))


def products(panel: PackedPanel, vectors: Floats) -> Floats:
    rounded = _rounded(panel, vectors)
    out = np.empty((panel.m, len(rounded.units)), np.float32)

    def fill(block: slice) -> None:
        snps = panel.store.packed, panel.rows[block], panel.counts[block], panel.mean[block]
        _products(*snps, rounded, tables.of_this_thread(), out[block])

    parallel.each(fill, _blocks(panel))
    return out[:, : len(vectors)]


def squares(panel: PackedPanel, vectors: Floats, additive: Weights, curved: Weights | None) -> Floats:
    """(2, 2, m), or without `curved` (1, 2, m). See `Panel.squares_with_deviations`."""
    rounded, kinds = _rounded(panel, vectors), [additive] if curved is None else [additive, curved]
    weights = np.zeros((2, 2, len(rounded.units)), np.float32)
    for own, given in zip(weights, kinds, strict=False):
        own[0, : len(vectors)], own[1, : len(vectors)] = given
    groups = int(np.flatnonzero(weights[1].any(axis=0)).max(initial=-1)) // LANES + 1
    scaled = (weights * rounded.units**2).reshape(2, 2, -1, LANES)
    out = np.empty((len(kinds), 2, panel.m), np.float32)

    def fill(block: slice) -> None:
        own, slopes = panel.take(block), np.empty((2, 0))
        if groups:
            none, one, two, _ = dominance.deviations(own.classes()).T
            slopes = np.array([(two - none) / 2, one - (two + none) / 2])
        snps, found = (
            (own.store.packed, own.rows, own.counts, own.mean),
            np.zeros((len(kinds), own.m, 2), np.float32),
        )
        _squares(*snps, slopes, rounded, scaled, groups, tables.of_this_thread(), found)
        out[..., block] = found.mT

    parallel.each(fill, _blocks(panel))
    return out
