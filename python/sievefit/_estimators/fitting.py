"""What all the estimators share in fitting: parameters and data on their way to the core."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state

from sievefit import _checks, _sievefit
from sievefit._estimators.progress import progress_bar
from sievefit._files.fitted import Fitted
from sievefit._files.parameters import Unsaved
from sievefit._tables.batches import (
    Layout,
    Progress,
    Stream,
    StreamSource,
    is_stream,
    training_from,
)
from sievefit._tables.columns import Columns, as_frame
from sievefit._tables.training import Training, in_memory

Bound: TypeAlias = str | float | tuple[float | None, float | None] | Callable[[float], float] | None
Seed: TypeAlias = int | np.random.RandomState | None


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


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


class FittingRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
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

    def _reads_raw_columns(self) -> bool:
        """Whether the model meets X as it is, which must then hold only numbers."""
        return self._is_literal()

    def _reads_rows_once(self) -> bool:
        """Whether the fit makes one pass for each output, so that an iterator will do."""
        return False

    def _learn_columns(self, X: Any) -> Columns:
        categorical = getattr(self, "categorical_features", None)
        columns = Columns.learn(X, categorical, getattr(self, "periodic", None))
        if self._reads_raw_columns() and "category" in columns.kinds:
            name = columns.names[columns.kinds.index("category")]
            reader = "a literal fit" if self._is_literal() else "this kernel"
            raise ValueError(f"column {name!r} is a category; {reader} takes only numbers")
        return columns

    def _jobs(self) -> int | None:
        if self.n_jobs == 0:
            raise ValueError("n_jobs must not be 0; use None or -1 for all allowed cores")
        return None if self.n_jobs is None else _checks.integer("n_jobs", self.n_jobs, -(2**31))

    def _task(self, training: Training, output: int) -> dict[str, Any]:
        """The core's `Task` for one output."""
        automatic = isinstance(self.bound, str) and self.bound == "auto"
        if isinstance(self.bound, Unsaved):
            self.bound()
        return {
            "schema": {
                "columns": training.columns.described(),
                "target": training.outputs[output],
                "missing": not self._reads_raw_columns(),
            },
            "split": training.split,
            "loss": "squared",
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

    def _training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, progress: Progress | None
    ) -> Training:
        owner = type(self).__name__
        if is_dask(X):
            from sievefit._tables import dask as _dask

            layout, first, batches = _dask.partitions(X, y, sample_weight, groups)
            return training_from(
                first,
                layout,
                self.cv,
                self._learn_columns,
                owner,
                lambda reader, codes: _dask.DaskSource(batches, reader, codes, progress),
            )
        if is_stream(X, y):
            layout = Layout(y, sample_weight, groups)
            stream, jobs = Stream(X), self._jobs()
            if not self._reads_rows_once():
                stream.require_rereading()
            training = training_from(
                stream.first(),
                layout,
                self.cv,
                self._learn_columns,
                owner,
                lambda reader, codes: StreamSource(stream, reader, codes, jobs, progress),
            )
            if len(training.outputs) > 1:
                stream.require_rereading()
            return training
        if isinstance(y, str) and as_frame(X) is not None:
            X, y, sample_weight, groups = Layout(y, sample_weight, groups).parts(X)
        return in_memory(X, y, sample_weight, groups, self.cv, self._learn_columns(X), owner)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the model.

        Parameters
        ----------
        X : array or data frame of shape (rows, columns)
            Or data too large for memory: a Parquet path, a pyarrow dataset, a Dask collection, or
            any iterable of batches that can be read again. A batch is a data frame, or a tuple
            ``(X, y)`` that may go on with weights and groups.
        y : array or data frame of shape (rows,) or (rows, outputs)
            Or the name of a column of X; in files and batches, also a list of names.
        sample_weight : array of shape (rows,), optional
            Weight 2 equals the row twice, and weight 0 no row. A name, if y is.
        groups : array of shape (rows,), optional
            Rows of one group are held out together. A name, if y is.
        """
        jobs = self._jobs()
        with progress_bar(type(self).__name__, self.verbose) as progress:
            training = self._training(X, y, sample_weight, groups, progress)
            solver = self._solver(training)
            results = [
                _sievefit.fit(training.rows(k), self._task(training, k), solver, jobs, progress)
                for k in range(len(training.outputs))
            ]
        return self._adopt(training, results)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._reads_raw_columns()
        return tags
