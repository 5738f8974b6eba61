"""The default regressor: the solvers, picked or combined by held-out risk."""

from collections.abc import Sequence
from typing import Any

from sievefit._docstrings import shared_entries
from sievefit._estimators.base import Bound, Seed
from sievefit._estimators.constraints import Constraints
from sievefit._estimators.greedy import BudgetedRegressor
from sievefit._tables.learner import Periodic
from sievefit._tables.training import Training


@shared_entries
class SieveRegressor(BudgetedRegressor):
    """Regression on any table, with nothing to tune.

    The model is a sum of simple smooth terms, whose number is chosen on rows that the fit holds
    out. It always fits a `GreedyRegressor`. Where they promise to help, it also fits a
    `SeriesRegressor` and a `KernelRidgeRegressor`, and averages them. A model that keeps a kernel
    stores training rows, and `summary` says so. With `monotonic_cst`, or a loss other than
    "squared" and "log", only the greedy model is fitted.

    If y had two dimensions, `path_` and the attributes above `n_terms_` are lists, by output.

    Parameters
    ----------
    $budget
    $periodic
    $columns
    $loss
    $cv
    $bound
    $running

    Attributes
    ----------
    weights_ : dict
        The weight in the model of each solver that was tried.
    $fitted

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import SieveRegressor
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> y = np.sin(4 * X[:, 0]) + X[:, 1]
    >>> model = SieveRegressor().fit(X, y)
    >>> model.predict([[0.5, 0.5]]).round(1)
    array([1.4])
    >>> model.predict_interval(X, level=0.9).shape
    (200, 2)
    """

    def __init__(
        self,
        *,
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
        settings = self._greedy(training)
        # Only the greedy solver can keep a constraint, or fit through a link.
        if any(settings["monotone"]) or self._power() is not None:
            return {"greedy": settings}
        return {"sieve": settings["limits"]}

    @property
    def weights_(self) -> Any:
        """The weight in the model of each solver that was tried."""

        def weights(report: dict[str, Any]) -> dict[str, float]:
            tried = report["details"].get("tried", [{"solver": "greedy", "weight": 1.0}])
            return {each["solver"]: round(each["weight"], 12) for each in tried}

        return self._per_output(weights)
