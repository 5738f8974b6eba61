"""Cycles of dates, and forecasts after the last one."""

import datetime

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import sievefit
from sievefit import (
    GreedyRegressor,
    KernelRidgeRegressor,
    SeriesRegressor,
    SieveClassifier,
    SieveRegressor,
)

START = pd.Timestamp("2016-01-01")


def days(offsets, **others):
    return pd.DataFrame({"t": START + pd.to_timedelta(offsets, "D"), **others})


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def cycles_of(model):
    parts = model._state.views[0]["sum"]["parts"]
    transforms = [each["transform"] for part in parts for each in part["encoder"]["inputs"]]
    shapes = [each["cycle"]["shape"] for each in transforms if "cycle" in each]
    return {shape if isinstance(shape, str) else shape.get("wave") for shape in shapes} - {None}


@pytest.fixture(scope="module")
def shops():
    """Two shops with their own growth, every 5 hours for 2 years, and half a year to forecast."""
    t = pd.date_range("2021-01-01", "2023-07-01", freq="5h", tz="America/New_York")
    r = np.random.default_rng(0)
    X = pd.DataFrame({"t": t, "shop": r.choice(["a", "b"], len(t)), "x": r.random(len(t))})
    years = np.linspace(0, 2.5, len(t))
    f = np.cos(2 * np.pi * (t.hour - 15) / 24) + (t.day_of_week > 4) + np.sin(2 * np.pi * years)
    f = np.asarray(f + years * np.where(X.shop == "a", 2, 0.5) + X.x)
    later = np.asarray(t.year == 2023)
    model = GreedyRegressor().fit(X[~later], (f + 0.2 * noise(len(t)))[~later])
    return model, X, f, later


def test_cycles_and_trends_are_interpolated(shops):
    model, X, f, later = shops
    assert rmse(model.predict(X[~later]), f[~later]) < 0.06


@pytest.mark.xfail(
    reason="with seasons and two years of dates, the shops' trends are drawn together"
)
def test_each_subjects_trend_carries_on(shops):
    model, X, f, later = shops
    assert rmse(model.predict(X[later]), f[later]) < 0.15


def test_files_and_onnx_agree_on_both_sides_of_the_last_date(shops, tmp_path):
    model, X, _, later = shops
    model.save(tmp_path / "m.sieve")
    loaded = sievefit.load(tmp_path / "m.sieve")
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    for rows in (X[::3], X[~later][:5], X[-1:], X[-9:].assign(t=X.t + pd.Timedelta(days=9000))):
        feed = {
            "t": rows.t.dt.as_unit("us").astype("int64").to_numpy()[:, None],
            "shop": rows.shop.to_numpy(object)[:, None],
            "x": rows[["x"]].to_numpy(),
        }
        assert np.allclose(session.run(None, feed)[0], model.predict(rows), atol=1e-7)


def test_gradients_match_differences(shops):
    model, X, _, _ = shops
    rows = X[::37].assign(t=X.t + pd.Timedelta(minutes=17))
    step = pd.Timedelta(seconds=1)
    by_date = model.predict(rows.assign(t=rows.t + step)) - model.predict(
        rows.assign(t=rows.t - step)
    )
    by_x = model.predict(rows.assign(x=rows.x + 1e-6)) - model.predict(rows.assign(x=rows.x - 1e-6))
    gradient = model.gradient(rows)
    assert np.allclose(gradient[:, 0], by_date / 2, rtol=1e-4, atol=1e-10)
    assert np.allclose(gradient[:, 2], by_x / 2e-6, atol=1e-6)


def test_a_date_contributes_as_one_column(shops):
    model, X, _, later = shops
    rows = X[later][::20]
    shares = model.contributions(rows)
    assert shares.shape == (len(rows), 4)
    assert np.allclose(shares.sum(axis=1), model.predict(rows))
    assert rmse(shares[:, 2], rows.x - 0.5) < 0.05


@pytest.mark.parametrize(("step", "period"), [("MS", 12), ("h", 24)])
def test_the_effect_of_a_date_is_its_trend_where_cycles_are_too_short_to_draw(step, period):
    count = 20 * period
    X, number = (
        pd.DataFrame({"t": pd.date_range("2000", periods=count, freq=step)}),
        np.arange(count),
    )
    y = number / count + np.sin(2 * np.pi * number / period)
    y += np.random.default_rng(0).normal(0, 0.03, count)
    effect = sievefit.GreedyRegressor().fit(X, y).effect(X, "t")
    assert rmse(effect.mean, np.linspace(0, 1, len(effect.mean))) < 0.06


