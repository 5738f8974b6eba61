"""The greedy estimator: a sparse kernel expansion on a refined net."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from sievefit import _checks, _sievefit
from sievefit._docstrings import shared_entries
from sievefit._estimators.base import BaseRegressor, Bound, Seed
from sievefit._estimators.constraints import Constraints, directions
from sievefit._estimators.fitting import Results, interval_of
from sievefit._files.fitted import Fitted
from sievefit._tables.batches import Progress
from sievefit._tables.learner import Periodic
from sievefit._tables.targets import Amounts
from sievefit._tables.training import Target, Training, targets

_LOSSES = ("squared", "huber", "log", "poisson", "gamma", "tweedie")

_MOST_EFFORT = 100


class Budgeted:
    """An estimator for any table, whose size and time can be capped."""

    max_terms: int | None
    max_time: float | None
    effort: float
    monotonic_cst: Constraints
    _tuning: Mapping[str, Any] = MappingProxyType({})
    """Overrides of the greedy solver's constants, for benchmarks that sweep them."""

    def _limits(self, training: Training) -> dict[str, Any]:
        """The core's `Limits`. The outputs share the caps equally."""
        outputs = len(training.outputs)
        terms, time = self.max_terms, self.max_time
        if (effort := _checks.positive("effort", self.effort)) > _MOST_EFFORT:
            raise ValueError(f"effort must be at most {_MOST_EFFORT}, not {self.effort!r}")
        return {
            "max_terms": None if terms is None else _checks.integer("max_terms", terms) // outputs,
            "max_time": None if time is None else _checks.positive("max_time", time) / outputs,
            "effort": effort,
        }

    def _greedy(self, training: Training) -> dict[str, Any]:
        """The core's settings of the greedy solver."""
        return {
            "limits": self._limits(training),
            "monotone": directions(self.monotonic_cst, training.columns),
            "tuning": dict(self._tuning),
        }


class BudgetedRegressor(Budgeted, BaseRegressor):
    """Such a regressor, which also has a choice of losses."""

    loss: str
    tweedie_power: float

    def _power(self) -> float | None:
        """That of the loss, if it is one of Tweedie's family."""
        if _checks.choice("loss", self.loss, _LOSSES) != "tweedie":
            return {"poisson": 1.0, "gamma": 2.0}.get(self.loss)
        power = _checks.positive("tweedie_power", self.tweedie_power)
        if not 1 <= power <= 2:
            raise ValueError(f"tweedie_power must be from 1 to 2, not {self.tweedie_power!r}")
        return power

    def _target(self, X: Any, y: Any) -> Target:
        if (power := self._power()) is not None:
            return Amounts(self.loss, allows_zero=power < 2)
        return Amounts(self.loss, allows_zero=False) if self.loss == "log" else targets

    def _task(self, training: Training, output: int) -> dict[str, Any]:
        task, power = super()._task(training, output), self._power()
        if isinstance(training.target, Amounts) and task["bound"] != "auto":
            low, high = task["bound"]["range"]
            if high <= 0:
                raise ValueError(f'loss="{self.loss}" predicts above 0, so bound must reach there')
            if self.loss == "log":
                task["bound"] = {"range": (math.log(low) if low > 0 else -math.inf, math.log(high))}
        if power is not None:
            return task | {"loss": {"tweedie": power}}
        return task | {"loss": "huber" if self.loss == "huber" else "squared"}

    def _may_share(self, training: Training) -> bool:
        """Caps, constraints and forecasts belong to each output, which is then fitted apart."""
        own = self.max_terms, self.max_time, self.monotonic_cst, getattr(self, "penalty", None)
        return (
            len(training.outputs) > 1
            and self.loss in ("squared", "log")
            and all(each is None for each in own)
            and training.split != "blocks"
            and "time" not in training.columns.kinds
        )

    def _fit_outputs(self, training: Training, start: float, progress: Progress | None) -> Results:
        if self._may_share(training) and (rows := training.joined()) is not None:
            task, solver = self._task(training, 0), self._solver(training)
            settings, count = solver.get("greedy", self._greedy(training)), len(training.outputs)
            shared = _sievefit.fit_together(
                rows, task, count, solver, settings, self._jobs(), progress
            )
            if shared is not None:
                return shared
        return super()._fit_outputs(training, start, progress)

    def _fitted_state(self, training: Training, results: Results) -> Fitted:
        if self.loss == "log":
            results = [(model.exponentiated(), report) for model, report in results]
            if not isinstance(self.bound, str):
                # The exponential of a logarithm may miss the user's number by a rounding.
                bound = interval_of(self.bound)
                results = [(model.truncated(bound), report) for model, report in results]
        return super()._fitted_state(training, results)


@shared_entries
class GreedyRegressor(BudgetedRegressor):
    """A constant, a linear part, and a sum of atoms: Gaussian bumps, tanh ridges and soft gates.

    Each round draws candidate atoms, fits them to the residual by gradient steps, adds the best by
    orthogonal least squares, and then adjusts all atoms together. Held-out rows pick the size.
    Several such models, called members, are averaged. The model stores no training rows.

    If y had two dimensions, `path_` is a list, by output.

    Parameters
    ----------
    n_members : int, optional
        The models to average, up to 100. By default 20 under 600 rows, falling to 2 from 20,000.
    penalty : float, optional
        A, in the units of y squared. When given, the size j minimises the training risk plus
        ``A * j * ln(m) / m`` on m rows, in place of the held-out risk; by default with one member.
    $budget
    $periodic
    $columns
    $loss
    $cv
    $bound
    $running

    Attributes
    ----------
    $fitted

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import GreedyRegressor
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> y = np.sin(4 * X[:, 0]) + X[:, 1]
    >>> model = GreedyRegressor(max_terms=20).fit(X, y)
    >>> model.n_terms_ <= 20 and model.score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        *,
        n_members: int | None = None,
        penalty: float | None = None,
        effort: float = 1.0,
        max_terms: int | None = None,
        max_time: float | None = None,
        periodic: Periodic = None,
        categorical_features: Sequence[int | str] | None = None,
        monotonic_cst: Constraints = None,
        loss: str = "squared",
        tweedie_power: float = 1.5,
        cv: Any = "auto",
        bound: Bound = "auto",
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int | bool = False,
    ) -> None:
        self.n_members = n_members
        self.penalty = penalty
        self.effort = effort
        self.max_terms = max_terms
        self.max_time = max_time
        self.periodic = periodic
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.loss = loss
        self.tweedie_power = tweedie_power
        self.cv = cv
        self.bound = bound
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _solver(self, training: Training) -> dict[str, Any]:
        members, penalty = self.n_members, self.penalty
        settings = self._greedy(training) | {
            "members": None if members is None else _checks.integer("n_members", members, 1, 100),
            "penalty": None
            if penalty is None
            else _checks.positive("penalty", penalty, or_zero=True),
        }
        return {"greedy": settings}
