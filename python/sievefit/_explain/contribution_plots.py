"""Pictures of contributions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sievefit import _checks
from sievefit._docstrings import shared_entries
from sievefit._estimators.base import BaseModel
from sievefit._explain import labels
from sievefit._explain.canvas import LINE, panels, require_rows, short, space_ticks
from sievefit._explain.contributions import of_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RAISES, _LOWERS, _NEITHER = "#b40426", "#3b4cc0", "0.55"
# The most rows in an overview.
_ROWS = 1000


def _shares(model: BaseModel, x: Any, output: int) -> NDArray[np.float64]:
    output = _checks.integer("output", output, 0, len(model._state.models) - 1)
    return of_output(model._state, output, x, model._jobs())


@shared_entries
def waterfall(
    model: BaseModel, X: Any, row: int = 0, *, most: int = 10, output: int = 0, ax: Any = None
) -> "Figure":
    """From the baseline to the prediction for one row of X, by its largest contributions.

    Parameters
    ----------
    $model_and_rows
    row : int, default=0
        The row's position in X.
    most : int, default=10
        The columns that get a bar each. Two or more others share one.
    $picture
    """
    require_rows(X)
    columns = model._state.columns
    x = columns.matrix(X, type(model).__name__)
    x = x[[_checks.integer("row", row, -len(x), len(x) - 1)]]
    *shares, baseline = _shares(model, x, output)[0].tolist()
    ranked = np.argsort(-np.abs(shares), kind="stable").tolist()
    most = _checks.integer("most", most)
    shown, rest = (ranked, []) if len(ranked) <= most + 1 else (ranked[:most], ranked[most:])

    def name(k: int) -> str:
        value = labels.cell(columns.readings[k], x[0, np.equal(columns.sources, k)].tolist())
        return f"{short(columns.names[k])} = {short(value)}"

    names = [*map(name, shown), *[f"{len(rest)} other columns"] * bool(rest)]
    steps = np.array([*(shares[k] for k in shown), *[sum(shares[k] for k in rest)] * bool(rest)])
    ends, places = baseline + np.cumsum(steps), np.arange(len(steps))
    figure, (axes, *_) = panels(1, ax, [1.2 + 1.6 * LINE * len(steps)])
    colours = np.where(steps > 0, _RAISES, _LOWERS).tolist()
    axes.barh(places, steps, 0.6, ends - steps, color=colours)
    axes.vlines(ends[:-1], places[:-1] + 0.3, places[1:] - 0.3, color=_NEITHER, linewidth=0.8)
    for place, step, right in zip(places, steps, np.maximum(ends, ends - steps), strict=True):
        label = "+" * int(step > 0) + labels.number(step, 3)
        axes.annotate(label, (right, place), (4, 0), textcoords="offset points", va="center")
    for label, value, style in (("baseline", baseline, ":"), ("prediction", ends[-1], "--")):
        legend = f"{label} {labels.number(value, 4)}"
        axes.axvline(value, color=_NEITHER, linestyle=style, linewidth=1, zorder=0, label=legend)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    low, high = min(baseline, ends.min()), max(baseline, ends.max())
    width = (high - low) or 1
    axes.set_yticks(places, names)
    axes.set_xlim(low - 0.05 * width, high + 0.3 * width)
    space_ticks(axes)
    axes.set(ylim=(len(steps) - 0.4, -0.6), xlabel=short(labels.summed(model._state, output)))
    return figure


def _swarm(values: NDArray[np.float64], span: float) -> NDArray[np.float64]:
    """Offsets that spread out close values, so that a line's thickness shows their density."""
    bins = np.round(values / (span or 1) * 80)
    order = np.argsort(bins, kind="stable")
    ranks = np.empty(len(values))
    ranks[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    offsets = (ranks + 1) // 2 * (-1) ** ranks
    return np.asarray(0.38 * offsets / max(np.abs(offsets).max(), 8))


@shared_entries
def contributions(
    model: BaseModel, X: Any, *, most: int = 12, output: int = 0, ax: Any = None
) -> "Figure":
    """The contributions to up to 1,000 rows of X, for the columns where they are largest.

    A dot's colour is the rank of its value in the column. Levels and missing values are grey.

    Parameters
    ----------
    $model_and_rows
    most : int, default=12
        The most columns to show.
    $picture
    """
    from matplotlib.cm import ScalarMappable
    from scipy.stats import rankdata

    require_rows(X)
    columns = model._state.columns
    x = columns.matrix(X, type(model).__name__)
    if len(x) == 0:
        raise ValueError("X has no rows to draw")
    x = x[np.random.default_rng(0).permutation(len(x))[:_ROWS]]
    shares = _shares(model, x, output)[:, :-1]
    shown = np.argsort(-np.abs(shares).mean(axis=0), kind="stable")[: _checks.integer("most", most)]
    figure, (axes, *_) = panels(1, ax, [1 + 2 * LINE * len(shown)])
    scale = ScalarMappable(cmap="coolwarm")
    scale.set_clim(0, 1)
    for place, k in enumerate(shown):
        colours = np.full((len(x), 4), [0.55, 0.55, 0.55, 1])
        known = ~np.isnan(x[:, k]) & (columns.kinds[k] != "category")
        if known.any():
            ranks = rankdata(x[known, k])
            colours[known] = scale.to_rgba((ranks - ranks.min()) / (np.ptp(ranks) or 1))
        heights = place + _swarm(shares[:, k], np.ptp(shares))
        axes.scatter(shares[:, k], heights, s=8, c=colours, linewidths=0, rasterized=True)
    axes.axvline(0, color=_NEITHER, linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(shown)), [short(columns.names[k]) for k in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.set_xlabel(f"contribution to {short(labels.summed(model._state, output))}")
    space_ticks(axes)
    bar = figure.colorbar(scale, ax=axes, aspect=40, label="value (grey: a level, or missing)")
    bar.set_ticks([0, 1], labels=["low", "high"])
    return figure
