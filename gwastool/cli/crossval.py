from typing import Any

import click

from gwastool.cli import analysis, options
from gwastool.cli.command import command, option, request_of, warn_of_idle
from gwastool.settings.methods import PREDICTORS
from gwastool.settings.requests import CrossvalRequest

_METHODS_THAT_TAKE = {
    "screen": {"mblasso"},
    "screen_size": {"mblasso", "tslrf"},
    "trees": {"tslrf", "tsrf", "rf"},
    "mtry": {"tslrf", "tsrf", "rf"},
}


def _methods(context: click.Context, parameter: click.Parameter, given: Any) -> tuple[str, ...]:
    known = options.choice(*PREDICTORS)
    return tuple(
        dict.fromkeys(known.convert(name, parameter, context) for names in given for name in names or [""])
    )


@command(example="gwastool crossval --bfile panel --pheno traits.tsv --method tslrf,lmm --out accuracy")
@analysis.inputs(testing=False)
@option(
    "Method",
    "--method",
    type=options.Names(),
    multiple=True,
    required=True,
    callback=_methods,
    help=f"One or more of {', '.join(PREDICTORS)}. lmm is genomic BLUP.",
)
@analysis.screen
@analysis.screen_size
@analysis.forest
@options.out
@analysis.running
def crossval(**values: Any) -> None:
    """Prediction accuracy by ten-fold cross-validation.

    Repeats every step that sees the trait inside each fold. Writes MAE, MAPE and r to
    PREFIX.crossval.tsv, and each sample's prediction to PREFIX.predictions.tsv.
    """
    for name, methods in _METHODS_THAT_TAKE.items():
        if not methods.intersection(values["method"]):
            warn_of_idle([name], f"unless --method has {' or '.join(sorted(methods))}")
    request = request_of(CrossvalRequest)
    from gwastool.run.commands.crossval import run_crossval

    run_crossval(request)
