"""A small random panel, written in each genotype format by code that shares nothing with the readers."""

import logging
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from bed_reader import open_bed, to_bed

needs_plink2 = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")

IUPAC = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}
HAPMAP_HEADER = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode".split()  # noqa: SIM905
VCF_HEADER = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


def plink2(*arguments):
    done = subprocess.run(["plink2", "--threads", "1", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def log_messages(caplog, monkeypatch):
    """For a fixture: what gwastool logs in this process, even after a run has set up its own handlers."""
    log = logging.getLogger("gwastool")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    caplog.set_level(logging.DEBUG, "gwastool")
    return caplog


def lines_of(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def unpacked(genotypes):
    """(m, n) copies of A1, with NaN for a missing call."""
    store = genotypes.store
    if store.bits > 2:
        return np.where(store.matrix > store.whole, np.nan, store.matrix / (store.whole / store.ploidy))
    bits = np.unpackbits(genotypes.store.packed, axis=1, bitorder="little")
    codes = (bits[:, ::2] + 2 * bits[:, 1::2])[:, : len(genotypes.samples)]
    return np.array([2, np.nan, 1, 0])[codes]


@dataclass
class Panel:
    copies: np.ndarray  # (m, n), of A1
    sites: list  # CHR, SNP, BP, A1, A2
    ids: list
    families: list | None = None

    @classmethod
    def random(cls, n=23, m=40, seed=1, missing=0.05):
        rng = np.random.default_rng(seed)
        copies = rng.binomial(2, rng.uniform(0.2, 0.8, (m, 1)), (m, n)).astype(float)
        copies[rng.random((m, n)) < missing] = np.nan
        sites = [
            (
                str(1 + 3 * snp // m),
                f"snp{snp}",
                1000 * (snp + 1),
                *rng.permutation(list("ACGT"))[:2].tolist(),
            )
            for snp in range(m)
        ]
        return cls(copies, sites, [f"s{sample:02}" for sample in range(n)])

    @classmethod
    def read(cls, prefix):
        with open_bed(f"{prefix}.bed") as bed:
            columns = bed.chromosome, bed.sid, bed.bp_position, bed.allele_1, bed.allele_2
            sites = list(zip(*(column.tolist() for column in columns), strict=True))
            return cls(bed.read(dtype="float64").T, sites, bed.iid.tolist(), bed.fid.tolist())

    def bim_rows(self):
        return [[chromosome, snp, 0, position, a1, a2] for chromosome, snp, position, a1, a2 in self.sites]

    def fam_rows(self):
        pairs = zip(self.families or self.ids, self.ids, strict=True)
        return [[family, name, 0, 0, 0, -9] for family, name in pairs]

    def write_plink(self, prefix):
        to_bed(f"{prefix}.bed", self.copies.T, num_threads=1)
        Path(f"{prefix}.bim").write_text(lines_of(self.bim_rows()))
        Path(f"{prefix}.fam").write_text(lines_of(self.fam_rows(), " "))
        return str(prefix)

    def _calls(self, snp, spellings):
        return [spellings[code] for code in np.nan_to_num(self.copies[snp], nan=-1).astype(int).tolist()]

    def vcf_rows(self, spellings=("0/0", "0/1", "1/1", "./."), keys="GT"):
        body = [
            [chromosome, position, snp, a2, a1, ".", ".", ".", keys, *self._calls(row, spellings)]
            for row, (chromosome, snp, position, a1, a2) in enumerate(self.sites)
        ]
        declaration = '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'
        return [["##fileformat=VCFv4.2"], [declaration], VCF_HEADER + self.ids, *body]

    def hapmap_rows(self, letters=2):
        rows = [HAPMAP_HEADER + self.ids]
        for row, (chromosome, snp, position, a1, a2) in enumerate(self.sites):
            two = a2 + a2, a1 + a2, a1 + a1, "NN"
            one = a2, IUPAC["".join(sorted(a1 + a2))], a1, "N"
            calls = self._calls(row, two if letters == 2 else one)
            rows.append([snp, f"{a2}/{a1}", chromosome, position, "+", *["NA"] * 6, *calls])
        return rows

    def check(self, genotypes):
        np.testing.assert_array_equal(unpacked(genotypes), self.copies)
        assert genotypes.variants.select("CHR", "SNP", "BP", "A1", "A2").rows() == self.sites
        assert genotypes.samples["IID"].to_list() == self.ids
