"""Simulations of one estimator on one distribution.

In each, `estimator` is a scikit-learn regressor, or a function of X and y that returns a fitted
model or function. ``sample(m, rng)`` draws X and y, and ``truth(X)`` is the regression function.
The error is measured on `n_test` fresh rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from sievefit import _checks
from sievefit.kernels import Array
from sievefit.theory._inputs import squared_error

Sampler: TypeAlias = Callable[[int, np.random.Generator], tuple[Any, Any]]
Truth: TypeAlias = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Rate:
    sizes: NDArray[np.intp]
    errors: Array
    """Squared, with a row for each size and a column for each repeat."""
    slope: float
    """Of the logarithm of the mean squared error against that of the size."""


def _errors(
    experiment: tuple[Any, Sampler, Truth],
    sizes: Sequence[int],
    repeats: int,
    n_test: int,
    seed: Any,
) -> Array:
    (estimator, sample, truth), rng = experiment, np.random.default_rng(seed)
    test = sample(_checks.integer("n_test", n_test), rng)[0]
    target = truth(test)

    def error(m: int) -> float:
        fit = clone(estimator).fit if hasattr(estimator, "fit") else estimator
        return squared_error(fit(*sample(m, rng)), test, target)

    each = range(_checks.integer("repeats", repeats))
    return np.array([[error(_checks.integer("m", m)) for _ in each] for m in sizes])


def convergence_rate(
    estimator: Any,
    sample: Sampler,
    truth: Truth,
    sizes: Sequence[int],
    *,
    repeats: int = 10,
    n_test: int = 4000,
    random_state: int | np.random.Generator | None = 0,
) -> Rate:
    """The squared error at each sample size, and the power of the size that fits it."""
    if len(set(sizes)) < 2:
        raise ValueError("a rate needs at least two different sizes")
    errors = _errors((estimator, sample, truth), sizes, repeats, n_test, random_state)
    slope = np.polyfit(np.log(sizes), np.log(errors.mean(axis=1)), 1)[0]
    return Rate(np.array(sizes), errors, float(slope))


def accuracy_confidence(
    estimator: Any,
    sample: Sampler,
    truth: Truth,
    m: int,
    eta: ArrayLike,
    *,
    repeats: int = 200,
    n_test: int = 4000,
    random_state: int | np.random.Generator | None = 0,
) -> Array:
    """For each `eta`, the share of fits to m rows whose root mean squared error is at least that.

    The paper's function takes the best estimator on the worst distribution, so this is neither an
    upper nor a lower bound on it.
    """
    errors = np.sqrt(_errors((estimator, sample, truth), [m], repeats, n_test, random_state)[0])
    return np.asarray(np.mean(errors >= np.asarray(eta, dtype=float)[..., None], axis=-1))
