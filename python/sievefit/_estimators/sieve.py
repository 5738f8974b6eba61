"""The front door: the solvers, picked or combined by held-out risk."""

from collections.abc import Sequence
from typing import Any

from sievefit._estimators.base import Bound, Seed
from sievefit._estimators.constraints import Constraints
from sievefit._estimators.greedy import BudgetedRegressor
from sievefit._tables.learner import Periodic
from sievefit._tables.training import Training


class SieveRegressor(BudgetedRegressor):
    """The best model for a table, with nothing to tune.

    It tries the linear, series and greedy models, and kernel ridge on small tables; spends its time
    on those that held-out risk favours; and averages them where that helps. Where it clearly
    helps, it adds a rough kernel, which stores the training rows. The parameters are those of
    `GreedyRegressor`, but for `n_members` and `penalty`.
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
            return {each["solver"]: each["weight"] for each in tried}

        return self._per_output(weights)
