"""Regularised least squares in a kernel's space."""

from collections.abc import Callable
from typing import Any, Literal

from sievefit import _checks, kernels
from sievefit._docstrings import shared_entries
from sievefit._estimators.base import Bound, Seed
from sievefit._estimators.kernel_base import KernelRegressor, is_auto
from sievefit._tables.training import Training


@shared_entries
class KernelRidgeRegressor(KernelRegressor):
    """Minimises the mean squared error plus `alpha` times the squared norm in a kernel's space.

    By default it is the mean of a Gaussian process with a linear trend, and the marginal likelihood
    chooses what is not stated. With the kernel, its width and `alpha` all given, the fit is
    literal: it solves ``(K + m * alpha * I) c = y`` on X and y as they are, where m is the sum of
    the weights. It then has no intercept and no intervals, and ``bound="auto"`` clips nothing.

    If y had two dimensions, `path_` and the attributes above `n_terms_` are lists, by output.

    Parameters
    ----------
    kernel : Gaussian, Matern or Custom of `sievefit.kernels`, or "rough", optional
        By default the likelier of a Gaussian and a Matern kernel, with a width for each column.
        ``"rough"`` is ``exp(-distance)`` in a learned linear metric, solved in overlapping cells of
        rows. It suits large tables with fine detail, and always chooses its own `alpha`.
    alpha : float, "auto" or callable, default="auto"
        The lambda of Smale and Zhou (2007), which is scikit-learn's alpha over m; or a function of
        m that gives it, such as `sievefit.theory.SmaleZhou`.
    n_centers : int, optional
        The rows that carry a coefficient (Nystroem's method), at most 16,384; all rows are still
        fitted. By default every row of up to 4,096, and 2,048 of more. For ``"rough"``, every row
        of up to 262,144.
    $cv
    $bound
    $running

    Attributes
    ----------
    family_ : str
        The kernel: "gaussian", "matern12", "matern32", "matern52" or "custom".
    alpha_ : float
        As given or chosen.
    n_centers_ : int
        The kernel's terms; zero if the linear trend alone did as well on held-out rows.
    $kernel_fitted
    $fitted

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import KernelRidgeRegressor
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> y = np.sin(4 * X[:, 0]) + X[:, 1]
    >>> mean, std = KernelRidgeRegressor().fit(X, y).predict([[0.5, 0.5]], return_std=True)
    >>> mean.round(2), std.round(2)
    (array([1.41]), array([0.]))
    """

    def __init__(
        self,
        kernel: kernels.Kernel | Literal["rough"] | None = None,
        *,
        alpha: float | str | Callable[[float], float] = "auto",
        n_centers: int | None = None,
        cv: Any = "auto",
        bound: Bound = "auto",
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int | bool = False,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.n_centers = n_centers
        self.cv = cv
        self.bound = bound
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _is_literal(self) -> bool:
        stated = isinstance(self.kernel, kernels.Kernel) and not self.kernel._is_open
        return stated and not is_auto(self.alpha)

    def _reads_raw_columns(self) -> bool:
        return self._is_literal() or isinstance(self.kernel, kernels.Custom)

    def _solver(self, training: Training) -> dict[str, Any]:
        alpha = self.alpha
        centres = None if is_auto(self.n_centers) else _checks.integer("n_centers", self.n_centers)
        if isinstance(self.kernel, str) and self.kernel == "rough":
            if not is_auto(alpha):
                raise ValueError(f'kernel="rough" chooses alpha itself, so it cannot be {alpha!r}')
            return {"rough": {"centres": centres}}
        settings: dict[str, Any] = {
            "kernel": None if self.kernel is None else kernels._checked(self.kernel)._spec(),
            "centres": centres,
        }
        if callable(alpha):
            settings["schedule"] = lambda m: _checks.positive("alpha(m)", alpha(m), or_zero=True)
        elif not is_auto(alpha):
            settings["alpha"] = _checks.positive("alpha", alpha, or_zero=True)
        return {"ridge": settings}

    @property
    def alpha_(self) -> Any:
        """Lambda, as given or chosen."""
        return self._detail("alpha")

    @property
    def family_(self) -> Any:
        """The kernel: "gaussian", "matern12", "matern32", "matern52" or "custom"."""
        return self._detail("family")

    @property
    def n_centers_(self) -> Any:
        """The kernel's terms; zero if the linear trend alone did as well on held-out rows."""
        return self._detail("centres")
