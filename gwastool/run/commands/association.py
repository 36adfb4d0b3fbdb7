"""`mblasso`, `tslrf` and `lmm`."""

import logging

import polars as pl

from gwastool import schema
from gwastool.io.results import scan_table, unit_of
from gwastool.run.commands.plot import plot_if_asked
from gwastool.run.session import Session
from gwastool.run.traits.failures import report_failures
from gwastool.run.traits.many_traits import run_traits
from gwastool.settings.methods import Association
from gwastool.settings.requests import AssociationRequest
from gwastool.wording import count_of

log = logging.getLogger("gwastool")
_TRAITS_SHOWN = 12


def _best_loci(run: Session) -> pl.DataFrame:
    """Each trait's likeliest, in words."""
    unit = unit_of(run.facts)
    snp = pl.when((pl.col("BP") > 0) & (unit == "bp")).then(pl.format("{}:{}", "CHR", "BP")).otherwise("SNP")
    loci = scan_table(run.outputs.stage(schema.LOCI.suffix), schema.LOCI, unit).unique("TRAIT", keep="first")
    probability = (100 * pl.col("PROBABILITY")).floor().cast(pl.Int64)
    return loci.select("TRAIT", BEST=pl.format("{} ({}%)", snp, probability)).collect()


def _table(traits: pl.DataFrame, counts: dict[str, str]) -> list[str]:
    header = "trait", "samples", "SNPs", "tested", *counts.values()
    rows = [header, *traits.select("TRAIT", "N", "M", "SCALE", *counts).head(_TRAITS_SHOWN).rows()]
    if len(traits) > _TRAITS_SHOWN:
        rows.append((f"all {len(traits)} traits", "", "", "", *traits.select(list(counts)).sum().row(0)))
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = [
        row[0].ljust(widths[0])
        + "".join(f"{cell:>{width + 3}}" for cell, width in zip(row[1:], widths[1:], strict=True))
        for row in rows
    ]
    if "BEST" in traits:
        shown = traits.head(_TRAITS_SHOWN).select("N_CALIBRATED", "BEST").rows()
        for line, (calls, best) in enumerate(shown, 1):
            lines[line] += f"   no call; likeliest locus {best}" if best and not calls else ""
    return lines


def _rules(settings: Association) -> list[str]:
    two_stage, calling = settings.two_stage, settings.calling
    loco = settings.scanning and settings.scanning.loco
    reported: dict[str, str] = {calling.rule: " (reported)"}
    meaning = (
        f"{'loci' if two_stage else 'lead SNPs'} past a threshold that {100 * calling.alpha:g}% of traits "
        f"with {'no heritability' if loco else 'no QTN'} reach"
        if calling.fdr is None
        else f"the longest list of loci of which {100 * calling.fdr:g}% are expected to be false"
    )
    lines = [f"calibrated{reported.get('calibrated', '')}: {meaning}"]
    if loco:
        lines.append(
            "With --loco, polygenes count as signal: traits with polygenes alone reach it more often."
        )
    if two_stage:
        lines.append(
            f"published{reported.get('published', '')}: "
            f"the paper's {two_stage.published_rule}, which lists SNPs for pure noise too"
        )
    return lines


def summarise(run: Session, settings: Association) -> None:
    traits = scan_table(run.outputs.stage(schema.TRAITS.suffix), schema.TRAITS).filter(STATUS="ok").collect()
    if traits.is_empty():
        return
    counts = {"N_CALIBRATED": "calibrated"}
    if settings.two_stage:
        counts["N_PUBLISHED"] = "published"
        traits = traits.join(_best_loci(run), on="TRAIT", how="left", maintain_order="left")
    lines = [*_table(traits, counts), *_rules(settings)]
    outbred = bool((traits["GENE_ACTION"] == "genotypic").any())
    if settings.two_stage and outbred:
        lines.append("A locus may act additively or by dominance: see MODE. --model additive turns that off.")
    if joint := len(traits.filter(MODEL="joint")):
        lines.append(
            f"For {count_of(joint, 'trait')} the test is joint, and BETA is the effect on the mean: "
            "see VARIES, ACTS_ON and the table of effects."
        )
    if grouped := len(traits.filter(pl.col("HIDDEN_GROUPS") > 0)):
        lines.append(
            f"In {count_of(grouped, 'trait')}, families or subpopulations differ by more than their kinship "
            f"explains{', or inbreeding has an effect' * outbred}. The tests allow for that."
        )
    log.info("%s", "\n".join(lines))


def run_association(request: AssociationRequest) -> None:
    tables = schema.association_tables(request.association, request.traits.is_joint)
    failures = run_traits(request, "association", tables, lambda run: summarise(run, request.association))
    plot_if_asked(request)
    report_failures(failures)
