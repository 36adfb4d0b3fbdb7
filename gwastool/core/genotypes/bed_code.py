"""PLINK's 2-bit code: a row of bytes a SNP, four samples a byte, lowest bits first."""

import numpy as np

from gwastool.core.arrays import Bytes, Ints

HOM_A1, MISSING, HET, HOM_A2 = range(4)


def pack(codes: Ints) -> Bytes:
    """(m, n) codes as (m, ceil(n / 4)) bytes."""
    padded = np.zeros((len(codes), -(-codes.shape[1] // 4) * 4), np.uint8)
    padded[:, : codes.shape[1]] = codes
    quads = padded.view("<u4")
    quads |= quads >> 6
    quads |= quads >> 12
    return quads.astype(np.uint8)
