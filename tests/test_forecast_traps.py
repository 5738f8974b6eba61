"""Tables on which a forecast's usual rules would mislead."""

import numpy as np
import pandas as pd
import pytest

from sievefit import SieveRegressor

DAYS = pd.DataFrame({"date": pd.date_range("2020", periods=765)})


@pytest.mark.parametrize("seed", range(3))
def test_a_launch_from_nothing_is_no_rate_of_growth(seed):
    y = np.random.default_rng(seed).poisson(np.where(np.arange(400) < 370, 0, 20))
    forecast = SieveRegressor(loss="poisson").fit(DAYS[:400], y).predict(DAYS[400:])
    assert forecast.max() < 40 and forecast[:7].min() > 10


def test_steady_fast_growth_still_carries_on():
    rates = 5 * np.exp(np.arange(440) / 70)
    y = np.random.default_rng(0).poisson(rates)
    forecast = SieveRegressor(loss="poisson").fit(DAYS[:400], y[:400]).predict(DAYS[400:440])
    np.testing.assert_allclose(forecast, rates[400:], rtol=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_dates_that_keep_step_are_not_pulled_apart(seed):
    rng = np.random.default_rng(seed)
    ordered = pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.integers(0, 1000, 1200)), "D")
    days = rng.integers(1, 30, 1200)
    X = pd.DataFrame({"ordered": ordered, "shipped": ordered + pd.to_timedelta(days, "D")})
    model = SieveRegressor().fit(X[:1100], days[:1100] + rng.normal(size=1100))
    assert np.abs(model.predict(X[1100:]) - days[1100:]).mean() < 2
    assert np.diff(model.predict_interval(X[1100:])).max() < 60


def test_dates_as_text_fit_as_dates_do():
    days = np.random.default_rng(0).integers(400, size=900)
    X, y = DAYS.iloc[days], np.sin(days / 30) + np.random.default_rng(1).normal(size=900)
    parsed, text = (SieveRegressor().fit(each, y).predict(DAYS) for each in (X, X.astype(str)))
    assert np.array_equal(parsed, text)
