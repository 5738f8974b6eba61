"""Kernels K(x, u), and nets: finite sets of points u. Calling a kernel gives its matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sievefit import _checks, _sievefit
from sievefit._docstrings import shared_entries
from sievefit._tables.values import dense, numbers

__all__ = [
    "Custom",
    "Gaussian",
    "Heaviside",
    "Kernel",
    "Matern",
    "Ridge",
    "dyadic_net",
    "grid_net",
    "low_discrepancy_net",
]

Array: TypeAlias = NDArray[np.float64]
Width: TypeAlias = float | Sequence[float] | None
Box: TypeAlias = tuple[float, float] | Sequence[tuple[float, float]]

_MATERN = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52"}


def _points(values: Any, name: str) -> Array:
    """Finite points, a row each. A flat array is points of one coordinate."""
    points = np.asarray(numbers(dense(values, name), name), dtype=np.float64)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or points.size == 0:
        raise ValueError(f"{name} must have a row for each point, not shape {points.shape}")
    if not np.isfinite(points).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return points


def _sides(box: Any) -> list[tuple[float, float]]:
    sides = np.atleast_2d(numbers(dense(box, "box"), "box"))
    shaped = sides.ndim == 2 and sides.shape[1] == 2 and len(sides) > 0
    if not (shaped and np.isfinite(sides).all() and (sides[:, 0] <= sides[:, 1]).all()):
        raise ValueError(f"box must be finite (low, high) pairs with low <= high, not {box!r}")
    return [(low, high) for low, high in sides.tolist()]


class Kernel:
    """The base of the kernels. For one of your own, use `Custom`.

    Examples
    --------
    >>> from sievefit import kernels
    >>> isinstance(kernels.Gaussian(), kernels.Kernel)
    True
    """

    box: Box | None

    def _family(self) -> str:
        return type(self).__name__.lower()

    def __post_init__(self) -> None:
        """Checks the fields, and stores arrays as tuples so that kernels compare and hash."""
        self._family()
        if (width := getattr(self, "width", None)) is not None:
            widths = tuple(_checks.positive("width", each) for each in np.ravel(width).tolist())
            object.__setattr__(self, "width", widths if np.ndim(width) else widths[0])
        if self.box is not None:
            object.__setattr__(self, "box", tuple(_sides(self.box)))

    @property
    def _is_open(self) -> bool:
        """Whether the width is left to the data."""
        return getattr(self, "width", 1.0) is None

    def _spec(self) -> dict[str, Any]:
        """The core's `Spec`."""
        width = getattr(self, "width", None)
        return {
            "family": self._family(),
            "widths": None if width is None else np.ravel(width).tolist(),
            "bounds": self.box,
            "function": getattr(self, "function", None),
        }

    def __call__(self, x: ArrayLike, u: ArrayLike) -> Array:
        """The matrix of K(x, u). A kernel that has a width needs it stated.

        Parameters
        ----------
        x : array of shape (rows, columns)
        u : array of shape (atoms, coordinates)
            In either, a flat array is points of one coordinate.

        Returns
        -------
        array of shape (rows, atoms)
        """
        if self._is_open:
            raise ValueError(f"{self!r} needs a width to be evaluated")
        return _sievefit.kernel_matrix(self._spec(), _points(x, "x"), _points(u, "u"))


@dataclass(frozen=True)
@shared_entries
class Gaussian(Kernel):
    """``exp(-r**2 / 2)``, where r is the Euclidean norm of ``(x - u) / width``.

    Parameters
    ----------
    $width
    $box

    Examples
    --------
    >>> from sievefit import kernels
    >>> kernels.Gaussian(1.0)([0.0], [0.0, 1.0]).round(2).tolist()
    [[1.0, 0.61]]
    """

    width: Width = None
    box: Box | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
