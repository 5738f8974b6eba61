import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from sievefit import KernelRidgeRegressor
from sievefit.kernels import Custom, Gaussian, Heaviside, Matern


def truth(X):
    return np.sin(4 * X[:, 0]) + X[:, 1] ** 2


def rows(m, d=3, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((m, d))
    return X, truth(X) + noise * rng.standard_normal(m)


def error(model, d=3):
    test, y = rows(1000, d, noise=0, seed=99)
    return np.sqrt(np.mean((model.predict(test) - y) ** 2))


@pytest.mark.parametrize("kernel", [Gaussian(0.4), Matern([0.3, 0.5, 2]), Custom(Matern(1))])
def test_a_literal_fit_is_scikit_learns(kernel):
    X, y = rows(300)
    weights = np.random.default_rng(1).integers(0, 4, 300)
    model = KernelRidgeRegressor(kernel, alpha=1e-3).fit(X, y + 5, sample_weight=weights)
    peer = KernelRidge(alpha=1e-3 * weights.sum(), kernel="precomputed")
    peer.fit(kernel(X, X), y + 5, sample_weight=weights)
    np.testing.assert_allclose(model.predict(3 * X), peer.predict(kernel(3 * X, X)), atol=1e-9)
    risk = np.average((model.predict(X) - y - 5) ** 2, weights=weights)
    assert model.path_["risk"] == pytest.approx([risk])


@pytest.mark.parametrize(("m", "tolerance"), [(2000, 1e-7), (20_000, 2e-4), (70_000, 1e-4)])
def test_nystroem_solves_the_normal_equations_of_all_rows(m, tolerance):
    (X, y), kernel = rows(m), Matern(0.5)
    weights = np.random.default_rng(1).uniform(0.5, 2, m)
    model = KernelRidgeRegressor(kernel, alpha=1e-4, n_centers=60).fit(X, y, sample_weight=weights)
    state = model._state.models[0].state()
    centres = np.reshape(state["sum"]["parts"][0]["terms"]["kernel"]["atoms"]["points"], (60, 3))
    K = kernel(X, centres)
    normal = K.T * weights @ K + 1e-4 * weights.sum() * kernel(centres, centres)
    direct = K @ np.linalg.solve(normal, K.T @ (weights * y))
    assert np.sqrt(np.mean((model.predict(X) - direct) ** 2)) < tolerance
    assert (model.n_passes_ > 1) == (m > 2000)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 6])
def test_held_out_risk_is_that_of_refitting(groups):
    """The trend's variance is not reported, but the coefficients give it away."""
    X, y = rows(60, 2)
    y += 3 * X[:, 0]
    kernel = Custom(Gaussian(0.2))
    model = KernelRidgeRegressor(kernel).fit(X, y, groups=groups)
    fitted = model._state.models[0].state()["sum"]
    trend = fitted["intercept"] / np.sum(fitted["parts"][1]["terms"]["kernel"]["coefficients"])
    basis = np.column_stack([np.ones(60), (X - X.mean(axis=0)) / X.std(axis=0)])
    K, y = kernel(X, X) + trend * basis @ basis.T, y - y.mean()
    errors = []
    for i in range(60):
        kept = np.arange(60) != i if groups is None else groups != groups[i]
        dual = np.linalg.solve(K[kept][:, kept] + 60 * model.alpha_ * np.eye(kept.sum()), y[kept])
        errors.append(K[i, kept] @ dual - y[i])
    assert model.path_["held_out_risk"] == pytest.approx([np.mean(np.square(errors))], rel=1e-5)


@pytest.mark.parametrize("kernel", [None, Gaussian(), Matern(nu=2.5), Matern(nu=0.5)])
def test_each_column_gets_its_width_in_its_own_units(kernel):
    X, y = rows(300)
    model = KernelRidgeRegressor(kernel).fit(X, y)
    assert error(model) < 0.03
    assert model.width_[0] < model.width_[1] < model.width_[2]
    moved = KernelRidgeRegressor(kernel).fit(X * [1e-6, 1, 1e6] + [0, 1e6, 0], 1e9 * y)
    np.testing.assert_allclose(moved.width_, model.width_ * [1e-6, 1, 1e6], rtol=1e-3)


