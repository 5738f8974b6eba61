import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sievefit import RelaxedGreedyRegressor, _sievefit, kernels
from sievefit.kernels import Custom, Gaussian, Heaviside, Matern, Ridge

UNIT = (0.0, 1.0)


def plain_rga(K, y, budget, steps, theta=2.0):
    coef, risks = np.zeros(K.shape[1]), []
    for n in range(1, steps + 1):
        c = ((y / budget - K @ coef)[:, None] * K).sum(axis=0)
        i, t = np.argmax(np.abs(c)), theta / (n + theta)
        coef *= 1 - t
        coef[i] += t if c[i] >= 0 else -t
        risks.append(np.mean((y - budget * K @ coef) ** 2))
    return budget * coef, np.array(risks)


def rows(m, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((m, d))
    return X, truth(X) + 0.05 * rng.standard_normal(m)


def truth(X):
    return np.sin(4 * X[:, 0]) + X[:, -1] ** 2


def slanted(x, u):
    return np.cos(x[:, :1] * u[:, 0] + x[:, -1:] * u[:, 1] + u[:, 2])


def grid(d, size):
    return kernels.grid_net([UNIT] * d, size)


def scattered(d, size):
    return np.random.default_rng(1).random((size, d))


def kernel_terms(model):
    return model._state.models[0].state()["sum"]["parts"][-1]["terms"]["kernel"]


@pytest.mark.parametrize(
    ("kernel", "d", "net", "one_pass"),
    [
        (Gaussian(0.1), 1, grid(1, 300), True),
        (Gaussian([0.2, 0.3]), 2, grid(2, 400), True),
        (Gaussian(0.3), 3, grid(3, 343)[::-1], True),
        (Gaussian(0.4), 4, grid(4, 625)[3:], True),
        (Gaussian(0.3), 2, grid(2, 400) ** 2, False),
        (Gaussian(0.4), 5, scattered(5, 700), False),
        (Heaviside(), 1, scattered(1, 300), True),
        (Heaviside(), 3, grid(3, 343) ** 2, True),
        (Heaviside(), 3, scattered(3, 300), False),
        (Matern(0.3, nu=0.5), 2, grid(2, 100), True),
        (Matern(0.3, nu=2.5), 2, scattered(2, 500), False),
        (Ridge(0.3), 2, 2 * scattered(3, 300) - 1, False),
        (Custom(slanted), 2, 5 * scattered(3, 300), False),
    ],
)
def test_picks_the_atoms_of_a_plain_rga(kernel, d, net, one_pass):
    X, y = rows(400, d)
    model = RelaxedGreedyRegressor(kernel, net=net, budget=4, penalty=0, max_level=120, theta=2.5)
    model.fit(X, y)
    K = kernel(X, net)
    np.testing.assert_allclose(model.path_["risk"], plain_rga(K, y, 4, 120, 2.5)[1], atol=1e-11)
    coef, _ = plain_rga(K, y, 4, model.level_, 2.5)
    terms = kernel_terms(model)
    np.testing.assert_array_equal(terms["atoms"]["points"], net[coef != 0].ravel())
    np.testing.assert_allclose(terms["coefficients"], coef[coef != 0], atol=1e-12)
    np.testing.assert_allclose(model.predict(X), K @ coef, atol=1e-12)
    residual = y - K @ coef
    gap = 2 * (4 * np.abs(residual @ K).max() - residual @ K @ coef) / len(y)
    assert model.duality_gap_ == pytest.approx(gap)
    assert (model.n_passes_ == 1) == one_pass


@pytest.mark.parametrize(
    ("net", "build"),
    [
        ("auto", kernels.grid_net),
        ("dyadic", kernels.dyadic_net),
        ("low_discrepancy", kernels.low_discrepancy_net),
    ],
)
def test_each_level_restarts_on_its_own_net(net, build):
    X, y = rows(40, 2)
    kernel = Gaussian(0.3, box=UNIT)
    settings = {"net": net, "budget": 3, "penalty": 0.3, "net_exponent": 1.5}
    full = RelaxedGreedyRegressor(kernel, full_path=True, **settings).fit(X, y)
    levels = np.arange(1, 41)
    nets = [build([UNIT] * 2, int(j**1.5 + 1e-9)) for j in levels]
    risks = [plain_rga(kernel(X, u), y, 3, j)[1][-1] for j, u in zip(levels, nets, strict=True)]
    penalties = 0.3 * levels * np.log(40) / 40
    np.testing.assert_allclose(full.path_["risk"], risks, atol=1e-12)
    np.testing.assert_allclose(full.path_["penalty"], penalties)
    short = RelaxedGreedyRegressor(kernel, **settings).fit(X, y)
    assert short.level_ == full.level_ == 1 + np.argmin(risks + penalties)
    assert short.net_size_ == len(nets[short.level_ - 1])
    assert (short.path_["stop"], full.path_["stop"]) == ("penalty", "complete")
    np.testing.assert_array_equal(short.predict(X), full.predict(X))


def test_quantile_and_row_nets_come_from_the_data():
    X = np.random.default_rng(0).permutation(np.arange(64.0) ** 3)[:, None]
    y = 1.0 * (X[:, 0] >= 16**3)
    settings = {"budget": 1, "penalty": 0, "net_exponent": 1, "max_level": 4}
    steps = RelaxedGreedyRegressor(Heaviside(), **settings).fit(X, y)
    assert kernel_terms(steps)["atoms"]["points"][-1] == 16**3
    bumps = RelaxedGreedyRegressor(Gaussian(5e4), net="rows", **settings).fit(X, y)
    assert set(kernel_terms(bumps)["atoms"]["points"]) <= set(X[:, 0])


def test_a_literal_fit_counts_weights_as_rows_and_is_not_truncated():
    X, y = rows(200, 2)
    weights = np.random.default_rng(2).integers(0, 4, 200)
    model = RelaxedGreedyRegressor(Gaussian(0.2, box=UNIT), budget=1, penalty=1, net_exponent=1)
    path = model.fit(X, y + 5, sample_weight=weights).path_
    repeated = model.fit(X.repeat(weights, axis=0), y.repeat(weights) + 5).path_
    np.testing.assert_allclose(path["risk"], repeated["risk"])
    np.testing.assert_allclose(path["penalty"], repeated["penalty"])
    assert model.predict(X).max() <= 1


@pytest.mark.parametrize(
    ("kernel", "most"),
    [(None, 0.04), (Gaussian(0.2), 0.05), (Matern(), 0.04), (Heaviside(), 0.1), (Ridge(), 0.1)],
)
def test_the_data_choose_the_rest_in_any_units(kernel, most):
    (X, y), (test, _) = rows(1000, 2), rows(500, 2, seed=1)
    model = RelaxedGreedyRegressor(kernel).fit(X + 1e6, 1e6 * y)
    assert np.std(model.predict(test + 1e6) / 1e6 - truth(test)) < most
    assert (
        np.abs(kernel_terms(model)["coefficients"]).sum() * np.std(1e6 * y) <= model.budget_ * 1.001
    )
    assert model.path_["risk"][model.path_["chosen"]] == pytest.approx(
        np.mean((model.predict(X + 1e6) - 1e6 * y) ** 2)
    )


def test_a_trend_in_many_idle_columns_is_dropped():
    (X, y), (test, _) = rows(600, 40), rows(500, 40, seed=1)
    assert np.std(RelaxedGreedyRegressor().fit(X, y).predict(test) - truth(test)) < 0.07


def test_a_stated_budget_leaves_the_width_and_penalty_to_the_data():
    X, y = rows(800, 1)
    model = RelaxedGreedyRegressor(budget=4).fit(1000 * X, y)
    assert model.budget_ == 4
    assert np.std(model.predict(1000 * X) - truth(X)) < 0.03
    assert 10 < model.width_[0] < 1000


def test_learns_from_categories_and_missing_values():
    X, y = rows(600, 1)
    kind, lost = np.arange(600) % 3, np.arange(600) % 7 == 0
    frame = pd.DataFrame(
        {"x": np.where(lost, np.nan, X[:, 0]), "kind": np.array(list("abc"))[kind]}
    )
    y = np.where(lost, 3, y) + kind
    assert RelaxedGreedyRegressor().fit(frame, y).score(frame, y) > 0.98
    with pytest.raises(ValueError, match="'kind' is a category"):
        RelaxedGreedyRegressor(Gaussian(box=UNIT)).fit(frame, y)
    with pytest.raises(ValueError, match="NaN in column 'x'"):
        RelaxedGreedyRegressor(budget=1).fit(frame[["x"]], y)


def test_threads_change_no_bit():
    X, y = rows(9000, 4)
    model = RelaxedGreedyRegressor(Gaussian(0.4), max_level=100)
    one, three = (model.set_params(n_jobs=n).fit(X, y).predict(X) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(
    "kernel", [Gaussian(0.3), Matern(0.3, nu=0.5), Matern(0.3), Matern(0.3, nu=2.5), Ridge(0.5)]
)
def test_gradients_match_differences(kernel):
    X, y = rows(200, 2)
    for each in (kernel, Custom(kernel, [(-1, 1)] * (2 + isinstance(kernel, Ridge)))):
        model = RelaxedGreedyRegressor(each, budget=3, penalty=0, max_level=20).fit(X, y)
        moves = [model.predict(X + step) - model.predict(X - step) for step in 1e-6 * np.eye(2)]
        np.testing.assert_allclose(model.gradient(X), np.transpose(moves) / 2e-6, atol=1e-6)


def test_a_python_kernel_pickles_and_must_be_passed_with_a_state():
    X, y = rows(300, 2)
    kernel = Custom(slanted, [(0, 5)] * 3)
    model = RelaxedGreedyRegressor(kernel).fit(X, y)
    assert model.score(X, y) > 0.95
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    state = model._state.models[0].state()
    with pytest.raises(ValueError, match="kernel must be passed"):
        _sievefit.Model(state)
    np.testing.assert_array_equal(_sievefit.Model(state, kernel).predict(X, None), model.predict(X))


@pytest.mark.parametrize(
    ("field", "value"), [("dimension", 0), ("dimension", 3), ("points", [0.0]), ("points", [])]
)
def test_a_damaged_state_is_refused(field, value):
    model = RelaxedGreedyRegressor(Gaussian(0.3), budget=3, penalty=0.1).fit(*rows(50, 2))
    state = model._state.models[0].state()
    state["sum"]["parts"][0]["terms"]["kernel"]["atoms"][field] = value
    with pytest.raises(ValueError, match="kernel"):
        _sievefit.Model(state)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"net_exponent": 12, "max_level": 10}, "1000000000000 atoms.*limit.*lower net_exponent"),
        ({"net_exponent": 6, "full_path": True}, "1000000000000 atoms"),
        ({"net_exponent": 40}, "too large to hold"),
        ({"net_exponent": 5, "penalty": 1e-4}, "too large to hold"),
        ({"net": np.zeros((4, 3))}, "net must have 2 columns"),
        ({"net": [[0, np.nan]]}, "net contains NaN"),
        ({"net": "sobol"}, "net must be one of"),
        ({"net": "rows", "kernel": Ridge(1)}, "cannot come from the data"),
        ({"kernel": Gaussian([1, 2, 3])}, "3 widths"),
        ({"kernel": Gaussian(1, box=[UNIT] * 3)}, "3 sides"),
        ({"kernel": "rbf"}, "sievefit.kernels"),
        ({"kernel": Custom(lambda x, u: x)}, "must return shape"),
        ({"kernel": Custom(lambda x, u: np.nan * x @ u.T)}, "returned NaN"),
        ({"kernel": Custom(lambda x, u: int("mine"))}, "mine"),
        ({"budget": -1}, "budget must be"),
        ({"budget": 1e300}, "overflows"),
    ],
)
def test_refusals_name_the_cause(settings, message):
    model = RelaxedGreedyRegressor(Gaussian(0.3), budget=2, penalty=1).set_params(**settings)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*rows(100, 2))


