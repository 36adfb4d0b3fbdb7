"""What a parser makes of a block of lines."""

from dataclasses import dataclass

from gwastool.core.arrays import Bytes, Ints

# What became of a line. The last three are faults.
READ, BLANK, MULTIALLELIC, NO_CALLS, WRONG_WIDTH, BAD_CALL, POLYPLOID = range(7)


@dataclass(frozen=True)
class Lines:
    """A block of a genotype file. Parsing stops at a fault, which is then the last line."""

    outcomes: Ints  # (lines, 2): what became of each, and the sample at fault
    packed: Bytes  # the lines that were READ
