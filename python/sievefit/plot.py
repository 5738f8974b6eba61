"""Pictures of a fitted model. They need the `plot` extra, and each returns its figure."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sievefit._docstrings import shared_entries
from sievefit._estimators.base import BaseModel, BaseRegressor
from sievefit._explain.canvas import LINE, panels, require_rows, short, space_ticks, text
from sievefit._explain.contribution_plots import contributions, waterfall
from sievefit._explain.cycles import UNITS
from sievefit._explain.effects import Effect, shown
from sievefit._explain.labels import predicted
from sievefit._tables.batches import named_parts
from sievefit._tables.training import targets
from sievefit._wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["contributions", "cycles", "effects", "residuals", "risk_path", "surface", "waterfall"]

# A number with no more values than this is drawn as points.
_POINTS = 3
# The most marks in a rug.
_RUG = 500
# An axis is logarithmic if its ends differ by more than this factor.
_WIDE = 10


def _ticks(values: Any) -> Any:
    return [short(value) for value in values] if values.dtype.kind == "U" else values


def _measure(model: BaseModel, output: int) -> tuple[str, Callable[[Any], Any]]:
    """The name of the error that a model's path shows, and the function of the risk that it is."""
    if model._state.classes is not None:
        # The risk is a deviance, which is twice the log loss.
        return "log loss", lambda risk: risk / 2
    name, loss = text(model._state.outputs[output]), getattr(model, "loss", "squared")
    if loss in ("poisson", "gamma", "tweedie"):
        return f"{loss.title()} deviance of {name} / its mean", lambda risk: risk
    measure = {"huber": "root mean Huber loss of", "log": "RMSE of ln"}.get(loss, "RMSE of")
    return f"{measure} {name}", np.sqrt


@shared_entries
def risk_path(model: BaseModel, *, output: int = 0, ax: Any = None) -> "Figure":
    """The error against the number of terms, with the size chosen.

    The error is the root of the mean squared or Huber loss, the mean deviance under the Poisson,
    Gamma and Tweedie losses, and a classifier's log loss before its temperature is applied.

    Parameters
    ----------
    model : a fitted sievefit estimator
    $picture
    """
    path = model.path_ if model._state.flat else model.path_[output]
    figure, (axes, *_) = panels(1, ax)
    measure, error = _measure(model, output)
    curves = {
        "training": path["risk"],
        "held out": path["held_out_risk"],
        "training + penalty": path["risk"] + path["penalty"],
    }
    for label, risk in curves.items():
        if (known := ~np.isnan(risk)).any():
            style = "o-" if known.sum() < 50 else "-"
            axes.plot(path["size"][known], error(risk[known]), style, markersize=3, label=label)
    size = path["size"][path["chosen"]]
    axes.axvline(size, color="0.4", linestyle=":", label=f"chosen: {counted(size, 'term')}")
    sizes, (low, high) = path["size"], axes.get_ylim()
    if sizes.max() > _WIDE * max(sizes.min(), 1):
        axes.set_xscale("log" if sizes.min() > 0 else "symlog")
    axes.set(yscale="log" if high > _WIDE * low else "linear", xlabel="terms", ylabel=measure)
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    return figure


def _level_effect(axes: "Axes", effect: Effect) -> None:
    """A line for each level, so that its name reads across."""
    order = np.argsort(effect.mean)
    places = np.arange(len(order))
    if effect.band is not None:
        axes.hlines(places, *effect.band[order].T, alpha=0.25, linewidth=5)
    axes.plot(effect.mean[order], places, "o", markersize=4)
    axes.set_yticks(places, _ticks(effect.values[0][order]), fontsize="small")
    axes.set(ylim=(-0.7, len(order) - 0.3), ylabel=short(effect.columns[0]))


def _number_effect(axes: "Axes", effect: Effect, rug: Any) -> None:
    from matplotlib import dates

    values = effect.values[0]
    if len(values) <= _POINTS:
        if effect.band is not None:
            axes.vlines(values, *effect.band.T, alpha=0.25, linewidth=5)
        axes.plot(values, effect.mean, "o")
        axes.margins(x=0.3)
        axes.set_xticks(values)
    else:
        if effect.band is not None:
            axes.fill_between(values, *effect.band.T, alpha=0.2, linewidth=0)
        axes.plot(values, effect.mean)
        rug = rug[(values[0] <= rug) & (rug <= values[-1])]
        along = axes.get_xaxis_transform()
        axes.vlines(rug, 0, 0.04, transform=along, color="0.2", alpha=0.3, linewidth=0.6)
    if values.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    axes.set_xlabel(short(effect.columns[0]))


