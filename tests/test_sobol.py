"""Sobol indices under stated and default distributions."""

import numpy as np
import pytest
from problems import accurate_estimators, fitted, fitted_to_frame
from scipy import stats

from sievefit import GreedyRegressor, SeriesRegressor


def test_stated_distributions_give_first_total_and_pairs():
    X = np.random.default_rng(0).uniform(-5, 5, (300, 3))
    model = SeriesRegressor(degree=2, smoothing=0).fit(X, X[:, 0] + 2 * X[:, 1] + X[:, 0] * X[:, 2])
    inputs = {"x0": stats.norm(), 1: stats.triang(0.5, -3, 6), 2: stats.uniform(-3, 6)}
    found = model.sobol_indices(inputs)
    assert found.columns == ["x0", "x1", "x2"]
    assert found.distribution == "independent columns, each as stated"
    assert found.variance == pytest.approx(10, rel=0.01)
    assert np.all(np.abs(found.first - [0.1, 0.6, 0]) <= found.first_error)
    assert np.all(np.abs(found.total - [0.4, 0.6, 0.3]) <= found.total_error)
    assert max(*found.first_error, *found.total_error) < 0.01
    np.testing.assert_allclose(found.pairs, [[0, 0, 0.3], [0, 0, 0], [0.3, 0, 0]], atol=0.005)


def test_sampling_agrees_with_the_exact_formulas():
    model = fitted(SeriesRegressor)
    low, high = model.domain_[0]
    exact, sampled = model.sobol_indices(), model.sobol_indices({0: stats.uniform(low, high - low)})
    for name in ("first", "total", "pairs", "mean", "variance"):
        np.testing.assert_allclose(getattr(sampled, name), getattr(exact, name), atol=0.002)


@accurate_estimators
def test_the_bars_hold_the_true_shares_under_noise(make):
    found = fitted(make).sobol_indices({k: stats.uniform() for k in range(3)})
    sine = 0.5 - np.sin(8) / 16 - ((1 - np.cos(4)) / 4) ** 2
    true = np.array([sine, 4 / 45, 0]) / (sine + 4 / 45)
    assert np.all(np.abs(found.total - true) <= found.total_error)
    assert found.total_error.max() < 0.1


def test_the_default_is_never_a_warp():
    rng = np.random.default_rng(0)
    X = np.c_[np.exp(6 * rng.random(1500)), rng.random(1500)]
    y = np.log(X[:, 0]) + 3 * X[:, 1]
    series, greedy = SeriesRegressor().fit(X, y), GreedyRegressor(max_terms=40).fit(X, y)
    assert series.axes_[0] == ("x0", "warped")
    for model, values, words in [
        (series, np.linspace(*series.domain_[0], 10**5), "each uniform"),
        (greedy, X[:, 0], "each as in training"),
    ]:
        found, variance = model.sobol_indices(), np.log(values).var()
        assert found.total[0] == pytest.approx(variance / (variance + 0.75), abs=0.01)
        assert words in found.distribution


def test_categories_and_gaps_keep_their_training_distribution():
    model = fitted_to_frame(SeriesRegressor)
    found = model.sobol_indices()
    np.testing.assert_allclose(found.total, model.feature_importances_, atol=0.05)
    assert "'price $x$', 'colour', 'shop' as in training" in found.distribution
    for wrong, error, words in [
        ({"colour": stats.norm()}, ValueError, "'colour' is a category"),
        ({"hour": 3}, TypeError, "'hour' must be a frozen"),
        ({"hour": stats.norm(0, -1)}, ValueError, "'hour' must give finite"),
        ({"height": stats.norm()}, ValueError, "'height', which X does not have"),
        ([stats.norm()], TypeError, "must map columns"),
    ]:
        with pytest.raises(error, match=words):
            model.sobol_indices(wrong)
