"""The greedy estimator's own parameters, and the front door's choices."""

import numpy as np
import pytest
from problems import base, budgeted_estimators, fitted, rmse, truth
from scipy.special import expit
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

from sievefit import GreedyRegressor, SieveRegressor

TEST = base(99)[0]


def test_predictions_are_the_stated_sum_of_atoms():
    state = fitted(GreedyRegressor)._state.models[0].state()
    total = state["sum"]["intercept"]
    for part in state["sum"]["parts"]:
        z = []
        for each in part["encoder"]["inputs"]:
            spline = each["transform"]["spline"]
            u, knots = TEST[:, [each["column"]]] * spline["unit"], np.array(spline["knots"])
            t = np.clip((u - knots[:-1]) / np.diff(knots), 0, 1)
            a, b, c = np.reshape(spline["cubics"], (-1, 3)).T
            z.append(spline["start"] + (a * t + b * t**2 + c * t**3).sum(axis=1))
        if "linear" in part["terms"]:
            total += np.dot(part["terms"]["linear"]["slopes"], z)
            continue
        atoms = part["terms"]["atoms"]
        axes = iter(zip(atoms["features"], atoms["scales"], atoms["centres"], strict=True))
        for j, length in enumerate(atoms["lengths"]):
            t = np.array([s * (z[k] - c) for k, s, c in (next(axes) for _ in range(length))])
            bump, gate = np.exp(-(t * t).sum(axis=0)), expit(t).prod(axis=0)
            value = (bump, np.tanh(t.sum(axis=0)), gate)[atoms["families"][j]]
            total += atoms["coefficients"][j] * value
    plain = np.clip(state["units"]["offset"] + state["units"]["scale"] * total, *state["bound"])
    np.testing.assert_allclose(fitted(GreedyRegressor).predict(TEST), plain, atol=1e-12)


def test_the_path_covers_every_size_and_marks_the_choice():
    model = GreedyRegressor(n_members=1).fit(*base())
    path = model.path_
    assert np.array_equal(path["size"], np.arange(3, 3 + len(path["size"])))
    assert path["size"][path["chosen"]] == model.n_terms_
    assert path["held_out_risk"][path["chosen"]] == pytest.approx(0.05**2, rel=0.3)
    assert path["risk"][-1] < path["risk"][0] / 20
    assert path["stop"] == "held_out_risk"


def test_the_penalty_picks_the_size():
    X, y = base()
    light, heavy = (GreedyRegressor(penalty=A).fit(X, y) for A in (0.005, 1.0))
    assert heavy.n_terms_ < light.n_terms_
    path = light.path_
    np.testing.assert_allclose(path["penalty"], 0.005 * path["size"] * np.log(2000) / 2000)
    assert path["chosen"] == np.argmin(path["risk"] + path["penalty"])
    assert path["stop"] == "penalty"


@budgeted_estimators
@pytest.mark.parametrize("cap", [1, 2, 7, 40])
def test_max_terms_caps_all_outputs_together(make, cap):
    X, y = base(noise=0.001)
    assert 0 < make(max_terms=cap).fit(X, y).n_terms_ <= cap
    assert make(max_terms=cap).fit(X, np.c_[y, -y]).n_terms_ <= cap


@budgeted_estimators
def test_a_spent_time_budget_still_gives_a_model(make):
    model = make(max_time=1e-6).fit(*base())
    assert model.path_["stop"] == "max_time"
    assert rmse(model.predict(TEST), truth(TEST)) < 0.9 * truth(TEST).std()


@budgeted_estimators
@pytest.mark.parametrize("size", [10, 1e7])
def test_huber_loss_resists_gross_errors(make, size):
    X, y = base()
    y[:150] += size
    assert rmse(make(loss="huber").fit(X, y).predict(TEST), truth(TEST)) < 0.03


@pytest.mark.parametrize(
    ("bound", "ends"),
    [(0.5, (-0.5, 0.5)), ((0.1, 0.8), (0.1, 0.8)), (lambda n: n / 1000, (-0.4, 0.4))],
)
def test_bounds(bound, ends):
    model = GreedyRegressor(bound=bound).fit(*base(rows=400))
    for values in (model.predict(TEST), model.predict_interval(TEST)):
        assert (values.min(), values.max()) == ends


def test_a_target_that_saturates_is_fitted_up_to_its_corner():
    X = base()[0]
    model = GreedyRegressor().fit(X, np.clip(truth(X), 0.2, 1.2))
    assert rmse(model.predict(TEST), np.clip(truth(TEST), 0.2, 1.2)) < 0.003


@pytest.mark.parametrize(
    "cv",
    [
        3,
        "blocks",
        KFold(15),
        GroupKFold(4),
        TimeSeriesSplit(3),
        PredefinedSplit(np.arange(500) % 4 // 3 - 1),
    ],
)
@budgeted_estimators
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_splitters(make, cv):
    groups = np.arange(500) // 7 if isinstance(cv, GroupKFold | str) else None
    model = make(cv=cv).fit(*base(rows=500), groups=groups)
    assert rmse(model.predict(TEST), truth(TEST)) < 0.03


def test_group_folds_keep_the_model_from_memorising_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(1500) // 25
    X = rng.random((60, 3))[groups] + 0.002 * rng.normal(size=(1500, 3))
    y = rng.normal(size=60)[groups] + 0.1 * rng.normal(size=1500)
    risks = [GreedyRegressor().fit(X, y, groups=g).path_ for g in (None, groups)]
    random, grouped = (path["held_out_risk"][path["chosen"]] for path in risks)
    assert random < 0.05 < 0.4 < grouped


def test_the_front_door_follows_the_data():
    rng = np.random.default_rng(0)
    X = rng.uniform(-np.pi, np.pi, (5000, 3))
    ishigami = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    assert SieveRegressor().fit(X[:400], ishigami[:400]).weights_["series"] == 1
    fold = np.tanh(8 * X.sum(axis=1)) + 0.01 * rng.normal(size=5000)
    assert SieveRegressor(max_terms=300).fit(X, fold).weights_["greedy"] == 1
    assert sum(fitted(SieveRegressor).weights_.values()) == pytest.approx(1)


def test_the_seed_matters_and_repeats():
    X, y = base(rows=300)
    first, again, other = (GreedyRegressor(random_state=s).fit(X, y).predict(X) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(2))
def test_a_distilled_average_is_small_and_predicts_as_the_whole_does(seed):
    rng = np.random.default_rng(seed)
    X, near = rng.random((1500, 4)), rng.random((2000, 4))

    def exact(X):
        return np.sin(12 * X[:, 0] * X[:, 1]) + 2 * np.abs(X[:, 2] - X[:, 3])

    y = exact(X) + 0.05 * rng.normal(size=len(X))
    small, whole = GreedyRegressor(n_members=20), GreedyRegressor(n_members=20)
    whole._tuning = {"distilled_members": 1000}
    small.fit(X, y), whole.fit(X, y)
    assert small.n_terms_ < 0.6 * whole.n_terms_
    assert rmse(small.predict(near), whole.predict(near)) < 0.25 * 0.06
    assert rmse(small.predict(3 * near - 1), whole.predict(3 * near - 1)) < 0.1 * y.std()
