"""The series that chooses itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV

from sievefit import SeriesFeatures, SeriesRegressor


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def smooth(X):
    return np.sin(4 * X[:, 0]) + X[:, 1] ** 2


def rough(X):
    return np.sin(25 * X[:, 0] * X[:, -1]) + np.abs(np.cos(9 * X[:, -1]))


def draw(target, rows, columns, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    return X, target(X) + noise * rng.normal(size=rows)


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def test_ishigami_from_two_hundred_rows():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (1200, 3))
    model = SeriesRegressor(domain=(-np.pi, np.pi)).fit(X[:200], ishigami(X[:200]))
    assert rms(model.predict(X) - ishigami(X)) < 1e-5
    parts = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225])
    a, b, ac = parts / parts.sum()
    found = model.sobol_indices()
    assert_allclose([found.first, found.total], [[a, b, 0], [a + ac, b, ac]], atol=1e-6)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_sobol_indices_of_two_columns_among_fifteen(noise):
    X, y = draw(lambda X: X[:, 0] + 2 * X[:, 1], 2000, 15, noise)
    found = SeriesRegressor().fit(X, y).sobol_indices()
    assert_allclose([found.first, found.total], [[0.2, 0.8] + [0] * 13] * 2, atol=0.01)


@pytest.mark.parametrize(("target", "columns"), [(smooth, 3), (rough, 2)])
def test_coefficients_belong_to_the_basis_on_the_domain(target, columns):
    X, y = draw(target, 5000, columns)
    model = SeriesRegressor(bound=None).fit(3 * X, y)
    degree = int(model.indices_.max())
    full = SeriesFeatures(
        basis=model.basis_, domain=model.domain_, degree=degree, index_set="tensor"
    )
    places = {tuple(orders): j for j, orders in enumerate(full.fit(3 * X).indices_)}
    design = full.transform(3 * X[:50])[:, [places[tuple(orders)] for orders in model.indices_]]
    assert_allclose(design @ model.coef_, model.predict(3 * X[:50]), atol=1e-9)


@pytest.mark.parametrize(
    ("target", "columns", "parameters", "limit"),
    [
        (smooth, 3, {}, 0.006),
        (smooth, 60, {}, 0.01),
        (smooth, 3, {"degree": 9}, 0.015),
        (smooth, 3, {"index_set": "hyperbolic"}, 0.01),
        (smooth, 3, {"index_set": "total", "smoothing": 0}, 0.015),
        (smooth, 3, {"basis": "cosine"}, 0.02),
        (rough, 2, {}, 0.03),
        (lambda X: np.sin(600 * X[:, 0]), 1, {}, 0.03),
    ],
)
def test_it_is_accurate_and_knows_its_error(target, columns, parameters, limit):
    X, y = draw(target, 6000, columns)
    model = SeriesRegressor(**parameters).fit(X[:4000], y[:4000])
    predictions = model.predict(X[4000:])
    assert rms(predictions - target(X[4000:])) < limit
    estimate = np.sqrt(model.path_["held_out_risk"][model.path_["chosen"]])
    assert estimate == pytest.approx(rms(predictions - y[4000:]), rel=0.15)


@pytest.mark.parametrize("parameters", [{}, {"degree": 5}, {"degree": 5, "smoothing": 0}])
def test_units_do_not_matter(parameters):
    X, y = draw(smooth, 500, 3)
    moved = X * [1, 1e-200, 1e300] + [1.7e9, 0, 0]
    expected = SeriesRegressor(**parameters).fit(X, y).predict(X)
    for offset, scale in (1e9, 1), (0, 1e-200), (0, 1e200):
        found = SeriesRegressor(**parameters).fit(moved, offset + scale * y).predict(moved)
        assert rms((found - offset) / scale - expected) < 0.015


@pytest.mark.parametrize(
    ("target", "columns", "parameters"),
    [(smooth, 4, {}), (rough, 2, {}), (smooth, 3, {"degree": 9})],
)
def test_threads_and_row_order_change_no_bit(target, columns, parameters):
    X, y = draw(target, 13_000, columns)
    one = SeriesRegressor(n_jobs=1, **parameters).fit(X, y).predict(X)
    assert_array_equal(
        SeriesRegressor(n_jobs=3, **parameters).fit(X[::-1], y[::-1]).predict(X), one
    )


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_noise_is_not_fitted(columns):
    X, y = draw(lambda X: 0, 2000, columns, noise=1)
    assert rms(SeriesRegressor().fit(X, y).predict(X) - y.mean()) < 0.05


def test_a_small_linear_table_is_as_good_as_ridge():
    errors = []
    for seed in range(8):
        X, y = draw(lambda X: X @ np.linspace(-1, 1, 8), 1080, 8, 0.5, seed)
        models = SeriesRegressor(), RidgeCV()
        errors.append([rms(m.fit(X[:80], y[:80]).predict(X[80:]) - y[80:]) for m in models])
    ours, ridge = np.mean(errors, axis=0)
    assert ours < 1.03 * ridge


@pytest.mark.parametrize("target", [smooth, rough])
def test_it_stays_tame_in_a_gap_and_beyond_the_data(target):
    X, y = draw(target, 8000, 2)
    gap = np.hypot(*(X - 0.5).T) < 0.25
    model = SeriesRegressor(bound=None).fit(X[~gap], y[~gap])
    assert rms(model.predict(X[gap]) - y[gap]) < y.std()
    assert (
        np.abs(model.predict([[1.1, 0.5], [10, -3], [1e300, -1e300]])).max() < 2 * np.abs(y).max()
    )


def test_it_stays_tame_off_the_line_of_correlated_columns():
    X, y = draw(smooth, 2000, 2)
    twins = np.c_[X, X + 0.01 * np.random.default_rng(1).normal(size=X.shape)]
    model = SeriesRegressor(bound=None).fit(twins, y)
    assert np.abs(model.predict(np.c_[X, X[::-1]])).max() < 2 * np.abs(y).max()


@pytest.mark.parametrize("parameters", [{}, {"degree": 4}])
def test_categories_missing_values_and_periods(parameters):
    rng = np.random.default_rng(0)
    hour, x, kind = rng.uniform(0, 24, 3000), rng.random(3000), rng.choice(list("abc"), 3000)
    truth = np.cos(hour * np.pi / 12) + (kind == "b") * np.where(x < 0.1, 2, x)
    frame = pd.DataFrame({"hour": hour, "x": np.where(x < 0.1, np.nan, x), "kind": kind})
    model = SeriesRegressor(periodic={"hour": 24}, **parameters)
    model.fit(frame, truth + 0.05 * rng.normal(size=3000))
    assert rms(model.predict(frame) - truth) < 0.02
    ends = [frame[:9].assign(hour=hour) for hour in (0.0, 24.0)]
    assert_allclose(*map(model.predict, ends), atol=1e-12)
    assert_allclose(*map(model.gradient, ends), atol=1e-12)
    assert "as in training" in model.sobol_indices().distribution


@pytest.mark.parametrize("parameters", [{}, {"degree": 12}])
def test_groups_are_held_out_together(parameters):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 20)
    X = rng.random((40, 2))[groups] + 1e-4 * rng.normal(size=(800, 2))
    y = rng.normal(size=40)[groups] + 0.05 * rng.normal(size=800)
    path = SeriesRegressor(**parameters).fit(X, y, groups=groups).path_
    assert path["held_out_risk"][path["chosen"]] > 0.6 * y.var()


def test_a_sparse_set_keeps_to_its_limits():
    X, y = draw(rough, 1500, 3)
    assert SeriesRegressor(index_set="sparse", n_terms=20).fit(X, y).n_terms_ <= 20
    indices = SeriesRegressor(index_set="sparse", degree=5, interaction_order=1).fit(X, y).indices_
    assert indices.sum(axis=1).max() <= 5
    assert np.count_nonzero(indices, axis=1).max() == 1


@pytest.mark.parametrize("parameters", [{}, {"degree": 3}, {"degree": 70, "basis": "cosine"}])
def test_tiny_and_constant_tables(parameters):
    X = np.array([[0.0, 1], [1, 3], [0.5, 2]])
    assert_allclose(SeriesRegressor(**parameters).fit(X[:1], [7]).predict(X), 7)
    assert_allclose(SeriesRegressor(**parameters).fit(X, [7, 7, 7]).predict(X), 7)
    assert_allclose(SeriesRegressor(**parameters).fit(X[:2], [1, 2]).predict(X), 1.5, atol=0.501)


def test_much_repeated_rows_give_their_group_means():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 50_000)
    y = rng.random(len(x)) < 0.48 + 0.04 * x
    found = SeriesRegressor().fit(x[:, None], y).predict([[0], [1]])
    assert_allclose(found, [y[x == 0].mean(), y[x == 1].mean()], atol=1e-5)


def test_skew_and_wild_values_cost_no_accuracy():
    X, y = draw(smooth, 4000, 3)
    skewed, wild = np.c_[np.exp(10 * X[:, 0]), X[:, 1:]], X.copy()
    wild[:3, 0] = 1e9, -1e12, 1e6
    tables = X, skewed, wild
    plain, *others = (SeriesRegressor().fit(Z[:2000], y[:2000]).predict(Z[2000:]) for Z in tables)
    truth = smooth(X[2000:])
    assert max(rms(other - truth) for other in others) < 1.5 * rms(plain - truth)


def test_the_error_keeps_falling_beyond_the_rows_that_choose_the_basis():
    X, y = draw(lambda X: smooth(X) * np.exp(X[:, 2]), 200_000, 3, noise=0.3)
    truth = smooth(X) * np.exp(X[:, 2])
    few, many = (
        rms(SeriesRegressor().fit(X[:n], y[:n]).predict(X) - truth) for n in (12_500, None)
    )
    assert many < 0.45 * few
