"""Writes the tables of columns in outputs.md from their declarations: `python docs/columns.py`."""

import re
from pathlib import Path

from gwastool import schema

PAGE = Path(__file__).with_name("outputs.md")


def columns(name, described):
    """Columns that an earlier table has described are only named."""
    table, rows, repeated = getattr(schema, name.upper()), [], []
    for column in table.columns:
        if column in described:
            repeated.append(column.name)
            continue
        rows += [f"| `{' '.join(repeated)}` | as above |"] * bool(repeated)
        only = f"`{column.method}`: " if column.method else ""
        rows.append(f"| `{column.name}` | {only}{column.meaning} |")
        repeated = []
    rows += [f"| `{' '.join(repeated)}` | as above |"] * bool(repeated)
    described.update(table.columns)
    lines = [
        f"`PREFIX.{table.suffix}` has a row for each {table.row}.",
        "",
        "| column | meaning |",
        "| --- | --- |",
    ]
    return "\n".join([*lines, *rows])


def filled(page):
    described = set()
    marked = re.compile(r"<!-- (\w+) -->\n.*?<!-- /\1 -->", re.DOTALL)
    return marked.sub(
        lambda mark: f"<!-- {mark[1]} -->\n{columns(mark[1], described)}\n<!-- /{mark[1]} -->", page
    )


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text()))