def test_a_stated_width_is_in_the_units_of_x():
    X, y = rows(200)
    model = KernelRidgeRegressor(Gaussian([30, 50, 900])).fit(100 * X, y)
    np.testing.assert_allclose(model.width_, [30, 50, 900])
    assert model.score(100 * X, y) > 0.98


def test_few_clean_rows_are_fitted_closely():
    for seed in range(10):
        assert error(KernelRidgeRegressor().fit(*rows(60, 5, noise=0, seed=seed)), 5) < 2e-3


def test_more_rows_than_centres_still_all_count():
    few, many = (
        KernelRidgeRegressor(Gaussian(), n_centers=80).fit(*rows(m)) for m in (1000, 80_000)
    )
    assert error(many) < 0.3 * error(few) < 0.003
    assert many.n_centers_ == 80
    assert many.path_["held_out_risk"] == pytest.approx([0.05**2], rel=0.15)


def test_noise_and_lines_get_no_bumps():
    rng = np.random.default_rng(0)
    X, test, slopes = rng.random((100, 8)), rng.random((500, 8)), rng.standard_normal(8)
    y, wanted = (
        X @ slopes + 0.3 * rng.standard_normal(100),
        test @ slopes + 0.3 * rng.standard_normal(500),
    )
    ours, peer = (model.fit(X, y).predict(test) for model in (KernelRidgeRegressor(), RidgeCV()))
    assert np.linalg.norm(ours - wanted) < 1.03 * np.linalg.norm(peer - wanted)
    assert KernelRidgeRegressor().fit(X, np.full(100, 7.0)).predict(test) == pytest.approx(7.0)


def test_wild_values_do_not_bend_the_rest():
    X, y = rows(500)
    tame = error(KernelRidgeRegressor().fit(X, y))
    X[:4, 0] = [1e12, 1e12, 1e12, -1e12]
    assert error(KernelRidgeRegressor().fit(X, y)) < 1.5 * tame


def test_learns_from_categories_and_missing_values():
    X, y = rows(400, 2)
    kind, lost = np.arange(400) % 3, np.arange(400) % 7 == 0
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(kind=np.array(list("xyz"))[kind])
    frame.loc[lost, "a"] = np.nan
    y = np.where(lost, 3, y * kind)
    model = KernelRidgeRegressor().fit(frame, y)
    assert model.score(frame, y) > 0.99
    assert np.isnan(model.width_).tolist() == [False, False, True]


@pytest.mark.parametrize(("m", "centres"), [(300, None), (20_000, 150)])
def test_threads_row_order_and_batches_change_no_bit(m, centres):
    X, y = rows(m)
    one = KernelRidgeRegressor(n_centers=centres, n_jobs=1).fit(X, y)
    three = KernelRidgeRegressor(n_centers=centres, n_jobs=3).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
    assert one.predict(X[7:8]) == one.predict(X)[7]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_centers": 10**6}, "20000 centres.*limit.*lower n_centers"),
        ({"kernel": Heaviside()}, "symmetric"),
        ({"kernel": Custom(Heaviside())}, "symmetric"),
        ({"kernel": Custom(lambda x, u: -x @ u.T), "n_centers": 5, "alpha": 9}, "not positive"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": lambda m: -m}, r"alpha\(m\) must be"),
        ({"n_centers": 0}, "n_centers must be"),
    ],
)
def test_refusals_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        KernelRidgeRegressor(**settings).fit(*rows(20_000))


@parametrize_with_checks([KernelRidgeRegressor(), KernelRidgeRegressor(Gaussian(3.0), alpha=1e-3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
