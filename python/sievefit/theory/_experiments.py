"""Simulations of one estimator on one distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from sievefit import _checks
from sievefit._docstrings import shared_entries
from sievefit.kernels import Array
from sievefit.theory._inputs import squared_error

Sampler: TypeAlias = Callable[[int, np.random.Generator], tuple[Any, Any]]
Truth: TypeAlias = Callable[[Any], ArrayLike]


@dataclass(frozen=True)
class Rate:
    """The result of `convergence_rate`.

    Attributes
    ----------
    sizes : array of shape (sizes,)
        The numbers of rows.
    errors : array of shape (sizes, repeats)
        The squared errors.
    slope : float
        Of the logarithm of the mean squared error against that of the size.

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import theory
    >>> def sample(m, rng):
    ...     return rng.random((m, 1)), rng.normal(size=m)
    >>> def fit_mean(X, y):
    ...     return lambda X: np.full(len(X), y.mean())
    >>> rate = theory.convergence_rate(fit_mean, sample, lambda X: 0 * X, [10, 1000], repeats=50)
    >>> round(rate.slope)
    -1
    """

    sizes: NDArray[np.intp]
    errors: Array
    slope: float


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


@shared_entries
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
    """The squared error at each sample size, and the power of the size that fits it.

    Parameters
    ----------
    $experiment
    sizes : list of int
        The numbers of rows; at least two.
    $repeats

    Returns
    -------
    Rate
    """
    if len(set(sizes)) < 2:
        raise ValueError("a rate needs at least two different sizes")
    errors = _errors((estimator, sample, truth), sizes, repeats, n_test, random_state)
    slope = np.polyfit(np.log(sizes), np.log(errors.mean(axis=1)), 1)[0]
    return Rate(np.array(sizes), errors, float(slope))


@shared_entries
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

    Parameters
    ----------
    $experiment
    m : int
        The rows of each fit.
    eta : float or array
        The errors to ask about.
    $repeats

    Returns
    -------
    array of the shape of `eta`
    """
    errors = np.sqrt(_errors((estimator, sample, truth), [m], repeats, n_test, random_state)[0])
    return np.asarray(np.mean(errors >= np.asarray(eta, dtype=float)[..., None], axis=-1))
