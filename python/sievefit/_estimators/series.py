"""The series estimator: least squares in a tensor basis."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from sievefit import _checks, _sievefit
from sievefit._estimators import series_basis as _series_basis
from sievefit._estimators.base import BaseRegressor, Bound, Seed
from sievefit._estimators.series_basis import FAMILIES, SHAPES, Domain
from sievefit._explain.series_sobol import Expansion
from sievefit._explain.sobol import Input, SobolIndices
from sievefit._tables.learner import Periodic
from sievefit._tables.training import Training, in_memory


def _can_continue(estimator: "SeriesRegressor") -> bool:
    if estimator.domain is None or not estimator._has_size():
        raise AttributeError("partial_fit needs domain, and degree or n_terms")
    return True


def _orthonormal_coefficients(series: Expansion) -> Any:
    root = _series_basis.root_volume(series.domain)
    if not sys.float_info.min <= root < np.inf:
        raise AttributeError(
            "coef_ is beyond the range of floats, as it scales with the root of the volume of "
            "domain_; rescale the columns, or read terms()"
        )
    return series.coefficients * root


class SeriesRegressor(BaseRegressor):
    """Least squares in a tensor basis, truncated: the estimator of Popinski (2001).

    It minimises ``mean((y - f)**2) + smoothing * sum(|k|**(2 * smoothing_order) * c[k]**2)``,
    where ``c[k]`` multiplies the term with degrees k, scaled to mean square one on the box.
    With a stated size and ``smoothing=0`` it is the paper's estimator on raw X and y. With no
    arguments, held-out risk chooses the basis, the terms and the penalty.

    Parameters
    ----------
    basis : "auto", "legendre", "trig", "cosine", or one for each column
    degree : int, optional
        Every term up to this degree. The degree of a sine or cosine is its frequency.
    n_terms : int, optional
        The first terms in graded order, the constant among them.
    index_set : "auto", "total", "tensor", "hyperbolic" or "sparse"
        Whether `degree` limits ``sum(k)``, ``max(k)`` or ``prod(1 + k) - 1`` over a term's factors.
        A sparse set is grown greedily, within `degree` or `n_terms`. "auto" is "total" if a size
        is stated.
    interaction_order : int, optional
        The most columns in one term.
    domain : (low, high), or one for each column, optional
        The box, which must hold the training rows. None, for all or for one, is the data's range.
    smoothing : float or "auto"
    smoothing_order : float or "auto"
        With a stated `smoothing`, "auto" is 2.
    periodic : dict, optional
        The period of each periodic column, by name or position. It gets the "trig" basis.
    cv : "auto", "blocks" or a scikit-learn splitter
        The folds behind every held-out choice: random or by `groups`, contiguous rows, or the
        splitter's test sets.
    bound : "auto", number, (low, high), callable or None
        Predictions are truncated to the widened range of y, to plus or minus a number, to an
        interval, to plus or minus ``bound(rows)``, or not at all.
    n_jobs : int, optional
        Threads; by default all allowed cores. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.
    """

    def __init__(
        self,
        *,
        basis: str | Sequence[str] = "auto",
        degree: int | None = None,
        n_terms: int | None = None,
        index_set: str = "auto",
        interaction_order: int | None = None,
        domain: Domain = None,
        smoothing: float | str = "auto",
        smoothing_order: float | str = "auto",
        periodic: Periodic = None,
        cv: Any = "auto",
        bound: Bound = "auto",
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int | bool = False,
    ) -> None:
        self.basis = basis
        self.degree = degree
        self.n_terms = n_terms
        self.index_set = index_set
        self.interaction_order = interaction_order
        self.domain = domain
        self.smoothing = smoothing
        self.smoothing_order = smoothing_order
        self.periodic = periodic
        self.cv = cv
        self.bound = bound
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _has_size(self) -> bool:
        return (self.degree is not None or self.n_terms is not None) and self.index_set != "sparse"

    def _is_literal(self) -> bool:
        return self._has_size() and np.isscalar(self.smoothing) and self.smoothing == 0

    def _reads_rows_once(self) -> bool:
        return self._has_size() and self.domain is not None

    def _solver(self, training: Training) -> dict[str, Any]:
        def number(name: str, value: Any, most: float = np.inf) -> float | None:
            if isinstance(value, str):
                _checks.choice(f"{name}, if not a number,", value, ("auto",))
                return None
            if _checks.positive(name, value, or_zero=True) > most:
                raise ValueError(f"{name} must be at most {most}, not {value!r}")
            return float(value)

        names, kinds = training.columns.names, training.columns.kinds
        basis = _series_basis.families(self.basis, len(names), ("auto", *FAMILIES))
        domain = _series_basis.intervals(self.domain, names)
        index_set = _checks.choice("index_set", self.index_set, ("auto", *SHAPES, "sparse"))
        for name, kind, family in zip(names, kinds, basis, strict=True):
            named = not isinstance(self.basis, str)
            if named and isinstance(kind, dict) and family not in ("auto", "trig"):
                raise ValueError(f'column {name!r} is periodic, so its basis must be "trig"')
        settings = {
            "basis": [None if family == "auto" else family for family in basis],
            "domain": domain,
            "shape": index_set if index_set in SHAPES else None,
            "sparse": index_set == "sparse",
            "size": _series_basis.size(self.degree, self.n_terms),
            "interactions": _series_basis.interactions(self.interaction_order),
            "smoothing": number("smoothing", self.smoothing),
            "smoothing_order": number("smoothing_order", self.smoothing_order, 16),
        }
        if training.first_y and len(training.outputs) == 1 and self._reads_rows_once():
            first = training.first_y()
            if len(first) and np.isfinite(first).all():
                settings["first_range"] = float(first.min()), float(first.max())
        return {"series": settings}

    def _adopt(
        self, training: Training, results: list[tuple[_sievefit.Model, dict[str, Any]]]
    ) -> Self:
        if not all(report["details"]["converged"] for _, report in results):
            warnings.warn(
                "conjugate gradients did not converge, as the rows leave some terms almost free; "
                "raise smoothing or lower the degree",
                ConvergenceWarning,
                stacklevel=3,
            )
        return super()._adopt(training, results)

    @available_if(_can_continue)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Adds rows to those of earlier calls, and of an earlier `fit`.

        The result is that of one `fit` to all of them, but nothing is held out. A row outside
        `domain` is an error that changes nothing.
        """
        state = self._state if self.__sklearn_is_fitted__() else None
        columns = state.columns if state else self._learn_columns(X)
        training = in_memory(X, y, sample_weight, None, "auto", columns, type(self).__name__)
        outputs = range(len(training.outputs))
        tallies = [report["details"]["tally"] for report in state.reports] if state else []
        if None in tallies:
            raise ValueError(
                "partial_fit can continue only a fit that had a stated size, a domain for every "
                "column and no missing values; clone the estimator to start anew"
            )
        if state and len(tallies) != len(outputs):
            raise ValueError(f"y has {len(outputs)} columns, but earlier rows had {len(tallies)}")
        if (gaps := np.isnan(training.rows(0)[0])).any():
            row, column = np.argwhere(gaps)[0]
            raise ValueError(
                f"X contains NaN in column {columns.names[column]!r}, first at row {row}; "
                "partial_fit takes no missing values"
            )
        settings = self._solver(training)["series"]
        earlier = [state.reports[k]["marginals"] if state else None for k in outputs]
        results = [
            _sievefit.series_partial_fit(
                training.rows(k),
                self._task(training, k),
                settings | {"earlier": tallies[k] if state else None},
                earlier[k],
                self._jobs(),
            )
            for k in outputs
        ]
        if state and None in earlier:
            # The earlier rows were never described, and these alone would misstate them.
            results = [(model, report | {"marginals": None}) for model, report in results]
        return self._adopt(training, results)

    def _per_series(self, read: Callable[[Expansion], Any]) -> Any:
        state = self._state
        pairs = zip(state.views, state.reports, strict=True)
        values = [read(Expansion.read(view, report)) for view, report in pairs]
        return values[0] if state.flat else values

    def _sobol_indices(self, output: int, stated: dict[int, Input]) -> SobolIndices:
        series = Expansion.read(self._state.views[output], self._state.reports[output])
        return series.sobol_indices(self._state, output, stated, self._jobs())

    @property
    def coef_(self) -> Any:
        """A coefficient for each row of `indices_`, in the basis orthonormal on `domain_`."""
        if sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn.feature_selection"):
            # Selectors take any coef_ for one weight a column. Without it they use importances.
            raise AttributeError("coef_ has an entry for each term; use feature_importances_")
        return self._per_series(_orthonormal_coefficients)

    @property
    def indices_(self) -> Any:
        """Each term's order on each axis. For "trig", 2k - 1 is a cosine and 2k a sine."""
        return self._per_series(lambda series: series.indices)

    @property
    def domain_(self) -> Any:
        """The (low, high) of each axis."""
        return self._per_series(lambda series: series.domain)

    @property
    def basis_(self) -> Any:
        """The basis of each axis."""
        return self._per_series(lambda series: series.basis)

    @property
    def axes_(self) -> Any:
        """Each axis's column and role: "value", "warped", "indicator", "code" or "constant", and
        for a date also "cycle" or "weekday".

        There is one axis for each column, unless it has categories or missing values.
        """
        return self._per_series(lambda series: list(zip(series.names, series.roles, strict=True)))

    @property
    def penalty_(self) -> Any:
        """The penalty's `strength`, `order`, `tension` and `aspect`; None for a sparse fit."""
        return self._per_output(lambda report: report["details"]["penalty"])
