"""The rough kernel's local sums as a list of terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def coefficients(sums: Mapping[str, Any]) -> list[float]:
    """One for each centre: the mean of those that it has in its cells."""
    count = len(sums["centres"]) // sums["rank"]
    totals = np.bincount(sums["members"], sums["coefficients"], count)
    means = totals / np.maximum(np.bincount(sums["members"], minlength=count), 1)
    return [float(mean) for mean in means]
