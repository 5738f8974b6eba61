"""Ticks along x that leave room for their labels. Importing this needs matplotlib."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator

# In units of the font's size.
_DIGIT = 0.64
_GAP = 0.7


class _Spaced(AutoLocator):
    """matplotlib allows every label the room of about four digits."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        axis: Any = self.axis
        points = axis.axes.bbox.width * 72 / axis.axes.figure.dpi
        room = points / axis.majorTicks[0].label1.get_size()
        for bins in range(min(max(axis.get_tick_space(), 1), 9), 0, -1):
            self.set_params(nbins=bins, min_n_ticks=min(bins, 2))
            ticks = super().tick_values(vmin, vmax)
            longest = max(map(len, axis.get_major_formatter().format_ticks(ticks)))
            if room * (ticks[1] - ticks[0]) >= (_DIGIT * longest + _GAP) * abs(vmax - vmin):
                break
        return ticks


def space_out(axes: Axes) -> None:
    """Dates, levels and stated ticks stay as they are."""
    if type(axes.xaxis.get_major_locator()) is AutoLocator:
        axes.xaxis.set_major_locator(_Spaced())
