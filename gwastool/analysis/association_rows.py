"""Lays out one trait's findings as rows of the association's tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.io.genes import Genes
from gwastool.methods.effects import variance_explained
from gwastool.methods.findings import Candidates, Findings, Tests
from gwastool.methods.trait import Trait

_SCAN_ROWS = 200_000  # formatted at a time
_SMALLEST_P = 1e-300  # below this, R and awk read 0 or text


def _quartiles(ascending: Floats) -> list[float]:
    count = len(ascending)
    found: list[float] = np.interp(np.arange(5) * (count - 1) / 4, np.arange(count), ascending).tolist()
    return found


class TraitRows:
    def __init__(self, variants: pl.DataFrame, trait: Trait, findings: Findings) -> None:
        self._variants, self._trait, self._findings = variants, trait, findings
        self._panel = trait.design.panel
        # Along the genome, as users read them.
        places = [
            part[findings.reported.snps]
            for part in (trait.design.genome.positions, trait.design.genome.chromosomes)
        ]
        order = np.lexsort([findings.reported.snps, *places])
        self._calls = findings.reported.take(order)
        self._sets = [findings.credible_sets[at] for at in order if findings.credible_sets]
        self._leads: list[dict[str, Any]] = self._snps(self._calls.snps).to_dicts()
        spans = [trait.design.genome.positions[one.members.snps] for one in self._sets]
        self._intervals = [(int(span.min()), int(span.max())) for span in spans]

    def _snps(self, snps: Ints, **columns: Any) -> pl.DataFrame:
        named = self._variants[self._panel.rows[snps]].get_columns()
        columns["A1_FREQ"] = self._panel.frequency(snps)
        return pl.DataFrame([*named, *(pl.Series(name, values) for name, values in columns.items())])

    def _tests(self, tests: Tests, **columns: Any) -> pl.DataFrame:
        return self._snps(
            tests.snps,
            N=np.full(len(tests.snps), self._panel.n),
            BETA=tests.effects,
            SE=tests.errors,
            P=np.maximum(10.0**-tests.minus_log10_p, _SMALLEST_P),
            LOG10P=tests.minus_log10_p,
            **columns,
        )

    def _from_candidates(self) -> dict[str, list[Any]]:
        """What the method said of each call. One that it did not pick came from the genome scan."""
        candidates = self._findings.candidates
        if candidates is None:
            return {"FOUND_BY": ["scan"] * len(self._leads)}
        places = np.searchsorted(candidates.snps, self._calls.snps).tolist()
        picked = np.isin(self._calls.snps, candidates.snps).tolist()
        found = [place if known else None for place, known in zip(places, picked, strict=True)]
        columns: dict[str, list[Any]] = {
            name: [None if at is None else candidates.columns[name][at].item() for at in found]
            for name in (column.name for column in schema.QTN.columns if column.method)
            if name in candidates.columns
        }
        return columns | {"FOUND_BY": ["scan" if at is None else candidates.found_by[at] for at in found]}

    def qtn(self, genes: list[list[Any]]) -> pl.DataFrame:
        calls, absent = self._calls, [None] * len(self._leads)
        return self._tests(
            calls,
            PVE=variance_explained(self._trait, calls.snps, calls.effects),
            CS_START=[start for start, _ in self._intervals] or absent,
            CS_END=[end for _, end in self._intervals] or absent,
            CS_SIZE=[len(one.probabilities) for one in self._sets] or absent,
            GENES=[",".join(dict.fromkeys(gene.name for gene in near)) or None for near in genes] or absent,
            CALL=np.arange(len(absent)) + 1,
            **self._from_candidates(),
        )

    def candidates(self, candidates: Candidates) -> pl.DataFrame:
        published = np.isin(candidates.snps, candidates.published.snps).astype(np.int8)
        return self._snps(
            candidates.snps, PUBLISHED=published, FOUND_BY=candidates.found_by, **candidates.columns
        )

    def summary(self) -> pl.DataFrame:
        found = self._findings
        row = {
            "STATUS": "ok",
            "N": self._panel.n,
            "M": self._panel.m,
            "H2": found.heritability,
            "LAMBDA_GC": found.inflation,
            "THRESHOLD": max(found.calls.threshold, _SMALLEST_P),
            "N_QTN": len(self._leads),
            "N_PUBLISHED": len(found.candidates.published.snps) if found.candidates else None,
            "PVE": found.fit.explained,
            "AIC": found.fit.aic,
            "BIC": found.fit.bic,
            "N_CALIBRATED": len(found.calls.tests.snps),
            "SCALE": self._trait.scale,
            "FACTORS": ",".join(self._trait.factors) or None,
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
                    genotype = "/".join([lead["A1"]] * count + [lead["A2"]] * (ploidy - count))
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

    def near_genes(self, genes: Genes, window: int) -> list[list[Any]]:
        intervals = self._intervals or [(lead["BP"], lead["BP"]) for lead in self._leads]
        pairs = zip(self._leads, intervals, strict=True)
        return [genes.near(lead["CHR"], lead["BP"], start, end, window) for lead, (start, end) in pairs]

    def genes(self, genes: list[list[Any]]) -> Iterator[pl.DataFrame]:
        rows = [
            [call + 1, self._leads[call]["SNP"], self._leads[call]["CHR"], *gene]
            for call, near in enumerate(genes)
            for gene in near
        ]
        if rows:
            yield pl.DataFrame(rows, schema.GENES.names[1:], orient="row", infer_schema_length=None)

    def scan(self, scan: Tests) -> Iterator[pl.DataFrame]:
        for block in parallel.blocks(self._panel.m, _SCAN_ROWS):
            yield self._tests(scan.take(scan.snps[block]))

    def linkage(self) -> Iterator[pl.DataFrame]:
        for call, snp in enumerate(self._calls.snps.tolist()):
            window = self._trait.design.genome.window(snp)
            yield self._snps(window.snps, CALL=np.full(len(window.snps), call + 1), R2=window.r2)
