"""The rough kernel as a candidate of the front door."""

from functools import cache

import numpy as np
import pytest
from problems import base, rmse
from test_onnx import run
from test_rough import NEW, NEW_Y, TRUTH, X, held_out_error, rough, terrain, y

from sievefit import GreedyRegressor, SieveRegressor


@cache
def fitted():
    return SieveRegressor().fit(X, y)


def is_kept(model):
    return model.weights_.get("rough", 0) > 0


def test_it_is_kept_where_it_helps_and_says_so():
    model = fitted()
    assert is_kept(model)
    assert sum(model.weights_.values()) == pytest.approx(1)
    assert "4000 training rows" in model.summary()
    assert len(model.terms()) == model.n_terms_
    smooth = GreedyRegressor().fit(X, y)
    assert rmse(model.predict(NEW), TRUTH) < 0.9 * rmse(smooth.predict(NEW), TRUTH)


def test_its_held_out_error_and_intervals_are_true():
    # The final kernel has the held-out rows as centres too, and gains from them.
    assert 0.95 < held_out_error(fitted()) / rmse(fitted().predict(NEW), NEW_Y) < 1.15
    low, high = np.transpose(fitted().predict_interval(NEW, 0.9))
    assert 0.86 < np.mean((low <= NEW_Y) & (high >= NEW_Y)) < 0.95


def test_it_is_left_out_of_smooth_targets_and_noise():
    points, smooth = base(rows=3000)[:2]
    rng = np.random.default_rng(0)
    for target in (smooth, rng.standard_normal(3000), rng.standard_t(1.5, 3000)):
        model = SieveRegressor().fit(points, target)
        assert model.weights_["rough"] == 0
        assert "training rows" not in model.summary()


def test_near_copies_do_not_flatter_it():
    rng, copies = np.random.default_rng(0), np.repeat(np.arange(800), 3)
    jittered = X[copies] + 1e-4 * rng.standard_normal((2400, 5))
    assert not is_kept(SieveRegressor().fit(jittered, rng.standard_normal(800)[copies]))


@pytest.mark.parametrize("most", [300, 3000])
def test_max_terms_bounds_it(most):
    model = SieveRegressor(max_terms=most).fit(X, y)
    assert model.n_terms_ <= most
    assert is_kept(model) == (most == 3000)


def test_it_does_not_start_after_max_time():
    assert "rough" not in SieveRegressor(max_time=1e-4).fit(X, y).weights_


def test_onnx_agrees_with_many_cells_and_with_one():
    far = [[1e300, -1e300, 0.5, 0, 0], [np.nan] * 5]
    rows = np.vstack([NEW[:100] * 3 - 1, X[:100], far])
    for model in (fitted(), rough().fit(*terrain(300)[:2])):
        np.testing.assert_allclose(run(model, {"X": rows}), model.predict(rows), rtol=0, atol=1e-10)
