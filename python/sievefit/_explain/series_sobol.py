"""A fitted series as arrays, and the exact analysis of its variance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sievefit._files.view import ModelView


@dataclass(frozen=True)
class SobolIndices:
    """Shares of the variance of a series, before truncation, under `distribution`."""

    first: NDArray[np.float64]
    """For each column, the share that it explains alone."""
    total: NDArray[np.float64]
    """For each column, the share of all terms that hold it."""
    pairs: NDArray[np.float64]
    """For each two columns, the share of the terms that hold just those; symmetric."""
    mean: float
    variance: float
    distribution: str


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

    def sobol_indices(self, columns: list[str]) -> SobolIndices:
        axes = list(zip(self.names, self.roles, self.indices.max(axis=0), strict=True))
        for name, role, used in axes:
            if used and role in ("indicator", "code"):
                raise ValueError(
                    f"column {name!r} has categories or missing values, so it is not uniform on "
                    "an interval; use scipy.stats.sobol_indices with its distribution"
                )
        holds = np.zeros((len(self.indices), len(columns)))
        for axis, name in enumerate(self.names):
            holds[:, columns.index(name)] += self.indices[:, axis] > 0
        spread = float(np.abs(self.coefficients[1:]).max(initial=0))
        squares = np.r_[0, self.coefficients[1:] / (spread or 1)] ** 2
        shares, factors = squares / (squares.sum() or 1), holds.sum(axis=1)
        pairs = (holds.T * (shares * (factors == 2))) @ holds
        np.fill_diagonal(pairs, 0)
        distribution = "independent columns, each uniform on its row of domain_"
        if warped := [repr(name) for name, role, used in axes if used and role == "warped"]:
            distribution += (
                f", except {', '.join(warped)}: about an even mixture of that and the column's "
                "distribution in training"
            )
        return SobolIndices(
            (shares * (factors == 1)) @ holds,
            shares @ holds,
            pairs,
            float(self.coefficients[0]),
            float(squares.sum()) * spread * spread,
            distribution,
        )
