"""The options of the commands that analyse many traits."""

from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import Decorator, combine, option, request_of, warn_of_idle
from gwastool.cli.options import setting
from gwastool.settings.inputs import ANALYSIS_MAF
from gwastool.settings.methods import Association, Calling, Mblasso, Tslrf, TwoStage
from gwastool.settings.requests import STDOUT, AssociationRequest


class Shard(click.ParamType[tuple[int, int]]):
    name = "I/N"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        number, _, count = str(value).partition("/")
        if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
            self.fail(f"{value!r} is not I/N with I from 1 to N, such as 3/20.", param, ctx)
        return int(number), int(count)


joint = option(
    "Traits",
    "--joint",
    multiple=True,
    metavar="NAME=A,B,C",
    help="Analyse these columns together, whatever their units, as the trait NAME. May be repeated.",
)


def inputs(testing: bool = True, model: Decorator = options.model) -> Decorator:
    return combine(
        options.genotypes,
        options.traits,
        *[joint] * testing,
        options.transform,
        model,
        options.filters(ANALYSIS_MAF, testing),
    )


screen_size = setting(
    "Method",
    TwoStage,
    "screen_size",
    "SNPs that the first stage keeps. Without it, n - 1 for n samples, at most n / ln n, held to 300-500.",
)
screen = setting(
    "Method", Mblasso, "screen", "MBLASSO's screens: pearson alone is ISIS EM-BLASSO, and none is EM-BLASSO."
)
forest = combine(
    setting("Method", Tslrf, "trees", "Trees in the forest."),
    setting(
        "Method",
        Tslrf,
        "mtry",
        "SNPs tried at each split: a third without it; tune takes the least out-of-bag error.",
    ),
)

rule = combine(
    setting(
        "Calling",
        Association,
        "model",
        "How a locus may act. genotypic allows dominance, and auto does if the samples are not inbred.",
    ),
    setting("Calling", Calling, "rule", "Report the calls whose error is controlled, or the paper's list."),
    setting(
        "Calling", Calling, "fdr", "Call the longest list of loci with this expected share of false ones."
    ),
)
significance = combine(
    setting("Calling", Calling, "alpha", "Share of traits with no QTN that may get a call."),
    setting(
        "Calling",
        Calling,
        "test",
        "Test rank-normal scores, or raw values as GEMMA does; auto keeps values that look normal.",
    ),
)

scan = setting("Output", Association, "scan", "Also write the single-marker scan. --plot implies it.")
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
        setting(
            "Output",
            Association,
            "gene_window",
            "How far beyond a call's region a gene may lie.",
            metavar="BP",
        ),
        options.plot,
        running,
    )


_PREDICTORS_THAT_TAKE = {
    "screen": {"mblasso"},
    "screen_size": {"mblasso", "tslrf"},
    "trees": {"tslrf", "tsrf", "rf"},
    "mtry": {"tslrf", "tsrf", "rf"},
}
PREDICTORS_HELP = "bayes averages over models of QTNs and polygenes, and lmm is genomic BLUP."
predicting = combine(screen, screen_size, forest, options.out, options.plot, running)


def warn_of_idle_predictors(methods: tuple[str, ...]) -> None:
    for name, takers in _PREDICTORS_THAT_TAKE.items():
        if takers.isdisjoint(methods):
            warn_of_idle([name], f"unless --method has {' or '.join(sorted(takers))}")


def associate() -> None:
    request = request_of(AssociationRequest)
    method = request.association.method
    if request.association.calling.fdr is not None and not request.association.scanning:
        warn_of_idle(["alpha"], "with --fdr, except on THRESHOLD")
    if not request.association.genes:
        warn_of_idle(["gene_window"], "without --genes")
    if isinstance(method, Mblasso) and method.screen == "none":
        warn_of_idle(["screen_size"], "with --screen none")
    if isinstance(method, Tslrf) and method.select != "lars":
        warn_of_idle(["screen_size"], f"with --select {method.select}")
    if request.out == STDOUT:
        warn_of_idle(["scan"], "with --out -, which prints only the calls")
    from gwastool.run.commands.association import run_association

    run_association(request)
