"""Sobol indices of any model, by sampling, and the error bars of all indices."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sievefit._explain import marginals
from sievefit._files.fitted import Fitted

Array: TypeAlias = NDArray[np.float64]

# Independent scramblings of the design, and Student's 99.5% point for their mean.
_REPEATS = 8
_STUDENT = 3.5
# The base rows of one design, as powers of two: the least, and the most.
_POWERS = (7, 12)
# Between those, a design has about this many values in all its tables.
_VALUES = 2**20


@dataclass(frozen=True)
class SobolIndices:
    """Shares of the variance of the predictions, under `distribution`."""

    columns: list[str]
    first: Array
    """For each column, the share that it explains alone."""
    total: Array
    """For each column, the share of all effects that involve it."""
    first_error: Array
    total_error: Array
    """How far the true function's shares may lie to either side, for the fit and the sampling."""
    pairs: Array
    """For each two columns, the share of the interaction of just those; symmetric."""
    mean: float
    variance: float
    distribution: str

    def __repr__(self) -> str:
        lines = ["first            total            column"]
        for k in np.argsort(-self.total, kind="stable"):
            first = f"{self.first[k]:.4f} +- {self.first_error[k]:.3f}"
            total = f"{self.total[k]:.4f} +- {self.total_error[k]:.3f}"
            lines.append(f"{first}  {total}  {self.columns[k]}")
        return "\n".join([*lines, f"Under {self.distribution}."])


@dataclass(frozen=True)
class Input:
    """The distribution of one of the user's columns."""

    quantiles: Callable[[Array], Array]
    """From levels to a column of values, or to a column for each of the core's."""
    description: str


def _stated_input(fitted: Fitted, k: int, distribution: Any) -> Input:
    name = fitted.columns.names[k]
    if not callable(getattr(distribution, "ppf", None)):
        raise TypeError(
            f"the distribution of column {name!r} must be a frozen SciPy distribution, such as "
            f"scipy.stats.norm(0, 1), not {distribution!r}"
        )

    def quantiles(levels: Array) -> Array:
        values = np.asarray(distribution.ppf(levels), dtype=np.float64)
        if values.shape != levels.shape or not np.isfinite(values).all():
            raise ValueError(f"the distribution of column {name!r} must give finite numbers")
        return values[:, None]

    known = fitted.reports[0]["marginals"]
    if fitted.columns.kinds[k] == "category" and known is not None:
        seen = marginals.by_column(known)[k].values
        if not np.isin(quantiles(np.linspace(0.001, 0.999, 4096)), seen).any():
            raise ValueError(
                f"column {name!r} is a category, and its distribution gives none of its common "
                "levels; leave it out to use its distribution in training"
            )
    return Input(quantiles, "as stated")


def stated_inputs(fitted: Fitted, distributions: Mapping[Any, Any] | None) -> dict[int, Input]:
    if not isinstance(distributions, Mapping | None):
        raise TypeError(f"distributions must map columns to distributions, not {distributions!r}")
    given = (distributions or {}).items()
    places = {fitted.columns.index(column, "distributions"): each for column, each in given}
    return {k: _stated_input(fitted, k, each) for k, each in places.items()}


def _all_inputs(fitted: Fitted, output: int, inputs: dict[int, Input]) -> list[Input]:
    """Columns without an input keep their distribution in training."""
    columns = range(len(fitted.columns.names))
    if len(inputs) < len(columns):
        purpose = "stand in for those that `distributions` leaves out"
        known = marginals.by_column(marginals.stored(fitted.reports[output], purpose))
        inputs = {k: Input(known[k].at, "as in training") for k in columns} | inputs
    return [inputs[k] for k in columns]


def _described(names: list[str], inputs: list[Input]) -> str:
    groups: dict[str, list[str]] = {}
    for name, each in zip(names, inputs, strict=True):
        groups.setdefault(each.description, []).append(repr(name))
    if len(groups) == 1:
        return f"independent columns, each {inputs[0].description}"
    each_group = (f"{', '.join(group)} {description}" for description, group in groups.items())
    return f"independent columns: {'; '.join(each_group)}"


