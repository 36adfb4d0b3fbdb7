"""The forest against scikit-learn's trees and R's randomForest."""

import shutil
import subprocess

import numba
import numpy as np
import pytest
from helpers import random_copies
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from gwastool.core.forest.forest import bootstrap, grow_forest, tree_seeds
from gwastool.core.forest.scoring import add_rises, leaves_of
from gwastool.core.forest.sorting import LANES, sort_lanes, sorting_networks
from gwastool.core.forest.tree import Tree, grow, shuffle

sort = numba.njit(sort_lanes.py_func)


@pytest.mark.parametrize("most", [3, 8, 64, 1100, 5000])
def test_networks_sort(most):
    networks, random = sorting_networks(most), np.random.default_rng(most)
    for size in {most, *random.integers(2, most + 1, 60).tolist()}:
        keys = networks.new_keys()
        rows = keys[: size * LANES].reshape(size, LANES)
        rows[:] = random.integers(0, 2 * size, rows.shape)
        expected = np.sort(rows, axis=0)
        sort(keys, size, networks)
        np.testing.assert_array_equal(rows, expected)


@pytest.mark.parametrize(
    ("seed", "n", "count"), [(0, 40, 3), (1, 120, 16), (2, 200, 37), (3, 300, 5), (4, 90, 1)]
)
@pytest.mark.parametrize("tied", [False, True])
def test_a_tree_is_scikit_learns(seed, n, count, tied):
    random = np.random.default_rng(seed)
    values = (random_copies(seed, count, n).T if tied else random.normal(size=(n, count))).astype(np.float32)
    trait, weights = values[:, 0] + random.normal(size=n), np.empty(n, np.int64)
    bootstrap(tree_seeds(seed, 1), n, weights)
    drawn = np.repeat(np.arange(n), weights)
    theirs = DecisionTreeRegressor(min_samples_split=6, random_state=0).fit(values[drawn], trait[drawn])
    # Where several variables split a node alike, only the rows in the bag must agree.
    rows = values if count == 1 and not tied else values[drawn]
    ours = grow_forest(np.vstack([values, rows]), trait, trees=1, mtry=count, seed=seed)
    np.testing.assert_allclose(ours.predictions[n:], theirs.predict(rows), atol=1e-9)


@pytest.mark.parametrize(("count", "mtry"), [(7, 2), (37, 12), (50, 33)])
def test_a_root_tries_a_simple_random_sample_of_the_variables(count, mtry):
    """The earlier a variable, the better it splits, so a root takes the first that it tries."""
    trait = np.repeat([0.0, 1.0], 100)
    values = np.array([np.roll(trait, shift) for shift in range(count)], np.float32).T.copy()
    tree, networks = Tree(*np.empty((3, 400), np.int32), np.empty(400)), sorting_networks(200)
    state, laid, taken = tree_seeds(0, 1), np.empty((200, count + LANES), np.uint16), np.zeros(count)
    for _ in range(4000):
        grow(
            values,
            values.astype(np.uint16),
            trait,
            np.ones(200, int),
            mtry,
            state,
            networks,
            networks.new_keys(),
            laid,
            tree,
        )
        taken[tree.variable[0]] += 1 / 4000
    none_so_far = stats.hypergeom.pmf(0, count, np.arange(1, count + 1), mtry)
    np.testing.assert_allclose(1 - taken.cumsum(), none_so_far, atol=0.025)


def test_rises_in_error_are_those_of_predicting_again():
    random = np.random.default_rng(0)
    values, state = random.normal(size=(900, 4)).astype(np.float32), tree_seeds(0, 1)
    trait, weights = values[:, 0] * values[:, 1] + random.normal(size=900), np.arange(900) % 2
    tree, networks = Tree(*np.empty((3, 1800), np.int32), np.empty(1800)), sorting_networks(900)
    ranks, laid = (
        values.argsort(axis=0).argsort(axis=0).astype(np.uint16),
        np.empty((900, 4 + LANES), np.uint16),
    )
    grow(values, ranks, trait, weights, 2, state, networks, networks.new_keys(), laid, tree)

    def error(rows):
        squares = 0
        for row, truth in zip(rows, trait[::2], strict=True):
            node = 0
            while tree.variable[node] >= 0:
                node = tree.left[node] + (row[tree.variable[node]] > tree.value[node])
            squares += (tree.value[node] - truth) ** 2
        return squares / len(rows)

    unseen, donors, rises = np.arange(0, 900, 2), np.arange(0, 900, 2), np.zeros(4)
    numba.njit(shuffle.py_func)(donors, 450, state.copy())
    add_rises(tree, values, trait, unseen, leaves_of(tree, values, unseen), state, rises)
    permuted = [error(np.where(np.arange(4) == own, values[donors], values[unseen])) for own in range(4)]
    np.testing.assert_allclose(rises, np.array(permuted) - error(values[unseen]))


@pytest.mark.long
def test_importance_agrees_with_random_forest_as_it_does_with_itself(tmp_path):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(randomForest)"], capture_output=True).returncode
    ):
        pytest.skip("R's randomForest is not installed")
    random = np.random.default_rng(0)
    values = random_copies(0, 60, 150).T + random.normal(0, 0.1, (150, 60))
    trait = values[:, [3, 20, 41]] @ [1, -0.7, 0.5] + random.normal(size=150)
    np.savetxt(tmp_path / "data", np.column_stack([trait, values]))
    script = """d <- read.table("data"); library(randomForest); for (seed in 1:20) { set.seed(seed)
        cat(importance(randomForest(d[-1], d[[1]], importance = TRUE), 1), "\\n") }"""
    printed = subprocess.run(
        ["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    theirs = np.loadtxt(printed.stdout.splitlines())
    ours = np.array([grow_forest(values, trait, 500, 20, seed).importance for seed in range(20)])

    def distance(one, other):
        return np.sqrt(np.mean(np.square(one.mean(axis=0) - other.mean(axis=0))))

    with_itself = distance(theirs[:10], theirs[10:])
    assert (distance(ours[:10], theirs[:10]) + distance(ours[10:], theirs[10:])) / 2 < 1.25 * with_itself
    assert ours.mean(axis=0)[[3, 20, 41]] == pytest.approx(theirs.mean(axis=0)[[3, 20, 41]], abs=1)


def test_a_forest_on_more_samples_than_16_bits_can_rank():
    random = np.random.default_rng(0)
    values = random.normal(size=(70_200, 6)).astype(np.float32)
    means = np.where(values[:, 2] > 1.5, 3, 0) + values[:, 4]
    forest = grow_forest(
        values, (means + random.normal(0, 0.3, len(means)))[:70_000], trees=25, mtry=3, seed=1
    )
    assert set(np.argsort(forest.importance)[-2:]) == {2, 4}
    assert np.mean((forest.predictions - means)[70_000:] ** 2) < 0.06
