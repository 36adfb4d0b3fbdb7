from typing import Any

from gwastool.cli import analysis
from gwastool.cli.command import command
from gwastool.cli.options import setting
from gwastool.settings.methods import Association, Lmm


@command(example="gwastool lmm --bfile panel --pheno traits.tsv --exact --out - | awk 'NR == 1 || $12 > 5'")
@analysis.inputs()
@setting("Method", Lmm, "exact", "Refit the variance ratio for each SNP, as GEMMA does.")
@setting("Method", Lmm, "loco", "Leave the tested chromosome out of the kinship.")
@setting(
    "Method",
    Association,
    "model",
    "genotypic tests dominance too, on two degrees of freedom; auto is additive.",
)
@analysis.significance
@analysis.association_outputs()
def lmm(**_: Any) -> None:
    """Single-marker mixed-model scan.

    Tests each SNP as EMMAX does. Writes PREFIX.scan.tsv, and to PREFIX.qtn.tsv the lead SNP of each LD
    clump that passes the genome-wide threshold.
    """
    analysis.associate()
