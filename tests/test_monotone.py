"""`monotonic_cst` holds for every input, and costs little where it is true."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import budgeted_estimators, rmse

from sievefit import GreedyRegressor, SieveClassifier, SieveRegressor

WAYS = {"size": 1, "age": -1}
anywhere = st.floats(-3, 30) | st.floats(-1e300, 1e300)


def cars(rows, seed=0):
    """Rows, and a price that rises with size and falls with age, each by as much as others say."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.lognormal(size=rows),
            "age": rng.uniform(0, 20, rows),
            "style": rng.random(rows),
            "make": pd.Categorical(rng.integers(30, size=rows)),
        }
    )
    worth = 1.5 + np.sin(7 * X["style"]) + 0.4 * np.cos(X["make"].astype(int))
    return X, worth * (np.tanh(X["size"]) + np.exp(-X["age"] / 6))


@cache
def against_the_data(loss):
    """Predicts a target that turns back and forth in both constrained columns."""
    X, price = cars(1500)
    y = price + 2 + np.sin(3 * X["size"]) * X["style"] + np.sin(X["age"])
    X.loc[:50, "age"], X.loc[60:90, "size"] = np.nan, -999
    if loss == "classes":
        model = SieveClassifier(monotonic_cst=WAYS).fit(X, y > y.median())
        return lambda X: model.predict_proba(X)[:, 1]
    return SieveRegressor(monotonic_cst=WAYS, loss=loss).fit(X, y).predict


@pytest.mark.parametrize(
    "loss", ["squared", "huber", "log", "poisson", "gamma", "tweedie", "classes"]
)
@pytest.mark.parametrize("column", WAYS)
@given(size=anywhere, age=anywhere, style=anywhere, make=st.integers(0, 29))
def test_no_input_breaks_a_constraint(loss, column, size, age, style, make):
    values = np.sort(np.r_[-1e300, -1000, -999, np.linspace(-5, 40, 200), size, age, 1e300])
    X = pd.DataFrame({"size": [size] * len(values), "age": age, "style": style, "make": make})
    predictions = against_the_data(loss)(X.assign(**{column: values}))
    assert np.all(WAYS[column] * np.diff(predictions) >= -1e-12)


def test_true_constraints_leave_interactions_free():
    (X, price), (test, truth) = cars(3000), cars(2000, 1)
    y = price + 0.1 * np.random.default_rng(2).normal(size=3000)
    models = (GreedyRegressor(monotonic_cst=ways).fit(X, y) for ways in (None, [1, -1, 0, 0]))
    free, constrained = (rmse(model.predict(test), truth) for model in models)
    assert constrained < 1.6 * free < 0.1 * truth.std()


def test_a_constraint_holds_for_text_that_is_also_read_as_levels():
    rng = np.random.default_rng(0)
    rooms = rng.integers(1, 9, 1000)
    X = pd.DataFrame({"rooms": ["?", *map(str, rooms[1:])]})
    y = rooms + 3 * (rooms % 2) + 0.1 * rng.normal(size=1000)
    model = SieveRegressor(monotonic_cst={"rooms": 1}).fit(X, y)
    predictions = model.predict(pd.DataFrame({"rooms": list("12345678")}))
    np.testing.assert_allclose(predictions, [3, 3, 5, 5, 7, 7, 9, 9], atol=0.25)
    assert np.all(np.diff(predictions) >= -1e-12)


@budgeted_estimators
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"monotonic_cst": {"make": 1}}, "'make' is a category"),
        ({"monotonic_cst": {"age": 1}, "periodic": {"age": 7}}, "'age' is periodic"),
        ({"monotonic_cst": {"colour": 1}}, "'colour'"),
        ({"monotonic_cst": {"age": 2}}, "'age' has 2"),
        ({"monotonic_cst": [1, 0]}, "each of the 4 columns"),
    ],
)
def test_a_constraint_that_means_nothing_is_refused(make, settings, cause):
    with pytest.raises(ValueError, match=cause):
        make(**settings).fit(*cars(50))
