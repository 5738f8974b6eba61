"""The schedules of Popinski (2001), and a trigonometric series as a neural network."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sievefit import _checks
from sievefit._estimators.series import SeriesRegressor
from sievefit._estimators.series_basis import root_volume
from sievefit.kernels import Array

_MOST_UNITS = 10**7


def _power(n: float, exponent: float) -> int:
    # The allowance keeps an exact root, such as that of 1000 ** (1 / 3), from rounding up.
    return math.ceil(math.pow(_checks.positive("n", n), exponent) * (1 - 1e-12))


def n_terms_uniform(n: float, alpha: float) -> int:
    """N(n) of Corollary 3.1: ``ceil(n ** (1 / (1 + 2 * alpha)))``.

    Parameters
    ----------
    n : float
        The number of rows.
    alpha : float
        N terms approximate the target uniformly to O(N ** -alpha). With s derivatives in d columns,
        alpha is s / d.

    Returns
    -------
    int
    """
    return _power(n, 1 / (1 + 2 * _checks.positive("alpha", alpha)))


def n_terms_mean_square(n: float, alpha: float) -> int:
    """N(n) of Corollary 3.2, which needs a bounded density: ``ceil(n ** (1 / (1 + alpha)))``.

    Parameters
    ----------
    n : float
        The number of rows.
    alpha : float
        N terms approximate the target in the L2 norm to O(N ** -alpha).

    Returns
    -------
    int
    """
    return _power(n, 1 / (1 + _checks.positive("alpha", alpha)))


def n_terms_consistent(n: float, power: float = 0.5) -> int:
    """N(n) for Theorem 4.1, which needs only a bounded y: ``ceil(n ** power)``.

    Parameters
    ----------
    n : float
        The number of rows.
    power : float, default=0.5
        Between 0 and 1.

    Returns
    -------
    int
    """
    if _checks.positive("power", power) >= 1:
        raise ValueError(f"power must be below 1, not {power!r}")
    return _power(n, power)


@dataclass(frozen=True)
class TruncationSchedule:
    """``B_n = scale * log(n + e) ** (1 / 4)``, for an estimator's `bound`.

    Parameters
    ----------
    scale : float
        If it is fixed and at least sup |f|, the schedule suits both corollaries and Theorem 4.1.

    Examples
    --------
    >>> from sievefit import theory
    >>> round(theory.TruncationSchedule(scale=1)(1000), 2)
    1.62
    """

    scale: float

    def __call__(self, n: float) -> float:
        """The bound B_n.

        Parameters
        ----------
        n : float
            The number of rows.

        Returns
        -------
        float
        """
        return _checks.positive("scale", self.scale) * math.sqrt(math.sqrt(math.log(n + math.e)))


def cosine_squasher(t: Any) -> Array:
    """The sigmoid ``(1 + sin(clip(t, -pi / 2, pi / 2))) / 2`` of Gallant and White.

    Parameters
    ----------
    t : float or array

    Returns
    -------
    array of the shape of `t`
    """
    return np.asarray((1 + np.sin(np.clip(t, -np.pi / 2, np.pi / 2))) / 2, dtype=np.float64)


@dataclass(frozen=True)
class SquasherNetwork:
    """A network of one hidden layer: the result of `squasher_network`.

    It is ``clip(intercept + cosine_squasher(X @ weights + biases) @ output_weights, *bound)``.

    Attributes
    ----------
    weights : array of shape (columns, units)
    biases, output_weights : array of shape (units,)
    intercept : float
    bound : (low, high)

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import SeriesRegressor, theory
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> fit = SeriesRegressor(basis="trig", degree=2, smoothing=0).fit(X, np.sin(6 * X[:, 0]))
    >>> np.allclose(theory.squasher_network(fit).predict(X), fit.predict(X))
    True
    """

    weights: Array
    biases: Array
    output_weights: Array
    intercept: float
    bound: tuple[float, float]

    def predict(self, X: Any) -> Array:
        """The network's output.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows,)
        """
        hidden = cosine_squasher(np.asarray(X, dtype=np.float64) @ self.weights + self.biases)
        return np.clip(self.intercept + hidden @ self.output_weights, *self.bound)


def _waves(indices: NDArray[np.int64], coefficients: Array) -> dict[tuple[int, ...], complex]:
    """The series as the real part of ``sum(amplitude * exp(1j * k @ angles))``, by k."""
    waves: dict[tuple[int, ...], complex] = {}
    for orders, coefficient in zip(indices.tolist(), coefficients.tolist(), strict=True):
        parts: list[tuple[tuple[int, ...], complex]] = [((), coefficient)]
        for order in orders:
            k, half = (order + 1) // 2, (1 if order % 2 else -1j) / math.sqrt(2)
            factors = [(k, half), (-k, half.conjugate())] if order else [(0, 1 + 0j)]
            parts = [((*ks, k), a * b) for ks, a in parts for k, b in factors]
        for ks, amplitude in parts:
            mirror = tuple(-k for k in ks)
            key, value = (ks, amplitude) if ks >= mirror else (mirror, amplitude.conjugate())
            waves[key] = waves.get(key, 0) + value
    return waves


def squasher_network(estimator: SeriesRegressor) -> SquasherNetwork:
    """The network of one hidden layer that equals a trigonometric fit on its `domain_`.

    Each wave is ``cos(t) = 1 - 2 * sum((-1)**i * cosine_squasher(t - (i + 1/2) * pi))`` over
    i < J, which holds for t in [0, J * pi].

    Parameters
    ----------
    estimator : SeriesRegressor
        Fitted to one output, with ``basis="trig"`` and only numbers.

    Returns
    -------
    SquasherNetwork
    """
    if not estimator._state.flat:
        raise ValueError("the network form needs a fit to a y of one dimension")
    if set(estimator.basis_) != {"trig"}:
        raise ValueError('the network form needs basis="trig", and numbers in every column')
    indices, domain = estimator.indices_, estimator.domain_
    if (units := 2 * int(indices.sum())) > _MOST_UNITS:
        raise ValueError(
            f"the network needs up to {units} units, and the limit is {_MOST_UNITS}; "
            "lower the degree"
        )
    waves = _waves(indices, estimator.coef_ / root_volume(domain))
    intercept = waves.pop((0,) * len(domain)).real
    weights: list[Array] = []
    biases: list[float] = []
    outputs: list[float] = []
    for ks, amplitude in waves.items():
        slope = 2 * np.pi * np.array(ks) / (domain[:, 1] - domain[:, 0])
        # Whole turns are added so that t starts in [0, 2 pi) at its lowest corner of the box.
        start = np.angle(amplitude) % (2 * np.pi)
        shift = start - 2 * np.pi * sum(k for k in ks if k < 0) - slope @ domain[:, 0]
        intercept += abs(amplitude)
        for i in range(math.ceil(start / np.pi) + 2 * sum(map(abs, ks))):
            weights.append(slope)
            biases.append(shift - (i + 0.5) * np.pi)
            outputs.append(-2 * (-1) ** i * abs(amplitude))
    low, high = estimator._state.views[0]["bound"]
    matrix = np.array(weights).reshape(-1, len(domain)).T
    return SquasherNetwork(matrix, np.array(biases), np.array(outputs), intercept, (low, high))
