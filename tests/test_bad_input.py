"""Bad data and parameters get an error that names the cause, and an earlier fit survives it."""

import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from problems import base, every_estimator, fitted
from sklearn.exceptions import NotFittedError

from sievefit import GreedyRegressor, SieveRegressor

X, y = base(rows=40)


def spoiled(values, at, value):
    values = values.copy()
    values[at] = value
    return values


BAD_DATA = {
    "y contains NaN.*row 7": (X, spoiled(y, [7, 9], np.nan)),
    "y contains infinity in column 'y1'.*row 3": (X, np.c_[y, spoiled(y, 3, np.inf)]),
    "X contains infinity in column 'b'.*row 5": (
        pd.DataFrame(spoiled(X, (5, 1), -np.inf), columns=list("abc")),
        y,
    ),
    "sample_weight.*negative.*row 2": (X, y, spoiled(np.ones(40), 2, -1)),
    "every sample_weight is zero": (X, y, np.zeros(40)),
    "no rows": (X[:0], y[:0]),
    "40 rows, but y has 39": (X, y[1:]),
    "40 rows, but sample_weight has 3": (X, y, np.ones(3)),
    "40 rows, but groups has 3": (X, y, None, [1, 2, 3]),
    "Complex": (X + 1j, y),
    "Sparse X has 100000 features": (scipy.sparse.csr_array((40, 100_000)), y),
    "y must hold numbers": (X, np.array(["a"] * 40)),
    "two dimensions": (X[:, 0], y),
}


@every_estimator
@pytest.mark.parametrize("message", BAD_DATA)
def test_bad_data(make, message):
    model = copy.copy(fitted(make))
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(*BAD_DATA[message])
    assert np.array_equal(model.predict(X), fitted(make).predict(X))


@every_estimator
def test_bad_calls(make):
    with pytest.raises(NotFittedError):
        make().predict(X)
    with pytest.raises(ValueError, match=r"infinity in column 'x2'.*row 4"):
        fitted(make).predict(spoiled(X, (4, 2), np.inf))
    with pytest.raises(ValueError, match="2 features"):
        fitted(make).predict(X[:, :2])
    with pytest.raises(ValueError, match="level"):
        fitted(make).predict_interval(X, 90)
    assert fitted(make).predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    "parameter",
    [
        {"max_terms": 0},
        {"max_terms": 2.5},
        {"max_time": -1},
        {"loss": "absolute"},
        {"cv": "random"},
        {"bound": (2, 1)},
        {"bound": "none"},
        {"n_jobs": 0},
        {"periodic": {"nowhere": 24}},
        {"categorical_features": [7]},
        {"n_members": 0},
        {"penalty": np.nan},
    ],
)
def test_bad_parameters(parameter):
    (name,) = parameter
    make = SieveRegressor if name in SieveRegressor().get_params() else GreedyRegressor
    with pytest.raises((TypeError, ValueError), match=name):
        make(**parameter).fit(X, y)


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match=r"9000 features.*limit"):
        GreedyRegressor().fit(np.random.default_rng(0).random((5, 9000)), y[:5])