@shared_entries
class Matern(Kernel):
    """A kernel for functions that are less smooth than `Gaussian` suits.

    With ``t = sqrt(2 * nu) * r`` and r as for `Gaussian`, it is ``exp(-t)`` times 1 (`nu` = 0.5),
    ``1 + t`` (1.5) or ``1 + t + t**2 / 3`` (2.5).

    Parameters
    ----------
    $width
    nu : {0.5, 1.5, 2.5}, default=1.5
        The smoothness.
    $box

    Examples
    --------
    >>> from sievefit import kernels
    >>> kernels.Matern(1.0, nu=0.5)([0.0], [0.0, 1.0]).round(2).tolist()
    [[1.0, 0.37]]
    """

    width: Width = None
    nu: float = field(default=1.5, kw_only=True)
    box: Box | None = field(default=None, kw_only=True)

    def _family(self) -> str:
        if _checks.positive("nu", self.nu) not in _MATERN:
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}")
        return _MATERN[self.nu]


@dataclass(frozen=True)
@shared_entries
class Heaviside(Kernel):
    """One where ``x >= u`` in every column, and zero elsewhere.

    Parameters
    ----------
    $box

    Examples
    --------
    >>> from sievefit import kernels
    >>> kernels.Heaviside()([0.5], [0.0, 1.0]).tolist()
    [[1.0, 0.0]]
    """

    box: Box | None = None


@dataclass(frozen=True)
@shared_entries
class Ridge(Kernel):
    """``tanh(u[0] + sum(u[1:] * x / width))``, so u has one more coordinate than x.

    Parameters
    ----------
    $width
    box : (low, high), or one for each coordinate of u, optional
        The range of u. By default the slopes ``u[1:]`` lie in [-1, 1], and the offset spans the
        rows.

    Examples
    --------
    >>> from sievefit import kernels
    >>> kernels.Ridge(1.0)([0.5], [[0.0, 1.0]]).round(2).tolist()
    [[0.46]]
    """

    width: Width = None
    box: Box | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Custom(Kernel):
    """Your own kernel, which need be neither symmetric nor definite, except for kernel ridge.

    A model with one takes only numeric columns, and its `gradient` is by central differences. It
    pickles if the function does. A model file holds no code, so give the kernel to `sievefit.load`.

    Parameters
    ----------
    function : callable
        ``function(x, u)`` gets arrays of shape (rows, columns) and (atoms, coordinates), in the
        units of X, and returns shape (rows, atoms). It may be called from several threads.
    box : list of (low, high), optional
        A side for each coordinate of u. Without it, u is a point in the range of X.

    Examples
    --------
    >>> from sievefit import kernels
    >>> import numpy as np
    >>> def wave(x, u):
    ...     return np.cos(x @ u[:, :1].T + u[:, 1])
    >>> waves = kernels.Custom(wave, box=[(0, 5), (0, np.pi)])
    >>> waves([0.0, np.pi], [[1.0, 0.0]]).tolist()
    [[1.0], [-1.0]]
    """

    function: Callable[[Array, Array], ArrayLike]
    box: Box | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be callable, not {self.function!r}")
        super().__post_init__()


def _checked(kernel: Any) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise TypeError(
            "kernel must come from sievefit.kernels, such as Gaussian() or Custom(function), "
            f"not {kernel!r}"
        )
    return kernel


def _net(layout: str, box: Box, size: int) -> Array:
    return _sievefit.net(layout, _sides(box), _checks.integer("size", size))


def grid_net(box: Box, size: int) -> Array:
    """The midpoints of the finest grid of equal cells, as many on each axis, with at most `size`.

    The last coordinate runs fastest.

    Parameters
    ----------
    box : (low, high), or one for each coordinate
    size : int
        The most points.

    Returns
    -------
    array of shape (points, coordinates)
    """
    return _net("grid", box, size)


def dyadic_net(box: Box, size: int) -> Array:
    """The finest grid of inner dyadic points with at most `size`. It holds every coarser one.

    Parameters
    ----------
    box : (low, high), or one for each coordinate
    size : int
        The most points.

    Returns
    -------
    array of shape (points, coordinates)
    """
    return _net("dyadic", box, size)


def low_discrepancy_net(box: Box, size: int) -> Array:
    """The first `size` points of Richtmyer's sequence, which fills a box of any dimension.

    Parameters
    ----------
    box : (low, high), or one for each coordinate
    size : int
        The most points.

    Returns
    -------
    array of shape (points, coordinates)
    """
    return _net("low_discrepancy", box, size)
