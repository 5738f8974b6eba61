"""Regularised least squares in a kernel's space."""

from collections.abc import Callable
from typing import Any, Literal

from sievefit import _checks, kernels
from sievefit._estimators.base import Bound, Seed
from sievefit._estimators.kernel_base import KernelRegressor, is_auto
from sievefit._tables.training import Training


class KernelRidgeRegressor(KernelRegressor):
    """Minimises the mean squared error plus `alpha` times the squared norm in a kernel's space.

    With the kernel, its width and `alpha` all given, the fit is literal: it solves
    ``(K + m * alpha * I) c = y`` on X and y as they are, with no intercept. Otherwise it is the
    mean of a Gaussian process with a linear trend, and the marginal likelihood chooses the rest.

    Parameters
    ----------
    kernel : Gaussian, Matern or Custom of `sievefit.kernels`, or "rough", optional
        By default the likelier of a Gaussian and a Matern kernel, with a width for each column.
        ``"rough"`` is ``exp(-distance)`` in a learned linear metric, solved in overlapping cells of
        rows. It suits large tables with fine detail, and always chooses its own `alpha`.
    alpha : float, "auto" or callable
        The lambda of Smale and Zhou (2007), which is scikit-learn's alpha over m; or a function of
        m that gives it, such as `sievefit.theory.SmaleZhou`.
    n_centers : int, optional
        The rows that carry a coefficient (Nystroem's method); all rows are still fitted. By
        default every row of up to 4,096, and 2,048 of more; for ``"rough"``, up to 262,144.
    cv, bound, n_jobs, random_state, verbose
        As for `GreedyRegressor`. ``bound="auto"`` leaves a literal fit untruncated.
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
