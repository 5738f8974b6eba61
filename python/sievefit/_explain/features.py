"""An encoder's features, and factors of terms on them, in the user's names and units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from sievefit._explain import labels
from sievefit._files import view
from sievefit._files.view import Reals
from sievefit._tables.reading import Reading

Shape: TypeAlias = Literal["bump", "gate", "ridge"]

# The levels that a phrase names.
_NAMED = 4
# The usual values of a feature of unit variance.
_STANDARD = np.linspace(-1.5, 1.5, 13)[:, None]
_TURNS = np.arange(720) / 720
_FLAG = np.array([[0.0], [1.0]])


@dataclass(frozen=True)
class Axes:
    """A term's `t = scales * (z[features] - centres)` on the features of one input."""

    features: list[int]
    scales: Reals
    centres: Reals

    def strengths(self, shape: Shape, z: Reals) -> Reals:
        """The factor at each row of `z`, over its greatest. For a ridge, its argument in [0, 1]."""
        t = (z[:, self.features] - self.centres) * self.scales
        if shape == "ridge":
            sums = t.sum(axis=1)
            return np.asarray((sums - sums.min()) / (np.ptp(sums) or 1))
        logs = -(t * t if shape == "bump" else np.logaddexp(0, -t)).sum(axis=1)
        return np.asarray(np.exp(logs - logs.max()))