def test_effects_by_cycle(shops):
    model, X, _, later = shops
    day, week, year = (model.effect(X[~later], "t", cycle=each) for each in ("day", "week", "year"))
    assert rmse(day.mean - day.mean.mean(), np.cos(2 * np.pi * (day.values[0] - 15) / 24)) < 0.05
    assert week.values[0][5] == "Saturday"
    assert np.allclose(week.mean - week.mean[0], [0, 0, 0, 0, 0, 1, 1], atol=0.1)
    assert 70 < year.values[0][year.mean.argmax()] < 130
    assert len(sievefit.plot.cycles(model, X[~later], "t").axes) == 3
    assert any(
        "Saturday to Sunday" in each["term"] or "Monday to Friday" in each["term"]
        for each in model.terms()
    )
    with pytest.raises(ValueError, match="'x' holds no dates"):
        model.effect(X, "x", cycle="day")


def test_intervals_grow_from_the_last_date():
    y = np.cumsum(noise(1000, 1)) + 2 * noise(1000)
    model = GreedyRegressor().fit(days(np.arange(1000)), y)
    widths = np.diff(model.predict_interval(days([999, 999.01, 1010, 1100, 1500]))).ravel()
    assert widths[1] < 1.02 * widths[0]
    assert (np.diff(widths[1:]) > 0).all()
    # After 100 steps, the walk alone needs a width of 33.
    assert 20 < widths[3] < 70


@pytest.mark.parametrize(
    ("step", "rows", "expected"),
    [
        ("h", 30, set()),
        ("h", 40, {86400}),
        ("h", 400, {86400, "weekday"}),
        ("D", 500, {"weekday"}),
        ("D", 600, {"weekday", "day_of_year", 31556952}),
        ("MS", 40, {"day_of_year", 31556952}),
        ("YS", 40, set()),
    ],
)
def test_only_supported_cycles_are_offered(step, rows, expected):
    X = pd.DataFrame({"t": pd.date_range(START, periods=rows, freq=step, tz="Europe/Paris")})
    assert (
        cycles_of(GreedyRegressor(max_terms=60).fit(X, np.arange(rows) + noise(rows))) == expected
    )


def test_a_holiday_keeps_its_date_in_leap_years():
    X = days(np.arange(3287))
    f = -5.0 * ((X.t.dt.month == 7) & (X.t.dt.day == 4))
    model = GreedyRegressor().fit(X[:2922], (f + 0.1 * noise(3287))[:2922])
    assert rmse(model.predict(X[2922:]), f[2922:]) < 0.1


@pytest.mark.parametrize(
    "make", [SieveRegressor, GreedyRegressor, KernelRidgeRegressor, SeriesRegressor]
)
@pytest.mark.parametrize("rise", [1, -1])
def test_a_noisy_line_carries_on(make, rise):
    model = make().fit(days(np.arange(500)), rise * np.arange(500) / 500 + 0.05 * noise(500))
    ahead = np.array([625, 750, 1000])
    assert np.abs(model.predict(days(ahead)) - rise * ahead / 500).max() < 0.05


def test_noise_has_no_trend():
    model = SieveRegressor().fit(days(np.arange(700)), noise(700))
    assert np.abs(model.predict(days(np.arange(700, 1400)))).max() < 0.3


def test_a_short_lived_effect_fades():
    k, bursts = np.arange(500), {40: 3, 110: -3, 190: 2, 260: -2, 330: 3, 400: -3, 440: 2, 499: 3}
    f = sum(size * np.exp(-(((k - at) / 6) ** 2)) for at, size in bursts.items())
    model = SieveRegressor().fit(days(k), f + 0.1 * noise(500))
    last, later = model.predict(days([499, 550]))
    assert last > 2.7
    assert abs(later) < 1


@pytest.mark.parametrize("make", [SieveRegressor, KernelRidgeRegressor])
def test_a_random_walk_is_not_forecast_by_last_years_values(make):
    def departure(seed):
        y = np.cumsum(noise(900, seed))
        model = make().fit(days(np.arange(900)), y)
        return rmse(model.predict(days(np.arange(900, 940))), y[-1])

    # In those 40 days the walk itself moves by 4.5.
    assert np.mean([departure(seed) for seed in range(3)]) < 3


