"""One trait's part of the page. It holds all that it needs, so another process can draw it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from gwastool import schema
from gwastool.errors import InputError
from gwastool.io.positions import Unit, in_unit
from gwastool.report import effects_figure, genome_figures, locus_figures
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery
from gwastool.report.genome import Genome
from gwastool.report.locus_figures import Locus, snp_name
from gwastool.report.page import Block, Cell, Failure, Section, Table, Text
from gwastool.report.scan import SITE, Scan, ScanRows
from gwastool.report.style import LOG_P
from gwastool.settings.methods import Association, Mblasso
from gwastool.wording import count_of

_CALL_COLUMNS = {
    "CALL": "Call",
    "SNP": "SNP",
    "CHR": "Chr",
    "BP": "Position",
    "ALLELES": "A1/A2",
    "A1_FREQ": "A1 freq.",
    "PROBABILITY": "Probability",
    "BETA": "Effect",
    "SE": "SE",
    "BETA_SHRUNK": "Shrunken",
    "ACTION": "Dominance",
    "VARIES": "Varies",
    "LOG10P": LOG_P,
    "LOD": "LOD",
    "IMPORTANCE": "Importance",
    "PVE": "PVE",
    "INTERVAL": "Credible interval",
    "CS_SIZE": "SNPs in set",
    "REGION": "Region",
    "NEAREST": "Nearest genes",
    "ELSEWHERE": "Twins",
}
_MOST_UNCALLED = 15
_OF_A_JOINT_CALL = (
    " Both are of the mean, while P is of the joint test. Varies is the probability that the effect is "
    "not the same everywhere."
)


def some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def position(held: int, unit: Unit) -> Cell:
    return (held if unit == "bp" else f"{in_unit(held, unit):.1f} cM") if held else None


def span(start: int, end: int, unit: Unit) -> str:
    ends = dict.fromkeys(f"{in_unit(one, unit):,.{int(unit != 'bp')}f}" for one in (start, end))
    return "\N{EN DASH}".join(ends) + " cM" * (unit == "cM")


def gene_names(call: dict[str, Any]) -> list[str]:
    return call["GENES"].split(",") if call["GENES"] else []


def strongest_first(calls: pl.DataFrame) -> pl.DataFrame:
    strength = [column for column in ("LOG10P", "IMPORTANCE") if column in calls.columns]
    return calls.sort(strength, descending=True, nulls_last=True, maintain_order=True)


def calls_table(calls: pl.DataFrame, caption: str, unit: Unit, with_trait: bool = False) -> Table:
    """Without the columns that the run did not compute."""
    rows: list[dict[str, Cell]] = [
        call
        | {
            "ALLELES": f"{call['A1']}/{call['A2']}",
            "INTERVAL": None if call["CS_START"] is None else span(call["CS_START"], call["CS_END"], unit),
            "BP": position(call["BP"], unit),
            "REGION": span(call["REGION_START"], call["REGION_END"], unit)
            if call.get("REGION_START") is not None
            else None,
            "ELSEWHERE": some(call["TWINS"].split(","), 2) if call.get("TWINS") else None,
            "ACTION": f"{call['DOMINANCE']:+.3g} ({call['MODE']})"
            if call.get("MODE", "additive") != "additive"
            else None,
            "NEAREST": some(gene_names(call), 3) or None,
        }
        for call in calls.iter_rows(named=True)
    ]
    titles = {"TRAIT": "Trait", **_CALL_COLUMNS} if with_trait else _CALL_COLUMNS
    columns = [column for column in titles if any(row.get(column) is not None for row in rows)]
    return Table(caption, [titles[column] for column in columns], [[row[c] for c in columns] for row in rows])


@dataclass(frozen=True)
class TraitResults:
    summary: dict[str, Any]  # its row of the traits
    stem: str
    run: FinishedRun
    gallery: Gallery
    genome: Genome | None
    scan_rows: ScanRows | None
    calls: pl.DataFrame
    # None where the run wrote no such table
    candidates: pl.DataFrame | None
    credible: pl.DataFrame | None
    ld: pl.DataFrame | None
    genes: pl.DataFrame | None
    groups: pl.DataFrame | None
    loci: pl.DataFrame | None
    effects: pl.DataFrame | None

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
            blocks.append(
                calls_table(
                    self.calls,
                    "Effects are per copy of A1; PVE is the share of variance explained."
                    + _OF_A_JOINT_CALL * self.is_joint,
                    self.run.unit,
                )
            )
        blocks += self._uncalled()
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
        gene = pl.col("GENES").str.split(",").list.first()
        label = gene.fill_null(pl.col("SNP").replace(".", None)).alias("LABEL")
        calls = self.calls.with_columns(label)
        genome = self.genome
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
                caption += f" Calls are labelled by {'SNP' if self.genes is None else 'nearest gene'}."
            if stems and len(calls):
                caption += " A stem joins a call's P in the scan to its P in the model of all calls."
            if stems and "MODE" in calls and (calls["MODE"] != "additive").any():
                caption += " The scan is additive, so it may not show a call with dominance."
            draw = partial(
                genome_figures.manhattan, self.name, genome, scan, calls, self.candidates, threshold, stems
            )
            pictures.append(self.gallery.add(f"{self.stem}.manhattan", caption, draw))
            draw = partial(genome_figures.qq, self.name, scan, self.summary["LAMBDA_GC"])
            caption = "The scan against no association, with a 95% band for independent SNPs."
            pictures.append(self.gallery.add(f"{self.stem}.qq", caption, draw))
        if genome and self.loci is not None and len(self.loci):
            draw = partial(genome_figures.probabilities, self.name, genome, self.loci.with_columns(label))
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
            draw = partial(locus_figures.close_up, locus)
            pictures.append(self.gallery.add(f"{stem}-locus", caption, draw, detail=1 + rank))
        if self.effects is not None and len(effects := self.effects.filter(CALL=call["CALL"])):
            own_units = self.name in self.run.request.traits.joined
            caption = f"The effect of {name} " + ("on each trait" if own_units else "in each environment")
            draw = partial(effects_figure.by_environment, call, effects, own_units)
            caption += ", with 95% intervals. Filled points are those of ACTS_ON."
            pictures.append(self.gallery.add(f"{stem}-effects", caption, draw, detail=1 + rank))
        if self.groups is not None:
            scale = {"log": "ln {}", "rank": "{} (rank-normal)"}.get(self.run.request.traits.transform, "{}")
            groups = self.groups.filter(CALL=call["CALL"])
            draw = partial(locus_figures.by_genotype, call, groups, scale.format(self.name))
            caption = f"The trait by genotype at {name}"
            caption += "." if locus_figures.is_binary(groups) else ": range, quartiles and mean (circle)."
            pictures.append(self.gallery.add(f"{stem}-genotypes", caption, draw, detail=1 + rank))
        return pictures
