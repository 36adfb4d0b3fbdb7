from typing import Any

import click

from gwastool.cli import analysis, options
from gwastool.cli.command import command, option, request_of
from gwastool.settings.methods import PREDICTORS
from gwastool.settings.requests import CrossvalRequest


def _methods(context: click.Context, parameter: click.Parameter, given: Any) -> tuple[str, ...]:
    known = options.choice(*PREDICTORS)
    return tuple(
        dict.fromkeys(known.convert(name, parameter, context) for names in given for name in names or [""])
    )


@command(example="gwastool crossval --bfile panel --pheno traits.tsv --method bayes,lmm --out accuracy")
@analysis.inputs(testing=False)
@option(
    "Method",
    "--method",
    type=options.Names(),
    multiple=True,
    default=PREDICTORS[:1],
    callback=_methods,
    help=f"One or more of {', '.join(PREDICTORS)}. {analysis.PREDICTORS_HELP}",
)
@analysis.predicting
def crossval(**values: Any) -> None:
    """Prediction accuracy by ten-fold cross-validation.

    Repeats every step that sees the trait inside each fold. Writes MAE, MAPE and r to
    PREFIX.crossval.tsv, and each sample's prediction to PREFIX.predictions.tsv.
    """
    analysis.warn_of_idle_predictors(values["method"])
    request = request_of(CrossvalRequest)
    from gwastool.run.commands.prediction import run_crossval

    run_crossval(request)
