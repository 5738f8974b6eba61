"""What the two estimators on a fixed kernel share."""

import math
from typing import Any

import numpy as np

from sievefit._base import BaseRegressor
from sievefit._columns import Columns
from sievefit._training import Training


def is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


class KernelRegressor(BaseRegressor):
    def _reads_raw_columns(self) -> bool:
        """Whether the kernel meets X as it is, which must then hold only numbers."""
        raise NotImplementedError

    def _learn_columns(self, X: Any) -> Columns:
        columns = super()._learn_columns(X)
        if self._reads_raw_columns() and "category" in columns.kinds:
            name = columns.names[columns.kinds.index("category")]
            raise ValueError(f"column {name!r} is a category; this kernel takes only numbers")
        return columns

    def _task(self, training: Training, output: int) -> dict[str, Any]:
        task = super()._task(training, output)
        task["schema"]["missing"] = not self._reads_raw_columns()
        if self._is_literal() and task["bound"] == "auto":
            task["bound"] = {"range": (-math.inf, math.inf)}
        return task

    def _detail(self, name: str) -> Any:
        return self._per_output(lambda report: report["details"][name])

    @property
    def width_(self) -> Any:
        """The kernel's width along each column, in its units; NaN where there is none.

        For a column that was evened out, it is the average over the column's range.
        """
        return self._per_output(lambda report: np.array(report["details"]["widths"], dtype=float))

    @property
    def n_passes_(self) -> Any:
        """How often the solver summed the kernel over all rows."""
        return self._detail("passes")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._reads_raw_columns()
        return tags
