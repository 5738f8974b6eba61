"""What the two estimators on a fixed kernel share."""

import math
from typing import Any

import numpy as np

from sievefit._estimators.base import BaseRegressor
from sievefit._tables.training import Training


def is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


class KernelRegressor(BaseRegressor):
    def _task(self, training: Training, output: int) -> dict[str, Any]:
        task = super()._task(training, output)
        if self._is_literal() and task["bound"] == "auto":
            task["bound"] = {"range": (-math.inf, math.inf)}
        return task

    def _detail(self, name: str) -> Any:
        return self._per_output(lambda report: report["details"][name])

    @property
    def width_(self) -> Any:
        """The kernel's width along each column, in its units; NaN where there is none.

        If the fit stretched a skewed column, it is the average over the column's range.
        """
        return self._per_output(lambda report: np.array(report["details"]["widths"], dtype=float))

    @property
    def n_passes_(self) -> Any:
        """How often the solver summed the kernel over all rows."""
        return self._detail("passes")
