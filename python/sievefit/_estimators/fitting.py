"""What all the estimators share in fitting: parameters and data on their way to the core."""

import math
import time
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from sievefit import _checks, _sievefit
from sievefit._estimators.progress import progress_bar
from sievefit._files.fitted import Fitted
from sievefit._files.parameters import Unsaved
from sievefit._tables import sparse
from sievefit._tables.batches import (
    Layout,
    Progress,
    StreamSource,
    is_stream,
    named_parts,
    training_from,
)
from sievefit._tables.columns import Columns
from sievefit._tables.containers import as_table
from sievefit._tables.learner import Learner, ReadingChanged, Wishes, known_codes
from sievefit._tables.stream import Stream
from sievefit._tables.targets import Labels
from sievefit._tables.totals import refuse_totals
from sievefit._tables.training import Target, Training, in_memory, targets

Bound: TypeAlias = str | float | tuple[float | None, float | None] | Callable[[float], float] | None
Seed: TypeAlias = int | np.random.RandomState | None
Results: TypeAlias = list[tuple[_sievefit.Model, dict[str, Any]]]
"""Each output's model and report."""


def is_dask(X: Any) -> bool:
    """Not so an xarray or another wrapper, which has Dask's protocol but not its partitions."""
    return hasattr(type(X), "__dask_graph__") and type(X).__module__.startswith("dask")


def interval_of(bound: Any) -> tuple[float, float]:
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


def _named_columns(training: Training, models: list[_sievefit.Model]) -> Columns:
    """The columns, with the names of the levels that the models know."""
    columns = training.columns
    if not (isinstance(training.reader, Learner) and columns.has_levels):
        return columns
    return training.reader.named(known_codes(model.state() for model in models))


def with_less_time(settings: dict[str, Any], spent: float) -> dict[str, Any]:
    """A solver's settings, with some of any `max_time` among them already spent."""
    less = {k: with_less_time(v, spent) if isinstance(v, dict) else v for k, v in settings.items()}
    if settings.get("max_time") is not None:
        less["max_time"] = max(settings["max_time"] - spent, 1e-9)
    return less


class FittingEstimator(BaseEstimator):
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

    def _target(self, X: Any, y: Any) -> Target:
        return targets

    def _wishes(self) -> Wishes:
        reader = "a literal fit" if self._is_literal() else "this kernel"
        return Wishes(
            getattr(self, "categorical_features", None),
            getattr(self, "periodic", None),
            reader if self._reads_raw_columns() else None,
        )

    def _learn_columns(self, X: Any) -> Columns:
        return Learner(as_table(X), self._wishes(), type(self).__name__, is_all=True).columns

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
                "columns": training.columns.with_clocks(),
                "target": training.outputs[output],
                "missing": not self._reads_raw_columns(),
            },
            "split": training.split,
            "loss": "squared",
            "bound": "auto" if automatic else {"range": interval_of(self.bound)},
            "seed": int(check_random_state(self.random_state).randint(2**31)),
            "memory": int(get_config()["working_memory"] * 2**20),
        }

    def _fitted_state(self, training: Training, results: Results) -> Fitted:
        models, reports = [model for model, _ in results], [report for _, report in results]
        if callable(self.bound):
            rows = reports[0]["weight" if self._is_literal() else "rows"]
            models = [model.truncated(interval_of(float(self.bound(rows)))) for model in models]
        columns = _named_columns(training, models)
        for details in (report["details"] for report in reports if "widths" in report["details"]):
            details["widths"] = details["widths"][: len(columns.names)]
        return Fitted(columns, training.outputs, training.flat, models, reports)

    def _adopt(self, training: Training, results: Results) -> Self:
        """Makes the core's models and reports this estimator's fitted state."""
        self._fitted = self._fitted_state(training, results)
        return self

    def _training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, progress: Progress | None
    ) -> Training:
        owner, wishes, jobs = type(self).__name__, self._wishes(), self._jobs()
        target = self._target(X, y)
        if is_dask(X):
            from sievefit._tables import dask as _dask

            layout, first, batches = _dask.partitions(X, y, sample_weight, groups)
            return training_from(
                first,
                layout,
                self.cv,
                wishes,
                owner,
                target,
                lambda reader, learner: _dask.DaskSource(batches, reader, learner, progress),
            )
        if is_stream(X, y):
            layout = Layout(y, sample_weight, groups)
            stream = Stream(X)
            if not self._reads_rows_once():
                stream.require_rereading()
            training = training_from(
                stream.first(),
                layout,
                self.cv,
                wishes,
                owner,
                target,
                lambda reader, learner: StreamSource(stream, reader, learner, jobs, progress),
            )
            if len(training.outputs) > 1:
                stream.require_rereading()
            return training
        X, y, sample_weight, groups = named_parts(X, y, sample_weight, groups)
        table = as_table(sparse.stand_in(X) if issparse(X) else X)
        learner = Learner(table, wishes, owner, is_all=True)
        rows = X if issparse(X) else table
        training = in_memory(rows, y, sample_weight, groups, self.cv, learner, owner, jobs, target)
        if not (issparse(X) or isinstance(target, Labels)):
            x, _, weights, _ = training.rows(0)
            if weights is None or weights[-1, 0] > 0:
                refuse_totals(training.columns, x, targets(y).matrix)
        return training

    def _fit_outputs(self, training: Training, start: float, progress: Progress | None) -> Results:
        outputs, jobs = len(training.outputs), self._jobs()
        solver = with_less_time(self._solver(training), (time.monotonic() - start) / outputs)
        if series := solver.get("series"):
            # The user states these for their own columns, and not for any second readings.
            for key in ("basis", "domain"):
                series[key] += [None] * (len(training.columns.sources) - len(series[key]))
        return [
            _sievefit.fit(training.rows(k), self._task(training, k), solver, jobs, progress)
            for k in range(outputs)
        ]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, columns)
            It may hold text, dates and missing values. Or data too large for memory: a Parquet
            path, a pyarrow dataset, a Dask collection, or any iterable of batches that can be read
            again. A batch is a data frame, or a tuple ``(X, y)`` that may go on with weights and
            groups.
        y : array or data frame of shape (rows,) or (rows, outputs)
            Or the name of a column of X; in files and batches, also a list of names.
        sample_weight : array of shape (rows,), optional
            Weight 2 equals the row twice, and weight 0 no row. A name, if y is.
        groups : array of shape (rows,), optional
            Rows of one group are held out together, so that the model and its intervals suit new
            groups. With a single group, single rows are held out. A name, if y is.

        Returns
        -------
        self
        """
        start = time.monotonic()
        with progress_bar(type(self).__name__, self.verbose) as progress:
            training = self._training(X, y, sample_weight, groups, progress)
            try:
                results = self._fit_outputs(training, start, progress)
            except ReadingChanged:
                results = self._fit_outputs(training, start, progress)
        return self._adopt(training, results)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._reads_raw_columns()
        tags.input_tags.sparse = True
        return tags
