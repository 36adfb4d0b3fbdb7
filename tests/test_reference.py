"""Against values from the R implementations that the papers used."""

import numpy as np
import polars as pl
import pytest
from conftest import table
from helpers import null_fit, panel_of, read_copies

from gwastool.core.regression.em_blasso import em_blasso
from gwastool.core.regression.lars import lars
from gwastool.core.regression.least_squares import lod_scores
from gwastool.core.regression.scad import cross_validated_scad
from gwastool.methods.covariates import covariate_basis

pytestmark = pytest.mark.parametrize("name", ["T1", "T2", "T3"])


@pytest.fixture(scope="module")
def reference(validation_data):
    copies, snps, ids = read_copies(validation_data / "panels/atwell/sim10k")
    traits = table(validation_data / "reference/traits.tsv")
    assert traits["IID"].cast(str).to_list() == ids

    class Reference:
        panel, _ = panel_of(copies)
        names = np.array(snps)[panel.rows]

        def column(self, name):
            return traits[name].to_numpy()

        def rows(self, file, name):
            return table(validation_data / f"reference/{file}.tsv").filter(pl.col("TRAIT") == name)

        def genotypes(self, listed):
            return copies[[snps.index(snp) for snp in listed]] - 1

    return Reference()


def test_scad_matches_ncvreg(reference, name):
    path, expected = reference.rows("scad_path", name), reference.rows("scad_coefficients", name)
    data = reference.genotypes(expected["SNP"]), reference.column(name), reference.column("FOLD")
    fit = cross_validated_scad(*data, tolerance=1e-8, patience=100)
    assert fit.penalties == pytest.approx(path["LAMBDA"].to_numpy(), abs=1e-8)
    assert fit.cv_errors == pytest.approx(path["CV_ERROR"].to_numpy(), abs=1e-5)
    assert len(fit.path) == path["BEST"].arg_max() + 1
    for step, column in ((9, "BETA_AT_10"), (29, "BETA_AT_30"), (-1, "BETA_AT_BEST")):
        assert fit.path[step] == pytest.approx(expected[column].to_numpy(), abs=1e-5)


def test_scad_at_the_default_tolerance_selects_as_ncvreg(reference, name):
    expected = reference.rows("scad_coefficients", name)
    fit = cross_validated_scad(
        reference.genotypes(expected["SNP"]), reference.column(name), reference.column("FOLD")
    )
    best = expected["BETA_AT_BEST"].to_numpy()
    assert np.array_equal(np.abs(fit.coefficients) > 1e-6, np.abs(best) > 1e-6)
    assert fit.coefficients == pytest.approx(best, abs=2e-3)


def test_em_blasso_and_lod_match_the_authors(reference, name):
    expected, trait = reference.rows("em_blasso", name), reference.column(name)
    genotypes, covariate = reference.genotypes(expected["SNP"]), reference.column("COV")
    fit = em_blasso(genotypes, trait, np.vstack([np.ones(len(trait)), covariate]))
    assert fit.effects == pytest.approx(expected["EFFECT"].to_numpy(), abs=1e-7)
    assert fit.residual_variance == pytest.approx(expected["SIGMA2"][0], abs=1e-7)
    tested = np.abs(fit.effects) > 1e-5
    assert tested.tolist() == expected["LOD"].is_not_null().to_list()
    lod = lod_scores(genotypes[tested], trait, covariate_basis(covariate[None])[0])
    assert lod == pytest.approx(expected["LOD"].drop_nulls().to_numpy(), abs=1e-5)


def test_lars_order_matches_r(reference, name):
    expected = reference.rows("lars", name)
    path = lars(reference.panel, null_fit(reference.panel, reference.column(name), ratio=0), len(expected))
    assert reference.names[path.snps].tolist() == expected["SNP"].to_list()
    assert path.correlations == pytest.approx(expected["MAX_ABS_CORRELATION"].to_numpy(), abs=1e-6)
