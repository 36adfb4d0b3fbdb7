from typing import Any

from gwastool.cli import analysis
from gwastool.cli.command import command
from gwastool.cli.options import setting
from gwastool.settings.methods import Tslrf


@command(example="gwastool tslrf --vcf panel.vcf.gz --pheno traits.csv --pheno-name height --out results")
@analysis.inputs()
@setting(
    "Method", Tslrf, "select", "How SNPs reach the forest: stepwise is TSRF, and none is a plain forest."
)
@analysis.screen_size
@analysis.forest
@analysis.rule
@analysis.significance
@setting("Calling", Tslrf, "top", "The published rule's list length.")
@analysis.association_outputs(analysis.scan)
def tslrf(**_: Any) -> None:
    """Multi-locus association by TSLRF.

    Whitens the trait for structure and polygenes, selects SNPs by least angle regression, and ranks them
    by their importance in a random forest. Mixed models then give each locus a probability. Writes the
    calls to PREFIX.qtn.tsv, the likely loci to PREFIX.loci.tsv, and PREFIX.candidates.tsv and
    PREFIX.traits.tsv, among others.
    """
    analysis.associate()
