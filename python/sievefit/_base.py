"""What all the estimators share: scikit-learn's conventions around the core's fit and model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from sievefit import _checks, _sievefit
from sievefit._columns import Columns
from sievefit._training import Training, in_memory

Bound: TypeAlias = str | float | tuple[float | None, float | None] | Callable[[float], float] | None
Seed: TypeAlias = int | np.random.RandomState | None
Array: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Fitted:
    """All that a fit leaves. It is set in one step, so a failed fit changes nothing."""

    columns: Columns
    outputs: list[str]
    flat: bool
    """Whether `y` had one dimension."""
    models: list[_sievefit.Model]
    reports: list[dict[str, Any]]
    levels: list[tuple[float, str]]
    """The code and text of each level that the models know."""


def _interval(bound: Any) -> tuple[float, float]:
    if bound is None or callable(bound):
        return -math.inf, math.inf
    if isinstance(bound, tuple | list | np.ndarray) and len(bound) == 2:
        low = -math.inf if bound[0] is None else float(bound[0])
        high = math.inf if bound[1] is None else float(bound[1])
        if not (low <= high and low < math.inf and high > -math.inf):
            raise ValueError(f"bound must be (low, high) with low <= high, not {bound!r}")
        return low, high
    if isinstance(bound, str):
        raise ValueError(f'bound must be "auto", a number, a pair or None, not {bound!r}')
    size = _checks.positive("bound", bound)
    return -size, size


def _known_levels(models: list[_sievefit.Model], training: Training) -> list[tuple[float, str]]:
    if not training.codes:
        return []
    parts = (part for model in models for part in model.state()["sum"]["parts"])
    transforms = (each["transform"] for part in parts for each in part["encoder"]["inputs"])
    known = {code for each in transforms if "levels" in each for code in each["levels"]["codes"]}
    return sorted((code, str(level)) for level, code in training.codes.items() if code in known)


class BaseRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Each output gets a model of its own. A subclass says which solver fits it, and how."""

    cv: Any
    bound: Bound
    n_jobs: int | None
    random_state: Seed
    verbose: int | bool

    def _solver(self, training: Training) -> dict[str, Any]:
        """Checks the subclass's parameters, and returns them as the core's `Solver`."""
        raise NotImplementedError

    def _is_literal(self) -> bool:
        """Whether this is a paper's estimator on raw X and y, which takes only numbers."""
        return False

    def _learn_columns(self, X: Any) -> Columns:
        categorical = getattr(self, "categorical_features", None)
        columns = Columns.learn(X, categorical, getattr(self, "periodic", None))
        if self._is_literal() and "category" in columns.kinds:
            name = columns.names[columns.kinds.index("category")]
            raise ValueError(f"column {name!r} is a category; a literal fit takes only numbers")
        return columns

    def _jobs(self) -> int | None:
        if self.n_jobs == 0:
            raise ValueError("n_jobs must not be 0; use None or -1 for all allowed cores")
        return None if self.n_jobs is None else _checks.integer("n_jobs", self.n_jobs, -(2**31))

    def _task(self, training: Training, output: int) -> dict[str, Any]:
        """The core's `Task` for one output."""
        automatic = isinstance(self.bound, str) and self.bound == "auto"
        return {
            "schema": {
                "columns": training.columns.described(),
                "target": training.outputs[output],
                "missing": not self._is_literal(),
            },
            "split": training.split,
            "bound": "auto" if automatic else {"range": _interval(self.bound)},
            "seed": int(check_random_state(self.random_state).randint(2**31)),
        }

    def _adopt(
        self, training: Training, results: list[tuple[_sievefit.Model, dict[str, Any]]]
    ) -> Self:
        """Makes the core's models and reports this estimator's fitted state."""
        models, reports = [model for model, _ in results], [report for _, report in results]
        if callable(self.bound):
            rows = reports[0]["weight" if self._is_literal() else "rows"]
            models = [model.truncated(_interval(float(self.bound(rows)))) for model in models]
        levels = _known_levels(models, training)
        self._fitted = Fitted(
            training.columns, training.outputs, training.flat, models, reports, levels
        )
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the model.

        Parameters
        ----------
        X : array or data frame of shape (rows, columns)
        y : array or data frame of shape (rows,) or (rows, outputs)
        sample_weight : array of shape (rows,), optional
            Weight 2 equals the row twice, and weight 0 no row.
        groups : array of shape (rows,), optional
            Rows of one group are held out together.
        """
        columns = self._learn_columns(X)
        training = in_memory(X, y, sample_weight, groups, self.cv, columns, type(self).__name__)
        solver, jobs = self._solver(training), self._jobs()
        results = [
            _sievefit.fit(training.rows(k), self._task(training, k), solver, jobs, None)
            for k in range(len(training.outputs))
        ]
        return self._adopt(training, results)

    @property
    def _state(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted; call fit") from None

    def _each_output(self, X: Any, method: Callable[..., Array], *arguments: Any) -> Array:
        state = self._state
        x = state.columns.matrix(X, type(self).__name__)
        results = [method(model, x, *arguments, self.n_jobs) for model in state.models]
        return results[0] if state.flat else np.stack(results, axis=1)

    def predict(self, X: Any) -> Array:
        """The predictions, of shape (rows,) or (rows, outputs)."""
        return self._each_output(X, _sievefit.Model.predict)

    def gradient(self, X: Any) -> Array:
        """The derivatives of `predict`, of shape (rows, columns) or (rows, outputs, columns).

        They are in the units of X and y, with dates in seconds. A categorical column has NaN; a
        missing value, or a prediction that is truncated, has zero.
        """
        return self._each_output(X, _sievefit.Model.gradient)

    def _per_output(self, read: Callable[[dict[str, Any]], Any]) -> Any:
        """A fitted attribute from each output's report: a list if `y` had two dimensions."""
        values = [read(report) for report in self._state.reports]
        return values[0] if self._state.flat else values

    @property
    def n_features_in_(self) -> int:
        return len(self._state.columns.names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self._state.columns.named:
            raise AttributeError("X had no column names in fit")
        return np.array(self._state.columns.names, dtype=object)

    @property
    def n_terms_(self) -> int:
        """The distinct terms in all members, parts and outputs; the constant is not one."""
        return sum(model.n_terms for model in self._state.models)

    @property
    def path_(self) -> Any:
        """Risk against size, as a dictionary; a list of them if `y` had two dimensions.

        `size`, `risk` (on the training rows), `held_out_risk` and `penalty` are arrays, with NaN
        for what was not measured. `chosen` indexes them, and `stop` says why growth ended.
        """
        return self._per_output(
            lambda report: {
                key: value if key in ("chosen", "stop") else np.array(value)
                for key, value in report["path"].items()
            }
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._is_literal()
        return tags
