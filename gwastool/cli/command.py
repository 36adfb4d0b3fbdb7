"""A click command whose help groups its options and ends with an example."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import click
from click.core import ParameterSource

from gwastool.allocation import available_threads
from gwastool.errors import SettingError
from gwastool.settings.base import flag
from gwastool.settings.requests import Request

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Option(click.Option):
    def __init__(self, *args: Any, group: str, **attributes: Any) -> None:
        super().__init__(*args, **attributes)
        self.group = group


def option_groups(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    groups: dict[str, list[tuple[str, str]]] = {}
    for parameter in context.command.get_params(context):
        if isinstance(parameter, click.Option) and (row := parameter.get_help_record(context)):
            groups.setdefault(getattr(parameter, "group", "Running"), []).append(row)
    return groups


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An option shown as FILE... takes all the files that a shell's pattern gives."""
        several = {name for one in self.params if str(one.metavar).endswith("...") for name in one.opts}
        spelled, last = list[str](), None
        for word in args:
            if word.startswith("-"):
                last = word if word in several else None
            elif last and spelled[-1] != last:
                spelled.append(last)
            spelled.append(word)
        return super().parse_args(ctx, spelled)

    def invoke(self, ctx: click.Context) -> Any:
        # As from a shell variable that was never set.
        for name, value in ctx.params.items():
            if value == "" or (isinstance(value, tuple) and "" in value):
                raise click.UsageError(f"{flag(name)} is empty. Give it a value, or leave it out.", ctx)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, rows in option_groups(ctx).items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write("".join(f"  {line}\n" for line in (self.epilog or "").splitlines()))


def command(example: str) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(cls=Command, epilog=example)


def _only_value(context: click.Context, parameter: click.Parameter, values: tuple[Any, ...]) -> Any:
    if len(distinct := list(dict.fromkeys(values))) > 1:
        raise click.UsageError(
            f"{parameter.opts[0]} is given twice, as {distinct[0]} and {distinct[1]}. Keep one."
        )
    return next(iter(distinct), None)


def option(group: str, *names: str, **attributes: Any) -> Decorator:
    """click would keep only the last of a repeated option, so each is collected and then checked."""
    if not attributes.get("multiple") and not attributes.get("is_flag"):
        callback = attributes.pop("callback", lambda _context, _parameter, value: value)
        if (default := attributes.pop("default", None)) is not None:
            attributes["default"] = (default,)
        attributes["multiple"] = True
        attributes["callback"] = lambda *where: callback(*where[:2], _only_value(*where))
    return click.option(*names, cls=Option, group=group, show_default=True, **attributes)


def given_options() -> set[str]:
    context = click.get_current_context()
    return {name for name in context.params if context.get_parameter_source(name) != ParameterSource.DEFAULT}


def warn_of_idle(names: Iterable[str], because: str) -> None:
    """For options that only tune a step, which a script may give to every run alike."""
    for name in sorted(given_options().intersection(names)):
        click.echo(f"{flag(name)} has no effect {because}.", err=True)


def combine(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def request_of[SomeRequest: Request](kind: type[SomeRequest], **changes: Any) -> SomeRequest:
    """The running command. Call this before importing `run`: libraries size their thread pools on import."""
    context = click.get_current_context()
    options = context.params | changes | {"threads": context.params.get("threads") or available_threads()}
    try:
        request = kind.of(str(context.command.name), options).check()
    except SettingError as error:
        raise click.UsageError(str(error)) from None
    os.environ["POLARS_MAX_THREADS"] = str(request.threads)
    for library in ("OPENBLAS", "MKL", "OMP", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    return request
