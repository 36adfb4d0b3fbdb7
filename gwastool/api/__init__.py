"""The analyses of `mblasso`, `tslrf` and `lmm` for Python callers: data in, tables out, no files."""

from gwastool.api.association import Result, lmm, mblasso, tslrf
from gwastool.api.genotypes import genotypes_from_array, read_genotypes
from gwastool.api.tables import read_traits

__all__ = ["Result", "genotypes_from_array", "lmm", "mblasso", "read_genotypes", "read_traits", "tslrf"]
