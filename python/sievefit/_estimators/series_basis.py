"""The parameters that name a tensor basis, and the transformer that evaluates it."""

import math
import sys
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sievefit import _checks, _sievefit
from sievefit._docstrings import shared_entries
from sievefit._wording import counted

Domain: TypeAlias = Sequence[Sequence[float] | None] | Sequence[float] | NDArray[Any] | None

FAMILIES = ("legendre", "trig", "cosine")
SHAPES = ("total", "tensor", "hyperbolic")
_MOST_DEGREE = 2**31 - 1


def _mismatch(name: str, entries: int, columns: int) -> ValueError:
    given = counted(entries, "entry", "entries")
    return ValueError(f"{name} has {given}, but X has {counted(columns, 'column')}")


def families(basis: Any, columns: int, options: Sequence[str]) -> list[str]:
    """The basis of each column."""
    is_list = isinstance(basis, Sequence | np.ndarray) and not isinstance(basis, str)
    each = list(basis) if is_list else [basis] * columns
    if len(each) != columns:
        raise _mismatch("basis", len(each), columns)
    return [str(_checks.choice("basis", name, options)) for name in each]


def intervals(domain: Any, names: Sequence[str]) -> list[tuple[float, float] | None]:
    """The stated interval of each column. One pair stands for all."""
    if domain is None:
        return [None] * len(names)
    if isinstance(domain, str) or not isinstance(domain, Sequence | np.ndarray):
        raise TypeError(f"domain must hold a (low, high) for each column, not {domain!r}")
    if len(domain) == 2 and all(np.isscalar(end) for end in domain):
        domain = [domain] * len(names)
    if len(domain) != len(names):
        raise _mismatch("domain", len(domain), len(names))

    def interval(name: str, pair: Any) -> tuple[float, float]:
        try:
            low, high = map(float, pair)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low / 2 < high / 2 < math.inf:
            raise ValueError(
                f"the domain of column {name!r} must be finite (low, high) with low < high, "
                f"not {pair!r}"
            )
        return low, high

    pairs = zip(names, domain, strict=True)
    return [None if pair is None else interval(name, pair) for name, pair in pairs]


def size(degree: Any, n_terms: Any) -> dict[str, int] | None:
    """The core's `Size`, if one is stated."""
    if degree is not None and n_terms is not None:
        raise ValueError("give degree or n_terms, not both")
    if degree is not None:
        return {"degree": _checks.integer("degree", degree, 0, _MOST_DEGREE)}
    return None if n_terms is None else {"terms": _checks.integer("n_terms", n_terms)}


def interactions(order: Any) -> int | None:
    return None if order is None else _checks.integer("interaction_order", order)


def root_volume(domain: NDArray[np.float64]) -> float:
    """What turns functions of mean square one on a box into orthonormal ones, by division."""
    return math.prod(math.sqrt(high / 2 - low / 2) * math.sqrt(2) for low, high in domain.tolist())


def term_name(orders: Sequence[int], basis: Sequence[str], names: Sequence[str]) -> str:
    """Such as "P2(age) cos3(hour)"; the constant is "1"."""

    def factor(order: int, family: str) -> str:
        if family == "trig":
            return f"{'cos' if order % 2 else 'sin'}{(order + 1) // 2}"
        return f"{'P' if family == 'legendre' else 'C'}{order}"

    each = zip(orders, basis, names, strict=True)
    return " ".join(f"{factor(k, family)}({name})" for k, family, name in each if k) or "1"


