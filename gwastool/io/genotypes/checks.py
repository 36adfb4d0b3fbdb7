"""Faults that the text formats share."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from gwastool.core.arrays import Ints
from gwastool.errors import InputError


def check_names(path: Path, line: int, names: Sequence[str]) -> None:
    if not names:
        raise InputError(f"{path}, line {line}: the header names no samples, so the file has no genotypes.")
    if "" in names:
        raise InputError(f"{path}, line {line}: sample {names.index('') + 1} has no name. Give it one.")
    for name, uses in Counter(names).most_common(1):
        if uses > 1:
            raise InputError(f"{path}, line {line}: sample {name} is named twice. Rename one of them.")


def check_samples(path: Path, lines: Sequence[int] | Ints, samples: pl.DataFrame) -> pl.DataFrame:
    """For files with a row for each, on these `lines`."""
    for row in (samples["IID"] == "").arg_true()[:1]:
        raise InputError(f"{path}, line {lines[row]}: the sample has no ID. Fill it in.")
    for row in samples.select(~pl.struct("FID", "IID").is_first_distinct()).to_series().arg_true()[:1]:
        raise InputError(
            f"{path}, line {lines[row]}: sample {samples['IID'][row]} is named twice. Rename one of them."
        )
    return samples


def cut_short(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: the file ends in mid-line, so it is truncated. Make or copy it again."
    )


def on_one_line(names: pl.DataFrame) -> pl.DataFrame:
    """A tab or a line break in a name would split the cells of the results."""
    return names.with_columns(pl.col(pl.String).str.replace_many(["\t", "\n", "\r"], [" "]))
