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
from sievefit.kernels import Array, _points
from sievefit.theory._inputs import squared_error, vector

_MOST_STEPS = 2**22
_MOST_SUPPORTS = 200_000


@dataclass(frozen=True)
class Steps:
    """A run of the relaxed greedy algorithm. All but `coef` have an entry for each step."""

    atoms: NDArray[np.intp]
    signs: Array
    risks: Array
    """The squared distance to the target."""
    gaps: Array
    """A bound on how far the risk lies above that of `hull_projection`."""
    coef: Array
    """Of each atom, after the last step."""


@dataclass(frozen=True)
class Combination:
    coef: Array
    """Of each atom."""
    risk: float


@dataclass(frozen=True)
class Choice:
    level: int
    """Counted from one."""
    model: Any
    risks: Array
    penalties: Array


def _problem(atoms: ArrayLike, target: ArrayLike) -> tuple[Array, Array]:
    """The atoms and the target, scaled so that plain inner products are means."""
    matrix = _points(atoms, "atoms")
    root = math.sqrt(len(matrix))
    return matrix / root, vector(target, "target", len(matrix)) / root


def relaxed_greedy(atoms: ArrayLike, target: ArrayLike, steps: int, theta: float = 2.0) -> Steps:
    """RGA(theta): from zero, step n moves a share ``theta / (n + theta)`` of the way to the signed
    atom that correlates best with the residual. Ties go to the first atom, and to plus."""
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


def hull_projection(atoms: ArrayLike, target: ArrayLike, budget: float = 1.0) -> Combination:
    """The least-squares combination of all atoms with ``sum(abs(coef)) <= budget``."""
    budget = _checks.positive("budget", budget)
    found = _project(*_reduced(atoms, target, budget))
    return Combination(budget * found.coef, found.risk)


def exact_estimator(
    atoms: ArrayLike, target: ArrayLike, level: int, budget: float = 1.0
) -> Combination:
    """The least-squares combination of `level` atoms with ``sum(abs(coef)) <= budget``: one level
    of the paper's estimator (3.3). It tries every support, and refuses more than 200,000."""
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
    """The rule of Theorem 1.2: the j-th model scores its mean squared error on the m training rows
    plus ``penalty * j * ln(m) / m``, and the least score wins; on a tie, the first.

    `models` are fitted estimators or functions of X. At most m are drawn, and none once the penalty
    alone reaches the best score, so a generator may fit them on demand.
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
