"""Counts, amounts and prices: the losses whose predictions pass through an exponential."""

from functools import cache

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from problems import budgeted_estimators, rmse, truth

import sievefit
from sievefit import GreedyRegressor, SieveRegressor


def claims(rng, mean):
    """A Poisson number of Gamma amounts, which is Tweedie's distribution of power 1.5."""
    return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))


DRAWS = {
    "poisson": lambda rng, mean: rng.poisson(mean).astype(float),
    "gamma": lambda rng, mean: rng.gamma(2, mean / 2),
    "tweedie": claims,
    "log": lambda rng, mean: mean * rng.lognormal(0, 0.5, len(mean)),
}
every_loss = pytest.mark.parametrize("loss", DRAWS)
MEANS = ["poisson", "gamma", "tweedie"]


def rows(loss, count=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((count, 3))
    mean = np.exp(truth(X))
    return X, DRAWS[loss](rng, mean), mean


@cache
def fitted(loss):
    return SieveRegressor(loss=loss).fit(*rows(loss)[:2])


@every_loss
def test_the_mean_is_learned_and_positive_everywhere(loss):
    X, _, mean = rows(loss, seed=1)
    assert rmse(np.log(fitted(loss).predict(X)), np.log(mean)) < 0.12
    far = fitted(loss).predict(np.r_[1e300 * (X - 0.5), np.full((1, 3), np.nan)])
    assert far.min() > 0
    assert far.max() < 2 * rows(loss)[1].max()


@pytest.mark.parametrize("loss", MEANS)
def test_the_weighted_total_is_matched(loss):
    X, y, _ = rows(loss, 800)
    exposure = np.random.default_rng(1).uniform(0.1, 2, 800)
    model = GreedyRegressor(loss=loss).fit(X, y, exposure)
    assert model.predict(X) @ exposure == pytest.approx(y @ exposure, rel=1e-9)


def test_the_total_is_matched_beyond_the_working_sample():
    # With so little memory the working sample has its fewest rows, 8,192.
    X, y, _ = rows("tweedie", 12_000)
    with sklearn.config_context(working_memory=1):
        model = GreedyRegressor(loss="tweedie").fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum())


@every_loss
@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_the_unit_of_y_does_not_matter(loss, unit):
    (X, y, _), (test, _, mean) = rows(loss, 1000), rows(loss, seed=1)
    predictions = GreedyRegressor(loss=loss).fit(X, unit * y).predict(test)
    assert rmse(np.log(predictions / unit), np.log(mean)) < 0.2


@every_loss
def test_intervals_follow_the_skew_and_cover_low_and_high_means(loss):
    X, y, mean = rows(loss, 20_000, seed=1)
    (low, high), predictions = fitted(loss).predict_interval(X).T, fitted(loss).predict(X)
    assert np.all((low >= 0) & (low <= predictions) & (predictions <= high))
    assert np.mean(high - predictions) > 1.2 * np.mean(predictions - low)
    for part in np.array_split(np.argsort(mean), 3):
        assert 0.02 < np.mean(y[part] > high[part]) < 0.08
        assert np.mean(y[part] < low[part]) < 0.08


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_an_interval_starts_at_zero_where_zeros_are_common(loss):
    rng = np.random.default_rng(0)
    X = rng.random((6000, 2))
    model = SieveRegressor(loss=loss).fit(X, DRAWS[loss](rng, np.exp(10 * X[:, 0] - 5)))
    low = model.predict_interval(X)[:, 0]
    assert np.all(low[X[:, 0] < 0.5] == 0)
    assert np.all(low[X[:, 0] > 0.85] > 0)


@pytest.mark.parametrize("events", [1, 2, 5])
@pytest.mark.parametrize("count", [8, 300, 5000])
def test_a_few_events_give_about_their_rate(count, events):
    X, y = np.random.default_rng(count).random((count, 3)), 1.0 * (np.arange(count) < events)
    model = SieveRegressor(loss="poisson").fit(X, y)
    test = np.random.default_rng(1).random((500, 3))
    assert 0.3 < np.median(model.predict(test)) / y.mean() < 2
    assert np.isfinite(model.predict_interval(test)).all()


@every_loss
def test_a_constant_and_a_single_row(loss):
    X = rows(loss, 50)[0]
    for count in (1, 2, 50):
        model = SieveRegressor(loss=loss).fit(X[:count], np.full(count, 3.0))
        np.testing.assert_allclose(model.predict(X), 3.0)


@every_loss
def test_the_gradient_and_the_contributions_go_through_the_link(loss):
    model, X = fitted(loss), 0.1 + 0.8 * rows(loss, 40, seed=1)[0]
    steps = 1e-6 * np.eye(3)
    slopes = [(model.predict(X + step) - model.predict(X - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(model.gradient(X), np.transpose(slopes), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(model.contributions(X).sum(1), np.log(model.predict(X)), atol=1e-9)


@every_loss
def test_files_and_onnx_keep_the_link(loss, tmp_path):
    model, X = fitted(loss), 3 * rows(loss, 100, seed=1)[0] - 1
    model.save(tmp_path / "model")
    again = sievefit.load(tmp_path / "model")
    assert np.array_equal(again.predict(X), model.predict(X))
    assert np.array_equal(again.predict_interval(X), model.predict_interval(X))
    assert ("of ln y" if loss == "log" else "deviance explained") in again.summary()
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": X})[0], model.predict(X), rtol=1e-8)


@pytest.mark.parametrize("loss", ["tweedie", "log"])
def test_parquet_and_dask_give_the_same_model(loss, tmp_path):
    X, y, _ = rows(loss, 600)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=250)
    sources = frame, tmp_path / "rows.parquet", dd.from_pandas(frame, npartitions=3)
    first, *others = (GreedyRegressor(loss=loss).fit(each, "y").predict(frame) for each in sources)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("loss", ["poisson", "log"])
@pytest.mark.parametrize(("bound", "ends"), [((1.1, 3), (1.1, 3)), (3, (None, 3))])
def test_a_bound_is_in_the_units_of_y(loss, bound, ends):
    X, y, _ = rows(loss, 600)
    predictions = GreedyRegressor(loss=loss, bound=bound).fit(X, y).predict(X)
    assert predictions.max() == ends[1]
    assert predictions.min() == ends[0] if ends[0] else 0 < predictions.min() < 1


@budgeted_estimators
@pytest.mark.parametrize(
    ("settings", "bad", "cause"),
    [
        ({"loss": "poisson"}, -1, "needs y >= 0, but column 'y' has -1, first at row 7"),
        ({"loss": "tweedie"}, -1, "first at row 7"),
        ({"loss": "tweedie", "tweedie_power": 2}, 0, "needs y > 0.*first at row 7"),
        ({"loss": "gamma"}, 0, "first at row 7"),
        ({"loss": "log"}, 0, "first at row 7"),
        ({"loss": "log"}, np.nan, "NaN.*first at row 7"),
        ({"loss": "tweedie", "tweedie_power": 0.5}, 1, "tweedie_power must be from 1 to 2"),
        ({"loss": "log", "bound": (-2, 0)}, 1, "predicts above 0"),
    ],
)
def test_what_a_loss_cannot_fit_is_refused(make, settings, bad, cause):
    X, y, _ = rows("gamma", 50)
    y[[7, 30]] = bad
    with pytest.raises(ValueError, match=cause):
        make(**settings).fit(X, y)


def test_no_event_at_all_is_refused():
    with pytest.raises(ValueError, match="zero on every row"):
        SieveRegressor(loss="poisson").fit(np.eye(5), np.zeros(5))