@parametrize_with_checks([RelaxedGreedyRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_default_path_is_thinned_but_keeps_its_choice():
    X = np.random.default_rng(0).random((30_000, 1))
    y = np.sin(9 * X[:, 0])
    short, whole = (RelaxedGreedyRegressor(max_level=last).fit(X, y) for last in (None, len(y)))
    assert len(short.path_["size"]) < 1400 < len(whole.path_["size"])
    assert np.array_equal(short.predict(X[:99]), whole.predict(X[:99]))
    assert short.path_["size"][short.path_["chosen"]] == whole.level_
    assert short.path_["size"][-1] == whole.path_["size"][-1]
    for name in ("risk", "penalty"):
        assert np.array_equal(short.path_[name], whole.path_[name][short.path_["size"] - 1])


def many_nets(rows, **settings):
    rng = np.random.default_rng(0)
    X = rng.random((rows, 1))
    bump = Gaussian(0.3, box=UNIT)
    settings = {"net": "low_discrepancy", "net_exponent": 1, "penalty": 1e-3} | settings
    return RelaxedGreedyRegressor(bump, budget=2, **settings).fit(X, rng.normal(size=rows))


@pytest.mark.filterwarnings("error")
def test_a_long_run_through_many_nets_is_announced_or_refused():
    with pytest.raises(ValueError, match=r"more nets.*max_level"):
        many_nets(50_000)
    with pytest.raises(UserWarning, match=r"about 50,000 nets"):
        many_nets(50_000, max_level=50_000)
    assert many_nets(50_000, penalty=300).path_["stop"] == "penalty"
    assert len(many_nets(100, max_level=550, penalty=0).path_["size"]) == 550
