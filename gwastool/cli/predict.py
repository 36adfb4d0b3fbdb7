from typing import Any

from gwastool.cli import analysis, options
from gwastool.cli.command import command, option, request_of
from gwastool.settings.methods import PREDICTORS
from gwastool.settings.requests import PredictRequest


@command(
    "gwastool predict --bfile panel --pheno traits.tsv --out values\n"
    "gwastool predict --bfile panel --pheno traits.tsv --new seedlings.vcf --out seedlings"
)
@analysis.inputs(testing=False, model=options.covariates)
@options.genotype_files(
    "--new", "FILE", "Predict the lines of these genotypes instead, which may have any format."
)
@option(
    "Method",
    "--method",
    type=options.choice(*PREDICTORS),
    default=PREDICTORS[0],
    help=analysis.PREDICTORS_HELP,
)
@analysis.predicting
def predict(**values: Any) -> None:
    """Genetic values for every genotyped line.

    Fits a model on the lines that have a trait. Writes each line's prediction and its reliability to
    PREFIX.predicted.tsv, and the SNPs' effects to PREFIX.scores.tsv, for PLINK's --score.
    """
    analysis.warn_of_idle_predictors((values["method"],))
    request = request_of(PredictRequest)
    from gwastool.run.commands.prediction import run_predict

    run_predict(request)
