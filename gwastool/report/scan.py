"""Reads one trait's rows from a scan table that may be far larger than memory."""

import bisect
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gwastool.errors import InputError
from gwastool.io.positions import Unit, from_table

SITE = ["CHR", "BP", "SNP"]
_CHUNK_BYTES = 1 << 26
_TYPES = {"TRAIT": pl.String, "CHR": pl.String, "BP": pl.Int64, "SNP": pl.String, "LOG10P": pl.Float64}


@dataclass(frozen=True)
class Scan:
    points: pl.DataFrame  # CHR BP LOG10P of every tested SNP, with SNP where it has no position
    named: pl.DataFrame  # CHR BP SNP SCAN (its LOG10P) of the SNPs that were asked for

    def at(self, sites: pl.DataFrame) -> pl.DataFrame:
        return sites.join(self.named, on=SITE, how="left", maintain_order="left")


def _changed(path: Path) -> InputError:
    return InputError(f"{path} has been sorted, cut or edited since the run. Run the analysis again.")


@dataclass(frozen=True)
class ScanRows:
    """Where a trait's rows lie in the file, in bytes."""

    path: Path
    trait: str
    start: int
    stop: int
    unit: Unit

    def read(self, wanted: pl.DataFrame) -> Scan:
        """Names are kept only for the `wanted` CHR and BP."""
        positions = wanted["BP"].implode()
        points, named = [], []
        with self.path.open("rb") as file:
            header = file.readline()
            file.seek(self.start)
            while file.tell() < self.stop:
                size = min(_CHUNK_BYTES, self.stop - file.tell())
                rows = self._parse(header, file.read(size - 1) + file.readline())
                points.append(rows.select("CHR", "BP", "LOG10P", SNP=pl.when(pl.col("BP") == 0).then("SNP")))
                named.append(rows.filter(pl.col("BP").is_in(positions)))
        if not points:
            raise _changed(self.path)
        return Scan(pl.concat(points), pl.concat(named).group_by(SITE).agg(SCAN=pl.col("LOG10P").max()))

    def _parse(self, header: bytes, lines: bytes) -> pl.DataFrame:
        columns, types = header.decode().split(), _TYPES if self.unit == "bp" else _TYPES | {"BP": pl.Float64}
        try:
            rows = pl.read_csv(
                lines,
                has_header=False,
                separator="\t",
                quote_char=None,
                schema={name: types.get(name, pl.String) for name in columns},
                columns=[columns.index(name) for name in _TYPES],
                null_values={"LOG10P": "NA", "BP": "NA"},
            )
        except (pl.exceptions.PolarsError, ValueError) as error:
            raise _changed(self.path) from error
        if (rows["TRAIT"] != self.trait).any():
            raise _changed(self.path)
        return from_table(rows.lazy(), self.unit).drop_nulls("LOG10P").collect()


def locate(path: Path, traits: Sequence[str], chosen: Sequence[str], unit: Unit) -> dict[str, ScanRows]:
    """Find the chosen traits by bisection, given that rows come in the order of `traits`."""
    order = {trait.encode(): index for index, trait in enumerate(traits)}
    with path.open("rb") as file:
        first = len(file.readline())
        offsets = range(first, os.fstat(file.fileno()).st_size + 1)

        def next_line(offset: int) -> int:
            file.seek(offset - 1)
            file.readline()
            return file.tell()

        def trait_after(offset: int) -> int:
            next_line(offset)
            return order.get(file.readline().partition(b"\t")[0], len(traits))

        def start(index: int) -> int:
            return next_line(first + bisect.bisect_left(offsets, index, key=trait_after))

        indices = {trait: order[trait.encode()] for trait in chosen}
        return {trait: ScanRows(path, trait, start(i), start(i + 1), unit) for trait, i in indices.items()}
