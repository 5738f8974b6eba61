"""A fitted model's methods take rows in the forms that `fit` does."""

import collections
import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from sievefit import GreedyRegressor, SeriesRegressor, SieveClassifier, plot
from sievefit._tables.later import some_rows

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.random(120), "shop": RNG.choice(["p", "q", "r"], 120)})
TABLE = X.assign(y=X["a"] + (X["shop"] == "q") + RNG.normal(0, 0.3, 120), w=RNG.random(120))
TABLE["label"] = np.where(TABLE["y"] > 0.8, "high", "low")
PARTS = [TABLE[:50], TABLE[50:50], TABLE[50:52], TABLE[52:]]


class Rows:
    def __init__(self, parts=PARTS):
        self.parts = parts

    def __iter__(self):
        return iter(self.parts)


@functools.cache
def regressor():
    return GreedyRegressor(max_terms=6, n_members=2).fit(X, TABLE["y"])


def written(folder):
    TABLE.to_parquet(folder / "rows.parquet", row_group_size=50)
    return str(folder / "rows.parquet")


FRAMES = {
    "iterable": lambda _: Rows(),
    "iterator": lambda _: iter(PARTS),
    "list": lambda _: PARTS,
    "deque": lambda _: collections.deque(PARTS),
    "dictionaries": lambda _: [part.to_dict("list") for part in PARTS],
    "polars": lambda _: [pl.from_pandas(part) for part in PARTS],
    "file": written,
}
TUPLES = {
    "tuples": lambda _: [(part[list(X)], part["y"], part["w"]) for part in PARTS],
    "lists": lambda _: [(p[list(X)].to_numpy().tolist(), p["y"], p["w"]) for p in PARTS if len(p)],
}


@pytest.mark.parametrize("form", FRAMES | TUPLES)
def test_batches_give_what_the_whole_table_does(form, tmp_path):
    model, rows = regressor(), functools.partial((FRAMES | TUPLES)[form], tmp_path)
    for method in (model.predict, model.predict_interval, model.gradient, model.contributions):
        assert_allclose(method(rows()), method(X), atol=1e-9)
    for column in X:
        found, expected = (model.effect(each, column, points=3) for each in (rows(), X))
        assert_array_equal(found.values[0], expected.values[0])
        assert_allclose(found.mean, expected.mean)
    expected = r2_score(TABLE["y"], model.predict(X), sample_weight=TABLE["w"])
    assert model.score(rows(), *["y", "w"] * (form in FRAMES)) == pytest.approx(expected)
    assert model.score(rows(), TABLE["y"], TABLE["w"]) == pytest.approx(expected)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_rows_are_not_taken_for_batches(count):
    expected, rows = regressor().predict(X[:count]), X[:count].to_numpy()
    for given in (rows.tolist(), list(rows), collections.deque(rows), X[:count].to_dict("records")):
        assert_allclose(regressor().predict(given), expected)
        assert_allclose(regressor().predict(Rows([given, given])), np.tile(expected, 2))


def test_y_may_be_named_wherever_it_is_given(tmp_path):
    assert regressor().score(TABLE, "y") == regressor().score(X, TABLE["y"])
    classifier = SieveClassifier(max_terms=4).fit(X, TABLE["label"])
    right = np.mean(classifier.predict(X) == TABLE["label"])
    for rows in (TABLE, Rows(), written(tmp_path)):
        assert classifier.score(rows, "label") == pytest.approx(right)
        assert classifier.score(rows, TABLE["label"].tolist()) == pytest.approx(right)
    series = functools.partial(SeriesRegressor, degree=2, domain=(0, 1))
    named = series().partial_fit(TABLE[["a", "y"]], "y")
    assert_array_equal(named.coef_, series().partial_fit(X[["a"]], TABLE["y"]).coef_)
    pair = series().fit(X[["a"]], TABLE[["y", "w"]])
    assert pair.score(Rows(), ["y", "w"]) == pytest.approx(pair.score(X, TABLE[["y", "w"]]))


def test_refusals_say_what_to_do(tmp_path):
    model = regressor()
    for rows in (Rows(), PARTS, written(tmp_path)):
        for draw in (plot.effects, plot.waterfall, plot.contributions):
            with pytest.raises(TypeError, match="read a few thousand rows"):
                draw(model, rows)
        with pytest.raises(TypeError, match="call it on each batch"):
            SeriesRegressor(degree=2, domain=(0, 1)).partial_fit(rows, "y")
    with pytest.raises(ValueError, match="columns of X have no names"):
        model.score(X.to_numpy(), "y")
    with pytest.raises(ValueError, match="batch 0: X has 1 row, but y has 2"):
        model.score([(X[:1], [1, 2]), (X[:2], [1])])
    with pytest.raises(ValueError, match="no batches"):
        model.score(Rows([]), "y")


@pytest.mark.parametrize("rows", [99, 100, 101, 200, 201, 5000])
def test_a_sample_of_batches_is_the_rows_with_the_lowest_lots(rows):
    x = np.arange(rows, dtype=float)[:, None]
    expected = np.sort(np.argsort(np.random.default_rng(0).random(rows))[:100])
    for pieces in (1, 7, 90):
        assert_array_equal(some_rows(np.array_split(x, pieces), 1, 100)[:, 0], expected)
