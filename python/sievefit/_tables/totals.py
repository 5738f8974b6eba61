"""The row of totals that a spreadsheet leaves at the foot of a table."""

import numpy as np

from sievefit._tables.columns import Columns
from sievefit._tables.values import Floats, hashed

# With fewer values that are not zero, or one that outweighs the rest, a sum may be chance.
_LEAST_VALUES = 10
_LEAST_RATIO = 3
# Single precision rounds by less.
_ROUNDING = 1e-6
_LABELS = [hashed(label) for label in ("Total", "TOTAL", "total", "Grand Total", "Grand total")]


def _ends_in_sum(column: Floats) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.nansum(column[:-1], dtype=np.float64)
        return bool(abs(total - column[-1]) <= _ROUNDING * abs(total) < np.inf)


def _ends_in_clear_sum(column: Floats) -> bool:
    others = column[:-1]
    # These skip NaN, and copy nothing of a column that is mapped from a file.
    largest = max(np.fmax.reduce(others, initial=0), -np.fmin.reduce(others, initial=0))
    return bool(
        0 < largest <= abs(column[-1]) / _LEAST_RATIO
        and np.count_nonzero(np.abs(others) > 0) >= _LEAST_VALUES
        and _ends_in_sum(column)
    )


def refuse_totals(columns: Columns, x: Floats, y: Floats) -> None:
    """Raises if the last y is the sum of the others, and the last row of X bears that out."""
    if not any(map(_ends_in_clear_sum, y.T)):
        return
    amounts = [
        x[:, k]
        for k, reading in enumerate(columns.readings)
        if reading.holds == "number" and reading.use != "levels" and not np.isnan(x[-1, k])
    ]
    adds_up = any(map(_ends_in_clear_sum, amounts)) and all(map(_ends_in_sum, [*amounts, *y.T]))
    if adds_up or np.isin(x[-1], _LABELS).any():
        raise ValueError(
            f"row {len(x) - 1}, the last, is a row of totals: its y is the sum of all the others. "
            "Drop it (read_csv takes skipfooter=1); or, if it is data, move it from the end"
        )
