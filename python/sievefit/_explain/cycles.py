"""Moving dates through their day, week or year, on the local clock."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sievefit import _checks
from sievefit._explain.labels import DAY, WEEKDAYS
from sievefit._tables.reading import Reading
from sievefit._tables.values import Floats
from sievefit._tables.zones import offsets_of

WEEK = 7 * DAY
# A whole number of weeks would slip against the seasons, so this keeps only the time of day.
YEAR = 365 * DAY
# The points in a cycle that a curve needs to follow it.
_FOLLOWED = 8
UNITS = {"day": "hour of the day", "week": "day of the week", "year": "day of the year"}


class Sweep(NamedTuple):
    values: NDArray[Any]
    """Hours from midnight, the names of weekdays, or days of the year from 1."""
    dates: Floats
    """A row for each value, with every date moved to it."""


def blurred(dates: Floats, grid: Floats) -> Floats:
    """For each date of a grid, a row of dates around it that keep the places of `dates` in the
    cycles that the grid is too coarse to follow. Their mean effect is then the trend."""
    step, span = np.diff(grid).max(initial=0), grid[-1] - grid[0]
    windows = [each for each in (DAY, WEEK, YEAR) if step > each / _FOLLOWED and span > 2 * each]
    if not windows:
        return np.repeat(grid[:, None], len(dates), axis=1)
    window = windows[-1]
    starts = np.clip(grid - window / 2, grid[0], grid[-1] - window)[:, None]
    return np.asarray(starts + (dates - starts) % window)


def sweep(reading: Reading, dates: Floats, cycle: str, points: int) -> Sweep:
    """Each date keeps its place in the shorter cycles, and stays within the dates' range."""
    _checks.choice("cycle", cycle, UNITS)
    if reading.holds != "date":
        raise ValueError(f"column {reading.name!r} holds no dates, so it has no cycles")
    changes, offsets = map(np.array, offsets_of(reading.zone))

    def offset(seconds: Floats) -> Floats:
        return np.asarray(offsets[np.searchsorted(changes, seconds, side="right")])

    local = dates + offset(dates)
    values: NDArray[Any]
    if cycle == "day":
        seen = np.unique(local % DAY)
        times = seen if len(seen) <= points else np.linspace(seen[0], seen[-1], points)
        values, moves, length = times / 3600, times[:, None] - local % DAY, DAY
    elif cycle == "week":
        weekdays = (local // DAY + 3) % 7
        days = np.unique(weekdays).astype(int)
        values, moves, length = np.array(WEEKDAYS)[days], (days[:, None] - weekdays) * DAY, WEEK
    else:
        days = local.astype("M8[s]").astype("M8[D]")
        own = (days - days.astype("M8[Y]")).astype(float) + 1
        values, length = np.linspace(1, 365, min(points, 53)), 52 * WEEK
        moves = np.rint((values[:, None] - own) / 7) * WEEK
    moved = local + moves
    moved += length * ((moved < local.min()).astype(float) - (moved > local.max()))
    return Sweep(values, moved - offset(moved - offset(moved)))
