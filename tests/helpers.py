"""Small simulated panels, and plain readers that share no code with gwastool."""

import numpy as np
from bed_reader import open_bed, to_bed

from gwastool.core.covariance.choice import covariance_of
from gwastool.core.genotypes.bed_code import pack
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.stores import store_of
from gwastool.core.mixed.fit import Fit
from gwastool.io.cohort import join_cohort
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.methods.design import Design
from gwastool.methods.genome import Genome
from gwastool.methods.relatedness import Relatedness
from gwastool.methods.trait import Trait
from gwastool.settings.inputs import Filters, GenotypeSource, TableOptions, TraitSource
from gwastool.settings.methods import Model


def random_copies(seed, m, n, missing=0.0, inbred=False):
    """(m, n) copies of A1 with LD between neighbours and two subpopulations; NaN is missing."""
    random = np.random.default_rng(seed)
    frequencies = random.uniform(0.15, 0.85, (m, 1)) + random.normal(0, 0.08, (m, 1)) * (np.arange(n) % 2)
    draws = random.random((2, m, n))
    for snp in range(1, m):
        draws[:, snp] = np.where(random.random((2, n)) < 0.7, draws[:, snp - 1], draws[:, snp])
    haplotypes = (draws < frequencies).astype(float)
    copies = 2 * haplotypes[0] if inbred else haplotypes.sum(axis=0)
    return np.where(random.random((m, n)) < missing, np.nan, copies)


def cross_copies(seed, m, n, chromosomes=2):
    """Inbred lines from two parents, with about two crossovers a chromosome and a few missing calls."""
    random = np.random.default_rng(seed)
    switches = random.random((m, n)) < 2 * chromosomes / m
    switches[:: m // chromosomes] = random.random((chromosomes, n)) < 0.5
    copies = 2.0 * (switches.cumsum(axis=0) % 2)
    return np.where(random.random((m, n)) < 0.01, np.nan, copies)


def panel_of(copies, samples=None):
    """The SNPs that vary among the samples, packed, and the same as a centred dense matrix."""
    samples = np.arange(copies.shape[1]) if samples is None else samples
    codes = np.where(np.isnan(copies), 1, np.array([3, 2, 0])[np.nan_to_num(copies).astype(int)])
    dense = copies[:, samples]
    dense = np.nan_to_num(dense - np.nanmean(dense, axis=1, keepdims=True))
    rows = np.flatnonzero(dense.any(axis=1))
    return store_of(Coded(pack(codes), 2, copies.shape[1])).panel(rows, samples), dense[rows]


def null_fit(panel, trait, covariates=(), ratio=None):
    spectrum = covariance_of(panel)
    fixed = spectrum.embed(np.vstack([np.ones(panel.n), *covariates]))
    if ratio is None:
        return Fit.by_reml(spectrum, fixed, spectrum.embed(trait))
    return Fit.at(spectrum, fixed, spectrum.embed(trait), ratio)


def dense_kinship(centred):
    standardised = centred / centred.std(axis=1, keepdims=True)
    return standardised.T @ standardised / len(centred)


def read_copies(prefix):
    """(m, n) copies of A1, the SNP names and the sample IDs."""
    with open_bed(f"{prefix}.bed") as bed:
        return bed.read(dtype="float64").T, bed.sid.tolist(), bed.iid.tolist()


def write_panel(prefix, copies, chromosomes=2, **properties):
    m, n = copies.shape
    ids = [f"s{index}" for index in range(n)]
    defaults = {
        "fid": ids,
        "iid": ids,
        "sid": [f"snp{index}" for index in range(m)],
        "chromosome": [str(index * chromosomes // m + 1) for index in range(m)],
        "bp_position": np.arange(m) * 5000 + 1,
        "allele_1": ["A"] * m,
        "allele_2": ["G"] * m,
    }
    to_bed(f"{prefix}.bed", np.ascontiguousarray(copies.T), properties=defaults | properties)
    return prefix


def write_traits(path, ids=None, **columns):
    count = len(next(iter(columns.values())))
    rows = zip(ids or [f"s{index}" for index in range(count)], *columns.values(), strict=True)
    lines = [
        ["IID", *columns],
        *([name, *(repr(float(value)) for value in values)] for name, *values in rows),
    ]
    path.write_text("".join("\t".join(line) + "\n" for line in lines))
    return path


def load_cohort(**options):
    genotypes = read_genotypes(GenotypeSource.from_options(options))
    return join_cohort(
        genotypes, *(kind.from_options(options) for kind in (TraitSource, TableOptions, Filters))
    )


def trait_on(copies, values):
    present = np.flatnonzero(~np.isnan(values))
    panel, _ = panel_of(copies, present)
    places = np.zeros(panel.m, np.int64), panel.rows * 1000
    genome = Genome(panel, *places)
    return Trait(
        Design(Relatedness(genome, Model()), genome, np.empty((0, panel.n)), []),
        values[present],
    )
