"""Contributions, against Shapley values by their definition."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from problems import every_estimator, fitted_to_frame, mixed

from sievefit import (
    GreedyRegressor,
    KernelRidgeRegressor,
    RelaxedGreedyRegressor,
    SeriesRegressor,
    SieveRegressor,
    _sievefit,
    kernels,
)

FRAME = mixed(70, seed=1)[0]


def shapley(predict, background, rows):
    """Over every coalition. The rows of `background` must have independent columns."""
    width = background.shape[1]
    members = (np.arange(2**width)[:, None] >> np.arange(width)) & 1
    values = np.zeros(rows.shape)
    for row, own in zip(rows, values, strict=True):
        worth = [predict(np.where(each, row, background)).mean() for each in members]
        for coalition, k in np.argwhere(members == 0):
            orders = width * math.comb(width - 1, members[coalition].sum())
            own[k] += (worth[coalition | 1 << k] - worth[coalition]) / orders
    return values


def grid(*sides):
    """Every combination, so that the columns are independent and few values describe each."""
    axes = [np.linspace(0, 1, side) ** (1 + k / 2) for k, side in enumerate(sides)]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(sides))


X = grid(6, 5, 4, 3)
y = np.sin(4 * X[:, 0] * X[:, 1]) + np.tanh(6 * (X[:, 2] - X[:, 3] + X[:, 0] - 0.5)) * X[:, 1]


def laplace(x, u):
    return np.exp(-np.abs(x[:, None] - u).sum(axis=2))


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (SeriesRegressor(degree=4, smoothing=0, bound=None), 1e-6),
        (SeriesRegressor(degree=2, basis="trig", bound=None), 1e-6),
        (KernelRidgeRegressor(kernel=kernels.Gaussian(), bound=None), 1e-6),
        (RelaxedGreedyRegressor(kernel=kernels.Heaviside(), bound=None), 1e-6),
        (RelaxedGreedyRegressor(kernel=kernels.Ridge()), 0.005),
        (KernelRidgeRegressor(kernel=kernels.Matern()), 0.03),
        (KernelRidgeRegressor(kernel=kernels.Custom(laplace), alpha=1e-3, n_centers=40), 0.03),
        (KernelRidgeRegressor(kernel="rough"), 0.03),
        (GreedyRegressor(max_terms=200), 0.005),
        (GreedyRegressor(max_terms=200, bound=(0.1, None)), 0.03),
    ],
)
def test_each_kind_of_part_matches_the_definition(model, tolerance):
    model.fit(X, y)
    rows = X[::47]
    found, predicted = model.contributions(rows), model.predict(X)
    gaps = found[:, :-1] - shapley(model.predict, X, rows)
    assert np.sqrt(np.mean(gaps**2)) < tolerance * predicted.std()
    assert found[:, -1] == pytest.approx(predicted.mean(), abs=3 * tolerance * predicted.std())
    np.testing.assert_allclose(found.sum(axis=1), model.predict(rows), rtol=0, atol=1e-12)


@pytest.mark.parametrize(("family", "tolerance"), [(0, 1e-6), (1, 0.01), (2, 1e-6)])
@pytest.mark.parametrize("steepness", [0.3, 3, 30])
def test_each_family_of_atoms_matches_the_definition_in_eight_columns(family, tolerance, steepness):
    rng, table = np.random.default_rng(family), grid(3, 3, 2, 2, 2, 2, 2, 2)
    state = SeriesRegressor(degree=1, smoothing=0, bound=None).fit(table, table[:, 0])._state
    view, lengths = state.models[0].state(), np.arange(16) % 8 + 1
    view["sum"]["parts"][0]["terms"] = {
        "atoms": {
            "families": [family] * 16,
            "lengths": lengths,
            "coefficients": rng.normal(size=16),
            "features": np.concatenate([rng.permutation(8)[:length] for length in lengths]),
            "scales": steepness * rng.normal(size=lengths.sum()) / (3 if family == 0 else 1),
            "centres": rng.random(lengths.sum()),
        }
    }
    model, rows = _sievefit.Model(view), table[[5, 300]]
    found = _sievefit.Explainer(model, state.reports[0]["marginals"], 1).contributions(rows, 1)
    gaps = found[:, :-1] - shapley(lambda x: model.predict(x, 1), table, rows)
    assert np.sqrt(np.mean(gaps**2)) < tolerance * model.predict(table, 1).std()


@pytest.mark.parametrize("smoothness", [0.5, 1.5, 2.5])
def test_the_fast_walks_of_matern_kernels_match_plain_ones(smoothness):
    kernel = kernels.Matern(width=0.7, nu=smoothness)
    fast, plain = (
        KernelRidgeRegressor(kernel=each, alpha=1e-4, bound=None).fit(X[::5] + 1e4, y[::5])
        for each in (kernel, kernels.Custom(kernel))
    )
    rows = X[:9] + 1e4
    np.testing.assert_allclose(fast.contributions(rows), plain.contributions(rows), atol=1e-3)


@every_estimator
def test_rows_sum_to_their_predictions_in_any_batch(make):
    model = fitted_to_frame(make)
    rows = FRAME.assign(colour=FRAME["colour"].where(FRAME.index != 3, "unseen"))
    rows.loc[4, "price $x$"] = 1e9
    found = model.contributions(rows)
    assert found.shape == (70, 6)
    assert np.ptp(found[:, -1]) == 0
    np.testing.assert_allclose(found.sum(axis=1), model.predict(rows), rtol=0, atol=1e-12)
    np.testing.assert_allclose(model.contributions(rows[4:5]), found[4:5], rtol=0, atol=1e-9)
    again = pickle.loads(pickle.dumps(model)).set_params(n_jobs=1)
    np.testing.assert_array_equal(again.contributions(rows), found)


def test_an_additive_truth_is_recovered_on_an_untidy_table():
    rng, n = np.random.default_rng(0), 4000
    flag, amount, code = rng.random(n) < 0.004, rng.lognormal(size=n), rng.integers(5, size=n)
    stray = rng.random(n) < 0.1
    frame = pd.DataFrame({"flag": flag, "amount": amount, "same": 1.0})
    frame["text"] = np.where(stray, "?", (code + rng.random(n)).round(3).astype(str))
    number = pd.to_numeric(frame["text"], errors="coerce").fillna(-2)
    parts = np.column_stack([20 * flag, np.sqrt(amount), np.zeros(n), 0.5 * number])
    model = GreedyRegressor().fit(frame, parts.sum(axis=1) + 0.01 * rng.normal(size=n))
    rows = np.r_[:200, np.flatnonzero(flag)]
    found = model.contributions(frame.iloc[rows])
    assert not found[:, 2].any()
    assert np.sqrt(np.mean((found[:, :-1] - (parts - parts.mean(axis=0))[rows]) ** 2)) < 0.05


def test_weights_and_every_batch_of_partial_fit_shape_the_baseline():
    x = np.linspace(0, 1, 3000)[:, None]
    model = SeriesRegressor(degree=1, smoothing=0, domain=(0, 1))
    for batch in np.split(x, 60):
        model.partial_fit(batch, batch[:, 0], sample_weight=batch[:, 0])
    assert model.contributions([[1.0]])[0] == pytest.approx([1 / 3, 2 / 3], abs=0.01)


def test_a_fit_that_reads_an_iterator_once_has_contributions():
    model = SeriesRegressor(degree=1, smoothing=0, domain=(0, 1))
    model.fit(iter([(X[:100], X[:100, 0]), (X[100:], X[100:, 0])]))
    np.testing.assert_allclose(model.contributions(X)[:, 0], X[:, 0] - 0.5, atol=1e-6)


def test_several_outputs_and_a_constant_one():
    model = SieveRegressor(max_terms=20).fit(X, np.c_[y, np.full(len(y), 7.0)])
    found = model.contributions(X[:3])
    np.testing.assert_allclose(found.sum(axis=2), model.predict(X[:3]), atol=1e-12)
    np.testing.assert_allclose(found[:, 1], [[0, 0, 0, 0, 7]] * 3, atol=1e-12)
