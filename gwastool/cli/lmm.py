from typing import Any

from gwastool.cli import analysis
from gwastool.cli.command import command, option


@command(example="gwastool lmm --bfile panel --pheno traits.tsv --exact --out - | awk 'NR == 1 || $12 > 5'")
@analysis.inputs()
@option("Method", "--exact", is_flag=True, help="Refit the variance ratio for each SNP, as GEMMA does.")
@option("Method", "--loco", is_flag=True, help="Leave the tested chromosome out of the kinship.")
@analysis.significance
@analysis.association_outputs()
def lmm(**_: Any) -> None:
    """Single-marker mixed-model scan.

    Tests each SNP as EMMAX does. Writes PREFIX.scan.tsv, and to PREFIX.qtn.tsv the lead SNP of each LD
    clump that passes the genome-wide threshold.
    """
    analysis.associate()
