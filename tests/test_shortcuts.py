"""Each approximation that saves time gives what the plain computation gives."""

import functools

import numpy as np
import pytest
from conftest import DEMO, table
from helpers import random_copies, read_copies, trait_on

from gwastool.core.covariance import spectral
from gwastool.core.regression import scad
from gwastool.methods import calling, mblasso
from gwastool.settings.methods import Mblasso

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


@pytest.mark.parametrize(
    ("module", "name", "plain"),
    [
        (calling, "_CALLS_A_REML", 10**6),
        (calling, "_SHORTLIST", 10**6),
        (spectral, "_MOST_IN_FLOAT64", 10**6),
    ],
)
def test_many_qtns_get_the_same_calls(monkeypatch, module, name, plain):
    random, copies = np.random.default_rng(0), random_copies(0, 3000, 1100)
    values = copies[50::75].T @ random.choice([-1, 1], 40) + random.normal(0, 1.5, 1100)
    quick = calling.call_qtns(trait_on(copies, values), NO_CANDIDATES, 0.05).tests
    monkeypatch.setattr(module, name, plain)
    slow = calling.call_qtns(trait_on(copies, values), NO_CANDIDATES, 0.05).tests
    assert len(quick.snps) >= 40 and sorted(quick.snps) == sorted(slow.snps)
    np.testing.assert_allclose(np.sort(quick.minus_log10_p), np.sort(slow.minus_log10_p), rtol=1e-4)
