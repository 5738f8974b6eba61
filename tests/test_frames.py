"""Data frames, their column types, and scikit-learn's tools."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from problems import (
    accurate_estimators,
    base,
    budgeted_estimators,
    every_estimator,
    fitted_to_frame,
    mixed,
    rmse,
    truth,
)
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sievefit import GreedyRegressor, SeriesRegressor, SieveRegressor

FRAME, _, EXACT = mixed(500, seed=1)


@parametrize_with_checks([GreedyRegressor(), SieveRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@accurate_estimators
def test_every_kind_of_column_is_learned(make):
    assert rmse(fitted_to_frame(make).predict(FRAME), EXACT) < 0.1 * EXACT.std()


@every_estimator
def test_libraries_orders_and_batch_sizes_agree(make):
    model = fitted_to_frame(make)
    expected = model.predict(FRAME)
    arrow = pa.Table.from_pandas(FRAME)
    for same in (
        FRAME[FRAME.columns[::-1]].assign(extra="ignored"),
        FRAME.astype({"when": "datetime64[ms]", "colour": "category", "shop": "Int32"}),
        FRAME.astype({"price $x$": "Float64", "colour": object}),
        FRAME.to_numpy(),
        arrow,
        pl.from_arrow(arrow),
    ):
        assert np.array_equal(model.predict(same), expected)
        np.testing.assert_allclose(model.predict(same[:3]), expected[:3], rtol=0, atol=1e-10)
    with pytest.raises(ValueError, match="'colour'"):
        model.predict(FRAME.drop(columns="colour"))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("rows", [1, 5, 200])
def test_nulls_and_booleans_in_short_and_long_frames(library, rows):
    rng = np.random.default_rng(0)
    columns = {
        "count": [None if i % 4 == 0 else i for i in range(200)],
        "flag": [None if i % 5 == 0 else i % 2 == 0 for i in range(200)],
        "word": [None if i % 3 == 0 else "ab"[i % 2] for i in range(200)],
        "size": rng.random(200).astype(np.float32),
    }
    y = np.array(
        [
            (n or -50) / 50 + (f is True) + (w == "a") + s
            for n, f, w, s in zip(*columns.values(), strict=True)
        ]
    )
    model = GreedyRegressor().fit(library(columns), y)
    np.testing.assert_allclose(model.predict(library(columns)[:rows]), y[:rows], atol=0.02)


@every_estimator
def test_an_unseen_level_acts_as_missing(make):
    unseen, missing = (
        FRAME.assign(colour=level, shop=shop) for level, shop in [("teal", 77), (None, np.nan)]
    )
    with pytest.warns(UserWarning, match="no row has a level of column '(colour|shop)'"):
        assert np.array_equal(*map(fitted_to_frame(make).predict, (unseen, missing)))


@accurate_estimators
def test_identifiers_do_no_harm(make):
    def error(seed, levels):
        X, y = base(seed, 2500)
        frame = pd.DataFrame(X, columns=list("abc"))
        frame["id"] = np.random.default_rng(seed).integers(levels, size=2500).astype(str)
        return rmse(make().fit(frame[:1500], y[:1500]).predict(frame[1500:]), truth(X[1500:]))

    plain, with_ids = (np.median([error(seed, n) for seed in range(3)]) for n in (1, 1500))
    assert with_ids < 1.5 * plain


@budgeted_estimators
def test_thousands_of_levels_with_signal(make):
    X, y = base(rows=24_000)
    level = np.random.default_rng(0).integers(2000, size=len(y))
    table, effect = np.c_[X, level], np.sin(level * 1.7)
    model = make(categorical_features=[3], max_terms=300).fit(table[:20_000], (y + effect)[:20_000])
    assert rmse(model.predict(table[20_000:]), (truth(X) + effect)[20_000:]) < 0.35 * effect.std()


@pytest.mark.parametrize("make", [SieveRegressor, GreedyRegressor, SeriesRegressor])
def test_a_periodic_column_joins_up(make):
    model = fitted_to_frame(make)
    start, end = FRAME.assign(hour=1e-9), FRAME.assign(hour=24 - 1e-9)
    np.testing.assert_allclose(model.predict(start), model.predict(end), atol=1e-7)
    np.testing.assert_allclose(model.gradient(start)[:, 4], model.gradient(end)[:, 4], atol=1e-7)


def test_y_can_name_a_column():
    frame, y, _ = mixed(200)
    named = GreedyRegressor().fit(frame.assign(sales=y), "sales")
    assert np.array_equal(named.predict(frame), GreedyRegressor().fit(frame, y).predict(frame))


def test_scikit_learns_tools():
    X, y = base(rows=400)
    pipeline = make_pipeline(StandardScaler(), SieveRegressor())
    assert cross_val_score(pipeline, X, y, cv=3, n_jobs=2).min() > 0.98
    search = GridSearchCV(SieveRegressor(), {"max_terms": [1, 50]}, cv=3).fit(X, y)
    assert search.best_params_ == {"max_terms": 50}
    frame = pd.DataFrame(X, columns=list("abc"))
    curve = partial_dependence(SieveRegressor().fit(frame, y), frame, ["b"], grid_resolution=9)
    assert np.std(curve["average"][0] - curve["grid_values"][0] ** 2) < 0.02