def fit_errors(fitted: Fitted, output: int, shares: Array, variance: float) -> Array:
    """How far the error of the fit can move shares of its variance.

    A share is the squared sine of the angle between the function and a subspace. An error of root
    mean square e turns a function of standard deviation s by at most arcsin(e / s).
    """
    report = fitted.reports[output]
    error = report["held_out_rmse"]
    if error is None:
        error = np.sqrt(report["path"]["risk"][report["path"]["chosen"]])
    # Most of that error is noise when the terms are few, and p terms take up sqrt(p / n) of it.
    terms = fitted.models[output].n_terms + len(fitted.columns.names)
    error *= min(1, 2 * np.sqrt(terms / report["rows"]))
    turn = np.arcsin(np.minimum(1, error / np.sqrt(variance))) if variance > 0 else np.pi / 2
    angles = np.arcsin(np.sqrt(shares.clip(0, 1)))
    low, high = (np.sin((angles + step).clip(0, np.pi / 2)) ** 2 for step in (-turn, turn))
    return np.asarray(np.maximum(high - shares, shares - low))


@dataclass(frozen=True)
class _Design:
    """Saltelli's (2002) predictions: on two tables, and on each with a column from the other."""

    a: Array
    b: Array
    a_with_b: Array
    b_with_a: Array


def _predicted(fitted: Fitted, output: int, inputs: list[Input], seed: int, jobs: Any) -> _Design:
    from scipy.stats import qmc

    width, sources = len(inputs), np.array(fitted.columns.sources)
    power = int(np.clip(np.log2(_VALUES / (2 * width * width)), *_POWERS))
    levels = qmc.Sobol(2 * width, seed=seed).random_base2(power).clip(2.0**-32, 1 - 2.0**-32)
    tables = np.empty((2, len(levels), len(sources)))
    for k, each in enumerate(inputs):
        for side, table in enumerate(tables):
            table[:, sources == k] = each.quantiles(levels[:, 2 * k + side])
    both, others = tables.reshape(-1, len(sources)), tables[::-1].reshape(-1, len(sources))
    predict = fitted.models[output].predict
    mixed = np.array([predict(np.where(sources == k, others, both), jobs) for k in range(width)])
    return _Design(*np.split(predict(both, jobs), 2), *np.split(mixed, 2, axis=1))


def _shares(design: _Design, mean: float, spread: float) -> tuple[Array, Array, Array]:
    """First, total and pairs."""
    from scipy.stats import sobol_indices

    a, b = (design.a - mean) / spread, (design.b - mean) / spread
    a_with_b, b_with_a = (design.a_with_b - mean) / spread, (design.b_with_a - mean) / spread
    if len(a_with_b) == 1:
        return np.ones(1), np.ones(1), np.zeros((1, 1))
    values = {"f_A": a[None], "f_B": b[None], "f_AB": a_with_b[:, None]}
    found = sobol_indices(func={key: each.copy() for key, each in values.items()}, n=len(a))
    # Each factor loses the effects of one column alone, which leaves just the interaction.
    pairs = (a_with_b - a) @ (b_with_a - b).T / len(a)
    return np.ravel(found.first_order), np.ravel(found.total_order), (pairs + pairs.T) / 2


def sampled(fitted: Fitted, output: int, given: dict[int, Input], jobs: int | None) -> SobolIndices:
    names, inputs = fitted.columns.names, _all_inputs(fitted, output, given)
    designs = [_predicted(fitted, output, inputs, seed, jobs) for seed in range(_REPEATS)]
    values = np.concatenate([(design.a, design.b) for design in designs])
    mean, spread = float(values.mean()), float((values - values.flat[0]).std())
    firsts, totals = np.zeros((2, _REPEATS, len(names)))
    pairs = np.zeros((len(names), len(names)))
    for k, design in enumerate(designs if spread > 0 else []):
        firsts[k], totals[k], own_pairs = _shares(design, mean, spread)
        pairs += own_pairs / _REPEATS
    np.fill_diagonal(pairs, 0)

    def with_error(repeats: Array) -> tuple[Array, Array]:
        shares = repeats.mean(axis=0).clip(0, 1)
        sampling = _STUDENT * repeats.std(axis=0, ddof=1) / np.sqrt(_REPEATS)
        return shares, sampling + fit_errors(fitted, output, shares, spread * spread)

    (first, first_error), (total, total_error) = with_error(firsts), with_error(totals)
    return SobolIndices(
        columns=list(names),
        first=first,
        total=total,
        first_error=first_error,
        total_error=total_error,
        pairs=pairs.clip(0, 1),
        mean=mean,
        variance=spread * spread,
        distribution=_described(names, inputs),
    )
