"""What all the pictures share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sievefit._tables.later import require_in_memory

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Inches for each line of a picture that lists columns or levels.
LINE = 0.17
_LONGEST = 28


def panels(
    count: int, ax: Any, heights: list[float] | None = None
) -> tuple["Figure", list["Axes"]]:
    """The user's axes, or a new figure of three to a row. `heights` has each one's inches."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) < count:
            raise ValueError(f"{count} axes are needed, and ax has {len(axes)}")
        return axes[0].get_figure(root=True), axes
    import matplotlib.pyplot as plt

    wide, (width, least) = min(count, 3), (6.4, 4.2) if count == 1 else (3.8, 2.9)
    rows = [max([least, *(heights or [])[at : at + wide]]) for at in range(0, count, wide)]
    figure, grid = plt.subplots(
        len(rows),
        wide,
        figsize=(width * wide, sum(rows)),
        height_ratios=rows,
        layout="constrained",
        squeeze=False,
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def space_ticks(axes: "Axes") -> None:
    """Keeps long numbers along x from running together."""
    from sievefit._explain.ticks import space_out

    space_out(axes)


def require_rows(X: Any) -> None:
    require_in_memory(X, "this picture", "read a few thousand rows and pass those")


def text(name: str) -> str:
    """A name as it is: matplotlib would read text between dollar signs as mathematics."""
    return name.replace("$", r"\$")


def short(name: str) -> str:
    """A name on one line, and without its middle if it would crowd out the picture."""
    name, half = " ".join(name.split()), _LONGEST // 2
    return text(
        name if len(name) <= _LONGEST else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[1 - half :]}"
    )
