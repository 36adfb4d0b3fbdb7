"""One trait's part of the page. It holds all that it needs, so another process can draw it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from gwastool import schema
from gwastool.errors import InputError
from gwastool.report import effects_figure, genome_figures, highlights, locus_figures, trait_figures
from gwastool.report.call_tables import both_ends, calls_table, genes_table, some, strongest_first
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery
from gwastool.report.genome import Genome
from gwastool.report.locus_figures import Locus, snp_name
from gwastool.report.page import Block, Failure, Section, Table, Text
from gwastool.report.scan import SITE, Scan, ScanRows
from gwastool.report.style import LOG_P
from gwastool.settings.methods import Association, Mblasso
from gwastool.wording import count_of

_MOST_UNCALLED, _BEST_LINES, _MOST_GENOTYPES = 15, 8, 12
_UNDER_THE_LINE = (
    "Tested alone, {} would lie under the scan's line. The scan tests one SNP at a time, with all other "
    "QTNs counted as "
    "noise, and its line asks for proof from that SNP alone. A call needs to be likelier than not once the "
    "other loci are in the model, and once the trait is known to have QTNs. Judge it by its probability."
)


@dataclass(frozen=True)
class TraitResults:
    summary: dict[str, Any]  # its row of the traits
    stem: str
    run: FinishedRun
    gallery: Gallery
    genome: Genome | None
    scan_rows: ScanRows | None
    marked: pl.DataFrame  # the user's candidate genes
    calls: pl.DataFrame  # `highlights.labelled`
    # None where the run wrote no such table
    candidates: pl.DataFrame | None
    credible: pl.DataFrame | None
    ld: pl.DataFrame | None
    genes: pl.DataFrame | None  # `highlights.ranked`
    groups: pl.DataFrame | None
    loci: pl.DataFrame | None
    effects: pl.DataFrame | None
    lines: pl.DataFrame | None

    @property
    def name(self) -> str:
        return str(self.summary["TRAIT"])

    @property
    def settings(self) -> Association:
        return self.run.request.association

    @property
    def calibrated(self) -> bool:
        return self.settings.calling.rule == "calibrated"

    @property
    def is_joint(self) -> bool:
        return bool(self.summary.get("MODEL") == "joint")

    def section(self) -> Section:
        blocks: list[Block] = [Text(self._headline())]
        try:
            scan = self._read_scan()
        except InputError as error:
            scan = None
            blocks.append(Failure(str(error)))
        blocks += self._genome_pictures(scan)
        if len(self.calls):
            blocks += self._calls(scan)
        blocks += self._uncalled()
        if self.genes is not None and len(self.genes):
            blocks.append(genes_table(self.genes, self.run.path(schema.GENES).name))
        if self.lines is not None and len(self.lines):
            blocks += self._best_lines(self.lines)
        most = self.gallery.settings.max_loci
        strongest = strongest_first(self.calls).with_row_index("PLACE", 1).head(most)
        for call in strongest.sort("CALL").iter_rows(named=True):
            blocks += self._call_pictures(call, scan, call["PLACE"])
        if len(self.calls) > most:
            blocks.append(
                Text(
                    f"Close-ups show the strongest {most} of {len(self.calls)}; see --max-loci.", kind="note"
                )
            )
        return Section(self.name, f"trait-{self.stem}", blocks)

    @property
    def _scale(self) -> str:
        scale = {"log": "ln {}", "rank": "{} (rank-normal)"}.get(self.run.request.traits.transform, "{}")
        return scale.format(self.name)

    def _source_of_p(self) -> str:
        """Where that is not the effect over its error."""
        opening = " P does not follow from the effect and its error"
        if self.is_joint:
            return (
                f"{opening}: those are of the lines' means, while P weighs all environments. Varies is the "
                "probability that the effect is not the same everywhere."
            )
        if not self.calibrated:
            return ""
        if self.summary.get("SCALE", "values") != "values":
            return f"{opening}: it comes from the trait's ranks, which outliers cannot sway."
        if "MODE" in self.calls and (self.calls["MODE"] != "additive").any():
            return f"{opening} where a call has dominance, as it tests both together."
        return ""

    def _calls(self, scan: Scan | None) -> list[Block]:
        calls, notes = self.calls, list[Block]()
        caption = "Effects are per copy of A1, ± a standard error. PVE is the share of variance explained."
        if scan and self.settings.two_stage:
            calls, threshold = scan.at(calls), self.summary["THRESHOLD"]
            caption += " P allows for the other calls, and P alone is the scan's." * self.calibrated
            if (
                self.calibrated
                and threshold
                and len(under := calls.filter(10 ** -pl.col("SCAN") > threshold))
            ):
                notes.append(
                    Text(
                        _UNDER_THE_LINE.format(some([f"call {own}" for own in under["CALL"]], 12)),
                        kind="note",
                    )
                )
        return [calls_table(calls, caption + self._source_of_p(), self.run.unit), *notes]

    def _best_lines(self, lines: pl.DataFrame) -> list[Block]:
        draw = partial(trait_figures.by_raising_alleles, lines.drop_nulls("OBSERVED"), self._scale)
        caption = (
            "The trait against the number of alleles that raise it. The calls were chosen on these same "
            "lines, so new lines will show a weaker trend."
        )
        ends = both_ends(lines, _BEST_LINES)
        header, rows = (
            ["Line", "Observed", "Raising alleles", "Sum of effects"],
            ends["IID", "OBSERVED", "N_RAISING", "EFFECT_SUM"].rows(),
        )
        if len(self.calls) <= _MOST_GENOTYPES:
            header += [
                f"Call {call} ({allele or '?'})" for call, allele in self.calls["CALL", "RAISING"].rows()
            ]
            rows = [(*row, *own.split(",")) for row, own in zip(rows, ends["GENOTYPES"], strict=True)]
        text = (
            "The lines with the highest and the lowest sums of effects, with each call's raising allele "
            f"in brackets. {self.run.path(schema.LINES).name} has all."
        )
        return [self.gallery.add(f"{self.stem}.alleles", caption, draw, detail=1), Table(text, header, rows)]

    def _counts(self, call: dict[str, Any], groups: pl.DataFrame) -> pl.DataFrame | None:
        """Of each value by COPIES of A1, for a trait with few values."""
        if self.lines is None or not call["RAISING"]:
            return trait_figures.binary_counts(groups)
        lines = self.lines.drop_nulls("OBSERVED")
        if not trait_figures.is_scored(lines["OBSERVED"]):
            return None
        copies = pl.col("COPIES").str.split(",").list.get(call["CALL"] - 1).cast(pl.Int64, strict=False)
        ploidy = groups["GENOTYPE"][0].count("/") + 1
        return (
            lines.group_by("OBSERVED", COPIES=copies if call["BETA"] > 0 else ploidy - copies)
            .len()
            .drop_nulls()
        )

    def _uncalled(self) -> list[Block]:
        if self.loci is None or not self.calibrated or not len(rest := self.loci.filter(CALLED=0)):
            return []
        caption = "Loci that are not called, likeliest first. Most below one half are false."
        if len(rest) > _MOST_UNCALLED:
            caption += f" {self.run.path(schema.LOCI).name} has {len(rest) - _MOST_UNCALLED:,} more."
        return [calls_table(rest.head(_MOST_UNCALLED), caption, self.run.unit)]

    def _headline(self) -> str:
        row = self.summary
        found = count_of(len(self.calls), "call") if len(self.calls) else "No call"
        facts = [f"{found}, from {count_of(row['N'], 'sample')} and {count_of(row['M'], 'SNP')}."]
        if len(self.calls) and row["PVE"] is not None:
            facts.append(f"Variance explained: {row['PVE']:.0%}.")
        if row["H2"] is not None:
            facts.append(f"Heritability from kinship: {row['H2']:.2f}.")
        if row.get("HIDDEN_GROUPS"):
            facts.append(
                f"Allowed for: {count_of(row['HIDDEN_GROUPS'], 'group')} of samples that the kinship misses."
            )
        return " ".join(facts)

    def _read_scan(self) -> Scan | None:
        marked = [table.select("BP") for table in (self.calls, self.candidates, self.ld) if table is not None]
        return self.scan_rows.read(pl.concat(marked)) if self.scan_rows else None

    def _genome_pictures(self, scan: Scan | None) -> list[Block]:
        pictures: list[Block] = []
        calls, genome = self.calls, self.genome
        if scan:
            genome = Genome(scan.points, self.run.unit)
            threshold = self.summary["THRESHOLD"] if self.calibrated else None
            stems = self.calibrated and bool(self.settings.two_stage)
            caption = f"Each SNP tested alone in the {'joint ' * self.is_joint}mixed model."
            if (scan.points["BP"] == 0).any():
                caption += " SNPs without a position are in no order."
            if threshold:
                caption += " The dashed line is the genome-wide threshold for such tests."
            if len(calls):
                caption += f" Calls are labelled by {'SNP' if self.genes is None else 'gene'}."
            if len(self.marked):
                caption += " Green marks are your candidate genes."
            if stems and len(calls):
                caption += " A stem joins a call's P in the scan to its P in the model of all calls."
            if stems and "MODE" in calls and (calls["MODE"] != "additive").any():
                caption += " The scan is additive, so it may not show a call with dominance."
            draw = partial(
                genome_figures.manhattan,
                self.name,
                genome,
                scan,
                calls,
                self.candidates,
                threshold,
                stems,
                self.marked,
            )
            pictures.append(self.gallery.add(f"{self.stem}.manhattan", caption, draw))
            draw = partial(genome_figures.qq, self.name, scan, self.summary["LAMBDA_GC"])
            caption = "The scan against no association, with a 95% band for independent SNPs."
            pictures.append(self.gallery.add(f"{self.stem}.qq", caption, draw))
        if genome and self.loci is not None and len(self.loci):
            draw = partial(
                genome_figures.probabilities,
                self.name,
                genome,
                highlights.labelled(self.loci, self.genes),
                self.marked,
            )
            caption = "The probability that each locus holds a QTN, averaged over models of all loci."
            pictures.append(self.gallery.add(f"{self.stem}.probabilities", caption, draw))
        if genome and self.candidates is not None and len(self.candidates):
            method = self.settings.method
            cutoff = method.lod if isinstance(method, Mblasso) else None
            draw = partial(genome_figures.scores, self.name, genome, self.candidates, calls, cutoff)
            name, score = ("importance", "Permutation importance") if cutoff is None else ("lod", "LOD score")
            caption = f"{score} of {count_of(len(self.candidates), 'candidate')}."
            if absent := len(calls.join(self.candidates, on=SITE, how="anti")):
                caption += f" Not among them: {count_of(absent, 'call')}."
            if self.calibrated:
                caption += " Blue stems pass the published rule, which does not control errors."
            pictures.append(self.gallery.add(f"{self.stem}.{name}", caption, draw, detail=1))
        return pictures

    def _locus(self, call: dict[str, Any], scan: Scan | None) -> Locus | None:
        in_scan = call.get("MODE", "additive") == "additive" or self.settings.genotypic_scan
        if scan and self.ld is not None and in_scan:
            snps, label = scan.at(self.ld.filter(CALL=call["CALL"])).rename({"SCAN": "HEIGHT"}), LOG_P
        elif self.credible is not None and call["CS_START"] is not None:
            snps = self.credible.filter(
                pl.col("BP").is_between(call["CS_START"], call["CS_END"]), CALL=call["CALL"], CHR=call["CHR"]
            ).rename({"PROBABILITY": "HEIGHT"})
            label = "Probability of being causal"
        else:
            return None
        if not call["BP"] or not len(snps := snps.filter(pl.col("BP") > 0)):
            return None
        members = snps.clear() if self.credible is None else self.credible.filter(CALL=call["CALL"])
        snps = snps.join(
            members.select(*SITE, MEMBER=True).unique(), on=SITE, how="left", maintain_order="left"
        )
        snps = snps.with_columns(pl.col("MEMBER").fill_null(False))
        lead = snps.filter(**{column: call[column] for column in SITE})["HEIGHT"].drop_nulls().to_numpy()
        genes = None if self.genes is None else self.genes.filter(CALL=call["CALL"])
        return Locus(
            self.name, call, snps, lead.max(initial=0), label, genes, self.settings.gene_window, self.run.unit
        )

    def _call_pictures(self, call: dict[str, Any], scan: Scan | None, rank: int) -> list[Block]:
        pictures: list[Block] = []
        stem, name = f"{self.stem}.call{call['CALL']}", f"call {call['CALL']} ({snp_name(call)})"
        if locus := self._locus(call, scan):
            caption = (
                f"The scan around {name}." if locus.height_label == LOG_P else f"The credible set of {name}."
            )
            if locus.genes is not None:
                around = (
                    "the call"
                    if call["CS_START"] is None
                    else "the region"
                    if locus.region
                    else "the interval"
                )
                caption += f" Below: the genes within {locus.gene_window / 1000:g} kb of {around}."
            if len(locus.block) > 1:
                caption += f" Last: the LD among {len(locus.block)} of its SNPs, with the region in grey."
            draw = partial(locus_figures.close_up, locus)
            pictures.append(self.gallery.add(f"{stem}-locus", caption, draw, detail=1 + rank))
        if self.effects is not None and len(effects := self.effects.filter(CALL=call["CALL"])):
            own_units = self.name in self.run.request.traits.joined
            caption = f"The effect of {name} " + ("on each trait" if own_units else "in each environment")
            draw = partial(effects_figure.by_environment, call, effects, own_units)
            caption += ", with 95% intervals. Filled points are those of ACTS_ON."
            pictures.append(self.gallery.add(f"{stem}-effects", caption, draw, detail=1 + rank))
        if self.groups is not None:
            counts = self._counts(call, groups := self.groups.filter(CALL=call["CALL"]))
            draw = partial(trait_figures.by_genotype, call, groups, counts, self._scale)
            caption = f"The trait by genotype at {name}"
            caption += ": range, quartiles and mean (circle)." if counts is None else "."
            pictures.append(self.gallery.add(f"{stem}-genotypes", caption, draw, detail=1 + rank))
        return pictures
