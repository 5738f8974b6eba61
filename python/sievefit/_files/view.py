"""The types of a stored model, as `Model.state()` gives it. rust/core/src/format defines them.

A choice among kinds is a dictionary with one key, or just the name of a kind that holds nothing.
Arrays are flat and read-only.
"""

from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

Reals: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


class Spline(TypedDict):
    unit: float
    knots: Reals
    start: float
    cubics: Reals


class Circle(TypedDict):
    period: float


class Cycle(TypedDict):
    shape: Literal["weekday", "day_of_year"] | dict[Literal["wave", "position"], float]
    changes: Reals
    offsets: Reals
    """What the local clock adds to UTC before the first of `changes`, and from each."""


class Levels(TypedDict):
    codes: Reals
    width: int
    table: Reals
    """A row of `width` features for each code, and a last one for all other levels."""
    indicated: Integers
    """For each of the first features, the row that it indicates. The rest are learned."""


class Transforms(TypedDict, total=False):
    spline: Spline
    circle: Circle
    cycle: Cycle
    levels: Levels


Transform: TypeAlias = Literal["identity", "missing"] | Transforms


class Input(TypedDict):
    column: int
    transform: Transform


class Encoder(TypedDict):
    inputs: list[Input]


class Linear(TypedDict):
    slopes: Reals


FAMILIES: tuple[Literal["bump", "ridge", "gate"], ...] = ("bump", "ridge", "gate")
"""The name of each number in `Atoms.families`."""


class Atoms(TypedDict):
    """Atom j has the next `lengths[j]` features, scales and centres."""

    families: Integers
    lengths: Integers
    coefficients: Reals
    features: Integers
    scales: Reals
    centres: Reals


class Kernel(TypedDict):
    family: str
    scales: Reals


class Dictionary(TypedDict):
    kernel: Kernel
    dimension: int
    points: Reals


class KernelSum(TypedDict):
    atoms: Dictionary
    coefficients: Reals


class LocalSums(TypedDict):
    """Cell j holds the centres named by the next `lengths[j]` of `members`."""

    rank: int
    blended: int
    map: Reals
    anchors: Reals
    centres: Reals
    lengths: Integers
    members: Integers
    coefficients: Reals


class Axis(TypedDict):
    family: str
    low: float
    high: float


class Series(TypedDict):
    axes: list[Axis]
    orders: Integers
    coefficients: Reals


class Terms(TypedDict, total=False):
    linear: Linear
    atoms: Atoms
    kernel: KernelSum
    local: LocalSums
    series: Series


class Part(TypedDict):
    encoder: Encoder
    terms: Terms


class Forecast(TypedDict):
    column: int
    after: float
    references: Reals
    horizons: Reals
    weights: Reals
    """A row for each reference, with its weight at each horizon."""
    drifts: Reals


class Sum(TypedDict):
    intercept: float
    parts: list[Part]
    forecast: Forecast | None


class Column(TypedDict):
    name: str
    kind: str | dict[str, float]


class Units(TypedDict):
    offset: float
    scale: float


class ModelView(TypedDict):
    columns: list[Column]
    missing: bool
    sum: Sum
    units: Units
    link: str
    bound: tuple[float, float]
    calibration: dict[str, Any] | None
    """Only the core reads it."""


class Marginals(TypedDict):
    """The training columns' distributions. The user's column p has the next `counts[p]` weights.

    Each comes with a number in `values` for each core column whose entry in `sources` is p.
    """

    sources: Integers
    counts: Integers
    values: Reals
    weights: Reals
    weight: float
