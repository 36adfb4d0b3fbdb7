"""A sheet of an Excel workbook, as the text that saving it with tabs would give."""

import io
from pathlib import Path

import polars as pl

from gwastool.errors import InputError
from gwastool.wording import some_of, suggestion

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def sheet_as_text(path: Path, content: bytes, sheet: str | None) -> bytes:
    """Without a `sheet`, only one may hold anything. Numbers keep all their digits."""
    import fastexcel

    def cells(name: str, kind: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    try:
        book = fastexcel.read_excel(content)
        names = book.sheet_names
        if sheet is None:
            chosen = [name for name in names if book.load_sheet(name, header_row=None).height] or names[:1]
        else:
            chosen = [name for name in names if name.casefold() == sheet.casefold()]
            chosen = chosen or names[int(sheet) - 1 : int(sheet)] if sheet.isdecimal() else chosen
        if not chosen:
            raise InputError(f"{path} has no sheet {sheet!r}. {suggestion(sheet or '', names)}")
        if len(chosen) > 1:
            raise InputError(f"{path} has several sheets: {some_of(chosen, 8)}. Choose one with --sheet.")
        words, numbers = cells(chosen[0], "string"), cells(chosen[0], "float")
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{path} is not a whole workbook. Save it again, or save the sheet as CSV."
        ) from error
    # As text, fastexcel rounds to nine decimals. A whole number, or text such as 007, stays as it is.
    exact = [
        word.str.strip_suffix(" 00:00:00").zip_with(
            (number % 1 == 0).fill_null(True) | word.cast(pl.Float64, strict=False).is_null(),
            number.cast(pl.String),
        )
        for word, number in zip(words, numbers, strict=True)
    ]
    pl.DataFrame(exact).write_csv(text := io.BytesIO(), separator="\t", include_header=False)
    return text.getvalue()
