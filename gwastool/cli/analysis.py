"""The options of the commands that analyse many traits."""

from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import (
    Decorator,
    combine,
    invocation_with_genotypes,
    option,
    refuse_idle,
    warn_of_idle,
)
from gwastool.cli.options import CountOr, Number, choice
from gwastool.settings.inputs import Analysis, Invocation

MOST_SCREENED = 5000
MOST_TREES = 100_000


class Shard(click.ParamType):  # type: ignore[type-arg]  # not generic before click 8.4
    name = "I/N"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        number, _, count = str(value).partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
            self.fail(f"{value!r} is not I/N with I from 1 to N, such as 3/20.", param, ctx)
        return int(number), int(count)


def inputs(testing: bool = True) -> Decorator:
    return combine(
        options.genotypes, options.traits, options.transform, options.model, options.filters(0.01, testing)
    )


screen_size = option(
    "Method",
    "--screen-size",
    type=click.IntRange(1, MOST_SCREENED),
    metavar="N",
    help="SNPs that the first stage keeps. Without it, n - 1 for n samples, at most max(300, n / ln n).",
)
screen = option(
    "Method",
    "--screen",
    type=choice("both", "pearson", "mi", "none"),
    default=Analysis.screen,
    help="MBLASSO's screens: pearson alone is ISIS EM-BLASSO, and none is EM-BLASSO.",
)
forest = combine(
    option(
        "Method",
        "--trees",
        type=click.IntRange(2, MOST_TREES),
        default=Analysis.trees,
        metavar="N",
        help="Trees in the forest.",
    ),
    option(
        "Method",
        "--mtry",
        type=CountOr("tune"),
        help="SNPs tried at each split: a third without it; tune takes the least out-of-bag error.",
    ),
)

rule = option(
    "Calling",
    "--rule",
    type=choice("calibrated", "published"),
    default=Analysis.rule,
    help="Report the calls whose error is controlled, or the paper's list.",
)
significance = combine(
    option(
        "Calling",
        "--alpha",
        type=Number(1e-4, 0.5),
        default=Analysis.alpha,
        metavar="X",
        help="Share of traits with no QTN that may get a call.",
    ),
    option(
        "Calling",
        "--test",
        type=choice("scores", "raw"),
        default=Analysis.test,
        help="Test rank-normal scores, or the values themselves as GEMMA does.",
    ),
)

scan = option("Output", "--scan", is_flag=True, help="Also write the single-marker scan. --plot implies it.")
running = combine(
    options.quiet,
    options.threads,
    options.seed,
    option(
        "Running", "--shard", type=Shard(), help="Analyse part I of N of the traits; `merge` joins the parts."
    ),
    option("Running", "--resume", is_flag=True, help="Continue a killed run from its finished traits."),
    option("Running", "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler (address or file)."),
)


def association_outputs(*own: Decorator) -> Decorator:
    return combine(
        options.out,
        *own,
        options.file_option("Output", "--genes", "Name the genes near each call, from GFF3, GTF or BED."),
        option(
            "Output",
            "--gene-window",
            type=click.IntRange(0, 10**10),
            default=20_000,
            metavar="BP",
            help="How far beyond a call's interval a gene may lie.",
        ),
        options.plot,
        running,
    )


def analysis_invocation() -> Invocation:
    request = invocation_with_genotypes()
    given = dict(request.options)
    for name in ("resume", "plot", "shard"):
        if given.get(name) and given["out"] == "-":
            raise click.UsageError(f"--{name} needs files. Give --out a prefix instead of -.")
    if given.get("loco") and given["kinship"]:
        raise click.UsageError("--loco computes a kinship for each chromosome, so it cannot use --kinship.")
    if not given["covar"]:
        refuse_idle(["covar_name", "factor", "numeric"], "without --covar")
    if not given.get("genes"):
        warn_of_idle(["gene_window"], "without --genes")
    if given.get("screen") == "none" and "tslrf" not in given.get("method", ()):
        warn_of_idle(["screen_size"], "with --screen none")
    if given.get("select", "lars") != "lars":
        warn_of_idle(["screen_size"], f"with --select {given['select']}")
    if given["out"] == "-":
        warn_of_idle(["scan"], "with --out -, which prints only the calls")
    if request.command != "crossval":
        given["scan"] = request.command == "lmm" or given["scan"] or given["plot"]
    return Invocation(request.command, given)


def associate() -> None:
    request = analysis_invocation()
    from gwastool.run.commands.association import run_association

    run_association(request)
