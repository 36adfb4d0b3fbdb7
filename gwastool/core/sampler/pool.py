"""The terms that a chain chooses among, and their products with each other under P.

Only the leading coordinates and the covariates make those depend on the heritability. So with many samples,
the costly part is computed once.
"""

import threading
from typing import NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.compiling.simd import aligned_zeros
from gwastool.core.sampler.model import Background

LANES = 16
_GRAM_ROWS = 256
_CACHED_VALUES, _KEPT_VALUES = 1 << 19, 1 << 24
_scratch = threading.local()


class Pool(NamedTuple):
    """p terms, a multiple of LANES with zeros for padding, and what has been computed of them so far."""

    columns: Floats  # (p, d)
    kinds: Ints  # (p,)
    shares: Floats  # (T, p): of its kind's prior, at each tilt
    outside: Floats  # (2, P): the prior share of terms outside the pool times their mean Bayes factor, by phi
    leading: Floats  # (p, rank): the first coordinates
    rest: Floats  # (p, p): the products over the others, or empty if there are none
    explained: Floats  # (H, p, c): the products with the background's basis
    lengths: Floats  # (H, p): x'Px
    gram: Floats  # (H, p, p): X'PX
    known: Bools  # (H, p): which rows of `gram` are filled
    misses: Ints  # (H,)


@inlined
def _times(rows: Floats, weights: Floats) -> Floats:
    out = np.empty_like(rows)
    for row in range(len(rows)):
        for i in range(rows.shape[1]):
            out[row, i] = rows[row, i] * weights[i]
    return out


@inlined
def _taken(matrix: Floats, rows: Ints) -> Floats:
    out = np.empty((len(rows), matrix.shape[1]), matrix.dtype)
    for row in range(len(rows)):
        for i in range(matrix.shape[1]):
            out[row, i] = matrix[np.uint64(rows[row]), i]
    return out


@kernel
def _gram(
    pool: Pool, model: Background, level: int, terms: Ints, others: Ints, leading: Floats, explained: Floats
) -> Floats:
    """(k, j) X'PX of (k,) `terms` and (j,) `others`, whose `leading` and `explained` rows are given."""
    own, weight = _times(_taken(pool.leading, terms), model.weights[level]), model.weights[level, -1]
    fitted = _taken(pool.explained[level], terms)
    if len(terms) == 1:  # for which BLAS would otherwise copy the larger matrix
        out, lost = np.dot(leading, own[0]).reshape(1, -1), np.dot(explained, fitted[0]).reshape(1, -1)
    else:
        out, lost = np.dot(own, leading.T), np.dot(fitted, explained.T)
    for row in range(len(terms)):
        for place in range(len(others)):
            out[row, place] -= lost[row, place]
        for place in range(len(others) if len(pool.rest) else 0):
            out[row, place] += weight * pool.rest[np.uint64(terms[row]), np.uint64(others[place])]
    products: Floats = out
    return products


@kernel
def gram_among(pool: Pool, model: Background, level: int, terms: Ints) -> Floats:
    """(k, k) X'PX of the (k,) `terms`."""
    return _gram(
        pool, model, level, terms, terms, _taken(pool.leading, terms), _taken(pool.explained[level], terms)
    )


@kernel
def _store_both_sides(products: Floats, first: int, matrix: Floats) -> None:
    """Of some rows from `first` with all up to them. In tiles, since one of the writes goes down a column."""
    for start in range(0, products.shape[1], LANES):
        for row in range(len(products)):
            for other in range(start, start + LANES):
                matrix[first + row, other] = matrix[other, first + row] = products[row, other]


@kernel
def _fill_gram(pool: Pool, model: Background, level: int, first: int) -> None:
    """The products of _GRAM_ROWS terms from `first` with those up to them."""
    end = min(first + _GRAM_ROWS, len(pool.columns))
    earlier = np.arange(end)
    products = _gram(
        pool, model, level, earlier[first:], earlier, pool.leading[:end], pool.explained[level, :end]
    )
    _store_both_sides(products, first, pool.gram[level])
    for row in range(first, end):
        pool.known[level, row] = True


