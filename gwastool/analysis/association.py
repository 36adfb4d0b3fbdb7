"""Analyses traits by `mblasso`, `tslrf` or `lmm`."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from gwastool import schema
from gwastool.analysis import memory
from gwastool.analysis.association_rows import TraitRows
from gwastool.analysis.task import Rows
from gwastool.core import parallel
from gwastool.errors import InputError
from gwastool.io.cohort import Cohort
from gwastool.io.genes import read_genes
from gwastool.io.positions import shown
from gwastool.methods.association import associate
from gwastool.methods.design import Design
from gwastool.methods.findings import Findings
from gwastool.methods.lmm import GenomeScan, scan_genome
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Association

_SCAN_VALUES = 4_000_000  # SNPs times the traits scanned together


class AssociationTask:
    needs_matrix = False

    def __init__(self, settings: Association, cohort: Cohort, joint: bool) -> None:
        self._cohort, genotypes = cohort, cohort.genotypes
        self._settings, self._unit, variants = settings, genotypes.unit, genotypes.variants
        if settings.genes and genotypes.unit != "bp":
            raise InputError("--genes needs positions in base pairs, and these are in cM. Leave it out.")
        self._variants = variants.select("CHR", "BP", "SNP", "A1", "A2").rechunk()
        self._genes = read_genes(Path(settings.genes), variants["CHR"].unique()) if settings.genes else None
        self.tables = schema.association_tables(settings, joint)
        self.batch_size = min(max(_SCAN_VALUES // len(variants), 1), 16) if settings.scanning else 1
        self.test, self.gene_action, self.joint = settings.calling.test, settings.model, joint

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        scans: dict[Trait, GenomeScan] = {}
        for is_joint in (False, True) if self._settings.scanning else ():
            if alike := [trait for trait in traits if bool(trait.joint) == is_joint]:
                scans |= dict(zip(alike, scan_genome(alike, self._settings), strict=True))
        return lambda trait: self._rows(trait, associate(self._settings, trait, scans.get(trait)))

    def _rows(self, trait: Trait, findings: Findings) -> Rows:
        rows = TraitRows(self._variants, trait, findings, self._genes, self._settings.gene_window)
        tables: Rows = {
            schema.QTN.name: list(rows.qtn()),
            schema.LOCI.name: [rows.loci] if findings.candidates else [],
            schema.CANDIDATES.name: [rows.candidates(findings.candidates)] if findings.candidates else [],
            schema.TRAITS.name: [rows.summary(self._settings)],
            schema.CREDIBLE.name: list(rows.credible()),
            schema.GROUPS.name: list(rows.groups()),
            schema.LINES.name: list(rows.lines(self._cohort)),
            schema.GENES.name: list(rows.genes()),
            schema.EFFECTS.name: list(rows.effects()),
            schema.SCAN.name: rows.scan(findings.scan) if findings.scan else [],
            schema.LD.name: list(rows.linkage()) if findings.scan else [],
        }
        if self._unit == "bp":
            return tables
        return {name: [shown(frame, self._unit) for frame in frames] for name, frames in tables.items()}

    def failure(self, cause: str, samples: int) -> Rows:
        row = dict.fromkeys(schema.TRAITS.names[1:]) | {"STATUS": cause, "N": samples}
        return {schema.TRAITS.name: [pl.DataFrame([row])]}

    def bytes_a_trait(self, samples: int, snps: int) -> int:
        scanning = self._settings.scanning
        size = 32 * snps + 16_000 * min(3 * samples, samples + 8000) + memory.sampler_bytes(samples, snps)
        if scanning:
            size += 72 * self.batch_size * snps + memory.design_bytes(samples, snps, False) * scanning.loco
        # One thread finds the threshold meanwhile.
        return size + memory.method_bytes(
            self._settings.method, samples, snps, max(parallel.threads() - 1, 1)
        )
