"""A fitted series as arrays, and the exact analysis of its variance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sievefit._explain import sobol
from sievefit._files.fitted import Fitted
from sievefit._files.view import ModelView

_UNIFORM = "uniform on its row of domain_"


@dataclass(frozen=True)
class Expansion:
    """One output's series. An axis is a column, or a feature of a category or of missing values."""

    basis: list[str]
    names: list[str]
    """Each axis's column."""
    roles: list[str]
    domain: NDArray[np.float64]
    indices: NDArray[np.int64]
    coefficients: NDArray[np.float64]
    """In the units of y, of functions with mean square one. The first is the constant."""

    @classmethod
    def read(cls, state: ModelView, report: dict[str, Any]) -> Self:
        features = report["details"]["features"]
        series = state["sum"]["parts"][0]["terms"]["series"]
        coefficients = np.array(series["coefficients"]) * state["units"]["scale"]
        coefficients[0] += state["units"]["offset"]
        return cls(
            [axis["family"] for axis in series["axes"]],
            [state["columns"][feature["column"]]["name"] for feature in features],
            [feature["role"] for feature in features],
            np.array([feature["domain"] for feature in features]),
            np.array(series["orders"]).reshape(len(coefficients), -1),
            coefficients,
        )

    def _roles_used(self) -> set[tuple[str, str]]:
        axes = zip(self.names, self.roles, self.indices.max(axis=0), strict=True)
        return {(name, role) for name, role, used in axes if used}

    def sobol_indices(
        self, fitted: Fitted, output: int, stated: dict[int, sobol.Input], jobs: int | None
    ) -> sobol.SobolIndices:
        """Exact if the terms are orthonormal under the inputs, and otherwise sampled."""
        if not stated and all(role == "value" for _, role in self._roles_used()):
            return self._exact(fitted, output)
        discrete = {name for name, role in self._roles_used() if role in ("indicator", "code")}
        uniform = {
            fitted.columns.names.index(name): _uniform(*domain)
            for name, role, domain in zip(self.names, self.roles, self.domain, strict=True)
            if role in ("value", "warped") and name not in discrete
        }
        return sobol.sampled(fitted, output, uniform | stated, jobs)

    def _exact(self, fitted: Fitted, output: int) -> sobol.SobolIndices:
        """Those of the series before truncation."""
        columns = fitted.columns.names
        holds = np.zeros((len(self.indices), len(columns)))
        for axis, name in enumerate(self.names):
            holds[:, columns.index(name)] += self.indices[:, axis] > 0
        spread = float(np.abs(self.coefficients[1:]).max(initial=0))
        squares = np.r_[0, self.coefficients[1:] / (spread or 1)] ** 2
        shares, factors = squares / (squares.sum() or 1), holds.sum(axis=1)
        pairs = (holds.T * (shares * (factors == 2))) @ holds
        np.fill_diagonal(pairs, 0)
        first, total = (shares * (factors == 1)) @ holds, shares @ holds
        variance = float(squares.sum()) * spread * spread
        return sobol.SobolIndices(
            columns=list(columns),
            first=first,
            total=total,
            first_error=sobol.fit_errors(fitted, output, first, variance),
            total_error=sobol.fit_errors(fitted, output, total, variance),
            pairs=pairs,
            mean=float(self.coefficients[0]),
            variance=variance,
            distribution=f"independent columns, each {_UNIFORM}",
        )


def _uniform(low: float, high: float) -> sobol.Input:
    return sobol.Input(lambda levels: (low * (1 - levels) + high * levels)[:, None], _UNIFORM)
