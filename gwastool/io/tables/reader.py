"""Reads all of a run's tables of samples, and sees that each choice of the user's applied to one."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Ints
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import PEDIGREE_COLUMNS
from gwastool.io.sample_ids import ABSENT, SampleIndex
from gwastool.io.tables import id_column
from gwastool.io.tables.cells import Cells
from gwastool.io.tables.grid import Grid, find_grid
from gwastool.io.tables.id_column import Join, NoEvidence
from gwastool.io.tables.layout import UNNUMBERED, SampleTable, lay_out
from gwastool.io.tables.missing import MissingCodes
from gwastool.io.text import TextFile, is_workbook, open_text
from gwastool.settings.inputs import InMemory, TableOptions
from gwastool.wording import count_of, suggestion

log = logging.getLogger("gwastool")

_NO_IDS = "none"


def column_named(names: Sequence[str], name: str) -> int | None:
    """The column with this name, in another letter case if only one has it."""
    if name in names:
        return names.index(name)
    similar = [column for column, other in enumerate(names) if other.casefold() == name.casefold()]
    return similar[0] if len(similar) == 1 else None


def no_such_column(paths: Sequence[Path], names: Sequence[str], name: str, option: str) -> InputError:
    known = [other for other in names if other]
    hint = suggestion(name, known) if known else "There is no header."
    subject = f"{paths[0]} has no" if len(paths) == 1 else f"None of {', '.join(map(str, paths))} has a"
    return InputError(f"{subject} column {name!r} for {option}. {hint}")


class TableReader:
    def __init__(self, samples: pl.DataFrame, options: TableOptions) -> None:
        self.index, self.options, self.samples = SampleIndex(samples), options, samples
        self.missing = MissingCodes(options.missing)
        self._unused_choices = list(options.id_column)
        self._workbooks = 0
        self._paths: list[Path] = []
        self._names: list[str] = []

    def _choice(self, grid: Grid, is_list: bool) -> tuple[str, bool] | None:
        """The value of --id-column for this file, and whether it named the file."""
        path, own, general = grid.file.path, {}, {}
        for item in self.options.id_column:
            file, _, column = item.rpartition("=")
            if file and Path(file).resolve() == path.resolve():
                own[item] = column
            elif column_named(grid.names, item) is not None or (
                not is_list and (item == _NO_IDS or (item.isdecimal() and int(item) <= len(grid.names)))
            ):
                general[item] = item
        if len(chosen := own or general) > 1:
            raise InputError(
                f"--id-column gives {path} two columns of IDs: {' and '.join(chosen)}. Keep one."
            )
        self._unused_choices = [item for item in self._unused_choices if item not in chosen]
        return (next(iter(chosen.values())), bool(own)) if chosen else None

    def _chosen_join(self, cells: Cells, choice: str, for_this_file: bool) -> Join:
        path, names = cells.grid.file.path, cells.grid.names
        ids = column_named(names, choice)
        by_name = ids is not None
        if ids is None and choice.isdecimal() and 1 <= int(choice) <= len(names):
            ids = int(choice) - 1
        elif ids is None and choice != _NO_IDS:
            raise no_such_column([path], names, choice, "--id-column")
        # A number that suits one table may be a column of counts in the next.
        if (
            not (by_name or for_this_file)
            and (proven := id_column.proven_column(cells, self.index, ids)) is not None
        ):
            raise InputError(
                f"--id-column {choice} applies to every table, but the IDs of {path} are in column "
                f"{id_column.title(cells, proven)}. Say which table you mean: --id-column FILE={choice}"
            )
        return Join() if ids is None else Join(ids, id_column.family_column(cells, ids, self.index))

    def _join(self, cells: Cells, is_list: bool) -> Join:
        grid = cells.grid
        self._paths.append(grid.file.path)
        self._names += grid.names
        if choice := self._choice(grid, is_list):
            return self._chosen_join(cells, *choice)
        try:
            return id_column.find_join(cells, self.index, is_list)
        except NoEvidence as error:
            for item in self._unused_choices[:1]:
                unused = no_such_column([grid.file.path], grid.names, item, "--id-column")
                raise InputError(f"{error}\n{unused}") from None
            raise

    def _cells(self, source: str, file: TextFile) -> Cells:
        if isinstance(source, InMemory) and source.is_frame and file.head:
            line, names = file.head[0]
            grid = Grid(file, names, [""] * len(names), line + 1, self.index)
        else:
            grid = find_grid(file, self.index)
        cells = Cells(grid, self.missing.words)
        if strays := cells.grid.stray_lines:
            log.warning(
                "%s: skipped %s with no genotyped sample and the wrong number of cells, first line %d",
                *(file.path, count_of(len(strays), "line"), min(strays)),
            )
        return cells

    def _open(self, source: str) -> TextFile:
        """One --sheet serves every workbook, and several serve one each."""
        sheet = None
        if is_workbook(source) and (sheets := self.options.sheet):
            sheet, self._workbooks = sheets[min(self._workbooks, len(sheets) - 1)], self._workbooks + 1
        return open_text(source, {"point": ".", "comma": ",", None: None}[self.options.decimal], sheet)

    def tables(self, paths: Sequence[str], stem: str) -> list[SampleTable]:
        """Columns without a name are numbered on from one table to the next."""
        tables, numbered = [], 0
        for path, source in {Path(source): source for source in paths}.items():
            cells = self._cells(source, self._open(source))
            if not cells.lines:
                raise InputError(f"{path} has a header but no rows. It needs a row for each sample.")
            join = self._join(cells, is_list=False)
            table = lay_out(cells, join, self.missing, stem, numbered + 1)
            if join.ids is not None and not table.matched.any():
                raise self.index.nothing_in_common(path, cells.text(join.ids))
            numbered += sum(role not in UNNUMBERED for role in table.layout.roles)
            self._names += table.layout.names
            tables.append(table)
        return tables

    def fam_table(self, path: Path) -> SampleTable:
        """The traits that came with the genotypes."""
        traits = self.samples.drop(PEDIGREE_COLUMNS)
        text = traits.write_csv(separator="\t", include_header=False, quote_style="never")
        file = TextFile(path, content=text.encode()).split_by("\t")
        grid = Grid(file, traits.columns, ["data"] * traits.width, 1, self.index)
        self._paths.append(path)
        self._names += traits.columns
        return lay_out(Cells(grid, self.missing.words), Join(), self.missing, "PHENO")

    def listed_samples(self, source: str, must_match: bool) -> Ints:
        """The genotyped samples that a file lists."""
        path, file, index = Path(source), open_text(source, None), self.index
        rows = [row.cells for row in file.head]
        listed: Ints = np.zeros(0, np.int64)
        if len(rows) == 1 and len(rows[0]) > 2 and all(cell in index for cell in rows[0] if cell):
            listed = index.rows(path, rows[0])
        elif rows and (cells := self._cells(source, file)).lines:
            table = lay_out(cells, self._join(cells, is_list=True), self.missing, "")
            listed = table.samples
            if len(cells.grid.names) > 1 and table.matched.any():
                log.info("%s lists samples %s", path, table.joined_by)
        found = np.unique(listed[listed != ABSENT])
        if not len(found) and must_match:
            raise index.nothing_in_common(path, [" ".join(cells[:2]) for cells in rows])
        if not len(found):
            log.warning("%s removes nobody: it lists no sample of the genotypes", path)
        elif absent := int((listed == ABSENT).sum()):
            log.info("%s: %s not among the genotypes", path, count_of(absent, "listed sample"))
        return found

    def finish(self) -> None:
        """Refuse a choice that no table had a column for."""
        for sheet in self.options.sheet[self._workbooks :]:
            raise InputError(f"--sheet {sheet} applies to no workbook of this run. Remove it.")
        columns = [
            name for name in self.missing.by_column if column_named(list({*self._names}), name) is None
        ]
        for option, unused in (("--id-column", self._unused_choices), ("--missing", columns)):
            for item in unused:
                if not self._paths or "=" in item:
                    raise InputError(
                        f"{option} {item} applies to no table of this run. Correct or remove it."
                    )
                raise no_such_column(list(dict.fromkeys(self._paths)), self._names, item, option)
