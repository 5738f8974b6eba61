"""A model's terms in the user's column names and units."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sievefit._explain import features, rough
from sievefit._explain.features import Axes, Shape
from sievefit._files import view
from sievefit._files.fitted import Fitted
from sievefit._files.view import Reals
from sievefit._wording import counted

# The terms that a prompt shows.
_SHOWN = 40
# The most factors that a term names, and the sway below which one goes unnamed.
_FACTORS = 4
_FAINT = 0.25


class Table(list[dict[str, Any]]):
    """Rows that show as a table at a prompt."""

    def __repr__(self) -> str:
        is_flat = len({row["output"] for row in self}) <= 1
        lines = ["coefficient  kind       term"]
        for row in self[:_SHOWN]:
            output = "" if is_flat else f"{row['output']}: "
            lines.append(f"{row['coefficient']:+11.4g}  {row['kind']:9}  {output}{row['term']}")
        if len(self) > _SHOWN:
            lines.append(f"and {counted(len(self) - _SHOWN, 'more term')}")
        return "\n".join(lines)


@dataclass(frozen=True)
class _Term:
    kind: str
    coefficient: float
    """Of standardised y."""
    features: list[int]
    text: str


class _Features:
    """Those of one part."""

    def __init__(self, fitted: Fitted, encoder: view.Encoder) -> None:
        readings, sources = fitted.columns.readings, fitted.columns.sources
        self.inputs = [
            features.described(readings[sources[each["column"]]], each["transform"])
            for each in encoder["inputs"]
        ]
        self.labels = [label for each in self.inputs for label in each.labels]
        self.places = [
            (k, j) for k, each in enumerate(self.inputs) for j in range(len(each.labels))
        ]
        """For each feature, its input and its place among that input's."""

    def columns(self, used: Iterable[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.inputs[self.places[k][0]].column for k in used))

    def atom(
        self, kind: str, shape: Shape, coefficient: float, axes: tuple[Any, Reals, Reals]
    ) -> _Term:
        """`axes` has the features, scales and centres. The factors that matter most are named."""
        used, scales, centres = axes
        groups: dict[int, list[int]] = {}
        for at, feature in enumerate(used):
            groups.setdefault(self.places[feature][0], []).append(at)
        factors = {
            k: Axes([self.places[used[at]][1] for at in own], scales[own], centres[own])
            for k, own in groups.items()
        }
        sways = {k: self.inputs[k].sway(shape, factor) for k, factor in factors.items()}
        ranked = sorted(sways, key=lambda k: -sways[k])
        # Every factor of a gate is a condition, however rarely it fails.
        least = 0 if shape == "gate" else _FAINT * min(1, max(sways.values(), default=0))
        named = [k for k in ranked[:_FACTORS] if sways[k] >= least]
        phrases = [self.inputs[k].phrase(shape, factors[k]) for k in named]
        text = (" + " if shape == "ridge" else " and ").join(phrases)
        if rest := len(ranked) - len(named):
            text += f" ({rest} more)"
        return _Term(kind, coefficient, [used[at] for k in ranked for at in groups[k]], text)


def _linear(z: _Features, linear: view.Linear) -> Iterator[_Term]:
    for k in np.flatnonzero(linear["slopes"]).tolist():
        yield _Term("linear", linear["slopes"][k] * z.inputs[z.places[k][0]].rate, [k], z.labels[k])


def _atoms(z: _Features, atoms: view.Atoms) -> Iterator[_Term]:
    ends = np.cumsum(atoms["lengths"])
    for j, coefficient in enumerate(atoms["coefficients"]):
        own, family = (
            slice(ends[j] - atoms["lengths"][j], ends[j]),
            view.FAMILIES[atoms["families"][j]],
        )
        axes = atoms["features"][own].tolist(), atoms["scales"][own], atoms["centres"][own]
        yield z.atom(family, family, coefficient, axes)


def _kernel(z: _Features, terms: view.KernelSum) -> Iterator[_Term]:
    atoms, every = terms["atoms"], list(range(len(z.labels)))
    family, scales = atoms["kernel"]["family"], atoms["kernel"]["scales"]
    points = atoms["points"].reshape(-1, atoms["dimension"])
    for point, coefficient in zip(points, terms["coefficients"], strict=True):
        if family in ("custom", "ridge"):
            at = ", ".join(f"{u:.4g}" for u in point)
            yield _Term(family, coefficient, every, f"{', '.join(z.labels)} at u = ({at})")
        elif family == "heaviside":
            # A step at the least float is no condition at all.
            used = np.flatnonzero(point > np.finfo(float).min)
            axes = used.tolist(), np.full(len(used), 1e300), point[used]
            yield z.atom(family, "gate", coefficient, axes)
        else:
            yield z.atom(family, "bump", coefficient, (every, scales, point))


def _local(z: _Features, sums: view.LocalSums) -> Iterator[_Term]:
    used = np.flatnonzero(sums["map"].reshape(-1, sums["rank"]).any(axis=1)).tolist()
    for j, coefficient in enumerate(rough.coefficients(sums)):
        yield _Term("local", coefficient, used, f"near centre {j} in a learned metric")


def _series(z: _Features, series: view.Series) -> Iterator[_Term]:
    def function(k: int, order: int) -> str:
        family = series["axes"][k]["family"]
        if family == "trig":
            return f"{z.labels[k]} ({'cos' if order % 2 else 'sin'} {(order + 1) // 2})"
        return f"{z.labels[k]} ({family} {order})"

    orders = series["orders"].reshape(len(series["coefficients"]), -1).tolist()
    for term, coefficient in zip(orders, series["coefficients"], strict=True):
        used = [k for k, order in enumerate(term) if order]
        yield _Term("series", coefficient, used, " * ".join(function(k, term[k]) for k in used))


_READERS: dict[str, Callable[[_Features, Any], Iterator[_Term]]] = {
    "linear": _linear,
    "atoms": _atoms,
    "kernel": _kernel,
    "local": _local,
    "series": _series,
}


def table(fitted: Fitted) -> Table:
    rows = Table()
    for output, model in zip(fitted.outputs, fitted.views, strict=True):
        for part in model["sum"]["parts"]:
            z = _Features(fitted, part["encoder"])
            ((kind, terms),) = part["terms"].items()
            rows.extend(
                {
                    "output": output,
                    "kind": term.kind,
                    "coefficient": float(term.coefficient) * model["units"]["scale"],
                    "columns": z.columns(term.features),
                    "term": term.text or "1",
                }
                for term in _READERS[kind](z, terms)
            )
    return rows
