"""A kernel's integral operator, and the estimators that are stated in terms of it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sievefit import _checks
from sievefit.kernels import Array, Kernel, _checked, _points
from sievefit.theory._inputs import vector

_MOST_VALUES = 2**25
_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Expansion:
    """The function ``kernel(X, nodes) @ coef``.

    Parameters
    ----------
    kernel : Kernel
    nodes : array of shape (atoms, coordinates)
        The points u.
    coef : array of shape (atoms,)
        Their coefficients.

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import kernels, theory
    >>> stairs = theory.Expansion(kernels.Heaviside(), np.array([0.0, 1.0]), np.array([1.0, 2.0]))
    >>> stairs([0.5, 1.5]).tolist()
    [1.0, 3.0]
    """

    kernel: Kernel
    nodes: Array
    coef: Array

    def __call__(self, X: ArrayLike) -> Array:
        """The function's values.

        Parameters
        ----------
        X : array of shape (rows, columns)

        Returns
        -------
        array of shape (rows,)
        """
        x, rows = _points(X, "X"), max(_BLOCK_VALUES // len(self.nodes), 1)
        blocks = (x[start : start + rows] for start in range(0, len(x), rows))
        return np.concatenate([self.kernel(block, self.nodes) @ self.coef for block in blocks])


@dataclass(frozen=True)
class Spectrum:
    """The result of `spectrum`.

    ``K(x, u) = sum(values[j] * left(x)[j] * right(u)[j])``, up to the quadrature's error.

    Attributes
    ----------
    kernel : Kernel
    values : array
        The singular numbers, falling. For a Mercer kernel on one measure, its eigenvalues.
    x, u : arrays of shape (nodes, coordinates)
        The quadrature nodes.

    Examples
    --------
    >>> from sievefit import kernels, theory
    >>> steps = theory.spectrum(kernels.Heaviside(), kernels.grid_net((0, 1), 200))
    >>> steps.values[:2].round(2).tolist()
    [0.64, 0.21]
    """

    kernel: Kernel
    values: Array
    x: Array
    u: Array
    _x_coef: Array
    _u_coef: Array

    def _count(self, n_terms: int | None) -> int:
        most = len(self.values)
        return most if n_terms is None else _checks.integer("n_terms", n_terms, 1, most)

    def left(self, x: ArrayLike, n_terms: int | None = None) -> Array:
        """The singular functions of x, which are orthonormal under mu.

        Parameters
        ----------
        x : array of shape (points, columns)
        n_terms : int, optional
            How many functions; by default all.

        Returns
        -------
        array of shape (points, n_terms)
        """
        return Expansion(self.kernel, self.u, self._u_coef[:, : self._count(n_terms)])(x)

    def right(self, u: ArrayLike, n_terms: int | None = None) -> Array:
        """The singular functions of u, which are orthonormal under nu.

        Parameters
        ----------
        u : array of shape (points, coordinates)
        n_terms : int, optional
            How many functions; by default all.

        Returns
        -------
        array of shape (points, n_terms)
        """
        return self.kernel(self.x, u).T @ self._x_coef[:, : self._count(n_terms)]


def _roots(weights: ArrayLike | None, name: str, count: int) -> Array:
    values = np.full(count, 1 / count) if weights is None else vector(weights, name, count)
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative")
    return np.sqrt(values)[:, None]


def spectrum(
    kernel: Kernel,
    x: ArrayLike,
    u: ArrayLike | None = None,
    x_weights: ArrayLike | None = None,
    u_weights: ArrayLike | None = None,
) -> Spectrum:
    """The singular value decomposition of the operator that integrates ``K(x, u) * f(u)`` over u.

    Singular numbers at the level of rounding are left out.

    Parameters
    ----------
    kernel : Kernel
    x : array of shape (nodes, columns)
        Quadrature nodes for mu, the measure of x.
    u : array of shape (nodes, coordinates), optional
        The same for nu, the measure of u. By default nu is mu.
    x_weights, u_weights : array of shape (nodes,), optional
        By default they are equal and add up to one.

    Returns
    -------
    Spectrum
    """
    if u is None and u_weights is None:
        u_weights = x_weights
    x, u = _points(x, "x"), _points(x if u is None else u, "u")
    if (size := len(x) * len(u)) > _MOST_VALUES:
        raise ValueError(
            f"a matrix of {size} values is too large to decompose (the limit is {_MOST_VALUES}); "
            "use fewer nodes"
        )
    w, v = _roots(x_weights, "x_weights", len(x)), _roots(u_weights, "u_weights", len(u))
    left, values, right = np.linalg.svd(w * _checked(kernel)(x, u) * v.T, full_matrices=False)
    kept = values > values[0] * max(len(x), len(u)) * np.finfo(float).eps
    left, values, right = left[:, kept], values[kept], right[kept].T
    # Each pair's sign is free: the first large value of the left function is made positive.
    first = np.argmax(np.abs(left) > 0.1 * np.abs(left).max(axis=0, initial=0), axis=0)
    factors = np.sign(left[first, np.arange(len(values))]) / values
    return Spectrum(kernel, values, x, u, w * left * factors, v * right * factors)


def spectral_projection(
    spectrum: Spectrum,
    X: ArrayLike,
    y: ArrayLike,
    *,
    smoothness: float | None = None,
    n_terms: int | None = None,
) -> Expansion:
    """The sum of the first N left singular functions, each times its sample mean product with y.

    Parameters
    ----------
    spectrum : Spectrum
    X : array of shape (m, columns)
        Drawn from the spectrum's mu.
    y : array of shape (m,)
    smoothness : float, optional
        r, for ``N = ceil(m ** (1 / (1 + 2 * r)))``. For the class W, r is the decay of the singular
        numbers, ``s[j] <= C * j ** -r``. For the class W^r of a Mercer kernel it is the class's
        exponent (times the eigenvalues' decay, if that is known to be above one).
    n_terms : int, optional
        N itself. Give this or `smoothness`.

    Returns
    -------
    Expansion
    """
    x = _points(X, "X")
    if (smoothness is None) == (n_terms is None):
        raise ValueError("give exactly one of smoothness and n_terms")
    if smoothness is not None:
        size = len(x) ** (1 / (1 + 2 * _checks.positive("smoothness", smoothness)))
        n_terms = min(math.ceil(size * (1 - 1e-12)), len(spectrum.values))
    products = vector(y, "y", len(x)) @ spectrum.left(x, n_terms) / len(x)
    return Expansion(spectrum.kernel, spectrum.u, spectrum._u_coef[:, :n_terms] @ products)


@dataclass(frozen=True)
class SmaleZhou:
    """The schedule of Smale and Zhou (2007) for `KernelRidgeRegressor`'s `alpha`.

    Its constants are reconstructed from Temlyakov's (2005) Theorem 5.1, and not confirmed against
    the original. It serves the proof, and is far too large for accuracy at any practical m.

    Parameters
    ----------
    smoothness : float, default=1.0
        r, in (0, 1]: the target is the r-th power of the kernel's operator applied to a function.
    radius : float, default=1.0
        A bound on that function's norm.
    y_bound : float, default=1.0
        A bound on the size of y.
    kappa : float, default=1.0
        The square root of the greatest K(x, x).
    delta : float, default=0.05
        The error bound holds with probability ``1 - delta``.

    Examples
    --------
    >>> from sievefit import theory
    >>> round(theory.SmaleZhou()(1000), 1)
    2.3
    """

    smoothness: float = 1.0
    radius: float = 1.0
    y_bound: float = 1.0
    kappa: float = 1.0
    delta: float = 0.05

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if _checks.positive(name, value) > 1 and name in ("smoothness", "delta"):
                raise ValueError(f"{name} must be at most 1, not {value!r}")

    def __call__(self, m: float) -> float:
        """The schedule's lambda.

        Parameters
        ----------
        m : float
            The number of rows.

        Returns
        -------
        float
        """
        r, level = self.smoothness, math.log(4 / self.delta)
        if r <= 0.5:
            return 8 * self.kappa**2 * level / math.sqrt(m)
        ratio = 12 * self.kappa * self.y_bound / self.radius
        return level * math.pow(ratio**2 / m, 1 / (1 + 2 * r))

    def error_bound(self, m: float) -> float:
        """The theorem's bound on the root mean squared error.

        Parameters
        ----------
        m : float
            The number of rows.

        Returns
        -------
        float
        """
        r, level = self.smoothness, math.log(4 / self.delta)
        if r <= 0.5:
            size = 8 * self.y_bound + math.pow(8 * self.kappa**2, r) * self.radius
            return level * size * math.pow(m, -r / 2)
        noise = (12 * self.kappa * self.y_bound) ** 2 / m
        return 2 * level * math.pow(noise**r * self.radius, 1 / (1 + 2 * r))
