"""A time zone as a table of offsets, which the core and ONNX can read."""

import datetime
import functools
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from sievefit._tables.values import zone_of

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_WEEK = 7 * 86_400
# From 1900 to 2150. No zone changes its offset and changes it back within a week.
_PROBES = range(-3653 * _WEEK, 9393 * _WEEK, _WEEK)


class Offsets(NamedTuple):
    changes: list[float]
    """The moments at which the offset changes, in seconds since 1970 in UTC."""
    offsets: list[float]
    """What the local clock adds before the first change, and from each."""


@functools.lru_cache(maxsize=16)
def offsets_of(name: str | None) -> Offsets:
    """Dates with no zone, or with several, keep the clock of UTC."""
    zone = (name and zone_of(name)) or datetime.UTC
    if (fixed := zone.utcoffset(None)) is not None:
        return Offsets([], [fixed.total_seconds()])

    def offset(seconds: int) -> float:
        moment = (_EPOCH + datetime.timedelta(seconds=seconds)).astimezone(zone)
        return (moment.utcoffset() or datetime.timedelta()).total_seconds()

    def change(start: int, after: float) -> int:
        week = range(start, start + _WEEK)
        return start + bisect_left(week, True, key=lambda seconds: offset(seconds) == after)

    found = [offset(seconds) for seconds in _PROBES]
    weeks = zip(_PROBES, pairwise(found), strict=False)
    changes = [change(start, after) for start, (before, after) in weeks if before != after]
    return Offsets(list(map(float, changes)), [found[0], *map(offset, changes)])
