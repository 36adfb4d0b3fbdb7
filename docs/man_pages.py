"""Writes the man pages from the commands' own help: `python docs/man_pages.py [FOLDER]`."""

import sys
from pathlib import Path

import click

from gwastool.cli.command import option_groups
from gwastool.cli.main import COMMANDS, gwastool
from gwastool.version import __version__


def escaped(text):
    lines = (
        line.strip().replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
        for line in text.splitlines()
    )
    return "\n".join(rf"\&{line}" if line.startswith(".") else line or ".PP" for line in lines)


def page(context, groups, see_also):
    command, name = context.command, context.command_path.replace(" ", "-")
    lines = [
        f'.TH {name.upper()} 1 "" "gwastool {__version__}" "gwastool manual"',
        ".SH NAME",
        rf"{escaped(name)} \- {escaped(command.get_short_help_str(200))}",
        ".SH SYNOPSIS",
        f".B {context.command_path}",
        " ".join(command.collect_usage_pieces(context)),
        ".SH DESCRIPTION",
        escaped(command.help.strip()),
    ]
    for title, rows in groups.items():
        lines.append(f".SH {title.upper()}")
        lines += [f".TP\n\\fB{escaped(term)}\\fP\n{escaped(meaning)}" for term, meaning in rows]
    lines += [".SH EXAMPLE", ".nf", escaped(command.epilog.removeprefix("Example: ")), ".fi"]
    return f"{name}.1", "\n".join(
        [*lines, ".SH SEE ALSO", ", ".join(f"\\fB{escaped(other)}\\fP(1)" for other in see_also), ""]
    )


def main(folder):
    top = click.Context(gwastool, info_name="gwastool", **gwastool.context_settings)
    commands = [click.Context(gwastool.get_command(top, name), top, name) for name in COMMANDS]
    listing = {"Commands": [(each.info_name, each.command.get_short_help_str(200)) for each in commands]}
    pages = [page(top, listing, [f"gwastool-{name}" for name in COMMANDS])]
    pages += [page(context, option_groups(context), ["gwastool"]) for context in commands]
    for name, text in pages:
        (folder / name).write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "man")
