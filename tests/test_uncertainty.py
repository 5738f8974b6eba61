"""`return_std` holds the true function, and `predict_quantiles` a new y."""

import numpy as np
import pandas as pd
import pytest
from problems import accurate_estimators, base, every_estimator, fitted, truth
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sievefit
from sievefit import GreedyRegressor, KernelRidgeRegressor, SeriesRegressor, SieveRegressor

TEST = base(99)[0]


@accurate_estimators
@pytest.mark.parametrize(("rows", "noise"), [(30, 0.0), (200, 0.1), (3000, 0.3)])
def test_the_band_holds_the_true_function(make, rows, noise):
    def cover(seed):
        mean, std = make().fit(*base(seed, rows, noise)).predict(TEST, return_std=True)
        return np.mean(np.abs(mean - truth(TEST)) <= 1.645 * std)

    assert 0.75 <= np.mean([cover(seed) for seed in range(6 if rows < 1000 else 2)]) <= 0.995


@accurate_estimators
def test_it_shrinks_with_rows_and_grows_away_from_them(make):
    X, y = base(rows=1500, noise=0.1)
    kept = np.abs(X[:, 0] - 0.5) > 0.2
    X, y = X[kept], y[kept]
    few, many = make().fit(X[:100], y[:100]), make().fit(X, y)
    among = many.predict(X, return_std=True)[1].mean()
    assert among < 0.6 * few.predict(X, return_std=True)[1].mean() and among < 0.03
    gap, beyond = many.predict([[0.5, 0.5, 0.5], [2.0, 0.5, 0.5]], return_std=True)[1]
    assert min(gap, beyond) > 2 * among


@pytest.mark.parametrize("make", [SieveRegressor, KernelRidgeRegressor])
def test_it_is_near_zero_at_noiseless_runs(make):
    X, y = base(rows=20, noise=0)
    model = make().fit(X, y)
    at_runs, between = (model.predict(rows, return_std=True)[1] for rows in (X, TEST))
    assert np.median(at_runs) < 0.1 * np.median(between)


def test_kernel_ridge_gives_its_posterior():
    model = KernelRidgeRegressor(sievefit.kernels.Gaussian(width=0.4)).fit(*base(rows=80))
    process = model._state.views[0]["calibration"]["residuals"]["estimation"]["process"]
    u = np.reshape(process["rows"]["points"], (80, -1))
    X = base(rows=80)[0]
    # The features are the columns, shifted and scaled.
    z = np.sort(u, axis=0)[0] + (TEST[:50] - X.min(0)) * np.ptp(u, axis=0) / np.ptp(X, axis=0)

    def covariance(a, b):
        squares = (((a[:, None] - b) * process["rows"]["kernel"]["scales"]) ** 2).sum(axis=2)
        return np.exp(-squares / 2) + process["trend"] * (1 + a @ b.T)

    cross, gram = covariance(u, z), covariance(u, u) + np.diag(process["noises"])
    plain = np.diag(covariance(z, z) - cross.T @ np.linalg.solve(gram, cross))
    plain = np.sqrt(process["amplitude"] * plain) * model._state.views[0]["units"]["scale"]
    found = model.predict(TEST[:50], return_std=True)[1]
    np.testing.assert_allclose(np.median(found / plain), 1, rtol=1e-6)
    assert np.all(found >= plain * (1 - 1e-6))


@every_estimator
def test_it_survives_a_file_a_pipeline_and_several_outputs(make, tmp_path):
    model, (X, y) = fitted(make), base(rows=200)
    model.save(tmp_path / "model")
    mean, std = sievefit.load(tmp_path / "model").predict(TEST, return_std=True)
    assert np.array_equal(mean, model.predict(TEST))
    np.testing.assert_allclose(std, model.predict(TEST, return_std=True)[1])
    pipeline = make_pipeline(StandardScaler(), make()).fit(X, np.c_[y, 100 * y])
    stds = pipeline.predict(TEST, return_std=True)[1]
    assert np.median(stds[:, 1] / stds[:, 0]) == pytest.approx(100, rel=0.4)


def test_a_literal_fit_says_that_it_has_none():
    with pytest.raises(ValueError, match="held no rows out"):
        SeriesRegressor(degree=2, smoothing=0).fit(*base(rows=50)).predict(TEST, return_std=True)


@pytest.mark.parametrize("loss", ["squared", "log", "gamma"])
def test_each_quantile_of_skewed_noise_has_its_share_below_it(loss):
    X = base(rows=14_000)[0]
    y = (2 + truth(X)) * np.random.default_rng(1).gamma(2, size=len(X))
    levels = [0.9, 0.05, 0.5, 0.55, 0.3]
    model = GreedyRegressor(loss=loss).fit(X[:8000], y[:8000])
    quantiles = model.predict_quantiles(X[8000:], levels)
    np.testing.assert_allclose(np.mean(y[8000:, None] < quantiles, axis=0), levels, atol=0.04)


@every_estimator
def test_quantiles_never_cross_and_an_interval_is_two_of_them(make):
    model, X = fitted(make), np.vstack([TEST, 5 * TEST - 2])
    quantiles = model.predict_quantiles(X, np.linspace(0.01, 0.99, 99))
    assert quantiles.shape == (len(X), 99) and np.all(np.diff(quantiles) >= 0)
    np.testing.assert_allclose(model.predict_interval(X, 0.9), quantiles[:, [4, 94]], atol=1e-9)


@pytest.mark.parametrize("levels", [[0], [0.5, 1], [], [np.nan], [[0.1, 0.9]]])
def test_a_level_that_is_no_probability_is_refused(levels):
    with pytest.raises(ValueError, match="level"):
        fitted(GreedyRegressor).predict_quantiles(TEST, levels)


def test_the_progress_bar_never_moves_back_and_shows_the_error(capsys):
    X, y = base(rows=30_000)
    SieveRegressor(verbose=True).fit(X, y + np.sin(30 * X[:, 0] * X[:, 2]))
    shown = capsys.readouterr().err
    shares = pd.Series(shown.split("\r")).str.extract(r"(\d+)%").dropna()[0].astype(int)
    assert shares.is_monotonic_increasing and shares.iloc[-1] == 100
    assert "held-out error 0.0" in shown
