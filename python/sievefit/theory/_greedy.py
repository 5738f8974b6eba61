"""Temlyakov (2005) on a plain matrix of atoms, which has a row for each point and a column for
each atom. Norms and inner products are means over the rows."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import nnls

from sievefit import _checks, _sievefit
from sievefit._docstrings import shared_entries
from sievefit.kernels import Array, _points
from sievefit.theory._inputs import squared_error, vector

_MOST_STEPS = 2**22
_MOST_SUPPORTS = 200_000


@dataclass(frozen=True)
class Steps:
    """A run of `relaxed_greedy`.

    Attributes
    ----------
    atoms : array of shape (steps,)
        The column that each step picked.
    signs : array of shape (steps,)
        Its sign.
    risks : array of shape (steps,)
        The squared distance to the target after each step.
    gaps : array of shape (steps,)
        A bound on how far the risk lies above that of `hull_projection`.
    coef : array of shape (atoms,)
        Each atom's coefficient after the last step.

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import theory
    >>> theory.relaxed_greedy(np.eye(2), [0.6, -0.4], steps=2).atoms.tolist()
    [0, 1]
    """

    atoms: NDArray[np.intp]
    signs: Array
    risks: Array
    gaps: Array
    coef: Array


@dataclass(frozen=True)
class Combination:
    """The result of `hull_projection` or `exact_estimator`.

    Attributes
    ----------
    coef : array of shape (atoms,)
        Each atom's coefficient.
    risk : float
        The squared distance to the target.

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import theory
    >>> theory.hull_projection(np.eye(2), [1.0, 1.0]).coef.round(2).tolist()
    [0.5, 0.5]
    """

    coef: Array
    risk: float


@dataclass(frozen=True)
class Choice:
    """The result of `penalized_choice`.

    Attributes
    ----------
    level : int
        The place of the chosen model, counted from one.
    model : estimator or callable
        That model.
    risks, penalties : array
        The two parts of the score of each model that was drawn.

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import theory
    >>> x = np.linspace(0, 1, 100)
    >>> theory.penalized_choice([np.zeros_like, np.square], x, x**2).level
    2
    """

    level: int
    model: Any
    risks: Array
    penalties: Array


def _problem(atoms: ArrayLike, target: ArrayLike) -> tuple[Array, Array]:
    """The atoms and the target, scaled so that plain inner products are means."""
    matrix = _points(atoms, "atoms")
    root = math.sqrt(len(matrix))
    return matrix / root, vector(target, "target", len(matrix)) / root


@shared_entries
def relaxed_greedy(atoms: ArrayLike, target: ArrayLike, steps: int, theta: float = 2.0) -> Steps:
    """The relaxed greedy algorithm RGA(theta).

    From zero, each step moves towards the signed atom that correlates best with the residual. Ties
    go to the first atom, and to plus.

    Parameters
    ----------
    $atoms
    steps : int
    theta : float, default=2.0
        Step n moves a share ``theta / (n + theta)`` of the way.

    Returns
    -------
    Steps
    """
    matrix, h = _problem(atoms, target)
    steps = _checks.integer("steps", steps, 1, _MOST_STEPS)
    picks, *rest = _sievefit.relax(matrix, h[:, None], steps, _checks.positive("theta", theta))
    chosen, signs = zip(*picks, strict=True)
    return Steps(np.array(chosen), np.array(signs), *map(np.array, rest))


def _project(matrix: Array, h: Array) -> Combination:
    """Non-negative least squares with a row of ones finds the point of a polytope nearest to zero,
    up to a factor (Lawson and Hanson, 1974)."""
    corners = np.hstack([matrix, -matrix]) - h[:, None]
    size = np.linalg.norm(corners, axis=0).max() or 1.0
    system = np.vstack([corners / size, np.ones(corners.shape[1])])
    right = np.zeros(len(system))
    right[-1] = 1.0
    shares = nnls(system, right, maxiter=100 * corners.shape[1])[0]
    plus, minus = np.split(shares / shares.sum(), 2)
    return Combination(plus - minus, float(np.sum((matrix @ (plus - minus) - h) ** 2)))


def _reduced(atoms: ArrayLike, target: ArrayLike, budget: float) -> tuple[Array, Array]:
    """A problem with the same inner products and no more rows than it needs."""
    matrix, h = _problem(atoms, target)
    triangle = np.asarray(np.linalg.qr(np.column_stack([budget * matrix, h]), mode="r"))
    return triangle[:, :-1], triangle[:, -1]


@shared_entries
def hull_projection(atoms: ArrayLike, target: ArrayLike, budget: float = 1.0) -> Combination:
    """The least-squares combination of all atoms with ``sum(abs(coef)) <= budget``.

    Parameters
    ----------
    $atoms
    budget : float, default=1.0
        The bound on the sum of the coefficients' sizes.

    Returns
    -------
    Combination
    """
    budget = _checks.positive("budget", budget)
    found = _project(*_reduced(atoms, target, budget))
    return Combination(budget * found.coef, found.risk)


@shared_entries
def exact_estimator(
    atoms: ArrayLike, target: ArrayLike, level: int, budget: float = 1.0
) -> Combination:
    """One level of the paper's estimator (3.3): the best combination of a few atoms.

    It tries every choice of atoms, and refuses more than 200,000.

    Parameters
    ----------
    $atoms
    level : int
        The most atoms to use.
    budget : float, default=1.0
        The bound on the sum of the coefficients' sizes.

    Returns
    -------
    Combination
    """
    budget, count = _checks.positive("budget", budget), _points(atoms, "atoms").shape[1]
    size = min(_checks.integer("level", level), count)
    if (supports := math.comb(count, size)) > _MOST_SUPPORTS:
        shown = f"{supports:.3g}" if supports < 1e300 else "over 1e300"
        raise ValueError(
            f"{size} of {count} atoms make {shown} supports, too many to try (the limit is "
            f"{_MOST_SUPPORTS}); lower level, or use RelaxedGreedyRegressor"
        )
    matrix, h = _reduced(atoms, target, budget)
    every = map(list, itertools.combinations(range(count), size))
    fits = ((support, _project(matrix[:, support], h)) for support in every)
    support, best = min(fits, key=lambda fit: fit[1].risk)
    coef = np.zeros(count)
    coef[support] = budget * best.coef
    return Combination(coef, best.risk)


def penalized_choice(models: Iterable[Any], X: Any, y: ArrayLike, penalty: float = 1.0) -> Choice:
    """Chooses among models by the rule of Theorem 1.2.

    The j-th model scores its mean squared error on the m training rows plus
    ``penalty * j * ln(m) / m``. The least score wins; on a tie, the first.

    Parameters
    ----------
    models : iterable of fitted estimators or functions of X
        At most m are drawn, and none once the penalty alone reaches the best score, so a generator
        may fit them on demand.
    X, y : arrays
        The training rows.
    penalty : float, default=1.0
        A, in the units of y squared.

    Returns
    -------
    Choice
    """
    m = len(vector(y, "y", len(X)))
    unit = _checks.positive("penalty", penalty, or_zero=True) * math.log(m) / m
    risks: list[float] = []
    score, level, chosen = math.inf, 0, None
    for j, model in enumerate(itertools.islice(models, m), start=1):
        risks.append(squared_error(model, X, y))
        if j == 1 or risks[-1] + j * unit < score:
            score, level, chosen = risks[-1] + j * unit, j, model
        if (j + 1) * unit >= score:
            break
    if not risks:
        raise ValueError("models is empty")
    return Choice(level, chosen, np.array(risks), unit * np.arange(1.0, len(risks) + 1))