@dataclass(frozen=True)
class Input:
    """The features of one transform of one column."""

    column: str
    labels: list[str]
    phrase: Callable[[Shape, Axes], str]
    """Where a factor is high."""
    usual: Reals | None
    """Rows of features that span the column's usual values; None for a raw column."""
    rate: float = 1
    """How fast the first feature moves with the column, in the middle of its range."""

    def sway(self, shape: Shape, axes: Axes) -> float:
        """How much the column matters to a term: about one if it decides it."""
        if self.usual is None:
            return 1
        if shape == "ridge":
            sums = (self.usual[:, axes.features] @ axes.scales).tolist()
            return float(max(sums) - min(sums)) / 2
        return 1 - float(axes.strengths(shape, self.usual).min())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _numeric(reading: Reading, curve: tuple[Reals, Reals] | None) -> Input:
    """`curve` has rising values of the feature, and the column's values there."""
    name = reading.name

    def at(z: float) -> float:
        return z if curve is None else float(np.interp(z, *curve))

    def phrase(shape: Shape, axes: Axes) -> str:
        centre, scale = float(axes.centres[0]), float(axes.scales[0])
        if scale == 0:
            return f"any {name}"
        if curve is not None and not curve[0][0] < centre < curve[0][-1]:
            is_high = centre > curve[0][0] if shape == "bump" else scale > 0
            return f"{'high' if is_high else 'low'} {name}"
        relation = "near" if shape == "bump" else ">" if scale > 0 else "<"
        reach = (at(centre + 1 / abs(scale)) - at(centre - 1 / abs(scale))) / 2
        softness = f" (+- {labels.span(reading, reach)})" if reach > 0 else ""
        place = at(centre)
        if reading.holds == "date" and not reading.zone and reach > labels.DAY:
            place = round(place / labels.DAY) * labels.DAY
        return f"{name} {relation} {labels.value(reading, place)}{softness}"

    if curve is None:
        return Input(name, [name], phrase, None)
    z, x = (np.diff(each[len(each) // 2 - 1 :][:2])[0] for each in curve)
    return Input(name, [name], phrase, _STANDARD, float(z / x))


def _curve(spline: view.Spline) -> tuple[Reals, Reals]:
    t, knots = np.linspace(0, 1, 16, endpoint=False), spline["knots"]
    cubics = spline["cubics"].reshape(-1, 3)
    heights = spline["start"] + np.r_[0, np.cumsum(cubics.sum(axis=1))]
    z = np.r_[(heights[:-1, None] + cubics @ [t, t**2, t**3]).ravel(), heights[-1]]
    x = np.r_[(knots[:-1, None] + np.diff(knots)[:, None] * t).ravel(), knots[-1]]
    return z, x / spline["unit"]


def _flag(name: str, on: str, off: str) -> Input:
    """A feature that is one where the column is as `on` says, and otherwise zero."""

    def phrase(shape: Shape, axes: Axes) -> str:
        at_zero, at_one = axes.strengths(shape, _FLAG)
        return f"[{name} {on if at_one > at_zero else off}]"

    return Input(name, [f"[{name} {on}]"], phrase, _FLAG)


def _is_indicator(spline: view.Spline) -> bool:
    """Whether it is one smooth step, which marks wild values. A series has one straight segment."""
    return len(spline["knots"]) == 2 and bool(spline["cubics"][0] == 0)


def _indicator(reading: Reading, spline: view.Spline) -> Input:
    middle = labels.value(reading, float(spline["knots"].mean() / spline["unit"]))
    on, off = "<>" if spline["start"] == 1 else "><"
    return _flag(reading.name, f"{on} {middle}", f"{off} {middle}")


def _circle(reading: Reading, period: float) -> Input:
    z = np.column_stack([np.cos(2 * np.pi * _TURNS), np.sin(2 * np.pi * _TURNS)])

    def phrase(shape: Shape, axes: Axes) -> str:
        peak = float(_TURNS[axes.strengths(shape, z).argmax()]) * period
        return f"{reading.name} near {labels.phase(reading, peak, period)}"

    of_period = f"(period {labels.span(reading, period)})"
    names = [f"{kind}({reading.name}) {of_period}" for kind in ("cos", "sin")]
    return Input(reading.name, names, phrase, z)


def _position(reading: Reading, label: str, z: Reals, place: Callable[[int], str]) -> Input:
    """A feature that rises through a cycle. `place` names each of its values `z`."""

    def phrase(shape: Shape, axes: Axes) -> str:
        high = np.flatnonzero(axes.strengths(shape, z[:, None]) >= 0.5)
        if len(high) in (0, len(z)):
            return f"any {label}"
        ends = dict.fromkeys([place(int(high[0])), place(int(high[-1]))])
        return f"{reading.name} in {' to '.join(ends)}"

    return Input(reading.name, [label], phrase, z[:, None])


def _cycle(reading: Reading, cycle: view.Cycle) -> Input:
    shape, name = cycle["shape"], reading.name
    if shape == "weekday":
        return _position(
            reading, f"weekday({name})", np.arange(-3, 4) / 2, labels.WEEKDAYS.__getitem__
        )
    if shape != "day_of_year" and "wave" in shape:
        return _circle(reading, shape["wave"])
    period = labels.YEAR if shape == "day_of_year" else shape["position"]
    known = (
        {labels.DAY: "time of day", labels.YEAR: "time of year"} if reading.holds == "date" else {}
    )
    label = f"{known.get(period, f'phase in {labels.span(reading, period)}')}({name})"
    z = (_TURNS - 0.5) * np.sqrt(12)
    return _position(reading, label, z, lambda k: labels.phase(reading, _TURNS[k] * period, period))


def _levels(reading: Reading, levels: view.Levels) -> Input:
    name, table = reading.name, levels["table"].reshape(-1, levels["width"])
    names = np.array([*(labels.level(reading, code) for code in levels["codes"].tolist()), "other"])

    def phrase(shape: Shape, axes: Axes) -> str:
        strengths = axes.strengths(shape, table)
        # Levels that no training row had are not worth a mention.
        order = np.argsort(-strengths[:-1], kind="stable")
        middle = (strengths.min() + strengths.max()) / 2
        count = int((strengths[:-1] >= middle).sum())
        if count in (0, len(order)):
            return f"[{name} is {'not ' * (count == 0)}a known level]"
        if 2 * count <= len(order) + 1:
            return f"[{name} = {_listed(names[order[:count]].tolist())}]"
        return f"[{name} != {_listed(names[order[: count - 1 : -1]].tolist())}]"

    def learned(feature: Reals) -> str:
        known = feature[:-1] if len(feature) > 1 else feature
        return f"{name} scored from {names[known.argmin()]} up to {names[known.argmax()]}"

    indicators = [f"[{name} = {names[row]}]" for row in levels["indicated"]]
    others = map(learned, table.T[len(indicators) :])
    return Input(name, [*indicators, *others], phrase, table)


def described(reading: Reading, transform: view.Transform) -> Input:
    if transform == "identity":
        return _numeric(reading, None)
    if transform == "missing":
        return _flag(reading.name, "is missing", "is known")
    if "spline" in transform:
        spline = transform["spline"]
        if _is_indicator(spline):
            return _indicator(reading, spline)
        return _numeric(reading, _curve(spline))
    if "circle" in transform:
        return _circle(reading, transform["circle"]["period"])
    if "cycle" in transform:
        return _cycle(reading, transform["cycle"])
    return _levels(reading, transform["levels"])