@pytest.mark.parametrize("cv", ["blocks", TimeSeriesSplit()])
def test_folds_in_time_order_still_learn_the_latest_level(cv):
    X = days(np.arange(760))
    f = 2.0 * (X.t.dt.day_of_week > 4) + 3 * (X.index > 640)
    model = SieveRegressor(cv=cv).fit(X[:720], (f + 0.2 * noise(760))[:720])
    assert rmse(model.predict(X[720:]), f[720:]) < 0.6


def test_new_subjects_at_later_dates_are_covered():
    r = np.random.default_rng(0)
    subject, k = np.divmod(np.arange(160 * 30), 30)
    X = days(7 * k, subject=subject.astype(str), size=r.random(160)[subject])
    X["subject"] = "s" + X["subject"]
    y = r.normal(size=160)[subject] + 2 * X["size"] + k / 10 + 0.2 * noise(len(k))
    train, test = (subject < 80) & (k < 24), (subject >= 80) & (k >= 24)
    model = GreedyRegressor().fit(X[train], y[train], groups=subject[train])
    with pytest.warns(match="subject"):
        low, high = model.predict_interval(X[test]).T
    assert 0.82 < np.mean((low <= y[test]) & (y[test] <= high)) < 0.98
    assert abs(np.mean((low + high) / 2 - y[test])) < 0.4


@pytest.mark.parametrize("make", [SieveRegressor, SeriesRegressor])
def test_stated_periods_add_to_the_trend(make, tmp_path):
    k = np.arange(480)
    f = k / 100 + np.sin(2 * np.pi * k / 11) + np.cos(2 * np.pi * k / 29.5)
    periodic = {"t": [np.timedelta64(11, "D"), datetime.timedelta(days=29.5)]}
    model = make(periodic=periodic).fit(days(k[:400]), f[:400] + 0.1 * noise(400))
    assert rmse(model.predict(days(k[400:])), f[400:]) < 0.1
    model.save(tmp_path / "m.sieve")
    assert sievefit.load(tmp_path / "m.sieve").periodic["t"][0] == datetime.timedelta(days=11)


def test_a_timedelta_is_no_period_of_a_number():
    with pytest.raises(TypeError, match="timedelta, but that column holds plain numbers"):
        SieveRegressor(periodic={0: pd.Timedelta(days=1)}).fit(noise(20)[:, None], noise(20))


@pytest.mark.parametrize("births", [(-20000, -7000), (-9000, -8900)])
def test_a_birth_date_is_not_the_clock(births):
    k, born = np.arange(800), np.random.default_rng(0).integers(*births, 800)
    X = pd.DataFrame({"born": days(born).t, "t": days(k).t})
    model = GreedyRegressor().fit(X[:400], k[:400] / 400 + 0.05 * noise(400))
    assert rmse(model.predict(X[400:]), k[400:] / 400) < 0.05


def test_forecasts_keep_monotone_constraints():
    k, x = np.arange(600), np.random.default_rng(1).random(600)
    y = x * (1 - k / 600) + k / 300 + (k % 7 == 0) + 0.05 * noise(600)
    model = GreedyRegressor(monotonic_cst={"t": 1, "x": 1}).fit(days(k, x=x), y)
    assert (np.diff(model.predict(days(np.arange(500, 1500), x=0.5))) > -1e-9).all()
    assert (np.diff(model.predict(days(np.full(50, 1200), x=np.linspace(0, 1, 50)))) > -1e-9).all()


def test_growth_carries_on_under_a_link():
    k = np.arange(750)
    mean = 20 * np.exp(k / 300)
    y = np.random.default_rng(0).poisson(mean)
    model = GreedyRegressor(loss="poisson").fit(days(k[:500]), y[:500])
    assert rmse(np.log(model.predict(days(k[500:]))), np.log(mean[500:])) < 0.1


def test_classes_follow_the_week_at_later_dates():
    X = days(np.arange(900))
    labels = np.minimum(X.t.dt.day_of_week // 2, 2)
    model = SieveClassifier().fit(X[:500], labels[:500])
    assert np.array_equal(model.predict(X[400:]), labels[400:])
