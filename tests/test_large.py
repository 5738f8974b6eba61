"""Rows beyond the working sample. Little memory makes that sample small: 8,192 rows."""

import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from problems import Batches, rmse

from sievefit import GreedyRegressor, SieveClassifier, SieveRegressor

SAMPLE = 8192


@pytest.fixture(autouse=True)
def little_memory():
    with sklearn.config_context(working_memory=1):
        yield


def kinks(X):
    return 3 * np.abs(X[:, 0] - X[:, 1]) + np.maximum(X[:, 2], X[:, 3] ** 2)


def rows(count, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.random((count, 4))
    return X, kinks(X) + noise * rng.normal(size=count)


TEST = rows(5000, seed=9)[0]


def error(model):
    return rmse(model.predict(TEST), kinks(TEST))


def test_further_rows_shape_the_atoms_about_as_well_as_a_larger_sample():
    X, y = rows(10 * SAMPLE)
    drawn = error(GreedyRegressor().fit(X, y))
    with sklearn.config_context(working_memory=1024):
        held = error(GreedyRegressor().fit(X, y))
    assert drawn < 1.25 * held
    assert drawn < 0.6 * error(GreedyRegressor().fit(X[:SAMPLE], y[:SAMPLE]))


def test_one_row_more_than_the_sample_holds_changes_little():
    X, y = rows(SAMPLE + 1)
    whole, beyond = Batches(X[:-1], y[:-1]), Batches(X, y)
    errors = [error(GreedyRegressor().fit(batches)) for batches in (whole, beyond)]
    assert whole.passes == 1 < beyond.passes
    assert 0.8 < errors[1] / errors[0] < 1.2


@pytest.mark.parametrize(("memory", "passes"), [(4, range(3, 10)), (5, [1])])
def test_the_sample_follows_the_working_memory(memory, passes):
    batches = Batches(*rows(20_000))
    with sklearn.config_context(working_memory=memory):
        GreedyRegressor(max_terms=20).fit(batches)
    assert batches.passes in passes


def test_draws_are_bounded_in_number():
    batches = Batches(*rows(40 * SAMPLE))
    GreedyRegressor(max_terms=20).fit(batches)
    assert 12 <= batches.passes <= 16


@pytest.mark.parametrize("loss", ["squared", "gamma"])
def test_threads_order_and_batches_change_only_rounding(loss):
    X, y = rows(5 * SAMPLE)
    y = np.exp(y / 2) if loss == "gamma" else y + X[:, 0] * (y - kinks(X))

    def fit(*data, **settings):
        model = GreedyRegressor(loss=loss, **settings).fit(*data)
        return np.c_[model.predict(TEST), model.predict_interval(TEST)]

    expected = fit(X, y, n_jobs=1)
    assert np.array_equal(fit(X, y, n_jobs=3), expected)
    order = np.argsort(y)
    np.testing.assert_allclose(fit(Batches(X[order], y[order])), expected, atol=1e-3)


def test_noise_stays_unfitted():
    X, y = rows(8 * SAMPLE)
    assert SieveRegressor().fit(X, y - kinks(X)).predict(TEST).std() < 0.01


def test_weights_reach_the_draws():
    X, y = rows(8 * SAMPLE)
    spoilt = np.arange(len(y)) % 2 == 0
    y = y + spoilt * np.sin(9 * X[:, 0])
    assert error(GreedyRegressor().fit(X, y, np.where(spoilt, 0.003, 1))) < 0.05


def test_levels_gaps_and_a_constraint_survive_the_draws():
    X, y = rows(6 * SAMPLE)
    rng = np.random.default_rng(1)
    shop, size = rng.integers(200, size=len(y)), rng.random(len(y))
    extra = rng.normal(size=200)[shop] * (1 + X[:, 2]) + np.sqrt(size)
    frame = pd.DataFrame(X).add_prefix("x").assign(shop=shop.astype(str), size=size)
    frame = frame.assign(shop="s" + frame["shop"], gappy=np.where(shop % 3, X[:, 0], np.nan))
    model = SieveRegressor(monotonic_cst={"size": 1}).fit(frame, y + extra)
    assert rmse(model.predict(frame), kinks(X) + extra) < 0.12
    assert model.gradient(frame[:3000])[:, 5].min() >= 0


def test_counts_and_classes_gain_from_the_draws():
    rng, X = np.random.default_rng(2), rows(10 * SAMPLE)[0]
    counts = rng.poisson(np.exp(kinks(X) - 1))
    labels = rng.logistic(size=len(X)) < 2 * kinks(X) - 3

    def errors(count):
        rate = GreedyRegressor(loss="poisson").fit(X[:count], counts[:count]).predict(TEST)
        odds = SieveClassifier().fit(X[:count], labels[:count]).decision_function(TEST)
        return np.array([rmse(np.log(rate) + 1, kinks(TEST)), rmse(odds + 3, 2 * kinks(TEST))])

    assert np.all(errors(len(X)) < 0.8 * errors(SAMPLE))


def test_a_series_that_trails_at_first_is_not_fitted_to_all_rows():
    X, y = rows(60_000)
    with sklearn.config_context(working_memory=1024):
        smooth = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 3
        assert SieveRegressor().fit(X, y - kinks(X) + 0.3 * smooth).weights_["series"] >= 0.5
        jumps = SieveRegressor(max_terms=150).fit(X, y + 0.5 * (X[:, 2] > X[:, 3]))
    assert re.search(r"series +- +0.00  behind the greedy", jumps.summary())


@pytest.mark.parametrize(("heaviest", "passes"), [(1, [4]), (1000, range(5, 10))])
def test_passes_follow_the_draws_only_where_those_fall_short(heaviest, passes):
    X, _ = rows(23_000)
    y = np.sin(20 * X[:, 0] * X[:, 1]) + np.random.default_rng(1).normal(0, 0.1, len(X))
    weights = np.where(np.arange(len(y)) < 3, heaviest, 1)
    batches = Batches(X, y, weights)
    model = GreedyRegressor().fit(batches)
    assert batches.passes in passes
    assert rmse(model.predict(TEST), np.sin(20 * TEST[:, 0] * TEST[:, 1])) < 0.04
    assert abs(np.average(y - model.predict(X), weights=weights)) < 0.005


@pytest.mark.parametrize("seed", range(6))
def test_the_refit_does_not_reverse_rows_that_are_certain(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((3 * SAMPLE, 3))
    gain = np.where(X[:, 1] < 0.08, rng.exponential(8000, len(X)), 0)
    gain[X[:, 1] < 0.005] = 99_999
    odds = 4 * X[:, 0] - 3 + np.where(gain > 7000, 9, -3.0 * (gain > 0))
    # A few rows defy a certain prediction, so they pull hard and have no curvature.
    gain[:4], odds[:4] = 40_000, -30
    X[:, 1], labels = gain, rng.logistic(size=len(X)) < odds
    model = SieveClassifier(random_state=seed).fit(X, labels)
    assert model.predict_proba(X[gain == 99_999])[:, 1].min() > 0.8
