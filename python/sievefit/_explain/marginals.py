"""The training columns' own distributions, which a fit keeps as a few weighted values each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sievefit._files.view import Marginals, Reals


@dataclass(frozen=True)
class Marginal:
    """The distribution of one of the user's columns."""

    values: Reals
    """Rising, with a column for each of the core's columns that it becomes."""
    weights: Reals

    def at(self, levels: NDArray[np.float64]) -> Reals:
        """The quantiles at `levels`."""
        ends = np.cumsum(self.weights)
        return np.asarray(self.values[np.searchsorted(ends[:-1], levels * ends[-1])])


def stored(report: dict[str, Any], purpose: str) -> Marginals:
    """`purpose` completes "..., which" in the error for a model that has none."""
    marginals: Marginals | None = report["marginals"]
    if marginals is None:
        raise ValueError(
            "this model comes from a file of format version 1, so it lacks the distributions of "
            f"its training columns, which {purpose}; fit it again"
        )
    return marginals


def by_column(marginals: Marginals) -> list[Marginal]:
    counts, widths = marginals["counts"], np.bincount(marginals["sources"])
    values = np.split(marginals["values"], np.cumsum(counts * widths)[:-1])
    weights = np.split(marginals["weights"], np.cumsum(counts)[:-1])
    return [Marginal(v.reshape(len(w), -1), w) for v, w in zip(values, weights, strict=True)]
