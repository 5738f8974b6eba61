"""Prediction intervals cover what they say, and widen where they should."""

import pickle

import numpy as np
import pandas as pd
import pytest
from problems import accurate_estimators, base, every_estimator, fitted, truth

from sievefit import GreedyRegressor, RelaxedGreedyRegressor, SeriesRegressor, SieveRegressor

NOISES = {
    "gaussian": lambda rng, X: 0.05 * rng.normal(size=len(X)),
    "heavy": lambda rng, X: 0.05 * rng.standard_t(2.5, len(X)),
    "skewed": lambda rng, X: 0.1 * (rng.exponential(size=len(X)) - 1),
    "uneven": lambda rng, X: (0.03 + 0.3 * X[:, 2]) * rng.normal(size=len(X)),
}


def covered(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


@every_estimator
@pytest.mark.parametrize("noise", NOISES)
def test_each_tail_is_calibrated(make, noise):
    X = base(rows=12_000)[0]
    y = truth(X) + NOISES[noise](np.random.default_rng(1), X)
    intervals = make().fit(X[:2000], y[:2000]).predict_interval(X[2000:])
    assert 0.87 <= covered(intervals, y[2000:]) <= 0.93
    assert 0.03 <= np.mean(y[2000:] < intervals[:, 0]) <= 0.07
    if noise == "uneven":
        widths, noisy = np.ptp(intervals, axis=1), X[2000:, 2]
        assert widths[noisy > 0.8].mean() > 2 * widths[noisy < 0.2].mean()


@every_estimator
def test_levels_nest_around_the_prediction(make):
    X, model = base(5)[0], fitted(make)
    narrow, wide = model.predict_interval(X, 0.5), model.predict_interval(X, 0.9999)
    ordered = np.c_[wide[:, 0], narrow[:, 0], model.predict(X), narrow[:, 1], wide[:, 1]]
    assert np.all(np.diff(ordered) >= 0)


@every_estimator
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_intervals_scale_with_y(make, scale):
    X, y = base(rows=600)
    widths = [
        np.ptp(m.predict_interval(X), axis=1) for m in (make().fit(X, y * scale), fitted(make))
    ]
    assert widths[0].mean() / scale == pytest.approx(widths[1].mean(), rel=0.2)


@accurate_estimators
def test_intervals_widen_where_there_are_no_rows(make):
    X, y = base()
    kept = np.abs(X[:, 0] - 0.5) > 0.25
    points = [[0.1, 0.5, 0.5], [0.5, 0.5, 0.5], [3.0, 0.5, 0.5]]
    inside, gap, beyond = np.ptp(make().fit(X[kept], y[kept]).predict_interval(points), axis=1)
    assert min(gap, beyond) > 2 * inside


@every_estimator
def test_new_groups_are_covered(make):
    rng = np.random.default_rng(0)
    groups = np.arange(6000) // 15
    X = rng.random((400, 3))[groups] + 0.01 * rng.normal(size=(6000, 3))
    y = truth(X) + 0.3 * rng.normal(size=400)[groups] + 0.03 * rng.normal(size=6000)
    model = make().fit(X[:1500], y[:1500], groups=groups[:1500])
    intervals = model.predict_interval(X[1500:])
    assert covered(intervals, y[1500:]) >= 0.8
    needed = 2 * np.quantile(np.abs(model.predict(X[1500:]) - y[1500:]), 0.9)
    assert np.ptp(intervals, axis=1).mean() <= 1.5 * needed


@every_estimator
@pytest.mark.parametrize("dated", [True, False])
def test_a_later_period_is_covered(make, dated):
    def coverage(seed):
        X, y = base(seed, 1800)
        drift = np.convolve(np.random.default_rng(seed).normal(size=1859), np.ones(60), "valid")
        y += 0.04 * drift
        frame = pd.DataFrame(X, columns=list("abc"))
        frame["day"] = pd.date_range("2020-01-01", periods=1800) if dated else np.arange(1800)
        model = make(cv="auto" if dated else "blocks").fit(frame[:1500], y[:1500])
        intervals = model.predict_interval(frame[1500:])
        needed = 2 * np.quantile(np.abs(model.predict(frame[1500:]) - y[1500:]), 0.9)
        return covered(intervals, y[1500:]), np.ptp(intervals, axis=1).mean() / needed

    cover, width = np.median([coverage(seed) for seed in range(3)], axis=0)
    assert cover >= 0.8
    assert width <= 2.5


def test_small_gaps_in_a_rough_surface_are_covered():
    rng = np.random.default_rng(0)
    waves = np.hypot(*np.meshgrid(*[np.fft.fftfreq(120)] * 2)) + 0.01
    y = np.fft.ifft2(np.fft.fft2(rng.normal(size=(120, 120))) / waves**2).real.ravel()
    X = np.stack(np.meshgrid(*[np.arange(120.0)] * 2), axis=-1).reshape(-1, 2)
    inside = (np.linalg.norm(X[:, None] - rng.uniform(0, 120, (25, 2)), axis=2) < 6).any(axis=1)
    model = SeriesRegressor().fit(X[~inside], y[~inside])
    intervals = model.predict_interval(X[inside])
    assert 0.82 <= covered(intervals, y[inside]) <= 0.97
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_interval(X[inside]), intervals)


@accurate_estimators
def test_a_first_nan_widens_by_what_its_column_explained(make):
    X, y = base(5)
    for column, least, most in ((0, 0.85, 0.99), (2, 0.85, 0.95)):
        blanked = X.copy()
        blanked[:, column] = np.nan
        assert least <= covered(fitted(make).predict_interval(blanked), y) <= most


@pytest.mark.parametrize("count", [10, 100])
def test_unseen_levels_are_covered_and_seen_ones_stay_narrow(count):
    rng = np.random.default_rng(0)
    level = np.r_[rng.integers(count, size=3000), count + np.arange(1000)]
    x = rng.random(4000)
    y = x + rng.normal(size=count + 1000)[level] + 0.1 * rng.normal(size=4000)
    frame = pd.DataFrame({"level": level.astype(str), "x": x})
    intervals = SieveRegressor().fit(frame[:2000], y[:2000]).predict_interval(frame[2000:])
    assert 0.86 <= covered(intervals[:1000], y[2000:3000]) <= 0.94
    assert 0.8 <= covered(intervals[1000:], y[3000:]) <= 0.97


@every_estimator
@pytest.mark.parametrize("rows", [3, 5, 10])
def test_very_few_rows_give_wide_intervals(make, rows):
    X, y = base(99, 500, 0.1)
    models = (make().fit(*base(seed, rows, 0.1)) for seed in range(12))
    assert 0.7 <= np.mean([covered(model.predict_interval(X), y) for model in models]) <= 0.99


def test_fits_that_hold_nothing_out_have_no_intervals():
    X, y = base(rows=100)
    assert hasattr(GreedyRegressor(), "predict_interval")
    for model in (
        SeriesRegressor(degree=2, smoothing=0),
        RelaxedGreedyRegressor(budget=2.0).fit(X, y),
        SeriesRegressor(degree=2, domain=(0, 1)).partial_fit(X, y),
    ):
        assert not hasattr(model, "predict_interval")