@shared_entries
def effects(
    model: BaseModel,
    X: Any,
    columns: Sequence[int | str] | None = None,
    *,
    level: float = 0.9,
    output: int = 0,
    ax: Any = None,
) -> "Figure":
    """Each column's `effect`, with its band.

    A number gets a curve over a rug of its values in X; a flag or a category gets points.

    Parameters
    ----------
    $model_and_rows
    columns : list of names or positions, optional
        By default, the six most important.
    level : float, default=0.9
        The probability of the band.
    $picture
    """
    require_rows(X)
    state = model._state
    x = state.columns.matrix(X, type(model).__name__)
    if columns is None:
        shares = state.reports[output]["importances"] or [0] * x.shape[1]
        ranked = np.argsort(np.negative(state.columns.by_column(shares)), kind="stable").tolist()
        columns = [k for k in ranked if not np.isnan(x[:, k]).all()][:6]
    found = [model.effect(X, column, level=level, output=output) for column in columns]
    heights = [0.8 + LINE * len(each.mean) * (each.values[0].dtype.kind == "U") for each in found]
    figure, all_axes = panels(len(found), ax, heights)
    ends = np.concatenate(
        [(each.mean if each.band is None else each.band).ravel() for each in found]
    )
    margin = 0.08 * (np.ptp(ends) or 1)
    limits, name = (ends.min() - margin, ends.max() + margin), short(predicted(state, output))
    for axes, effect in zip(all_axes, found, strict=False):
        if effect.values[0].dtype.kind == "U":
            _level_effect(axes, effect)
            axes.set(xlim=limits, xlabel=name)
        else:
            k = state.columns.index(effect.columns[0], "the effect")
            rug = x[:: -(-len(x) // _RUG), k]
            _number_effect(axes, effect, shown(state.columns.readings[k], rug[~np.isnan(rug)]))
            axes.set(ylim=limits, ylabel=name)
        space_ticks(axes)
    if ax is None and found[0].band is not None:
        caption = f"Mean prediction, with its {level:.0%} uncertainty shaded"
        figure.suptitle(caption, fontsize="medium")
    return figure


@shared_entries
def cycles(
    model: BaseModel,
    X: Any,
    column: int | str,
    cycles: Sequence[str] = ("day", "week", "year"),
    *,
    level: float = 0.9,
    output: int = 0,
    ax: Any = None,
) -> "Figure":
    """A date's `effect` through each of its cycles, but for those in which X has one value.

    Parameters
    ----------
    $model_and_rows
    column : name or position
        The date.
    cycles : list of "day", "week" or "year", default all three
    level : float, default=0.9
        The probability of the band.
    $picture
    """
    found = {
        each: model.effect(X, column, cycle=each, level=level, output=output) for each in cycles
    }
    found = {each: effect for each, effect in found.items() if len(effect.mean) > 1} or found
    figure, all_axes = panels(len(found), ax)
    for axes, (cycle, effect) in zip(all_axes, found.items(), strict=False):
        values = [day[:3] for day in effect.values[0]] if cycle == "week" else effect.values[0]
        if effect.band is not None:
            axes.fill_between(values, *effect.band.T, alpha=0.2, linewidth=0)
        axes.plot(values, effect.mean)
        axes.set_xlabel(f"{short(effect.columns[0])}: {UNITS[cycle]}")
        axes.set_ylabel(short(predicted(model._state, output)))
    return figure


@shared_entries
def surface(
    model: BaseModel,
    X: Any,
    columns: Sequence[int | str] = (0, 1),
    *,
    points: int = 40,
    output: int = 0,
    ax: Any = None,
) -> "Figure":
    """The joint `effect` of two columns.

    Parameters
    ----------
    $model_and_rows
    columns : two names or positions, default=(0, 1)
    points : int, default=40
        The most values of each number.
    $picture
    """
    if len(columns) != 2:
        raise ValueError(f"a surface needs two columns, not {len(columns)}")
    effect = model.effect(X, list(columns), points=points, level=None, output=output)
    figure, (axes, *_) = panels(1, ax)
    mesh = axes.pcolormesh(*map(_ticks, effect.values), effect.mean.T, shading="nearest")
    figure.colorbar(mesh, ax=axes, label=text(predicted(model._state, output)))
    axes.set(xlabel=text(effect.columns[0]), ylabel=text(effect.columns[1]))
    space_ticks(axes)
    return figure


@shared_entries
def residuals(
    model: BaseRegressor, X: Any, y: Any, *, level: float = 0.9, output: int = 0, ax: Any = None
) -> "Figure":
    """Residuals against predictions, marking the rows outside their intervals.

    Under the log loss they are those of ln y.

    Parameters
    ----------
    $model_and_rows
    y : array of shape (rows,) or (rows, outputs)
        The true values, or their name in X.
    level : float, default=0.9
        The probability of the intervals.
    $picture
    """
    require_rows(X)
    X, y, *_ = named_parts(X, y)
    truth = targets(y).matrix[:, output]
    found = model.predict(X).reshape(len(truth), -1)[:, output]
    figure, (axes, *_) = panels(1, ax)
    style: dict[str, Any] = {"s": 9, "alpha": 0.6, "linewidths": 0, "rasterized": True}
    logged = getattr(model, "loss", None) == "log"
    errors = np.log(truth / found) if logged else truth - found
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(X, level).reshape(len(truth), -1, 2)[:, output].T
        inside = (low <= truth) & (truth <= high)
        for rows, side in ((inside, "inside"), (~inside, "outside")):
            label = f"{side} the {level:.0%} interval: {rows.mean():.0%}"
            axes.scatter(found[rows], errors[rows], label=label, **style)
        axes.legend()
    else:
        axes.scatter(found, errors, **style)
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.set_xlabel(f"predicted {text(model._state.outputs[output])}")
    axes.set_ylabel("ln(true / predicted)" if logged else "residual")
    space_ticks(axes)
    return figure
