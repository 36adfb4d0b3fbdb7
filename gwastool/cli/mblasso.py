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
    EM-BLASSO. Mixed models then give each locus a probability. Writes the calls to PREFIX.qtn.tsv, the
    likely loci to PREFIX.loci.tsv, and PREFIX.candidates.tsv and PREFIX.traits.tsv, among others.
    """
    analysis.associate()
