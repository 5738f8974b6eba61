"""`SieveClassifier`: labels, probabilities, and classes that are hard to fit."""

import datetime
import enum
import pickle
from functools import cache

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import sievefit
from sievefit import SieveClassifier

two_and_more = pytest.mark.parametrize("classes", [2, 4])


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def rows(classes, count=3000, seed=0, signal=2.0):
    """X, labels, and the true probabilities."""
    rng = np.random.default_rng(seed)
    X, phases = rng.random((count, 3)), 2 * np.pi * np.arange(classes) / classes
    chances = softmax(signal * np.sin(5 * X[:, :1] * (0.5 + X[:, 1:2]) + phases), axis=1)
    return X, (rng.random((count, 1)) > chances.cumsum(axis=1)).sum(axis=1), chances


@cache
def fitted(classes):
    return SieveClassifier().fit(*rows(classes)[:2])


def assert_inside(probabilities):
    assert np.all((probabilities > 0) & (probabilities < 1))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@parametrize_with_checks([SieveClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@two_and_more
def test_probabilities_are_close_and_calibrated(classes):
    X, y, chances = rows(classes, 20_000, seed=1)
    found = fitted(classes).predict_proba(X)
    assert log_loss(y, found) < log_loss(y, chances) + 0.005 * classes
    for part in np.array_split(np.argsort(found.ravel()), 8):
        assert found.ravel()[part].mean() == pytest.approx(chances.ravel()[part].mean(), abs=0.03)


@two_and_more
def test_separable_classes_are_sure_but_never_certain(classes):
    X = np.random.default_rng(0).random((600, 2))
    y = (classes * X[:, 0]).astype(int)
    X[:, 0] += y
    model = SieveClassifier().fit(X, y)
    assert log_loss(y, model.predict_proba(X)) < 0.02
    assert_inside(model.predict_proba(np.r_[X, 1e300 * (X - 1), [[np.nan, np.nan]]]))


@two_and_more
@pytest.mark.parametrize("count", [30, 1000, 6000])
def test_a_class_with_one_row_gets_about_its_share(classes, count):
    X, y, _ = rows(classes - 1, count)
    y[0] = classes - 1
    found = SieveClassifier().fit(X, y).predict_proba(rows(classes, seed=1)[0])
    assert_inside(found)
    assert 0.1 < count * found[:, -1].mean() < 5


@two_and_more
def test_a_class_of_one_in_a_thousand_is_found(classes):
    X, y, _ = rows(classes - 1, 60_000)
    chance = 0.001 * 20 * X[:, 2] ** 19
    y[np.random.default_rng(1).random(len(y)) < chance] = classes - 1
    found = SieveClassifier().fit(X[:30_000], y[:30_000]).predict_proba(X[30_000:])[:, -1]
    assert found.mean() == pytest.approx(np.mean(y[:30_000] == classes - 1), rel=0.3)
    # A tenth of the rows holds 88% of the class. Among other classes its 30 cases count for less.
    assert found[X[30_000:, 2] > 0.9].sum() > (0.6 if classes == 2 else 0.3) * found.sum()


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1.0, 3.0]),
        np.array([2**62, 2**62 + 1]),
        np.array(["no", "yes"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array(["other", 3], object),
    ],
    ids=lambda labels: repr(labels[0]),
)
def test_labels_of_any_type_come_back_from_a_file(labels, tmp_path):
    X, y, _ = rows(2, 100)
    SieveClassifier().fit(X, labels[y]).save(tmp_path / "model")
    found = sievefit.load(tmp_path / "model").predict(X)
    assert found.dtype == labels.dtype
    assert np.array_equal(found, labels[SieveClassifier().fit(X, y).predict(X)])


def test_labels_that_no_file_holds_still_pickle(tmp_path):
    X, y, _ = rows(2, 100)
    model = SieveClassifier().fit(X, labels := np.array(list(Colour))[y])
    assert pickle.loads(pickle.dumps(model)).score(X, labels) > 0.7
    with pytest.raises(TypeError, match="cannot hold the label <Colour"):
        model.save(tmp_path / "model")


def test_every_container_gives_the_same_model(tmp_path):
    X, y, _ = rows(3, 600)
    # Sorted, so that no batch has every class.
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=np.array(["x", "y", "z"])[y])
    frame = frame.sort_values("y", ignore_index=True)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=250)
    model, lazy = SieveClassifier().fit(frame, "y"), dd.from_pandas(frame, npartitions=3)
    for source in (
        (tmp_path / "rows.parquet", "y"),
        (lazy, "y"),
        (lazy[list("abc")], lazy["y"]),
        (pl.from_pandas(frame).cast({"y": pl.Categorical}), "y"),
        (frame[list("abc")], frame["y"].astype("category")),
    ):
        other = SieveClassifier().fit(*source)
        assert np.array_equal(other.predict_proba(frame), model.predict_proba(frame))
    assert np.array_equal(model.predict(lazy).compute(), model.predict(frame))
    assert model.score(lazy, "y") == model.score(frame, frame["y"]) > 0.6


@two_and_more
def test_explanations_and_onnx_agree_with_the_model(classes):
    model, X = fitted(classes), rows(classes, 50, seed=1)[0]
    np.testing.assert_allclose(model.contributions(X).sum(-1), model.decision_function(X))
    assert model.feature_importances_[2] < 0.05
    assert "held-out log loss" in model.summary()
    assert len(model.summary().splitlines()) < 16
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": X})[0], model.predict_proba(X), rtol=1e-8)


@two_and_more
@pytest.mark.parametrize("cap", [1, 12, 60])
def test_max_terms_counts_a_shared_atom_once(classes, cap):
    assert SieveClassifier(max_terms=cap).fit(*rows(classes)[:2]).n_terms_ <= cap


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({}, ["a", "b", None, "a"], "missing label, first at row 2"),
        ({}, [0, 1, 1, np.nan], "missing label, first at row 3"),
        ({}, [0, 1, 0.5, 1], "continuous"),
        ({}, ["a"] * 4, "one class"),
        ({"monotonic_cst": {0: 1}}, [0, 1, 2, 0], "needs two classes, but y has 3"),
    ],
)
def test_labels_that_cannot_be_fitted_are_refused(settings, y, cause):
    with pytest.raises(ValueError, match=cause):
        SieveClassifier(**settings).fit(np.eye(4), y)
