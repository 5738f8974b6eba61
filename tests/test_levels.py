"""Categories add and interact at any number of levels, and on all rows."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from problems import rmse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from sievefit import GreedyRegressor, SieveRegressor


@pytest.mark.parametrize("levels", [16, 17, 65, 200])
def test_each_level_gets_a_slope_of_its_own(levels):
    rng = np.random.default_rng(0)
    k, x = rng.integers(levels, size=8000), rng.uniform(-1, 1, 8000)
    X, exact = pd.DataFrame({"k": pd.Categorical(k), "x": x}), rng.normal(size=levels)[k] * x
    model = GreedyRegressor().fit(X[:5000], exact[:5000] + 0.1 * rng.normal(size=5000))
    # Least squares, told the form, has an error of 0.1 * sqrt(levels / 5000).
    assert rmse(model.predict(X[5000:]), exact[5000:]) < 0.01 + 0.15 * np.sqrt(levels / 5000)


@pytest.mark.parametrize(("noise", "levels"), [(0.1, 300), (2.0, 300), (1.0, 1000)])
def test_two_large_categories_are_as_good_as_the_ridge_that_knows_their_variance(noise, levels):
    rng = np.random.default_rng(0)
    users, items = rng.integers(levels, size=(2, 10_000))
    exact = rng.normal(size=levels)[users] + rng.normal(size=levels)[items]
    X = pd.DataFrame({"user": pd.Categorical(users), "item": pd.Categorical(items)})
    y, Z = exact[:6000] + noise * rng.normal(size=6000), OneHotEncoder().fit_transform(X)
    ours = GreedyRegressor().fit(X[:6000], y).predict(X[6000:])
    ridge = Ridge(noise**2).fit(Z[:6000], y).predict(Z[6000:])
    assert rmse(ours, exact[6000:]) < 1.15 * rmse(ridge, exact[6000:])


def test_two_categories_interact():
    rng = np.random.default_rng(0)
    start, end = rng.integers(40, size=(2, 8000))
    places = rng.random(40)
    exact = np.abs(places[start] - places[end])
    X = pd.DataFrame({"start": pd.Categorical(start), "end": pd.Categorical(end)})
    model = GreedyRegressor().fit(X[:6000], exact[:6000] + 0.05 * rng.normal(size=6000))
    assert rmse(model.predict(X[6000:]), exact[6000:]) < 0.1 * exact.std()


@sklearn.config_context(working_memory=256)
def test_levels_and_flags_that_the_sample_lacks_are_fitted():
    rng = np.random.default_rng(0)
    rows, levels = 400_000, 30_000
    X = np.zeros((rows, 160), np.float32)
    X[:, 0], X[:, 1], X[:, 2] = rng.random(rows), *rng.integers(levels, size=(2, rows))
    X[:3, 3] = 1
    effects = rng.normal(size=(2, levels))
    exact = X[:, 0] + effects[0, X[:, 1].astype(int)] + effects[1, X[:, 2].astype(int)]
    exact += 8 * X[:, 3]
    model = GreedyRegressor(categorical_features=[1, 2], effort=0.3)
    predictions = model.fit(X, exact + 0.1 * rng.normal(size=rows)).predict(X)
    # Least squares, told the form, has an error of 0.039.
    assert rmse(predictions, exact) < 0.1
    np.testing.assert_allclose(predictions[:3], exact[:3], atol=0.5)


@sklearn.config_context(working_memory=20)
def test_the_front_door_keeps_effects_that_its_sample_cannot_show():
    rng = np.random.default_rng(0)
    X = np.zeros((400_000, 4), np.float32)
    X[:, 0], X[:, 1] = rng.random(len(X)), rng.integers(40_000, size=len(X))
    exact = X[:, 0] + rng.normal(size=40_000)[X[:, 1].astype(int)]
    model = SieveRegressor(categorical_features=[1], effort=0.3)
    assert rmse(model.fit(X, exact + 0.1 * rng.normal(size=len(X))).predict(X), exact) < 0.07
