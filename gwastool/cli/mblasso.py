from typing import Any

from gwastool.cli import analysis
from gwastool.cli.command import command
from gwastool.cli.options import setting
from gwastool.settings.methods import Mblasso


@command(example="gwastool mblasso --bfile panel --pheno traits.tsv --genes genes.gff3 --out results")
@analysis.inputs()
@analysis.screen
@analysis.screen_size
@analysis.rule
@analysis.significance
@setting("Calling", Mblasso, "lod", "The published rule's LOD.")
@analysis.association_outputs(analysis.scan)
def mblasso(**_: Any) -> None:
    """Multi-locus association by MBLASSO.

    Screens SNPs by correlation and mutual information, each with SCAD, and shrinks their effects by
    EM-BLASSO. A mixed model then calls the QTNs. Writes PREFIX.qtn.tsv, PREFIX.candidates.tsv and
    PREFIX.traits.tsv, among others.
    """
    analysis.associate()
