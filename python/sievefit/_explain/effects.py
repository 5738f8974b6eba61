"""How predictions respond to chosen columns, averaged over the others."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sievefit import _checks
from sievefit._explain import cycles, labels
from sievefit._files.fitted import Fitted
from sievefit._tables.reading import Reading
from sievefit._tables.values import Codes, Floats

# The band looks at one in this many of the rows.
_SPARSER = 4
# The rows that an effect is averaged over, and the most levels of a category that it shows.
_ROWS = 256
_LEVELS = 30


@dataclass(frozen=True)
class Effect:
    """A partial dependence (Friedman, 2001)."""

    columns: list[str]
    values: list[NDArray[Any]]
    """For each column, its grid: numbers, dates or levels."""
    mean: NDArray[np.float64]
    """The mean prediction, with an axis for each column."""
    band: NDArray[np.float64] | None
    """The ends of the function's uncertainty, on one more axis; None if the fit has none."""


def _grid(fitted: Fitted, x: Floats, k: int, points: int, codes: Codes) -> tuple[Any, Any]:
    """A column's grid as the core reads it, with a row for each point, and as the user does."""
    reading, own = fitted.columns.readings[k], np.equal(fitted.columns.sources, k)
    known = x[~np.isnan(x[:, k])][:, own]
    values, firsts, counts = np.unique(known[:, 0], return_index=True, return_counts=True)
    if len(values) == 0:
        raise ValueError(f"column {reading.name!r} has no values in X")
    if reading.use == "levels":
        texts = {code: str(level) for level, code in codes.items()}
        common = values[np.argsort(-counts, kind="stable")[:_LEVELS]].tolist()
        names = [texts.get(code) or labels.level(reading, code) for code in common]
        return np.reshape(common, (-1, 1)), np.array(names)
    grid = known[firsts]
    if len(values) > points:
        low, high = np.quantile(known[:, 0], [0.005, 0.995])
        places = np.linspace(low, high, points)
        # A number that is also a level has to be one of the column's own.
        is_twice = reading.use == "both"
        grid = grid[np.unique(np.searchsorted(values, places))] if is_twice else places[:, None]
    return grid, shown(reading, grid[:, 0])


def shown(reading: Reading, values: Floats) -> NDArray[Any]:
    """A column's numbers, as dates if it holds them."""
    return values.astype("datetime64[s]") if reading.holds == "date" else values


def effect(
    fitted: Fitted,
    x: Floats,
    codes: Codes,
    columns: Any,
    points: int,
    level: float | None,
    output: int,
    n_jobs: int | None,
    cycle: str | None = None,
) -> Effect:
    model = fitted.models[_checks.integer("output", output, 0, len(fitted.models) - 1)]
    listed = columns if isinstance(columns, list | tuple) else [columns]
    places = [fitted.columns.index(column, "the effect") for column in listed]
    if len(places) not in (1, 2):
        raise ValueError(f"an effect is of one column or two, not {len(places)}")
    points = _checks.integer("points", points, 2, 1000)
    grids, values = map(
        list, zip(*(_grid(fitted, x, k, points, codes) for k in places), strict=True)
    )
    # A grid of a date's own values needs no blur: every one of them is drawn.
    first = fitted.columns.readings[places[0]]
    is_trend = len(places) == 1 and first.holds == "date" and first.use == "value"
    is_trend = is_trend and len(np.unique(x[:, places[0]])) > points + 1
    if cycle is not None or is_trend:
        x = x[~np.isnan(x[:, places[0]])]
    # Every n-th row of a series could fall on the same hour or weekday.
    picked = np.random.default_rng(0).choice(len(x), min(len(x), _ROWS), replace=False)
    rows = np.array(x[np.sort(picked)], dtype=np.float64)
    targets = [np.flatnonzero(np.equal(fitted.columns.sources, k)) for k in places]
    if cycle is not None:
        values[0], dates = cycles.sweep(first, rows[:, places[0]], cycle, points)
        grids[0], targets[0] = dates[:, :, None], targets[0][:1]
    elif is_trend:
        grids[0] = cycles.blurred(rows[:, places[0]], grids[0][:, 0])[:, :, None]
    shape = tuple(map(len, grids))
    if level is not None and not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, not {level}")
    banded = level is not None and model.has_deviations
    mean, band = np.empty(shape), np.empty((*shape, 2))
    for at in np.ndindex(shape):
        for target, grid, i in zip(targets, grids, at, strict=True):
            rows[:, target] = grid[i]
        mean[at] = model.predict(rows, n_jobs).mean()
        if level is not None and banded:
            reach = NormalDist().inv_cdf(0.5 + level / 2) * np.median(
                model.deviations(rows[::_SPARSER], n_jobs)
            )
            band[at] = mean[at] - reach, mean[at] + reach
    names = [fitted.columns.names[k] for k in places]
    return Effect(names, values, mean, band if banded else None)
