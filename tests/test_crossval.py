import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from helpers import dense_kinship, panel_of, random_copies, write_panel, write_traits

ALL = "bayes,mblasso,tslrf,tsrf,rf,lmm,svr,ann"


def crossval(tmp_path, copies, methods, *options, **traits):
    inputs = "--bfile", write_panel(tmp_path / "g", copies), "--pheno", write_traits(tmp_path / "p", **traits)
    gwastool("crossval", *inputs, "--method", methods, "--trees", 40, *options, "--out", tmp_path / "o")
    return table(tmp_path / "o.crossval.tsv"), table(tmp_path / "o.predictions.tsv")


def test_noise_is_not_predicted(tmp_path):
    noise = np.random.default_rng(0).normal(50, 4, (4, 80))
    accuracy, _ = crossval(
        tmp_path, random_copies(0, 1100, 80), ALL, **{f"t{i}": y for i, y in enumerate(noise)}
    )
    means = accuracy.group_by("METHOD").agg(pl.mean("R", "MAE"))
    assert len(means) == 8 and means["R"].max() < 0.15
    assert means["MAE"].min() > 0.97 * np.abs(noise - noise.mean(axis=1, keepdims=True)).mean()


def test_signal_is_predicted_in_trait_units(tmp_path):
    copies = random_copies(1, 60, 150, missing=0.02)
    trait = 100 + 20 * np.nan_to_num(copies[10] - copies[40]) + np.random.default_rng(1).normal(0, 5, 150)
    accuracy, predictions = crossval(tmp_path, copies, ALL, y=trait)
    assert accuracy["R"].min() > 0.6
    for method, mae, mape, r in accuracy["METHOD", "MAE", "MAPE", "R"].rows():
        predicted = predictions.filter(METHOD=method)["PREDICTED"].to_numpy()
        errors = np.abs(predicted - trait)
        assert [mae, mape, r] == pytest.approx(
            [errors.mean(), (errors / trait).mean(), np.corrcoef(predicted, trait)[0, 1]], rel=1e-4
        )
        assert mae < 0.85 * np.abs(trait - trait.mean()).mean()


def test_held_out_values_cannot_reach_their_predictions(tmp_path):
    copies = random_copies(2, 200, 60)
    trait = copies[5] + np.random.default_rng(2).normal(size=60)
    _, before = crossval(tmp_path, copies, ALL, y=trait)
    held = before["FOLD"].to_numpy()[:60] == 3
    _, after = crossval(tmp_path, copies, ALL, y=trait + 50 * held)
    assert before.filter(FOLD=3)["PREDICTED"].equals(after.filter(FOLD=3)["PREDICTED"])
    assert not before["PREDICTED"].equals(after["PREDICTED"])


def test_blup_matches_dense_formulas(tmp_path):
    random, copies = np.random.default_rng(3), random_copies(3, 300, 90)
    covariate, kinship = random.normal(size=90), dense_kinship(panel_of(copies)[1])
    trait = random.normal(size=300) @ copies / 8 + 2 * covariate + random.normal(size=90)
    _, found = crossval(
        tmp_path, copies, "lmm", "--covar", write_traits(tmp_path / "c", c=covariate), y=trait
    )
    held, fixed = found["FOLD"].to_numpy() == 1, np.column_stack([np.ones(90), covariate])

    def solved(log_ratio):
        inverse = np.linalg.inv(np.exp(log_ratio) * kinship[~held][:, ~held] + np.eye(81))
        information = fixed[~held].T @ inverse @ fixed[~held]
        effects = np.linalg.solve(information, fixed[~held].T @ inverse @ trait[~held])
        residual = trait[~held] - fixed[~held] @ effects
        deviance = (
            np.linalg.slogdet(information)[1]
            - np.linalg.slogdet(inverse)[1]
            + 79 * np.log(residual @ inverse @ residual)
        )
        return deviance, fixed[held] @ effects + np.exp(log_ratio) * kinship[held][
            :, ~held
        ] @ inverse @ residual

    expected = min(map(solved, np.arange(-3, 4, 0.01)), key=lambda fit: fit[0])[1]
    np.testing.assert_allclose(found["PREDICTED"].to_numpy()[held], expected, atol=5e-3)
