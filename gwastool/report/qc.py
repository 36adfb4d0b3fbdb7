"""The page's section for a run of qc."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gwastool import schema
from gwastool.report import style
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery
from gwastool.report.page import Block, Section, Table, Text
from gwastool.settings.inputs import Filters
from gwastool.wording import count_of

_MOST_ROWS = 1000
_KEPT = pl.col("REMOVED_BY").is_null()


def _histogram(axes: Axes, rows: pl.DataFrame, column: str, label: str, cutoff: float | None) -> None:
    rows = rows.filter(pl.col(column).is_finite())
    axes.set_xlabel(label)
    top = max(rows[column].to_numpy().max(initial=0), cutoff or 0) or 1
    edges = np.linspace(0, top, 26)
    kept, everything = (
        np.histogram(part[column].to_numpy(), edges)[0] for part in (rows.filter("KEPT"), rows)
    )
    axes.stairs(everything, edges, fill=True, color=style.ORANGE, lw=0, label="Removed")
    axes.stairs(kept, edges, fill=True, color=style.BLUE, lw=0, label="Kept")
    axes.xaxis.set_major_locator(style.round_ticks(4))
    axes.yaxis.set_major_locator(style.round_ticks(5, integer=True))
    if cutoff is not None:
        axes.axvline(cutoff, **style.CUTOFF)


def _variants_figure(variants: pl.DataFrame, filters: Filters) -> Figure:
    figure, row = style.panels(style.PAGE_WIDTH, 2.2, 4)
    variants = variants.with_columns(HWE=-pl.col("HWE_P").clip(1e-300).log10())
    _histogram(row[0], variants, "MAF", "Minor allele frequency", filters.maf)
    _histogram(row[1], variants, "MISSING", "Share missing", filters.geno)
    _histogram(row[2], variants, "HET", "Share heterozygous", filters.max_het)
    hwe = -np.log10(filters.hwe) if filters.hwe else None
    _histogram(row[3], variants, "HWE", f"HWE {style.LOG_P}", hwe)
    row[0].set_ylabel("SNPs")
    if not variants["KEPT"].all():
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, reverse=True)
    return figure


def _samples_figure(samples: pl.DataFrame, filters: Filters) -> Figure:
    figure, (axes,) = style.panels(2.8, 2.4, 1)
    for kept, colour, marker, label in (
        (True, style.BLUE, "o", "Kept"),
        (False, style.ORANGE, "X", "Removed"),
    ):
        if len(rows := samples.filter(KEPT=kept)):
            axes.plot(
                rows["MISSING"],
                rows["HET"],
                marker,
                color=colour,
                ms=3 if kept else 4.5,
                mew=0,
                alpha=0.8,
                label=label,
            )
    if filters.mind is not None:
        axes.axvline(filters.mind, **style.CUTOFF)
    axes.set(xlabel="Share missing", ylabel="Share heterozygous")
    if not samples["KEPT"].all():
        figure.legend(loc="outside upper right", ncols=2)
    return figure


def section(run: FinishedRun, gallery: Gallery) -> Section:
    variants = run.table(
        schema.VARIANTS, lambda rows: rows.select("MAF", "MISSING", "HET", "HWE_P", "REMOVED_BY", KEPT=_KEPT)
    )
    samples = run.table(schema.SAMPLES).with_columns(KEPT=_KEPT)
    snps_kept, samples_kept = int(variants["KEPT"].sum()), int(samples["KEPT"].sum())
    blocks: list[Block] = [
        Text(
            f"Kept {snps_kept:,} of {count_of(len(variants), 'SNP')} "
            f"and {samples_kept:,} of {count_of(len(samples), 'sample')}."
        )
    ]
    removals = [
        (what, str(cause), amount)
        for what, rows in (("Samples", samples), ("SNPs", variants))
        for cause, amount in rows.filter(~pl.col("KEPT"))
        .group_by("REMOVED_BY", maintain_order=True)
        .len()
        .rows()
    ]
    if removals:
        blocks.append(Table("", ["Removed", "By", "Number"], removals))
    caption = "The SNPs' statistics. A dashed line is a filter's limit; HWE is the Hardy-Weinberg test."
    blocks.append(gallery.add("qc-variants", caption, partial(_variants_figure, variants, run.filters)))
    blocks.append(
        gallery.add("qc-samples", "A point for each sample.", partial(_samples_figure, samples, run.filters))
    )
    copy = pl.col("DUPLICATE_OF").cast(pl.String).replace("NA", None)
    flagged = samples.with_columns(copy).filter(~pl.col("KEPT") | copy.is_not_null())
    if len(flagged):
        rows = (
            flagged.select("FID", "IID", "MISSING", "HET", "DUPLICATE_OF", "REMOVED_BY")
            .head(_MOST_ROWS)
            .rows()
        )
        header = ["FID", "IID", "Missing", "Heterozygous", "Duplicate of", "Removed by"]
        blocks.append(
            Table(f"Samples removed or duplicated: {len(rows):,} of {len(flagged):,} listed.", header, rows)
        )
    if run.has(schema.PHENOTYPES):
        traits = run.table(schema.PHENOTYPES)
        rows = traits.head(_MOST_ROWS).rows()
        blocks.append(Table(f"Traits: {len(rows):,} of {len(traits):,} listed.", traits.columns, rows))
    return Section("Quality control", "qc", [*blocks, run.provenance()])
