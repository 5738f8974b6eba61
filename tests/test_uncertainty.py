"""`return_std` holds the true function, and `predict_quantiles` a new y."""

import numpy as np
import pandas as pd
import pytest
from problems import accurate_estimators, base, every_estimator, fitted, truth
from sklearn.model_selection import PredefinedSplit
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
        errors = np.abs(mean - truth(TEST))
        return np.mean(errors <= 1.645 * std), np.sqrt(np.mean(std**2) / np.mean(errors**2))

    share, excess = np.median([cover(seed) for seed in range(6 if rows < 1000 else 2)], axis=0)
    # Without a Gaussian process, the distance to a few rows counts in full, however smooth y is.
    assert share >= 0.8 and (excess < 5 or (noise == 0 and make is SeriesRegressor))


@accurate_estimators
def test_it_shrinks_with_rows_and_grows_away_from_them(make):
    X, y = base(rows=1500, noise=0.1)
    kept = np.abs(X[:, 0] - 0.5) > 0.2
    X, y = X[kept], y[kept]
    few, many = make().fit(X[:100], y[:100]), make().fit(X, y)
    among = many.predict(X, return_std=True)[1].mean()
    assert among < 0.6 * few.predict(X, return_std=True)[1].mean() and among < 0.04
    gap, beyond = many.predict([[0.5, 0.5, 0.5], [2.0, 0.5, 0.5]], return_std=True)[1]
    assert gap > 1.5 * among and beyond > 10 * among


@pytest.mark.parametrize("make", [SieveRegressor, KernelRidgeRegressor])
def test_it_is_near_zero_at_noiseless_runs(make):
    X, y = base(rows=20, noise=0)
    model = make().fit(X, y)
    at_runs, between = (model.predict(rows, return_std=True)[1] for rows in (X, TEST))
    assert np.median(at_runs) < min(0.3 * np.median(between), 1e-3 * y.std())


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


def test_intervals_widen_in_a_hole_of_one_column_among_many():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(24, size=2000), rng.random((2000, 6))]
    y = 2 * np.sin(X[:, 0] / 2) + 2 * X[:, 1:].sum(axis=1) + 0.3 * rng.normal(size=2000)
    missed = np.abs(X[:, 0] - 12) <= 2
    model = GreedyRegressor().fit(X[~missed], y[~missed])
    inside, outside = (np.diff(model.predict_interval(X[k])).mean() for k in (missed, ~missed))
    assert inside > 1.5 * outside


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_few_groups_that_are_alike_leave_the_error_as_it_is(count):
    X, y = base(rows=900, noise=0.1)
    model = GreedyRegressor().fit(X, y, groups=np.arange(900) % count)
    assert model._state.reports[0]["held_out_rmse"] == pytest.approx(0.11, rel=0.2)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_tiny_validation_set_gives_no_confidence(count):
    X, y = base(rows=2300, noise=0.3)
    model = SieveRegressor(cv=PredefinedSplit([0] * count + [-1] * (300 - count)))
    low, high = model.fit(X[:300], y[:300]).predict_interval(X[300:]).T
    assert np.mean((low <= y[300:]) & (y[300:] <= high)) > 0.75


def test_a_validation_set_without_weight_is_refused():
    model = SieveRegressor(cv=PredefinedSplit([-1] * 80 + [0] * 20))
    with pytest.raises(ValueError, match="no row to hold out"):
        model.fit(*base(rows=100), sample_weight=[1] * 80 + [0] * 20)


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
    np.testing.assert_allclose(np.mean(y[8000:, None] < quantiles, axis=0), levels, atol=0.05)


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


def test_a_single_column_has_all_the_variance():
    X, y = base(rows=100)
    assert GreedyRegressor().fit(X[:, :1], y).sobol_indices().total.tolist() == [1]
