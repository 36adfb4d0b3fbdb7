"""Lays out one trait's findings as rows of the association's tables."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.analysis.line_rows import genotype_name, line_rows, raising_alleles
from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.io.cohort import Cohort
from gwastool.io.genes import Gene, Genes
from gwastool.methods.effects import least_squares_fit, shares_of_calls, variance_explained
from gwastool.methods.findings import MODE_NAMES, Candidates, CredibleSet, Findings, Tests, not_computed
from gwastool.methods.genome import LOCUS_R2, Window
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Association
from gwastool.wording import listed_name

_SCAN_ROWS = 200_000  # formatted at a time
_MOST_TWINS, _BLOCK_SNPS = 20, 40
_SMALLEST_P = 1e-300  # below this, R and awk read 0 or text


def _quartiles(ascending: Floats) -> list[float]:
    count = len(ascending)
    found: list[float] = np.interp(np.arange(5) * (count - 1) / 4, np.arange(count), ascending).tolist()
    return found


def _with_whole_ranks(frame: pl.DataFrame) -> pl.DataFrame:
    """They are floats where some are NaN."""
    names = [name for name in ("LARS_STEP", "RANK") if name in frame and frame[name].dtype == pl.Float64]
    return frame.with_columns(pl.col(names).fill_nan(None).cast(pl.Int64)) if names else frame


class TraitRows:
    def __init__(
        self, variants: pl.DataFrame, trait: Trait, findings: Findings, genes: Genes | None, gene_window: int
    ) -> None:
        self._variants, self._trait, self._findings = variants, trait, findings
        self._panel, self._genome = trait.design.panel, trait.design.genome
        self._genes, self._gene_window = genes, gene_window
        snps = findings.reported.snps
        # Along the genome, as users read them.
        order = np.lexsort([snps, self._genome.positions[snps], self._genome.chromosomes[snps]])
        self._calls = findings.reported.take(order)
        self._leads: list[dict[str, Any]] = self._snps(self._calls.snps).to_dicts()
        self._called = (
            np.empty(0, np.int64) if findings.published_rule else np.flatnonzero(findings.loci.called)[order]
        )
        self._sets = [findings.loci.credible_sets[at] for at in self._called]

    def _snps(self, snps: Ints, **columns: Any) -> pl.DataFrame:
        named = self._variants[self._panel.rows[snps]].get_columns()
        columns["A1_FREQ"] = self._panel.frequency(snps)
        return pl.DataFrame([*named, *(pl.Series(name, values) for name, values in columns.items())])

    def _tests(self, tests: Tests, **columns: Any) -> pl.DataFrame:
        if tests.dominance:
            columns |= {"DOMINANCE": tests.dominance.effects, "DOMINANCE_SE": tests.dominance.errors}
        same, free = [not_computed(len(tests.snps))] * 2 if tests.by_pattern is None else tests.by_pattern.T
        return self._snps(
            tests.snps,
            LOG10P_SAME=same,
            LOG10P_FREE=free,
            N=np.full(len(tests.snps), self._panel.n),
            BETA=tests.effects,
            SE=tests.errors,
            P=np.maximum(10.0**-tests.minus_log10_p, _SMALLEST_P),
            LOG10P=tests.minus_log10_p,
            **columns,
        )

    def _from_candidates(self, snps: Ints) -> dict[str, list[Any]]:
        """What the method said of each SNP. One that it did not pick came from a pass over the genome."""
        candidates = self._findings.candidates
        if candidates is None:
            return {"FOUND_BY": ["scan"] * len(snps)}
        pairs = zip(
            np.searchsorted(candidates.snps, snps).tolist(), np.isin(snps, candidates.snps), strict=True
        )
        found = [place if picked else None for place, picked in pairs]
        columns: dict[str, list[Any]] = {
            name: [None if at is None else candidates.columns[name][at].item() for at in found]
            for name in (column.name for column in schema.QTN.columns if column.method)
            if name in candidates.columns
        }
        return columns | {"FOUND_BY": ["scan" if at is None else candidates.found_by[at] for at in found]}

    def _near_genes(self, snps: Ints, sets: list[CredibleSet]) -> list[list[Gene]]:
        """Of the regions, or of the SNPs themselves if they have none."""
        if not self._genes:
            return [[]] * len(snps)
        sites = self._variants[self._panel.rows[snps]].select("CHR", "BP").rows()
        regions = [one.region for one in sets] or [(position, position) for _, position in sites]
        return [
            self._genes.near(site[0], site[1], *region, self._gene_window) if site[1] else []
            for site, region in zip(sites, regions, strict=True)
        ]

    def _twin_names(self, twins: Ints) -> str | None:
        if not len(twins):
            return None
        sites = self._variants[self._panel.rows[twins[:_MOST_TWINS]]].select("SNP", "CHR", "BP").rows()
        return ",".join(
            f"{chromosome}:{position}" if name == "." else name for name, chromosome, position in sites
        )

    def _locus_rows(self, tests: Tests, sets: list[CredibleSet], **columns: Any) -> pl.DataFrame:
        placed = [
            (
                one.interval[0] or None,
                one.interval[1] or None,
                len(one.probabilities),
                one.region[0] or None,
                one.region[1] or None,
                self._twin_names(one.twins),
            )
            for one in sets
        ]
        names = "CS_START", "CS_END", "CS_SIZE", "REGION_START", "REGION_END", "TWINS"
        columns |= {
            name: [row[at] for row in placed] or [None] * len(tests.snps) for at, name in enumerate(names)
        }
        genes = [
            ",".join(dict.fromkeys(gene.name for gene in near)) or None
            for near in self._near_genes(tests.snps, sets)
        ]
        unknown = not_computed(len(tests.snps))
        modes = tests.dominance.modes.tolist() if tests.dominance else [0] * len(unknown)
        columns |= {
            "DOMINANCE": unknown,
            "DOMINANCE_SE": unknown,
            "MODE": [MODE_NAMES[mode] for mode in modes],
            "VARIES": unknown,
            "ACTS_ON": [None] * len(unknown),
        }
        if self._trait.joint and (each := tests.by_environment):
            places = [listed_name(name) for name in self._trait.joint.environments.names]
            columns["VARIES"] = each.varies
            columns["ACTS_ON"] = [",".join(compress(places, own)) or None for own in each.clear]
        columns["RAISING"] = raising_alleles(tests.effects, self._variants[self._panel.rows[tests.snps]])
        return self._tests(tests, GENES=genes, **columns, **self._from_candidates(tests.snps)).pipe(
            _with_whole_ranks
        )

    @cached_property
    def loci(self) -> pl.DataFrame:
        loci, candidates = self._findings.loci, self._findings.candidates
        snps = loci.tests.snps
        together = self._findings.fit
        if self._findings.published_rule:
            together = least_squares_fit(self._trait, loci.tests.take(np.flatnonzero(loci.called)))
        calls = np.full(len(snps), None)
        calls[self._called] = range(1, len(self._called) + 1)
        listed = self._genome.linked(snps, candidates.published.snps if candidates else snps[:0]).any(axis=1)
        return self._locus_rows(
            loci.tests,
            loci.credible_sets,
            PVE=shares_of_calls(self._trait, loci.tests, loci.called, together),
            CALL=calls.tolist(),
            PROBABILITY=loci.probabilities,
            BETA_SHRUNK=loci.shrunken_effects,
            CALLED=loci.called.astype(np.int8),
            PUBLISHED=listed.astype(np.int8),
        )

    def qtn(self) -> Iterator[pl.DataFrame]:
        calls, found = self._calls, self._findings
        if len(self._called):
            yield self.loci[self._called]
        elif len(calls.snps) and found.candidates:
            yield self._locus_rows(
                calls,
                [],
                PVE=variance_explained(self._trait, calls.snps, calls.effects),
                CALL=np.arange(len(calls.snps)) + 1,
                PROBABILITY=found.candidate_probabilities[np.searchsorted(found.candidates.snps, calls.snps)],
                BETA_SHRUNK=not_computed(len(calls.snps)),
            )

    def candidates(self, candidates: Candidates) -> pl.DataFrame:
        return self._snps(
            candidates.snps,
            PUBLISHED=np.isin(candidates.snps, candidates.published.snps).astype(np.int8),
            FOUND_BY=candidates.found_by,
            PROBABILITY=self._findings.candidate_probabilities,
            **candidates.columns,
        ).pipe(_with_whole_ranks)

    def summary(self, settings: Association) -> pl.DataFrame:
        found, trait, joint = self._findings, self._trait, self._trait.joint
        dominance = self._trait.design.dominance if settings.two_stage else settings.genotypic_scan
        row = {
            "STATUS": "ok",
            "N": self._panel.n,
            "M": self._panel.m,
            "H2": found.heritability,
            "LAMBDA_GC": found.inflation,
            "THRESHOLD": float(np.maximum(found.threshold, _SMALLEST_P)),
            "N_QTN": len(self._leads),
            "N_PUBLISHED": len(found.candidates.published.snps) if found.candidates else None,
            "PVE": found.fit.explained,
            "AIC": found.fit.aic,
            "BIC": found.fit.bic,
            "N_CALIBRATED": int(found.loci.called.sum()),
            "SCALE": ("ranks" if any(joint.ranked) else "values") if joint else trait.scale,
            "FACTORS": ",".join(self._trait.factors) or None,
            "MODEL": "joint"
            if joint
            else "latent"
            if found.candidates and trait.has_latent_values
            else "normal",
            "HIDDEN_GROUPS": len(found.loci.hidden_groups),
            "GENE_ACTION": "genotypic" if dominance else "additive",
        }
        return pl.DataFrame([row])

    def credible(self) -> Iterator[pl.DataFrame]:
        if self._sets:
            calls = np.repeat(np.arange(len(self._sets)), [len(one.probabilities) for one in self._sets])
            yield self._snps(
                np.concatenate([one.members.snps for one in self._sets]),
                CALL=calls + 1,
                LEAD=[self._leads[call]["SNP"] for call in calls],
                PROBABILITY=np.concatenate([one.probabilities for one in self._sets]),
                R2=np.concatenate([one.members.r2 for one in self._sets]),
            )

    def groups(self) -> Iterator[pl.DataFrame]:
        order, ploidy = np.argsort(self._trait.values), self._panel.store.ploidy
        values, rows = self._trait.values[order], []
        for call, (lead, copies) in enumerate(
            zip(self._leads, np.rint(self._panel.copies(self._calls.snps)[:, order]), strict=True)
        ):
            for count in range(ploidy + 1):
                if len(group := values[copies == count]):
                    genotype = genotype_name(lead["A1"], lead["A2"], count, ploidy)
                    rows.append(
                        [
                            call + 1,
                            lead["SNP"],
                            genotype,
                            count,
                            len(group),
                            float(group.mean()),
                            *_quartiles(group),
                        ]
                    )
        if rows:
            yield pl.DataFrame(rows, schema.GROUPS.names[1:], orient="row")

    def lines(self, cohort: Cohort) -> Iterator[pl.DataFrame]:
        if self._leads:
            yield line_rows(
                cohort, self._trait, self._calls, [(lead["A1"], lead["A2"]) for lead in self._leads]
            )

    def effects(self) -> Iterator[pl.DataFrame]:
        if self._trait.joint and (each := self._calls.by_environment) and self._leads:
            names = self._trait.joint.environments.names
            yield pl.DataFrame(
                {
                    "CALL": np.repeat(np.arange(len(self._leads)) + 1, len(names)),
                    "SNP": [lead["SNP"] for lead in self._leads for _ in names],
                    "ENV": names * len(self._leads),
                    "BETA": each.effects.ravel(),
                    "SE": each.errors.ravel(),
                }
            )

    def genes(self) -> Iterator[pl.DataFrame]:
        rows = [
            [call + 1, self._leads[call]["SNP"], self._leads[call]["CHR"], *gene]
            for call, near in enumerate(self._near_genes(self._calls.snps, self._sets))
            for gene in near
        ]
        if rows:
            yield pl.DataFrame(rows, schema.GENES.names[1:], orient="row", infer_schema_length=None)

    def scan(self, scan: Tests) -> Iterator[pl.DataFrame]:
        for block in parallel.blocks(self._panel.m, _SCAN_ROWS):
            yield self._tests(scan.take(scan.snps[block]))

    def _block(self, window: Window, lead: int, members: Ints) -> list[str | None]:
        """Of the likeliest causes, and of evenly spaced SNPs among the lead's links and beside them."""
        order = np.argsort(self._genome.positions[window.snps], kind="stable")
        snps = window.snps[order]
        likely = np.flatnonzero(np.isin(snps, np.append(lead, members[: _BLOCK_SNPS // 2 - 1])))
        linked = np.append(likely, np.flatnonzero(window.r2[order] > LOCUS_R2))
        margin = max((_BLOCK_SNPS - 1 - int(np.ptp(linked))) // 2, 3)
        around = np.arange(max(int(linked.min()) - margin, 0), min(int(linked.max()) + margin + 1, len(snps)))
        around = np.setdiff1d(around, likely)
        chosen = np.sort(
            order[np.append(likely, around[evenly_spaced(len(around), _BLOCK_SNPS - len(likely))])]
        )
        rows, cells = self._panel.standardised(window.snps[chosen]), list[str | None]([None] * len(snps))
        percents = np.rint(100 * np.square(rows @ rows.T / self._panel.n)).astype(np.int64)
        for at, own in zip(chosen.tolist(), percents.tolist(), strict=True):
            cells[at] = ",".join(map(str, own))
        return cells

    def linkage(self) -> Iterator[pl.DataFrame]:
        for call, snp in enumerate(self._calls.snps.tolist()):
            window = self._genome.window(snp)
            block = self._block(window, snp, self._sets[call].members.snps if self._sets else window.snps[:0])
            yield self._snps(window.snps, CALL=np.full(len(window.snps), call + 1), R2=window.r2, BLOCK=block)