@kernel
def _worth_all_products(pool: Pool, wanted: int) -> bool:
    return pool.leading.size > _CACHED_VALUES and 40 * wanted > len(pool.leading)


@kernel
def _find_row(pool: Pool, model: Background, level: int, term: int) -> None:
    """Once enough rows of a large pool have been asked for, all together cost less."""
    pool.misses[level] += 1
    if _worth_all_products(pool, pool.misses[level]):
        for first in range(0, len(pool.columns), _GRAM_ROWS):
            _fill_gram(pool, model, level, first)
        return
    everyone = np.arange(len(pool.columns))
    row = _gram(pool, model, level, everyone[term : term + 1], everyone, pool.leading, pool.explained[level])
    for other in everyone:
        pool.gram[level, term, other] = row[0, other]
    pool.known[level, term] = True


@inlined
def gram_row(pool: Pool, model: Background, level: int, term: int) -> Floats:
    """(p,) X'Px."""
    if not pool.known[level, term]:
        _find_row(pool, model, level, term)
    row: Floats = pool.gram[level, term]
    return row


def _gram_memory(values: int) -> Floats:
    """Fresh pages would cost more than the few rows that a small pool writes on them."""
    if values > _KEPT_VALUES:
        return np.empty(values, np.float32)
    if not hasattr(_scratch, "gram"):
        _scratch.gram = aligned_zeros((_KEPT_VALUES,), np.float32)
    kept: Floats = _scratch.gram[:values]
    return kept


def pool_of(model: Background, columns: Floats, kinds: Ints | Bools, shares: Floats, outside: Floats) -> Pool:
    """A thread holds one pool at a time."""
    (count, width), (levels, fixed, _) = columns.shape, model.basis.shape
    size, has_rest = -(-count // LANES) * LANES, model.rank < width
    padded, own_kinds = aligned_zeros((size, width), np.float32), np.zeros(size, np.int64)
    own_shares = np.zeros((len(shares), size), np.float32)
    padded[:count], own_kinds[:count], own_shares[:, :count] = columns, kinds, shares
    leading, rest = (
        np.ascontiguousarray(padded[:, : model.rank]),
        np.empty((size * has_rest,) * 2, np.float32),
    )
    explained, others = np.empty((levels, size, fixed), np.float32), padded[:, model.rank :]

    def measure(block: slice) -> None:
        products = padded[block] @ model.basis.reshape(-1, width).T
        explained[:, block] = products.reshape(-1, levels, fixed).swapaxes(0, 1)
        if has_rest:
            before, own = others[block] @ others[: block.start].T, others[block] @ others[block].T
            _store_both_sides(np.hstack([before, own]), block.start, rest)

    parallel.each(
        measure, parallel.blocks(size, _GRAM_ROWS if padded.size > _CACHED_VALUES else size + 1)[::-1]
    )
    whole = model.weights[:, : model.rank] @ np.square(leading).T
    whole += model.weights[:, -1:] * rest.diagonal() if has_rest else 0
    lengths = np.maximum(whole - np.einsum("hpc,hpc->hp", explained, explained), 1e-5 * whole + 1e-6)
    gram, known = (
        _gram_memory(levels * size * size).reshape(levels, size, size),
        np.zeros((levels, size), bool),
    )
    measured = leading, rest, explained, lengths, gram, known, np.zeros(levels, np.int64)
    return Pool(padded, own_kinds, own_shares, outside, *measured)


def prepare_gram(pool: Pool, model: Background, level: int, wanted: int) -> None:
    """For so many rows. Outside a kernel, all threads can help."""
    if _worth_all_products(pool, wanted):
        firsts = range(0, len(pool.columns), _GRAM_ROWS)[::-1]
        parallel.each(lambda first: _fill_gram(pool, model, level, first), firsts)
