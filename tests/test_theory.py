"""Temlyakov's (2005) claims, each as an experiment that could refute it."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.dummy import DummyRegressor

from sievefit import KernelRidgeRegressor, RelaxedGreedyRegressor, kernels, theory

BUMP = kernels.Gaussian(0.1, box=(0, 1))


def midpoints(count):
    return kernels.grid_net((0, 1), count)


def two_bumps(X):
    return BUMP(X, [0.3, 0.7]) @ [1, -0.7]


def noisy(truth, noise):
    def sample(m, rng):
        X = rng.random((m, 1))
        return X, truth(X) + noise * rng.standard_normal(m)

    return sample


def literal(q=1, budget=2):
    return RelaxedGreedyRegressor(BUMP, budget=budget, penalty=1, net_exponent=q)


def test_the_step_rule():
    values = [theory.relaxed_greedy([[1]], [0.5], n).coef[0] for n in (1, 2, 3, 4)]
    assert values == pytest.approx([2 / 3, -1 / 6, 3 / 10, 8 / 15])


def test_ties_go_to_the_first_atom_and_to_plus():
    run = theory.relaxed_greedy([[1, 1]], [0], 1)
    assert (run.atoms[0], run.signs[0]) == (0, 1)


@st.composite
def problems(draw):
    """Atoms, and a target inside their hull or out of it."""
    shape = draw(st.tuples(st.integers(1, 8), st.integers(1, 8)))
    numbers = st.integers(-100, 100).map(lambda n: n / 100)
    atoms, coef = (
        draw(arrays(float, shape, elements=numbers)),
        draw(arrays(float, shape[1], elements=numbers)),
    )
    outside = draw(st.sampled_from([0, 0.1, 3])) * draw(arrays(float, shape[0], elements=numbers))
    return atoms, atoms @ coef / max(1, np.abs(coef).sum()) + outside


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(problems(), st.sampled_from([0.6, 1.0, 1.1, 2.0, 10.0]))
def test_theorems_4_1_and_4_2_and_the_gap(problem, theta):
    (atoms, h), n, slack = problem, np.arange(1, 201), 1e-9
    run, hull = theory.relaxed_greedy(atoms, h, 200, theta), theory.hull_projection(atoms, h)
    fits = [np.zeros(len(h))]
    for t, atom, sign in zip(theta / (n + theta), run.atoms, run.signs, strict=True):
        fits.append((1 - t) * fits[-1] + t * sign * atoms[:, atom])
    np.testing.assert_allclose(run.risks, np.mean((h - fits[1:]) ** 2, axis=1), atol=1e-12)
    a, e = run.risks - hull.risk, np.mean((atoms @ hull.coef - fits[1:]) ** 2, axis=1)
    c, size = np.sqrt(np.mean(atoms**2, axis=0).max()), np.sqrt(np.mean(h**2))
    if theta > 1:
        assert (a <= theta**2 * (size + c) ** 2 / ((theta - 1) * (n + theta)) + slack).all()
    assert (e <= 16 * theta**2 * c**2 / ((2 * theta - 1) * (n + 2 * theta)) + slack).all()
    if theta == 2:
        assert (e <= 16 * c**2 / (3 * (n + 1)) + slack).all()
    assert (e <= a + slack).all()
    assert (a <= run.gaps + slack).all()


@pytest.fixture(scope="module")
def orthonormal():
    return np.sqrt(2048) * np.eye(2048)


@pytest.mark.parametrize("stretch", [1, 3])
def test_the_distance_to_the_projection_falls_as_one_over_n(orthonormal, stretch):
    steps, mean = 2 ** np.arange(2, 8), orthonormal.mean(axis=1)
    runs = [theory.relaxed_greedy(orthonormal, stretch * mean, int(n)) for n in steps]
    errors = [np.sum((run.coef - 1 / 2048) ** 2) for run in runs]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(-1.06, abs=0.15)


@pytest.mark.parametrize(("budget", "risk"), [(1, 0.003273), (10, 0.3273)])
def test_the_slack_grows_as_the_budget_squared(budget, risk):
    points = np.arange(2048.0)[:, None]
    kernel = kernels.Custom(lambda x, u: np.sqrt(2048) * (x == u.T))
    model = RelaxedGreedyRegressor(kernel, net=points, budget=budget, penalty=0, max_level=16)
    model.fit(points, np.full(2048, budget / np.sqrt(2048)))
    assert model.path_["risk"][15] == pytest.approx(risk, rel=2e-4)


@pytest.mark.parametrize(("q", "level", "risk"), [(1, 9, 0.003127459348), (2, 7, 0.007837903012)])
def test_each_level_has_its_own_net(q, level, risk):
    X = midpoints(1000)
    model = literal(q).fit(X, two_bumps(X))
    assert model.level_ == level
    assert model.path_["risk"][level - 1] == pytest.approx(risk, abs=1e-12)
    assert np.mean((model.predict(X) - two_bumps(X)) ** 2) == pytest.approx(risk, abs=1e-12)


def test_the_penalty_has_the_units_of_y_squared():
    X = midpoints(1000)
    levels = [literal(budget=2 * s).fit(X, s * two_bumps(X)).level_ for s in (0.1, 1, 10)]
    assert levels == [1, 9, 14]


def test_the_exact_estimator_lies_between_the_hull_and_the_greedy_one():
    X = midpoints(1000)
    atoms, y = BUMP(X, midpoints(9)), two_bumps(X)
    exact = theory.exact_estimator(atoms, y, 3, budget=2)
    risks = (
        theory.hull_projection(atoms, y, 2).risk,
        exact.risk,
        literal(2).fit(X, y).path_["risk"][2],
    )
    assert risks == pytest.approx((0.000133, 0.003211, 0.038678), abs=1e-6)
    assert np.count_nonzero(exact.coef) == 3
    assert np.abs(exact.coef).sum() <= 2 + 1e-12
    assert np.mean((atoms @ exact.coef - y) ** 2) == pytest.approx(exact.risk)
    with pytest.raises(ValueError, match=r"1\.73e\+13 supports.*limit.*lower level"):
        theory.exact_estimator(BUMP(X, midpoints(100)), y, 10)


def test_the_penalised_rule_draws_only_the_models_that_could_win():
    X = midpoints(1000)
    y = two_bumps(X)

    def level(j):
        coef = theory.relaxed_greedy(BUMP(X, midpoints(j)), y / 2, j).coef
        return theory.Expansion(BUMP, midpoints(j), 2 * coef)

    choice, model = (
        theory.penalized_choice(map(level, itertools.count(1)), X, y),
        literal().fit(X, y),
    )
    assert choice.level == 9
    np.testing.assert_allclose(choice.risks, model.path_["risk"])
    np.testing.assert_allclose(choice.penalties, model.path_["penalty"])
    np.testing.assert_allclose(choice.model(X), model.predict(X), atol=1e-12)


def test_the_greedy_rate_is_at_least_one_half():
    sizes = [250, 1000, 4000, 16_000]
    rate = theory.convergence_rate(literal(), noisy(two_bumps, 0.1), two_bumps, sizes, repeats=5)
    assert rate.slope <= -0.5


@pytest.fixture(scope="module")
def steps():
    return theory.spectrum(kernels.Heaviside(), midpoints(500))


def test_the_heaviside_spectrum(steps):
    assert steps.values[:2] == pytest.approx([0.6373, 0.2124], abs=1e-4)
    x, angles = midpoints(77), np.pi * np.array([0.5, 1.5, 2.5])
    np.testing.assert_allclose(steps.left(x, 3), np.sqrt(2) * np.sin(x * angles), atol=0.03)
    np.testing.assert_allclose(steps.right(x, 3), np.sqrt(2) * np.cos(x * angles), atol=0.03)


def test_singular_functions_are_orthonormal_and_rebuild_the_kernel():
    (x, w), u = np.polynomial.legendre.leggauss(40), midpoints(30)
    kernel = kernels.Custom(lambda x, u: np.exp(x * u.T) + x)
    found = theory.spectrum(kernel, x, u, x_weights=w)
    left, right = found.left(x, 4), found.right(u, 4)
    np.testing.assert_allclose(left.T * w @ left, np.eye(4), atol=1e-9)
    np.testing.assert_allclose(right.T @ right / 30, np.eye(4), atol=1e-9)
    np.testing.assert_allclose(
        found.left(u) * found.values @ found.right(u).T, kernel(u, u), atol=1e-8
    )


def test_the_projection_rate_is_two_thirds(steps):
    j = np.arange(1, 201)

    def truth(X):
        return (
            np.sqrt(2) * np.sin(np.pi * (j - 0.5) * X) @ ((-1) ** j / (np.pi * (j - 0.5) * j**0.5))
        )

    def fit(X, y):
        return theory.spectral_projection(steps, X, y, smoothness=1)

    sizes = [250, 1000, 4000, 16_000, 64_000]
    rate = theory.convergence_rate(fit, noisy(truth, 0.3), truth, sizes, repeats=3, n_test=2000)
    assert rate.slope == pytest.approx(-2 / 3, abs=0.15)


def test_ridge_scales_lambda_by_m():
    X, first, schedule = midpoints(1000), 4 / np.pi**2, theory.SmaleZhou()
    y = first * np.sqrt(2) * np.sin(np.pi * X[:, 0] / 2)
    model = KernelRidgeRegressor(kernels.Custom(lambda x, u: np.minimum(x, u.T)), alpha=schedule)
    error = np.sqrt(np.mean((model.fit(X, y).predict(X) - y) ** 2))
    assert model.alpha_ == pytest.approx(2.296, abs=1e-3)
    assert error == pytest.approx(first * model.alpha_ / (first + model.alpha_), abs=1e-4)
    assert schedule.error_bound(1000) == pytest.approx(4.6, abs=0.1)
    model.set_params(alpha=2.256).fit(X, y)
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) == pytest.approx(0.3436, abs=1e-4)


def test_the_schedule_for_rough_targets():
    schedule, level = theory.SmaleZhou(0.5, kappa=2), np.log(80)
    assert schedule(256) == pytest.approx(2 * level)
    assert schedule.error_bound(256) == pytest.approx(level * (8 + 32**0.5) / 4)
    with pytest.raises(ValueError, match="smoothness must be at most 1"):
        theory.SmaleZhou(2)


def test_the_tail_of_a_mean_is_normal():
    def zero(X):
        return np.zeros(len(X))

    tail = theory.accuracy_confidence(
        DummyRegressor(), noisy(zero, 1), zero, 100, [0, 0.1, 0.196], repeats=600, n_test=1
    )
    assert tail == pytest.approx([1, 0.317, 0.05], abs=0.05)
