"""Pictures of a fitted model. They need the `plot` extra, and each returns its figure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sievefit._estimators.base import BaseRegressor
from sievefit._tables.training import targets

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["effects", "residuals", "risk_path", "surface"]


def _panels(count: int, ax: Any, **sharing: Any) -> tuple["Figure", list["Axes"]]:
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) < count:
            raise ValueError(f"{count} axes are needed, and ax has {len(axes)}")
        return axes[0].get_figure(root=True), axes
    import matplotlib.pyplot as plt

    wide = min(count, 3)
    high = -(-count // wide)
    size = (6, 4.2) if count == 1 else (3.6 * wide, 2.9 * high)
    figure, grid = plt.subplots(
        high, wide, figsize=size, layout="constrained", squeeze=False, **sharing
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def _text(name: str) -> str:
    """A name as it is: matplotlib would read text between dollar signs as mathematics."""
    return name.replace("$", r"\$")


def _ticks(values: Any) -> Any:
    return [_text(value) for value in values] if values.dtype.kind == "U" else values


def risk_path(model: BaseRegressor, *, output: int = 0, ax: Any = None) -> "Figure":
    """Root mean squared error against the number of terms, with the size chosen."""
    path = model.path_ if model._state.flat else model.path_[output]
    figure, (axes, *_) = _panels(1, ax)
    curves = {
        "training": path["risk"],
        "held out": path["held_out_risk"],
        "training + penalty": path["risk"] + path["penalty"],
    }
    for label, risk in curves.items():
        if (known := ~np.isnan(risk)).any():
            style = "o-" if known.sum() < 50 else "-"
            axes.plot(path["size"][known], np.sqrt(risk[known]), style, markersize=3, label=label)
    size = path["size"][path["chosen"]]
    axes.axvline(size, color="0.4", linestyle=":", label=f"chosen: {size} terms")
    axes.set_xscale("log" if path["size"].min() > 0 else "symlog")
    axes.set(yscale="log", xlabel="terms", ylabel=f"RMSE of {_text(model._state.outputs[output])}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()
    return figure


def effects(
    model: BaseRegressor,
    X: Any,
    columns: Sequence[int | str] | None = None,
    *,
    level: float = 0.9,
    output: int = 0,
    ax: Any = None,
) -> "Figure":
    """Each column's `effect` with its band; by default, the six most important columns."""
    if columns is None:
        shares = model._state.reports[output]["importances"] or [0] * model.n_features_in_
        columns = np.argsort(np.negative(shares), kind="stable")[:6].tolist()
    figure, panels = _panels(len(columns), ax, sharey=True)
    for axes, column in zip(panels, columns, strict=False):
        effect = model.effect(X, column, level=level, output=output)
        kind, values = effect.values[0].dtype.kind, _ticks(effect.values[0])
        if kind == "U":
            # Levels take their places in the order in which they are first drawn.
            axes.plot(
                [values[i] for i in np.argsort(effect.mean)], np.sort(effect.mean), " ", color="C0"
            )
        axes.plot(values, effect.mean, "o" if kind == "U" else "-")
        if effect.band is not None and kind == "U":
            axes.vlines(values, *effect.band.T, alpha=0.25, linewidth=6)
        elif effect.band is not None:
            axes.fill_between(values, *effect.band.T, alpha=0.2, linewidth=0)
        axes.set_xlabel(_text(effect.columns[0]))
        axes.tick_params(
            axis="x", labelrotation={"M": 30, "U": 90 if len(values) > 10 else 30}.get(kind, 0)
        )
    for axes in panels[: len(columns) : 3]:
        axes.set_ylabel(_text(model._state.outputs[output]))
    return figure


def surface(
    model: BaseRegressor,
    X: Any,
    columns: Sequence[int | str] = (0, 1),
    *,
    points: int = 40,
    output: int = 0,
    ax: Any = None,
) -> "Figure":
    """The joint `effect` of two columns."""
    if len(columns) != 2:
        raise ValueError(f"a surface needs two columns, not {len(columns)}")
    effect = model.effect(X, list(columns), points=points, level=None, output=output)
    figure, (axes, *_) = _panels(1, ax)
    mesh = axes.pcolormesh(*map(_ticks, effect.values), effect.mean.T, shading="nearest")
    figure.colorbar(mesh, ax=axes, label=_text(model._state.outputs[output]))
    axes.set(xlabel=_text(effect.columns[0]), ylabel=_text(effect.columns[1]))
    return figure


def residuals(
    model: BaseRegressor, X: Any, y: Any, *, level: float = 0.9, output: int = 0, ax: Any = None
) -> "Figure":
    """Residuals against predictions, marking the rows outside their intervals."""
    truth = targets(y)[0][:, output]
    predicted = model.predict(X).reshape(len(truth), -1)[:, output]
    figure, (axes, *_) = _panels(1, ax)
    style: dict[str, Any] = {"s": 9, "alpha": 0.6, "linewidths": 0, "rasterized": True}
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(X, level).reshape(len(truth), -1, 2)[:, output].T
        inside = (low <= truth) & (truth <= high)
        for rows, side in ((inside, "inside"), (~inside, "outside")):
            label = f"{side} the {level:.0%} interval: {rows.mean():.0%}"
            axes.scatter(predicted[rows], (truth - predicted)[rows], label=label, **style)
        axes.legend()
    else:
        axes.scatter(predicted, truth - predicted, **style)
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.set(xlabel=f"predicted {_text(model._state.outputs[output])}", ylabel="residual")
    return figure
