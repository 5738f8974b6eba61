import numpy as np
import pytest
from scipy.stats import qmc
from sklearn.gaussian_process import kernels as peers

from sievefit import kernels

WIDTH = np.array([0.3, 1.0, 2.0])


@pytest.mark.parametrize(
    ("kernel", "formula", "coordinates"),
    [
        (kernels.Gaussian(WIDTH), peers.RBF(WIDTH), 3),
        *[(kernels.Matern(WIDTH, nu=nu), peers.Matern(WIDTH, nu=nu), 3) for nu in (0.5, 1.5, 2.5)],
        (kernels.Heaviside(), lambda x, u: (x[:, None] >= u).all(axis=2), 3),
        (kernels.Ridge(WIDTH), lambda x, u: np.tanh(u[:, 0] + x / WIDTH @ u[:, 1:].T), 4),
        (kernels.Custom(lambda x, u: x[:, :1] > u.T), lambda x, u: x[:, :1] > u.T, 1),
    ],
)
def test_values_match_the_formula(kernel, formula, coordinates):
    rng = np.random.default_rng(0)
    x, u = rng.normal(size=(150, 3)).round(1), rng.normal(size=(45, coordinates)).round(1)
    np.testing.assert_allclose(kernel(x, u), formula(x, u), atol=1e-14)
    assert np.isfinite(kernel([[1e308, -1e308, 1e308]], u)).all()


def test_a_large_offset_costs_no_digits():
    x, kernel = np.arange(9.0) / 8, kernels.Gaussian(0.3)
    np.testing.assert_array_equal(kernel(x + 2**40, x + 2**40), kernel(x, x))


def test_grids_are_midpoints_with_as_many_on_each_axis():
    expected = [[0.25, 1], [0.25, 3], [0.75, 1], [0.75, 3]]
    assert kernels.grid_net([(0, 1), (0, 4)], 8).tolist() == expected
    assert [len(kernels.grid_net([(0, 1)] * 3, n)) for n in (999, 1000)] == [729, 1000]


@pytest.mark.parametrize("build", [kernels.dyadic_net, kernels.low_discrepancy_net])
def test_nested_nets_hold_the_smaller_ones(build):
    small, large = ({*map(tuple, build([(0, 1), (2, 5)], size))} for size in (20, 300))
    assert 9 <= len(small) <= 20
    assert small < large


def test_the_low_discrepancy_net_beats_random_points():
    random = np.random.default_rng(0).random((500, 5))
    ours = kernels.low_discrepancy_net([(0, 1)] * 5, 500)
    assert qmc.discrepancy(ours) < qmc.discrepancy(random) / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.Gaussian(0), "width must be"),
        (lambda: kernels.Gaussian(1, box=(1, 0)), "box must be"),
        (lambda: kernels.Matern(nu=2), "nu must be"),
        (lambda: kernels.Custom("rbf"), "callable"),
        (lambda: kernels.Gaussian()([0], [0]), "needs a width"),
        (lambda: kernels.Ridge(1)([0], [0]), "need 2 coordinates"),
        (lambda: kernels.grid_net((0, 1), 10**12), "1000000000000 atoms.*limit.*lower"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
