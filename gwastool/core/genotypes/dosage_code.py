"""A genotype as the share of its copies that are A1, in 16 bits, or in fewer where those lose nothing.

The high byte alone holds every call of ploidy 1 to 6, 8, 10 or 12. Diploid calls need only `bed_code`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling.jit import inlined, kernel

WHOLE, NO_CALL = 240 << 8, 255 << 8
_HALF = WHOLE // 2
_OF_BED_CODES = np.array([WHOLE, NO_CALL, _HALF, 0], np.uint16)
_OF_BED_BYTES = _OF_BED_CODES[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3].copy().view(np.uint64)[:, 0]


@kernel
def _encode(values: Floats, scale: float, codes: Ints) -> None:
    """Fill (k,) `codes` from (k,) `values`."""
    for at in range(len(values)):
        scaled = values[at] * np.float32(scale) + np.float32(0.5)
        codes[at] = np.uint16(np.int32(scaled)) if values[at] >= 0 else np.uint16(NO_CALL)


def encode(copies: Floats, ploidy: int) -> Ints:
    """Copies of A1, up to the ploidy. NaN or a negative number is a missing call."""
    codes = np.empty(copies.shape, np.uint16)
    _encode(np.ascontiguousarray(copies, np.float32).ravel(), WHOLE / ploidy, codes.ravel())
    return codes


def decode(codes: Ints, ploidy: int) -> Floats:
    copies: Floats = np.where(codes == NO_CALL, np.float32(np.nan), codes / np.float32(WHOLE / ploidy))
    return copies


@kernel
def _bits_needed(codes: Ints) -> int:
    """For the (k,) `codes`."""
    fine, other = np.uint16(0), False
    for at in range(len(codes)):
        code = codes[at]
        fine = np.uint16(fine | code)
        other |= (code != 0) & (code != _HALF) & (code != WHOLE) & (code != NO_CALL)
    return 16 if fine & 255 else 8 if other else 2


@inlined
def _bed_code(code: int) -> Any:
    return np.uint8(3 - (code > 0) - 2 * (code == WHOLE) - (code == NO_CALL))


@kernel
def _pack(codes: Ints, packed: Bytes) -> None:
    """Fill (m, ceil(n / 4)) zeroed `packed` from (m, n) `codes` of diploid calls."""
    n = codes.shape[1]
    for snp in range(len(codes)):
        row, target = codes[snp], packed[snp]
        for byte in range(np.uint64(n // 4)):
            bits = 0
            for slot in range(4):
                bits |= _bed_code(row[np.uint64(4) * byte + np.uint64(slot)]) << 2 * slot
            target[byte] = bits
        for sample in range(n // 4 * 4, n):
            target[-1] |= _bed_code(row[sample]) << 2 * (sample & 3)


class Coded(NamedTuple):
    """Some SNPs, one a row, with 2, 8 or 16 `bits` for each of n samples."""

    rows: Ints
    bits: int
    n: int

    @classmethod
    def of(cls, codes: Ints) -> Coded:
        """(m, n) codes in the fewest bits."""
        codes = np.ascontiguousarray(codes)
        return cls(codes, 16, codes.shape[1]).in_bits(_bits_needed(codes.ravel()))

    @property
    def codes(self) -> Ints:
        if self.bits == 2:
            quads: Ints = _OF_BED_BYTES[self.rows]
            return quads.view(np.uint16)[:, : self.n]
        return self.rows if self.bits == 16 else self.rows.astype(np.uint16) << 8

    def in_bits(self, bits: int) -> Self:
        if bits == self.bits:
            return self
        rows = np.ascontiguousarray(self.codes)
        if bits == 2:
            codes, rows = rows, np.zeros((len(rows), -(-self.n // 4)), np.uint8)
            _pack(codes, rows)
        return self._replace(rows=(rows >> 8).astype(np.uint8) if bits == 8 else rows, bits=bits)
