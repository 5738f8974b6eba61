"""Popinski's (2001) claims, measured."""

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from numpy.testing import assert_allclose

from sievefit import SeriesFeatures, SeriesRegressor, theory

GRID = np.linspace(-1, 1, 4001)[:, None]


def paper(n_terms, bound=None):
    return SeriesRegressor(n_terms=n_terms, domain=(-1, 1), smoothing=0, bound=bound)


def squared_errors(model, target, n, draws):
    rng, errors = np.random.default_rng(n), []
    for _ in range(draws):
        x = rng.uniform(-1, 1, n)
        model.fit(x[:, None], target(x) + 0.5 * rng.normal(size=n))
        errors.append(np.mean((model.predict(GRID) - target(GRID[:, 0])) ** 2))
    return errors


def slope(sizes, errors):
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]


@pytest.mark.parametrize(
    ("basis", "low", "high"),
    [("legendre", -1, 1), ("trig", 0, 2 * np.pi), ("cosine", 0, 1), ("legendre", 3, 10)],
)
def test_the_bases_are_orthonormal(basis, low, high):
    nodes, weights = (np.arange(100) + 0.5) / 50 - 1, np.full(100, 0.02)
    if basis == "legendre":
        nodes, weights = leggauss(32)
    x = low + (nodes[:, None] + 1) * (high - low) / 2
    design = SeriesFeatures(basis=basis, n_terms=30, domain=(low, high)).fit_transform(x)
    assert np.abs((design.T * weights * (high - low) / 2) @ design - np.eye(30)).max() < 1e-13


def test_the_noise_costs_its_variance_times_terms_over_rows():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, (200, 1)), 0.5 * rng.normal(size=(200, 4000))
    assert np.mean(paper(10).fit(x, noise).predict(x) ** 2) == pytest.approx(0.0125, rel=0.03)


def test_the_rate_of_corollary_3_1():
    sizes = [250, 1000, 4000, 16000, 64000]
    models = [paper(theory.n_terms_uniform(n, 1), theory.TruncationSchedule(1)) for n in sizes]
    errors = [np.mean(squared_errors(m, np.abs, n, 10)) for m, n in zip(models, sizes, strict=True)]
    assert slope(sizes, errors) == pytest.approx(-0.66, abs=0.15)


def test_the_rate_of_corollary_3_2_needs_the_truncation():
    sizes, bound = [125, 250, 500, 1000, 2000, 4000], theory.TruncationSchedule(1)
    models = [paper(theory.n_terms_mean_square(n, 0.5), bound) for n in sizes]
    errors = [np.mean(squared_errors(m, np.sign, n, 5)) for m, n in zip(models, sizes, strict=True)]
    assert slope(sizes, errors) == pytest.approx(-0.49, abs=0.15)
    assert errors[-1] == pytest.approx(0.025, rel=0.3)
    assert np.median(squared_errors(paper(252), np.sign, 4000, 5)) > 10 * errors[-1]


def test_the_schedules():
    assert theory.n_terms_uniform(1000, 1) == 10
    assert theory.n_terms_uniform(1001, 1) == 11
    assert theory.n_terms_mean_square(1000, 0.5) == 100
    assert theory.n_terms_consistent(10_000) == 100
    with pytest.raises(ValueError, match="below 1"):
        theory.n_terms_consistent(100, 1)
    model = paper(2, theory.TruncationSchedule(0.1)).fit(GRID, GRID[:, 0], np.full(len(GRID), 2))
    assert model.predict([[1]])[0] == pytest.approx(0.1 * np.log(8002 + np.e) ** 0.25)


def test_squashers_sum_to_a_cosine():
    t, i = np.linspace(0, 7 * np.pi, 500), np.arange(7)
    total = 1 - 2 * theory.cosine_squasher(t[:, None] - (i + 0.5) * np.pi) @ (-1.0) ** i
    assert np.abs(total - np.cos(t)).max() < 1e-14


def test_a_trigonometric_fit_is_a_network():
    X = np.random.default_rng(0).uniform([-1, 2, 0], [1, 5, 1], (900, 3))
    model = SeriesRegressor(basis="trig", degree=4, smoothing=0, bound=0.8)
    model.fit(X, np.sin(X.prod(axis=1)))
    assert_allclose(theory.squasher_network(model).predict(X), model.predict(X), atol=1e-13)
    with pytest.raises(ValueError, match="trig"):
        theory.squasher_network(paper(3).fit(GRID, GRID[:, 0]))


def test_a_smoothed_fit_is_kernel_ridge_with_a_free_constant():
    rng = np.random.default_rng(0)
    x, y, basis = rng.random((40, 1)), rng.normal(size=40), {"basis": "cosine", "domain": (0, 1)}
    terms = SeriesFeatures(degree=12, **basis).fit_transform(x)[:, 1:]
    kernel, ones = (terms / np.arange(1, 13) ** 4) @ terms.T, np.ones((40, 1))
    bordered = np.block([[kernel + 40 * 0.01 * np.eye(40), ones], [ones.T, 0]])
    expected = np.c_[kernel, ones] @ np.linalg.solve(bordered, np.r_[y, 0])
    model = SeriesRegressor(degree=12, smoothing=0.01, smoothing_order=2, bound=None, **basis)
    assert_allclose(model.fit(x, y).predict(x), expected, rtol=0, atol=1e-12)