@shared_entries
class SeriesFeatures(TransformerMixin, BaseEstimator):
    """The terms of `SeriesRegressor` as columns, orthonormal on a box, from the lowest degree up.

    With neither `degree` nor `n_terms`, the degree is 3.

    Parameters
    ----------
    basis : {"legendre", "trig", "cosine"}, or one for each column, default="legendre"
    $size
    index_set : {"total", "tensor", "hyperbolic"}, default="total"
        Whether `degree` limits ``sum(k)``, ``max(k)`` or ``prod(1 + k) - 1`` over a term's factors.
    domain : (low, high), or one for each column, optional
        The box; by default the range of X in `fit`. Rows outside it get the same formulas.
    n_jobs : int, optional
        Threads; by default all allowed cores.

    Attributes
    ----------
    basis_ : list of str
        The basis of each column.
    domain_ : array of shape (columns, 2)
        The interval of each column.
    indices_ : array of shape (terms, columns)
        Each term's order in each column. For "trig", order 2k - 1 is the cosine of frequency k,
        and order 2k the sine.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : array of shape (columns,)
        Their names, if X had them.

    Examples
    --------
    >>> from sievefit import SeriesFeatures
    >>> SeriesFeatures(degree=1, domain=(0, 1)).fit_transform([[0.5], [1.0]]).round(2).tolist()
    [[1.0, 0.0], [1.0, 1.73]]
    """

    def __init__(
        self,
        *,
        basis: str | Sequence[str] = "legendre",
        degree: int | None = None,
        n_terms: int | None = None,
        index_set: str = "total",
        interaction_order: int | None = None,
        domain: Domain = None,
        n_jobs: int | None = None,
    ) -> None:
        self.basis = basis
        self.degree = degree
        self.n_terms = n_terms
        self.index_set = index_set
        self.interaction_order = interaction_order
        self.domain = domain
        self.n_jobs = n_jobs

    def _names(self) -> list[str]:
        unnamed = [f"x{k}" for k in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", unnamed))

    @staticmethod
    def _axes(basis: list[str], domain: NDArray[np.float64]) -> list[dict[str, Any]]:
        pairs = zip(basis, domain.tolist(), strict=True)
        return [{"family": family, "low": low, "high": high} for family, (low, high) in pairs]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fixes the box and the terms.

        Parameters
        ----------
        X : array of shape (rows, columns)
        y : ignored

        Returns
        -------
        self
        """
        x = validate_data(self, X, dtype=[np.float64, np.float32])
        low, high = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
        room = np.where(low / 2 < high / 2, 0, np.maximum(abs(low), 1) / 2)
        ranges = zip(intervals(self.domain, self._names()), low - room, high + room, strict=True)
        domain = np.array([stated or (low, high) for stated, low, high in ranges])
        basis = families(self.basis, x.shape[1], FAMILIES)
        orders = _sievefit.series_orders(
            self._axes(basis, domain),
            _checks.choice("index_set", self.index_set, SHAPES),
            size(self.degree, self.n_terms) or {"degree": 3},
            interactions(self.interaction_order),
        )
        self.basis_, self.domain_ = basis, domain
        self.indices_ = np.array(orders).reshape(-1, x.shape[1])
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """The terms at each row.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows, terms)
        """
        check_is_fitted(self, "indices_")
        x = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        root = root_volume(self.domain_)
        if not sys.float_info.min <= root < np.inf:
            raise ValueError("the volume of the domain is beyond floats; rescale the columns")
        series = {
            "axes": self._axes(self.basis_, self.domain_),
            "orders": self.indices_.ravel().tolist(),
            "coefficients": [1 / root] * len(self.indices_),
        }
        columns = [{"name": name, "kind": "number"} for name in self._names()]
        x = np.require(x, requirements="A")
        return _sievefit.series_features(x, columns, series, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names such as "P2(age) cos3(hour)": P for Legendre, C for the cosine basis.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the columns; by default those in `fit`.

        Returns
        -------
        array of shape (terms,)
        """
        check_is_fitted(self, "indices_")
        names = self._names() if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise ValueError("input_features should have length equal to the number of columns")
        if hasattr(self, "feature_names_in_") and names != self._names():
            raise ValueError("input_features is not equal to feature_names_in_")
        each = [term_name(orders, self.basis_, names) for orders in self.indices_.tolist()]
        return np.array(each, dtype=object)
