"""The rough kernel as a choice of kernel ridge."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from problems import rmse
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

import sievefit
from sievefit import KernelRidgeRegressor


def rough(**settings):
    return KernelRidgeRegressor("rough", **settings)


def terrain(rows, seed=0, noise=0.1, columns=5):
    """Detail at every scale along two oblique directions. Returns X, y and the truth."""
    waves, rng = np.random.default_rng(99), np.random.default_rng(seed)
    sizes = np.geomspace(2, 60, 300)
    angles, phases = waves.uniform(0, 2 * np.pi, (2, 300))
    X = rng.random((rows, columns))
    u = np.c_[X[:, 0] + X[:, 1], X[:, 2] - X[:, 1]]
    truth = np.cos(u @ (sizes * [np.cos(angles), np.sin(angles)]) + phases) @ sizes**-0.5 / 4.5
    return X, truth + noise * rng.standard_normal(rows), truth


X, y, _ = terrain(4000)
NEW, NEW_Y, TRUTH = terrain(2000, seed=1)


@cache
def fitted():
    return rough().fit(X, y)


def held_out_error(model):
    return model._fitted.reports[0]["held_out_rmse"]


def by_the_manual(sums, z):
    """The formula of format/local.rs, row by row."""
    rank, blended = sums["rank"], sums["blended"]
    anchors, centres = (sums[name].reshape(-1, rank) for name in ("anchors", "centres"))
    cuts = np.cumsum(sums["lengths"])[:-1]
    members, coefficients = np.split(sums["members"], cuts), np.split(sums["coefficients"], cuts)
    for u in z @ sums["map"].reshape(-1, rank):
        squares = ((anchors - u) ** 2).sum(axis=1)
        *cells, edge = np.argsort(squares)[: blended + 1]
        kernels = (np.exp(-np.linalg.norm(centres[members[j]] - u, axis=1)) for j in cells)
        values = [kernel @ coefficients[j] for kernel, j in zip(kernels, cells, strict=True)]
        yield np.average(values, weights=squares[edge] - squares[cells])


def spline(x, unit, knots, start, cubics):
    t = ((x[:, None] * unit - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return start + sum(t ** (k + 1) @ cubics[k::3] for k in range(3))


def test_predictions_follow_the_stored_formula():
    (view,) = fitted()._fitted.views
    total = view["sum"]["intercept"]
    for part in view["sum"]["parts"]:
        inputs = part["encoder"]["inputs"]
        z = np.c_[*(spline(NEW[:50, i["column"]], **i["transform"]["spline"]) for i in inputs)]
        total = total + np.array(list(by_the_manual(part["terms"]["local"], z)))
    expected = view["units"]["offset"] + view["units"]["scale"] * total
    np.testing.assert_allclose(fitted().predict(NEW[:50]), expected, rtol=0, atol=1e-10)


def test_it_finds_the_oblique_plane():
    widths_alone = KernelRidgeRegressor(n_centers=500).fit(X, y)
    assert rmse(fitted().predict(NEW), TRUTH) < 0.7 * rmse(widths_alone.predict(NEW), TRUTH)
    assert fitted().feature_importances_[3:].sum() < 0.02


def test_the_held_out_error_is_true():
    assert held_out_error(fitted()) == pytest.approx(rmse(fitted().predict(NEW), NEW_Y), rel=0.1)


def test_threads_order_batches_and_files_change_nothing(tmp_path):
    expected, order = fitted().predict(NEW), np.random.default_rng(0).permutation(len(y))
    for jobs in (1, 3):
        assert np.array_equal(rough(n_jobs=jobs).fit(X[order], y[order]).predict(NEW), expected)
    singly = [fitted().predict(row[None])[0] for row in NEW[:20]]
    np.testing.assert_allclose(singly, expected[:20], rtol=0, atol=1e-12)
    fitted().save(tmp_path / "model")
    assert np.array_equal(sievefit.load(tmp_path / "model").predict(NEW), expected)


def test_the_gradient_matches_differences():
    at, step = NEW[:100], 1e-7 * np.eye(5)
    slopes = [(fitted().predict(at + h) - fitted().predict(at - h)) / 2e-7 for h in step]
    np.testing.assert_allclose(fitted().gradient(at), np.transpose(slopes), rtol=0, atol=1e-4)
    assert np.isfinite(fitted().gradient(X[:100])).all()


def test_fewer_centres_still_fit_every_row():
    errors = {}
    for centres in (1, 319, 320, 1000, 3999):
        model = rough(n_centers=centres).fit(X, y)
        assert model.n_terms_ <= centres
        errors[centres] = rmse(model.predict(NEW), TRUTH)
    assert errors[320] == pytest.approx(errors[319], rel=0.1)
    assert errors[3999] == pytest.approx(rmse(fitted().predict(NEW), TRUTH), rel=0.1)
    assert errors[1000] < 0.92 * rmse(rough().fit(X[:1000], y[:1000]).predict(NEW), TRUTH)


@pytest.mark.parametrize("rows", [1, 2, 3, 11, 40])
def test_tiny_tables(rows):
    assert np.abs(rough().fit(X[:rows], y[:rows]).predict(NEW)).max() < 2 * np.abs(y).max()


@pytest.mark.parametrize(("rows", "tables"), [(100, 40), (3000, 3)])
def test_noise_is_nearly_always_left_alone(rows, tables):
    noises = np.random.default_rng(rows).standard_normal((tables, rows))
    variances = [rough().fit(X[:rows], noise).predict(NEW).var() for noise in noises]
    assert np.mean(variances) < 0.01
    assert np.mean(np.greater(variances, 1e-20)) <= 0.1


def test_constant_columns_and_constant_y():
    assert rough().fit(np.ones((50, 2)), y[:50]).predict([[1, 2]]) == pytest.approx(y[:50].mean())
    assert np.array_equal(rough().fit(X[:50], np.full(50, 3.0)).predict(NEW[:2]), [3, 3])


def test_weights_silence_bad_rows():
    bad = np.arange(len(y)) % 3 == 0
    spoiled = y + bad * np.random.default_rng(0).normal(0, 3, len(y))
    model = rough().fit(X, spoiled, sample_weight=np.where(bad, 1e-40, 1))
    clean = rough().fit(X[~bad], y[~bad])
    assert rmse(model.predict(NEW), TRUTH) < 1.15 * rmse(clean.predict(NEW), TRUTH)


def test_groups_are_not_their_own_neighbours():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(300), 8)
    places = X[groups] + 1e-3 * rng.standard_normal((2400, 5))
    values = rng.standard_normal(300)[groups] + 0.05 * rng.standard_normal(2400)
    assert held_out_error(rough().fit(places, values, groups=groups)) > 0.8


@pytest.mark.parametrize(
    "cv", ["blocks", TimeSeriesSplit(4), PredefinedSplit((np.arange(4000) < 500) - 1)]
)
def test_other_folds(cv):
    error = rmse(rough(cv=cv).fit(X, y).predict(NEW), TRUTH)
    assert error < 1.25 * rmse(fitted().predict(NEW), TRUTH)


def test_an_untidy_table_with_few_distinct_rows():
    rng = np.random.default_rng(0)
    shop, size = rng.integers(0, 4, 6000), rng.choice([1.0, 2.0, np.nan], 6000)
    frame = pd.DataFrame({"shop": np.array(list("abcd"))[shop], "size": size})
    truth = (shop % 2) * np.nan_to_num(size, nan=5)
    model = rough().fit(frame, truth + rng.standard_normal(6000))
    assert rmse(model.predict(frame), truth) < 0.1


def test_alpha_cannot_be_stated():
    with pytest.raises(ValueError, match="chooses alpha itself"):
        rough(alpha=0.1).fit(X, y)


def test_rows_of_one_level_are_neighbours_among_many_levels():
    rng = np.random.default_rng(0)
    level, x = rng.integers(0, 60, 4000), rng.random(4000)
    frame = pd.DataFrame({"level": pd.Categorical(level), "x": x})
    truth = np.sin(2 * np.pi * (x + rng.random(60)[level]))
    assert rmse(rough().fit(frame[:3000], truth[:3000]).predict(frame[3000:]), truth[3000:]) < 0.2


def test_level_means_give_no_held_out_row_away():
    rng = np.random.default_rng(0)
    for _ in range(8):
        frame = pd.DataFrame({"level": pd.Categorical(rng.integers(0, 64, 600)), "x": X[:600, 0]})
        assert held_out_error(rough().fit(frame, rng.standard_normal(600))) > 0.9
