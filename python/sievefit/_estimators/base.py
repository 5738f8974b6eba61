"""What all the estimators offer once fitted."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from sievefit._docstrings import shared_entries
from sievefit._estimators.fitting import Bound, FittingEstimator, Seed, is_dask
from sievefit._explain import effects as _effects
from sievefit._explain import summary as _summary
from sievefit._explain import terms as _terms
from sievefit._explain.mixin import ExplainMixin
from sievefit._files.fitted import Fitted
from sievefit._files.saving import SavingMixin
from sievefit._tables import later, sparse
from sievefit._tables.batches import Layout, is_column_names, named_parts
from sievefit._tables.columns import MANY_ROWS
from sievefit._tables.stream import Stream
from sievefit._tables.training import targets
from sievefit._tables.values import Codes, Floats

if TYPE_CHECKING:
    import onnx

__all__ = ["Array", "BaseModel", "BaseRegressor", "Bound", "Seed"]

Array: TypeAlias = NDArray[np.float64]

# A column with a smaller share of the importance draws no warning.
_MATTERS = 0.01
# The rows of files, batches or a Dask collection that an effect looks at.
_EFFECT_ROWS = 100_000


def _numbers(y: Any) -> Floats:
    return targets(y).matrix


def _holds_rows_out(estimator: "BaseRegressor") -> bool:
    if estimator.__sklearn_is_fitted__():
        return estimator._state.models[0].has_intervals
    return not estimator._is_literal()


def _warn_of_strangers(state: Fitted, x: Floats) -> None:
    for k in state.columns.strangers(x):
        shares = [report["importances"] for report in state.reports]
        if all(len(each) and state.columns.by_column(each)[k] < _MATTERS for each in shares):
            continue
        reading = state.columns.readings[k]
        warnings.warn(
            f"no row has a level of column {reading.name!r} that was seen in fit, such as "
            f"{next(iter(reading.levels.values()))!r}, so the column counts as missing",
            stacklevel=4,
        )


class BaseModel(ExplainMixin, SavingMixin, FittingEstimator):
    @property
    def _state(self) -> Fitted:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted; call fit") from None

    def _each_output(self, method: str, arguments: tuple[Any, ...], X: Any) -> Array:
        """A method of each output's model, with the rows of X as its first argument."""
        return self._over_rows(X, "_of_matrix", method, arguments)

    def _of_matrix(self, x: Floats, method: str, arguments: tuple[Any, ...]) -> Array:
        state = self._state
        results = [getattr(model, method)(x, *arguments, self.n_jobs) for model in state.models]
        return results[0] if state.flat else np.stack(results, axis=1)

    def _over_rows(self, X: Any, work: str, *arguments: Any) -> Array:
        """Our method `work` on any rows, in one piece or several, as the core's columns."""
        state = self._state
        if type(X) is not np.ndarray:
            if is_dask(X):
                from sievefit._tables import dask as _dask

                shape = self._of_no_rows(work, arguments).shape[1:]
                state.columns.matrix(_dask.example(X), type(self).__name__)
                each = partial(self._worker()._over_piece, work, arguments)
                return _dask.lazily(each, shape, X)  # type: ignore[no-any-return]
            if issparse(X):
                blocks = sparse.blocks(X)
                return np.concatenate([self._over_piece(work, arguments, b) for _, b in blocks])
            if later.is_batches(X):
                results = later.each_table(X, partial(self._over_piece, work, arguments))
                return np.concatenate([self._of_no_rows(work, arguments), *results])
        x = state.columns.matrix(X, type(self).__name__)
        if len(x) >= MANY_ROWS and state.columns.has_levels:
            _warn_of_strangers(state, x)
        return getattr(self, work)(x, *arguments)  # type: ignore[no-any-return]

    def _over_piece(self, work: str, arguments: tuple[Any, ...], X: Any) -> Array:
        return self._over_rows(X, work, *arguments)

    def _of_no_rows(self, work: str, arguments: tuple[Any, ...]) -> Array:
        no_rows = np.empty((0, len(self._state.columns.sources)))
        return getattr(self, work)(no_rows, *arguments)  # type: ignore[no-any-return]

    def _worker(self) -> Self:
        """A copy for Dask's tasks, so that a later fit does not change what is already promised."""
        worker = type(self).__new__(type(self))
        worker.__dict__.update(self.__dict__, n_jobs=1)
        return worker

    def _predictions(self, x: Floats) -> Array:
        state = self._state
        return (state.models[0] if state.flat else state.joint).predict(x, self.n_jobs)

    def _scored(self, read: Callable[[Any], Any], X: Any, y: Any, sample_weight: Any) -> list[Any]:
        """`read(y)`, the predictions and the weights."""
        if is_dask(X):
            from sievefit._tables import dask as _dask

            return _dask.scored(self._worker().predict, read, X, y, sample_weight)
        # A classifier has one output, so its list of text is labels.
        is_named = is_column_names(y) if self._state.classes is None else isinstance(y, str)
        if (y is None or is_named) and later.is_batches(X):
            score = partial(later.scored, self.predict, read, Layout(y, sample_weight, None))
            if not (parts := list(later.each_batch(Stream(X), score))):
                raise ValueError("the source has no batches")
            return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
        X, y, sample_weight, _ = named_parts(X, y, sample_weight)
        found = self.predict(X)
        return [read(y), found, sample_weight]

    def predict(self, X: Any) -> Any:
        raise NotImplementedError

    @shared_entries
    def gradient(self, X: Any) -> Array:
        """The derivatives of `predict`, or of a classifier's `decision_function`.

        Parameters
        ----------
        $rows

        Returns
        -------
        array of shape (rows, columns) or (rows, outputs, columns)
            In the units of X and y, with dates in seconds. A categorical column has NaN. A missing
            value, or a prediction that `bound` clips, has zero.
        """
        return self._each_output("gradient", (), X)[..., : self.n_features_in_]

    def effect(
        self,
        X: Any,
        columns: Any,
        *,
        points: int = 50,
        level: float | None = 0.9,
        output: int = 0,
        cycle: str | None = None,
    ) -> _effects.Effect:
        """The mean prediction over rows of X as one column, or a pair, runs over a grid.

        Parameters
        ----------
        X : table of shape (rows, columns)
            The rows to average over, in any form that `predict` takes. They also set the grid's
            range. Of files, batches or Dask, about 100,000 are used.
        columns : a name or position, or a list of two
        points : int, default=50
            The most values in the grid of a number. A category gets its 30 most common levels.
        level : float or None, default=0.9
            The probability of the band; None for no band.
        output : int, default=0
            The position of the output, or of the class if there are more than two.
        cycle : {"day", "week", "year"}, optional
            The first column is then a date, and runs through that cycle. The year moves each row
            by whole weeks, so it blurs a holiday.

        Returns
        -------
        Effect
            It has `columns`, `values` (a grid for each column), `mean`, and `band`: the range that
            holds the true function with probability `level`, at a typical row.
        """
        if is_dask(X):
            from sievefit._tables import dask as _dask

            X = _dask.some_rows(X, _EFFECT_ROWS)
        state, codes = self._state, Codes()
        read = partial(state.columns.matrix, owner="the model", codes=codes)
        if later.is_batches(X):
            x = later.some_rows(later.each_table(X, read), len(state.columns.sources), _EFFECT_ROWS)
        else:
            x = read(X)
        return _effects.effect(state, x, codes, columns, points, level, output, self._jobs(), cycle)

    def summary(self) -> str:
        """A report: what was chosen and why, the held-out error, and the columns' importances.

        Returns
        -------
        str
        """
        return _summary.summary(type(self).__name__, self._state)

    def terms(self) -> list[dict[str, Any]]:
        """The terms whose weighted sum, plus a constant, is the model.

        With a date, they describe the model among the dates seen, and not its forecasts.

        Returns
        -------
        list of dict
            A row for each term, ready for a data frame. It has the term's `output` and `kind`, the
            `columns` that it uses, `term`, which says where it acts, and its `coefficient`. That is
            in the units of y, or of its logarithm or log odds where the model is a sum of those;
            for a linear term, per unit of its column.
        """
        return _terms.table(self._state)

    def to_onnx(self) -> "onnx.ModelProto":
        """`predict` as an ONNX model in double precision. It needs the `onnx` extra.

        A table of numbers enters as one input, "X". With strings or dates, each column is an input
        of shape (rows, 1) under its own name; dates are int64 microseconds since 1970, in UTC.
        A classifier's output is `predict_proba`.

        Returns
        -------
        onnx.ModelProto
            Its one output is named "prediction".
        """
        from sievefit._onnx import export

        return export(self._state)

    def _per_output(self, read: Callable[[dict[str, Any]], Any]) -> Any:
        """A fitted attribute from each output's report: a list if `y` had two dimensions."""
        values = [read(report) for report in self._state.reports]
        return values[0] if self._state.flat else values

    @property
    def n_features_in_(self) -> int:
        """The number of columns in X."""
        return len(self._state.columns.names)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns, if X had them."""
        if not self._state.columns.named:
            raise AttributeError("X had no column names in fit")
        return np.array(self._state.columns.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        """shap clears the names of its own copy, before it sends arrays."""
        if names is not None:
            raise AttributeError("feature_names_in_ comes from fit, and can only be set to None")
        columns = replace(self._state.columns, labels=None, named=False)
        self._fitted = replace(self._state, columns=columns)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the total effect on the predictions, averaged over outputs."""
        shares = [report["importances"] for report in self._state.reports]
        if not all(shares):
            raise AttributeError("this fit held no rows out, so it has no importances")
        return self._state.columns.by_column(np.mean(shares, axis=0))

    @property
    def n_terms_(self) -> int:
        """The distinct terms in the model. One that several outputs share counts once."""
        return self._state.joint.n_terms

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


