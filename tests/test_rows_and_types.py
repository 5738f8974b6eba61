"""Rows and values that changed their type on the way mean what they did, or are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sievefit import GreedyRegressor

RNG = np.random.default_rng(0)
U, K = RNG.random(300), RNG.integers(5, size=300)
EFFECTS = np.array([0, 10, 3, 20, 7.0])[K] + 0.01 * RNG.normal(size=300)


def fit(X, y, **settings):
    return GreedyRegressor(n_members=1, max_terms=30, **settings).fit(X, y)


def test_a_hidden_index_is_no_column():
    frame = pd.DataFrame({"u": U, "y": EFFECTS}, index=np.argsort(np.argsort(EFFECTS)))
    table = pa.Table.from_pandas(frame)
    assert "__index_level_0__" in table.column_names
    expected = fit(frame, "y").predict(frame)
    for same in (table, table.to_batches(100), pl.from_arrow(table)):
        assert np.array_equal(fit(same, "y").predict(frame), expected)


def test_rows_with_labels_are_matched_by_them():
    model = fit(pd.DataFrame({"a": U, "b": U[::-1]}), 10 * U)
    turned = pd.DataFrame({"b": [0.1, 0.2], "a": [0.9, 0.8]})
    for rows in ([turned.iloc[0], turned.iloc[1]], list(turned.itertuples())):
        np.testing.assert_allclose(model.predict(rows), [9, 8], atol=0.01)
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(turned.set_axis([7, 9], axis=1))


@pytest.mark.parametrize(("trained", "served"), [("f8", "f4"), ("f4", "f8")])
def test_a_fraction_is_the_same_level_in_single_precision(trained, served):
    X = pd.DataFrame({"litres": np.array([1.6, 1.8, 2.0, 2.2, 3.1])[K]})
    model = fit(X.astype(trained), EFFECTS, categorical_features=["litres"])
    for later in (X.astype(served), X.to_numpy(served), X[:3].astype(served)):
        np.testing.assert_allclose(model.predict(later), EFFECTS[: len(later)], atol=0.1)


def test_large_ids_that_became_floats_are_refused():
    X = pd.DataFrame({"id": pd.Categorical(2**60 + K), "u": U})
    model = fit(X, EFFECTS)
    for rounded in (X.iloc[0].astype(float), X.astype(float), X.to_numpy(float)):
        with pytest.raises(ValueError, match=r"'id'.*Floats cannot"):
            model.predict(rounded)


@pytest.mark.parametrize("spelling", ["20211001", "1633046400", "01/Oct/2021:01:02:03"])
def test_a_date_in_another_notation_is_not_taken_for_missing(spelling):
    days = pd.date_range("2021-01-01", periods=300).astype(str)
    with pytest.raises(ValueError, match="'day'"):
        fit(pd.DataFrame({"day": days}), np.arange(300.0)).predict({"day": spelling})


def test_intervals_are_levels_in_arrow_too():
    frame = pd.DataFrame({"band": pd.cut(K, 5), "y": EFFECTS})
    model = fit(pa.Table.from_pandas(frame), "y")
    np.testing.assert_allclose(model.predict(frame), EFFECTS, atol=0.1)
