"""Each kind of part as ONNX nodes, from features of shape (rows, 1) to a sum of that shape."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from sievefit._files import view
from sievefit._onnx.graph import Value, added
from sievefit._onnx.rough import local


def _weighted(basis: Value, coefficients: Any) -> Value:
    return basis @ np.reshape(coefficients, (-1, 1))


def _linear(z: list[Value], linear: view.Linear) -> Iterator[Value]:
    return (feature * slope for feature, slope in zip(z, linear["slopes"], strict=True))


def _atoms(z: list[Value], atoms: view.Atoms) -> Iterator[Value]:
    families = atoms["families"]
    scales, centres = np.zeros((2, len(z), len(families)))
    present = np.zeros(scales.shape, dtype=bool)
    places = atoms["features"], np.repeat(np.arange(len(families)), atoms["lengths"])
    scales[places], centres[places], present[places] = atoms["scales"], atoms["centres"], True
    for family in np.unique(families):
        own = families == family
        used = np.flatnonzero(present[:, own].any(axis=1)).tolist() or [0]
        t = [(z[k] - centres[k, own]) * scales[k, own] for k in used]
        match view.FAMILIES[family]:
            case "bump":
                values = added([t * t for t in t]).op("Neg").op("Exp")
            case "ridge":
                values = added(t).tanh()
            case "gate":
                # An axis that a gate lacks has the factor one.
                pairs = zip(t, present[used][:, own], strict=True)
                inverses = [(t * -1.0).clip(-700, 700).op("Exp") * has + 1.0 for t, has in pairs]
                values = reduce(operator.truediv, inverses[1:], inverses[0].op("Reciprocal"))
        yield _weighted(values, atoms["coefficients"][own])


def _kernel(z: list[Value], terms: view.KernelSum) -> Iterator[Value]:
    atoms, coefficients = terms["atoms"], terms["coefficients"]
    family, scales = atoms["kernel"]["family"], atoms["kernel"]["scales"]
    u = np.reshape(atoms["points"], (-1, atoms["dimension"])).T
    if family == "heaviside":
        steps = [z[k].op("GreaterOrEqual", u[k]).double() for k in range(len(z))]
        values = reduce(operator.mul, steps)
    elif family == "ridge":
        t = [(z[k] * scales[k]).clip(-1e150, 1e150) * u[k + 1] for k in range(len(z))]
        values = (added(t) + u[0]).tanh()
    else:
        t = [(z[k] - u[k]) * scales[k] for k in range(len(z))]
        square = added([t * t for t in t]).clip(0, 1e6)
        if family == "gaussian":
            values = (square * -0.5).op("Exp")
        else:
            order = {"matern12": 1, "matern32": 3, "matern52": 5}[family]
            r = (square * order).op("Sqrt")
            values = r.op("Neg").op("Exp")
            if order > 1:
                values = values * ((r * (1 / 3 if order == 5 else 0) + 1.0) * r + 1.0)
    yield _weighted(values, coefficients)


def _axis(z: Value, axis: view.Axis, top: int, reach: float) -> Value:
    """The functions of orders 0 to `top`, a column each."""
    low, high, orders = 0.5 * axis["low"], 0.5 * axis["high"], np.arange(top + 1)
    place = (z * 0.5 - low) / (high - low)
    t = place.op("IsNaN").op("Where", 0.0, place.clip(-(2.0**60), 2.0**60))
    if axis["family"] == "legendre":
        u = (t * 2.0 - 1.0).clip(-reach, reach)
        columns = [u * 0.0 + 1.0, u]
        for k in range(2, top + 1):
            columns.append(columns[-1] * u * ((2 * k - 1) / k) - columns[-2] * ((k - 1) / k))
        return z.graph.op("Concat", *columns[: top + 1], axis=1) * np.sqrt(2 * orders + 1)
    trig = axis["family"] == "trig"
    frequencies = np.pi * (2 * ((orders + 1) // 2) if trig else orders)
    phases = np.where(trig & (orders > 0) & (orders % 2 == 0), 0, np.pi / 2)
    angles = t.op("Mod", 2.0, fmod=1) * frequencies + phases
    # Runtimes had Sin in double precision long before Cos.
    return z.graph.op("Sin", angles) * np.where(orders > 0, np.sqrt(2), 1)


def _series(z: list[Value], series: view.Series) -> Iterator[Value]:
    coefficients = series["coefficients"]
    orders = np.reshape(series["orders"], (len(coefficients), -1))
    reach = float(np.cosh(400 / max(orders.sum(axis=1).max(), 1)))
    used = np.flatnonzero(orders.any(axis=0)).tolist() or [0]
    tables = [_axis(z[k], series["axes"][k], orders[:, k].max(), reach) for k in used]
    # Terms that differ only on the first axis share a column, so that a large series in two
    # variables is one matrix product.
    rest, column = np.unique(orders[:, used[1:]], axis=0, return_inverse=True)
    matrix = np.zeros((orders[:, used[0]].max() + 1, len(rest)))
    np.add.at(matrix, (orders[:, used[0]], column.ravel()), coefficients)
    factors = [table.take(each) for table, each in zip(tables[1:], rest.T, strict=True)]
    yield reduce(operator.mul, factors, tables[0] @ matrix).row_sums()


_BUILDERS: dict[str, Callable[[list[Value], Any], Iterator[Value]]] = {
    "linear": _linear,
    "atoms": _atoms,
    "kernel": _kernel,
    "local": local,
    "series": _series,
}


def summands(z: list[Value], terms: view.Terms) -> list[Value]:
    content: Any
    ((kind, content),) = terms.items()
    if kind == "kernel" and content["atoms"]["kernel"]["family"] == "custom":
        raise ValueError("a kernels.Custom kernel is Python code, so it cannot be exported to ONNX")
    if len(content.get("coefficients", content.get("slopes"))) == 0:
        return []
    return list(_BUILDERS[kind](z, content))