class BaseRegressor(MultiOutputMixin, RegressorMixin, BaseModel):
    def _with_deviations(self, x: Floats) -> Array:
        return np.stack([self._predictions(x), self._of_matrix(x, "deviations", ())], axis=-1)

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Array, Array]: ...
    @shared_entries
    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The prediction for each row.

        Parameters
        ----------
        $rows
        return_std : bool, default=False
            Also give the standard deviation of the prediction's error against the true function.
            It leaves out the noise, which `predict_interval` includes.
            The fit must have held rows out.

        Returns
        -------
        array of shape (rows,) or (rows, outputs)
            With `return_std`, a pair of them.
        """
        if not return_std:
            return self._over_rows(X, "_predictions")
        both = self._over_rows(X, "_with_deviations")
        return both[..., 0], both[..., 1]

    @available_if(_holds_rows_out)
    @shared_entries
    def predict_quantiles(self, X: Any, levels: Any = (0.1, 0.5, 0.9)) -> Array:
        """The values below which a new y should fall with given probabilities. They never cross.

        A fit that held no rows out has no such method.

        Parameters
        ----------
        $rows
        levels : list of float, default=(0.1, 0.5, 0.9)
            The probabilities.

        Returns
        -------
        array of shape (rows, levels) or (rows, outputs, levels)
        """
        shares = np.atleast_1d(np.asarray(levels, dtype=np.float64))
        if shares.ndim != 1:
            raise ValueError(f"levels must be a list of probabilities, not of shape {shares.shape}")
        return self._each_output("quantiles", (shares.tolist(),), X)

    @available_if(_holds_rows_out)
    @shared_entries
    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Intervals that should hold a new y with probability `level`, on average over rows.

        A fit that held no rows out has no such method. That is `partial_fit`, or a literal fit: a
        paper's estimator with its settings stated.

        Parameters
        ----------
        $rows
        level : float, default=0.9
            The probability.

        Returns
        -------
        array of shape (rows, 2) or (rows, outputs, 2)
            The low and high ends. They include the prediction, and lie within `bound`.
        """
        return self._each_output("interval", (level,), X)

    @shared_entries
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The coefficient of determination, R².

        Parameters
        ----------
        $scored

        Returns
        -------
        float
        """
        truth, found, sample_weight = self._scored(_numbers, X, y, sample_weight)
        return float(r2_score(truth, found, sample_weight=sample_weight))
