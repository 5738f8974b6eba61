"""The series estimator: least squares in a tensor basis."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from sievefit import _checks, _sievefit
from sievefit._docstrings import shared_entries
from sievefit._estimators import series_basis as _series_basis
from sievefit._estimators.base import BaseRegressor, Bound, Seed
from sievefit._estimators.fitting import Results
from sievefit._estimators.series_basis import FAMILIES, SHAPES, Domain
from sievefit._explain.series_sobol import Expansion
from sievefit._explain.sobol import Input, SobolIndices
from sievefit._tables.batches import named_parts
from sievefit._tables.later import require_in_memory
from sievefit._tables.learner import Periodic
from sievefit._tables.training import Training, in_memory
from sievefit._wording import counted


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


@shared_entries
class SeriesRegressor(BaseRegressor):
    """Least squares on products of polynomials or waves: the estimator of Popinski (2001).

    It minimises ``mean((y - f)**2) + smoothing * sum(|k|**(2 * smoothing_order) * c[k]**2)``,
    where ``c[k]`` multiplies the term with degrees k, scaled to mean square one on `domain`.
    With no arguments, held-out rows choose the basis, the terms and the penalty. With a size
    (`degree` or `n_terms`) and ``smoothing=0`` the fit is literal: the paper's estimator on X and y
    as they are, with no categories, missing values or intervals.

    If y had two dimensions, `path_` and the attributes above `n_terms_` are lists, by output.

    Parameters
    ----------
    basis : {"auto", "legendre", "trig", "cosine"}, or one for each column, default="auto"
        With a size, "auto" is "legendre" up to 4,096 terms and "cosine" beyond. A number with one
        period in `periodic` is always "trig".
    $size
    index_set : {"auto", "total", "tensor", "hyperbolic", "sparse"}, default="auto"
        Whether `degree` limits ``sum(k)``, ``max(k)`` or ``prod(1 + k) - 1`` over a term's factors.
        A sparse set is grown greedily, within `degree` or `n_terms`. "auto" is "total" if a size
        is stated.
    domain : (low, high), or one for each column, optional
        The box, which must hold the training rows. None, for all or for one, is the data's range.
    smoothing : float or "auto", default="auto"
        The strength of the penalty.
    smoothing_order : float or "auto", default="auto"
        The power in the penalty, up to 16. With a stated `smoothing`, "auto" is 2.
    $periodic
    $cv
    $bound
    $running

    Attributes
    ----------
    coef_ : array of shape (terms,)
        The coefficients, in the basis that is orthonormal on `domain_`.
    indices_ : array of shape (terms, axes)
        Each term's order on each axis. For "trig", 2k - 1 is a cosine and 2k a sine.
    axes_ : list of (column, role)
        There is an axis for each column, and more for categories, missing values and cycles. A
        "warped" axis has its basis in a rising map of the column.
    basis_ : list of str
        The basis of each axis.
    domain_ : array of shape (axes, 2)
        The interval of each axis.
    penalty_ : dict, or None for a sparse fit
        A term's squared coefficient costs ``strength * q * (q + tension)**(order - 1)``. q is the
        sum of its squared degrees, the first times `aspect` and the second divided by it.
    $fitted

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import SeriesRegressor
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> model = SeriesRegressor(degree=2, domain=(0, 1)).fit(X, X[:, 0] + 2 * X[:, 1])
    >>> model.sobol_indices().total.round(2)
    array([0.2, 0.8])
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
        named = not isinstance(self.basis, str)
        for name, kind, family in zip(names, kinds, basis, strict=True):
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

    def _adopt(self, training: Training, results: Results) -> Self:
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

        It needs `domain`, and `degree` or `n_terms`. The result is that of one `fit` to all the
        rows, but nothing is held out. A row outside `domain` is an error that changes nothing.

        Parameters
        ----------
        X : table of shape (rows, columns)
            With no missing values.
        y : array of shape (rows,) or (rows, outputs)
            Or the name of a column of X.
        sample_weight : array of shape (rows,), optional
            Weight 2 equals the row twice. A name, if y is.

        Returns
        -------
        self
        """
        require_in_memory(X, "partial_fit", "call it on each batch, or call fit")
        X, y, sample_weight, _ = named_parts(X, y, sample_weight)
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
            found = counted(len(outputs), "column")
            raise ValueError(f"y has {found}, but earlier rows had {len(tallies)}")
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
