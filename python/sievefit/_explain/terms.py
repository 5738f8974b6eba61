"""A model's terms in the user's column names and units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from sievefit._files.fitted import Fitted

_Term = tuple[str, float, list[tuple["_Feature", str]]]
"""A kind, a standardised coefficient, and the features in it, each with how it enters."""


@dataclass(frozen=True)
class _Feature:
    column: str
    label: str
    curve: tuple[Any, Any] | None = None
    """For a numeric column: some values of the feature, and the column's values there."""
    is_date: bool = False

    def _value(self, z: float) -> float:
        return z if self.curve is None else float(np.interp(z, *self.curve))

    def place(self, z: float) -> str:
        x = self._value(z)
        return str(np.datetime64(round(x), "s")) if self.is_date else f"{x:.4g}"

    def around(self, centre: float, scale: float) -> str:
        """Where an atom sits along the feature, and how far it reaches."""
        if scale == 0:
            return "at any value"
        reach = (self._value(centre + 1 / abs(scale)) - self._value(centre - 1 / abs(scale))) / 2
        return f"{self.place(centre)} +- {reach:.3g}{' s' if self.is_date else ''}"


def _curve(spline: dict[str, Any]) -> tuple[Any, Any]:
    t, knots = np.linspace(0, 1, 17), np.array(spline["knots"])
    cubics = np.reshape(spline["cubics"], (-1, 3))
    starts = spline["start"] + np.cumsum(cubics.sum(axis=1)) - cubics.sum(axis=1)
    z = starts[:, None] + cubics @ [t, t**2, t**3]
    return z.ravel(), (knots[:-1, None] + np.diff(knots)[:, None] * t).ravel() / spline["unit"]


def _features(
    name: str, is_date: bool, transform: Any, texts: Mapping[float, str]
) -> list[_Feature]:
    match transform:
        case "identity":
            return [_Feature(name, name, None, is_date)]
        case "missing":
            return [_Feature(name, f"[{name} is missing]")]
        case {"spline": spline}:
            return [_Feature(name, name, _curve(spline), is_date)]
        case {"circle": _}:
            return [_Feature(name, f"{kind}({name})") for kind in ("cos", "sin")]
    levels = transform["levels"]
    known = [*(texts.get(code, f"{code:g}") for code in levels["codes"]), "other"]
    labels = [*(f"[{name} = {known[row]}]" for row in levels["indicated"]), f"mean(y | {name})"]
    return [_Feature(name, label) for label in labels[: levels["width"]]]


def _linear(features: list[_Feature], linear: dict[str, Any]) -> Iterator[_Term]:
    for feature, slope in zip(features, linear["slopes"], strict=True):
        if slope != 0:
            z, x = feature.curve or ([0, 1], [0, 1])
            middle = len(z) // 2 - 1
            rate = (z[middle + 1] - z[middle]) / (x[middle + 1] - x[middle])
            yield "linear", slope * float(rate), [(feature, "")]


def _atoms(features: list[_Feature], atoms: dict[str, Any]) -> Iterator[_Term]:
    axes = zip(atoms["features"], atoms["scales"], atoms["centres"], strict=True)
    for family, length, coefficient in zip(
        atoms["families"], atoms["lengths"], atoms["coefficients"], strict=True
    ):
        factors = []
        for k, scale, centre in sorted(islice(axes, length), key=lambda axis: -abs(axis[1])):
            verb = "near" if family == 0 else "rising at" if scale > 0 else "falling at"
            factors.append((features[k], f"{verb} {features[k].around(centre, scale)}"))
        yield ("bump", "ridge")[family], coefficient, factors


def _kernel(features: list[_Feature], terms: dict[str, Any]) -> Iterator[_Term]:
    atoms = terms["atoms"]
    family, scales = atoms["kernel"]["family"], atoms["kernel"]["scales"]
    points = np.reshape(atoms["points"], (-1, atoms["dimension"])).tolist()
    for point, coefficient in zip(points, terms["coefficients"], strict=True):
        if family in ("custom", "ridge"):
            at = f"at u = ({', '.join(f'{u:.4g}' for u in point)})"
            notes = [""] * (len(features) - 1) + [at]
        elif family == "heaviside":
            notes = [f">= {each.place(u)}" for each, u in zip(features, point, strict=True)]
        else:
            axes = zip(features, point, scales, strict=True)
            notes = [f"near {each.around(u, scale)}" for each, u, scale in axes]
        yield family, coefficient, list(zip(features, notes, strict=True))


def _series(features: list[_Feature], series: dict[str, Any]) -> Iterator[_Term]:
    def function(family: str, order: int) -> str:
        if family == "trig":
            return f"{'cos' if order % 2 else 'sin'} {(order + 1) // 2}"
        return f"{family} {order}"

    orders = np.reshape(series["orders"], (len(series["coefficients"]), -1)).tolist()
    for term, coefficient in zip(orders, series["coefficients"], strict=True):
        axes = zip(features, series["axes"], term, strict=True)
        factors = [(each, f"({function(axis['family'], k)})") for each, axis, k in axes if k]
        yield "series", coefficient, factors


def table(fitted: Fitted) -> list[dict[str, Any]]:
    names, types, texts = fitted.columns.names, fitted.columns.types, dict(fitted.levels)
    readers = {"linear": _linear, "atoms": _atoms, "kernel": _kernel, "series": _series}
    rows = []
    for output, state in zip(fitted.outputs, fitted.views, strict=True):
        for part in state["sum"]["parts"]:
            features = []
            for each in part["encoder"]["inputs"]:
                k = each["column"]
                features += _features(names[k], types[k] == "time", each["transform"], texts)
            ((name, terms),) = part["terms"].items()
            rows += [
                {
                    "output": output,
                    "kind": kind,
                    "coefficient": float(coefficient) * state["units"]["scale"],
                    "columns": tuple(dict.fromkeys(feature.column for feature, _ in factors)),
                    "term": ", ".join(f"{each.label} {note}".rstrip() for each, note in factors)
                    or "1",
                }
                for kind, coefficient, factors in readers[name](features, terms)
            ]
    return rows
