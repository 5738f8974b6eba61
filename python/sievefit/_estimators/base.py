"""What all the estimators offer once fitted."""

import os
import shutil
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from sievefit._estimators.fitting import Bound, FittingRegressor, Seed, is_dask
from sievefit._explain import effects as _effects
from sievefit._explain import summary as _summary
from sievefit._explain import terms as _terms
from sievefit._files import container as _container
from sievefit._files import parameters as _parameters
from sievefit._files.fitted import Fitted

if TYPE_CHECKING:
    import onnx

__all__ = ["BaseRegressor", "Bound", "Seed"]

Array: TypeAlias = NDArray[np.float64]


def _holds_rows_out(estimator: "BaseRegressor") -> bool:
    if estimator.__sklearn_is_fitted__():
        return estimator._state.models[0].has_intervals
    return not estimator._is_literal()


class BaseRegressor(FittingRegressor):
    @property
    def _state(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted; call fit") from None

    def _each_output(self, method: str, arguments: tuple[Any, ...], X: Any) -> Array:
        state = self._state
        if is_dask(X):
            from sievefit._tables import dask as _dask

            # A copy, so that a later fit does not change what is already promised.
            worker = type(self).__new__(type(self))
            worker.__dict__.update(self.__dict__, n_jobs=1)
            return _dask.lazily(partial(worker._each_output, method, arguments), X)  # type: ignore[no-any-return]
        x = state.columns.matrix(X, type(self).__name__)
        results = [getattr(model, method)(x, *arguments, self.n_jobs) for model in state.models]
        return results[0] if state.flat else np.stack(results, axis=1)

    def predict(self, X: Any) -> Array:
        """The predictions, of shape (rows,) or (rows, outputs). For Dask input they stay lazy."""
        return self._each_output("predict", (), X)

    @available_if(_holds_rows_out)
    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Intervals that should hold a new y with probability `level`, on average over rows.

        The shape is (rows, 2) or (rows, outputs, 2). A literal fit and `partial_fit` hold no rows
        out, and so have no such method.
        """
        return self._each_output("interval", (level,), X)

    def gradient(self, X: Any) -> Array:
        """The derivatives of `predict`, of shape (rows, columns) or (rows, outputs, columns).

        They are in the units of X and y, with dates in seconds. A categorical column has NaN; a
        missing value, or a prediction that is truncated, has zero.
        """
        return self._each_output("gradient", (), X)

    def effect(
        self, X: Any, columns: Any, *, points: int = 50, level: float | None = 0.9, output: int = 0
    ) -> _effects.Effect:
        """The mean prediction over rows of X as one column, or a pair, runs over a grid.

        The result has `values` (a grid for each column), `mean`, and `band`: the mean ends of the
        prediction intervals at `level`.
        """
        return _effects.effect(self._state, X, columns, points, level, output, self._jobs())

    def summary(self) -> str:
        """A report: what was chosen and why, the held-out error, and the columns' importances."""
        return _summary.summary(type(self).__name__, self._state)

    def terms(self) -> list[dict[str, Any]]:
        """A row for each term, ready for a data frame's constructor.

        Each has its `output`, `kind`, `coefficient` in the units of y (for a linear term, per unit
        of its column), the `columns` that it uses, and `term`, which says where it acts.
        """
        return _terms.table(self._state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model to exactly `path`, whole or not at all, for `sievefit.load`."""
        parameters = self.get_params(deep=False).items()
        name = next(base for base in type(self).__mro__ if base.__module__.startswith("sievefit."))
        content = {
            "estimator": name.__name__,
            "parameters": {key: _parameters.plain(value) for key, value in parameters},
            "fitted": self._state.tree(),
        }
        data, target = _container.pack(content), Path(path).resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def to_onnx(self) -> "onnx.ModelProto":
        """`predict` as an ONNX model in double precision. It needs the `onnx` extra.

        A table of numbers enters as one input, "X". With strings or dates, each column is an input
        of shape (rows, 1) under its own name; dates are int64 microseconds since 1970, in UTC.
        """
        from sievefit._onnx import export

        return export(self._state)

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
    def feature_importances_(self) -> Array:
        """Each column's share of the total effect on the predictions, averaged over outputs."""
        shares = [report["importances"] for report in self._state.reports]
        if not all(shares):
            raise AttributeError("this fit held no rows out, so it has no importances")
        return np.asarray(np.mean(shares, axis=0))

    @property
    def n_terms_(self) -> int:
        """The distinct terms in all members, parts and outputs."""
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
