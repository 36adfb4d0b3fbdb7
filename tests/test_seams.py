"""Another store plugs in where it is chosen, and the methods find the same with it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import random_copies, trait_on
from plain_models import PlainStore
from polars.testing import assert_frame_equal

import gwastool
from gwastool.core.regression import em_blasso, scad
from gwastool.methods import mblasso
from gwastool.settings.methods import Mblasso

COPIES = random_copies(7, 400, 90)
VALUES = (
    1.5 * COPIES[50]
    - 1.5 * COPIES[300]
    + COPIES[::9].sum(axis=0) / 6
    + np.random.default_rng(0).normal(size=90)
)
IDS = [f"s{sample}" for sample in range(90)]
TRAITS = pl.DataFrame({"IID": IDS, "y": VALUES})
GENOTYPES = gwastool.genotypes_from_array(
    COPIES.T, samples=IDS, chromosomes=np.arange(400) // 200, positions=np.arange(400) * 50_000
)
METHODS = [(gwastool.mblasso, {}), (gwastool.tslrf, {"trees": 30}), (gwastool.lmm, {"loco": True})]


def assert_same_findings(one, other):
    columns = "SNP", "A1_FREQ", "BETA", "SE", "LOG10P", "CS_START", "CS_END"
    assert {"0_2500000", "1_15000000"} <= set(one.qtn["SNP"])
    assert_frame_equal(one.qtn[columns], other.qtn[columns], rel_tol=1e-3)
    assert_frame_equal(one.traits["H2", "LAMBDA_GC"], other.traits["H2", "LAMBDA_GC"], rel_tol=0.01)
    assert one.candidates is None or one.candidates["SNP"].equals(other.candidates["SNP"])


@pytest.mark.parametrize(("method", "options"), METHODS)
def test_another_store(method, options):
    plain = replace(GENOTYPES, store=PlainStore(COPIES))
    assert_same_findings(*(method(genotypes, TRAITS, pcs=1, **options) for genotypes in (GENOTYPES, plain)))


def test_a_store_of_tetraploids():
    diploid = gwastool.lmm(GENOTYPES, TRAITS)
    doubled = gwastool.lmm(replace(GENOTYPES, store=PlainStore(2 * COPIES, ploidy=4)), TRAITS)
    assert_frame_equal(
        diploid.qtn.select("A1_FREQ", pl.col("BETA") / 2), doubled.qtn["A1_FREQ", "BETA"], rel_tol=1e-4
    )
    assert set(doubled.groups["GENOTYPE"]) == {"2/2/2/2", "1/1/2/2", "1/1/1/1"}


def test_scad_and_em_blasso_say_when_they_stop_at_their_caps(monkeypatch, caplog):
    trait = trait_on(COPIES, VALUES)
    mblasso.mblasso(trait, Mblasso())
    assert not trait.details
    monkeypatch.setattr(em_blasso, "_MOST_ITERATIONS", 2)
    # No sweep moves less than a tolerance of 0.
    monkeypatch.setattr(
        mblasso, "cross_validated_scad", lambda *data: scad.cross_validated_scad(*data, tolerance=0)
    )
    with caplog.at_level("DEBUG", "gwastool"):
        gwastool.mblasso(GENOTYPES, TRAITS, screen="pearson", screen_size=5)
    assert "y: SCAD stopped at its cap" in caplog.text and "y: EM-BLASSO stopped at its cap" in caplog.text
