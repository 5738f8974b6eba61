"""Several outputs share atoms where that helps, and lose nothing where it does not."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from problems import rmse

import sievefit
from sievefit import GreedyRegressor, SieveRegressor

OUTPUTS = 40
UNITS = 10.0 ** np.arange(-20, 20)


def field(count, seed=0):
    """Rows, a smooth field on each, and that field with noise."""
    rng = np.random.default_rng(seed)
    X, places = rng.random((count, 3)), np.linspace(0, 1, OUTPUTS)
    exact = (1 + X[:, :1]) * np.sin(3 * places + 5 * X[:, 1:2] * X[:, 2:])
    return X, exact, exact + 0.2 * rng.normal(size=exact.shape)


TEST, EXACT, FRESH = field(2000, seed=1)


@cache
def fitted():
    X, _, y = field(1000)
    return SieveRegressor().fit(X, UNITS * (y + 100))


def shares(model):
    return ["components" in report["details"] for report in model._state.reports]


def test_a_field_is_learned_better_together_each_output_in_its_units():
    X, _, y = field(1000)
    together = fitted().predict(TEST) / UNITS - 100
    for k in (3, 20):
        alone = SieveRegressor().fit(X, y[:, k]).predict(TEST)
        assert rmse(together[:, k], EXACT[:, k]) < 0.6 * rmse(alone, EXACT[:, k])
    assert sum(shares(fitted())) >= OUTPUTS - 2


def test_every_output_has_honest_intervals():
    low, high = np.moveaxis(fitted().predict_interval(TEST), -1, 0) / UNITS - 100
    cover = np.mean((low <= FRESH) & (high >= FRESH), axis=0)
    assert cover.mean() == pytest.approx(0.9, abs=0.015)
    assert np.all(np.abs(cover - 0.9) < 0.06)


@pytest.mark.parametrize("rows", [0, 1, 17, 700])
def test_one_call_predicts_as_each_model_does(rows):
    apart = [model.predict(TEST[:rows], 1) for model in fitted()._state.models]
    np.testing.assert_allclose(fitted()._predictions(TEST[:rows]), np.transpose(apart), rtol=1e-12)


def test_the_summary_of_many_outputs_has_the_yardstick_of_one():
    reports = fitted()._state.reports
    shares = [each["held_out_rmse"] / each["details"]["held_out_deviation"] for each in reports]
    assert f"median {np.median(shares):.3g}, worst {max(shares):.3g}" in fitted().summary()


def test_shared_atoms_count_once_and_the_summary_is_short(tmp_path):
    assert fitted().n_terms_ < sum(model.n_terms for model in fitted()._state.models) / 4
    assert len(fitted().summary().splitlines()) < 15
    fitted().save(tmp_path / "model")
    again = sievefit.load(tmp_path / "model")
    assert again.n_terms_ == fitted().n_terms_
    assert np.array_equal(again.predict(TEST), fitted().predict(TEST))


def test_unrelated_outputs_among_related_ones_lose_nothing():
    def others(X):
        return np.c_[X[:, 0] ** 3 - X[:, 1], np.sin(20 * X[:, 0]) > 0, np.full(len(X), 2.0)]

    X, _, y = field(1000)
    model = SieveRegressor().fit(X, np.c_[y, others(X)])
    together, exact = model.predict(TEST)[:, OUTPUTS:], others(TEST)
    for k in range(3):
        alone = SieveRegressor().fit(X, others(X)[:, k]).predict(TEST)
        assert rmse(together[:, k], exact[:, k]) <= 1.2 * rmse(alone, exact[:, k]) + 1e-6
    assert sum(shares(model)) > OUTPUTS / 2


def test_outputs_of_pure_noise_stay_at_their_means():
    X, exact, y = field(500)
    predictions = GreedyRegressor().fit(X, (y - exact)[:, :20]).predict(TEST)
    assert rmse(predictions, 0) < 0.1 * 0.2


def test_files_and_the_order_of_rows_give_the_same_model(tmp_path):
    X, _, y = field(300)
    names = [f"y{k}" for k in range(10)]
    frame = pd.DataFrame(np.c_[X, np.exp(y[:, :10])], columns=[*"abc", *names])
    frame[::-1].to_parquet(tmp_path / "rows.parquet", row_group_size=100, index=False)
    model = GreedyRegressor(loss="log").fit(frame[list("abc")], frame[names])
    other = GreedyRegressor(loss="log").fit(tmp_path / "rows.parquet", names)
    assert any(shares(model))
    assert np.array_equal(model.predict(frame), other.predict(frame))
