"""Each approximation that saves time gives what the plain computation gives."""

import functools

import numpy as np
import pytest
from conftest import DEMO, table
from helpers import cross_copies, random_copies, read_copies, trait_on

from gwastool.core.covariance import spectral
from gwastool.core.mixed.fit import embedded_snps
from gwastool.core.regression import scad
from gwastool.methods import columns, credible, mblasso
from gwastool.methods.loci import find_loci
from gwastool.methods.posterior import Posterior
from gwastool.settings.methods import Calling, Mblasso

NO_CANDIDATES = np.empty(0, np.int64)


@pytest.mark.parametrize("name", ["demo", "sim10k"])
def test_stopping_scad_early_keeps_the_candidates(monkeypatch, request, name):
    if name == "demo":
        prefix, pheno = DEMO, f"{DEMO}.pheno.tsv"
    else:
        folder = request.getfixturevalue("validation_data") / "panels/atwell"
        prefix, pheno = folder / "sim10k", folder / "atwell.pheno.tsv"
    copies = read_copies(prefix)[0]
    traits = [trait_on(copies, column.cast(float).to_numpy()) for column in table(pheno)[:, 2:14]]
    quick = [mblasso.mblasso(trait, Mblasso()).snps.tolist() for trait in traits]
    monkeypatch.setattr(
        mblasso, "cross_validated_scad", functools.partial(scad.cross_validated_scad, patience=100)
    )
    assert quick == [mblasso.mblasso(trait, Mblasso()).snps.tolist() for trait in traits]


def test_many_qtns_get_the_same_calls_from_single_precision(monkeypatch):
    random, copies = np.random.default_rng(0), random_copies(0, 3000, 1100)
    values = copies[50::75].T @ random.choice([-1, 1], 40) + random.normal(0, 1.5, 1100)

    def certain():
        trait = trait_on(copies, values)
        loci = find_loci(trait, Posterior(trait, NO_CANDIDATES, NO_CANDIDATES), Calling())
        tests = loci.tests.take(np.flatnonzero(loci.probabilities > 0.9))
        return tests.take(np.argsort(tests.snps))

    quick = certain()
    monkeypatch.setattr(spectral, "_MOST_IN_FLOAT64", 10**6)
    slow = certain()
    assert quick.snps.tolist() == slow.snps.tolist() == list(range(50, 3000, 75))
    np.testing.assert_allclose(quick.minus_log10_p, slow.minus_log10_p, rtol=0.02)


def test_a_crowded_neighbourhood_gives_the_credible_set_of_exact_tests(monkeypatch):
    random, copies = np.random.default_rng(0), cross_copies(0, 4000, 300, chromosomes=1)
    trait = trait_on(copies, copies[1500] + random.normal(0, 2, 300))
    design, fit = trait.design, trait.tested_null
    (crowded,) = credible.neighbourhoods(design, fit, np.array([1500]), np.array([False]))
    monkeypatch.setattr(credible, "_EXACT_PRODUCTS", 0)
    monkeypatch.setattr(columns, "fill_gaps", lambda *_, **__: None)
    exact = fit.shares(embedded_snps(design.panel, crowded.window.snps, fit.covariance))
    quick, slow = (
        credible.credible_set(design, 1500, crowded.window, shares, fit.freedom)
        for shares in (crowded.shares(fit), exact)
    )
    assert len(exact) > 500 and quick.members.snps[0] == slow.members.snps[0]
    assert slow.probabilities[np.isin(slow.members.snps, quick.members.snps)].sum() > 0.93
