"""Two-parent crosses with far more markers than crossovers."""

import numpy as np
from bed_reader import to_bed

LINES, CHROMOSOMES, SNPS_EACH, SPACING = 180, 3, 50_000, 600
_MORGANS, _MISSING = 1.0, 0.01


def _gametes(random, morgans):
    switches = random.random((LINES, SNPS_EACH)) < morgans / SNPS_EACH
    switches[:, 0] = random.random(LINES) < 0.5
    return (switches.cumsum(axis=1) % 2).astype(np.int8)


def write_cross(prefix, inbred, seed):
    """Selfing to inbred lines doubles the map. A few missing calls keep neighbours from being identical."""
    random = np.random.default_rng(seed)
    copies = np.hstack(
        [
            2 * _gametes(random, 2 * _MORGANS)
            if inbred
            else _gametes(random, _MORGANS) + _gametes(random, _MORGANS)
            for _ in range(CHROMOSOMES)
        ]
    )
    copies[random.random(copies.shape) < _MISSING] = -127
    properties = {
        "chromosome": np.repeat(np.arange(CHROMOSOMES) + 1, SNPS_EACH).astype(str),
        "bp_position": np.tile(np.arange(1, SNPS_EACH + 1) * SPACING, CHROMOSOMES),
    }
    to_bed(f"{prefix}.bed", copies, properties)
