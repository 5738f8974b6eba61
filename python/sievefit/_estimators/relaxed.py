"""Temlyakov's relaxed greedy estimator."""

import warnings
from typing import Any

from numpy.typing import ArrayLike

from sievefit import _checks, kernels
from sievefit._docstrings import shared_entries
from sievefit._estimators.base import Bound, Seed
from sievefit._estimators.fitting import Results
from sievefit._estimators.kernel_base import KernelRegressor, is_auto
from sievefit._tables.batches import Progress
from sievefit._tables.training import Training

_LAYOUTS = ("auto", "grid", "dyadic", "quantile", "low_discrepancy", "rows")


@shared_entries
class RelaxedGreedyRegressor(KernelRegressor):
    """The practical estimator of Temlyakov (2005, section 4).

    The model is a sum of atoms K(x, u), with u in a finite set called a net. Level j runs j steps
    of the relaxed greedy algorithm from zero on ``y / budget``, over its own net, and multiplies
    the result by `budget`. On m rows, the level that minimises the mean squared error plus
    ``penalty * j * ln(m) / m`` is chosen.

    By default the atoms fit what a linear trend leaves. With a numeric `budget` the fit is literal:
    X and y are used as they are, and m is the sum of the weights. It then has no intercept and no
    intervals, and ``bound="auto"`` clips nothing.

    `path_` has every level if `budget`, `max_level` or `full_path` is given. Otherwise it has the
    first 1,024, then one for each rise by 1%, and the chosen one.

    If y had two dimensions, `path_` and the attributes above `n_terms_` are lists, by output.

    Parameters
    ----------
    kernel : a kernel of `sievefit.kernels`, optional
        By default a Gaussian. A width that is not given is chosen from the data.
    net : str or array of shape (atoms, coordinates), default="auto"
        "grid", "dyadic", "quantile", "low_discrepancy" or "rows" build a net for each level; an
        array serves all levels. With `net_exponent`, "auto" is "grid", or "quantile" for steps.
    budget : float or "auto", default="auto"
        b, the bound on the sum of the coefficients' sizes, in the units of y.
    penalty : float or "auto", default="auto"
        A, in the units of y squared. Held-out rows choose it, and `budget`, if they are "auto".
    net_exponent : float, optional
        q: level j has a net of at most ``j**q`` atoms. By default nets have 1, 4, 16, ... atoms, up
        to ``j**2`` and 1,024.
    theta : float, default=2.0
        Step n gives its atom the share ``theta / (n + theta)``.
    max_level : int, optional
        The last level; by default m. With `net_exponent`, each new net reads all rows. The fit
        warns when it foresees a long run through many nets, and without `max_level` it
        refuses one of about an hour.
    full_path : bool, default=False
        Go on to `max_level` even when the penalty alone has passed the best score.
    $cv
    $bound
    $running

    Attributes
    ----------
    level_ : int
        The chosen level j.
    budget_, penalty_ : float
        As given or chosen.
    net_size_ : int
        The atoms in the chosen level's net.
    duality_gap_ : float
        A bound on how far the training risk lies above the least that the budget and net allow.
    $kernel_fitted
    $fitted

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import RelaxedGreedyRegressor, kernels
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> y = np.sin(4 * X[:, 0]) + X[:, 1]
    >>> bump = kernels.Gaussian(0.3, box=(0, 1))
    >>> model = RelaxedGreedyRegressor(bump, budget=4, penalty=0.1, net_exponent=2).fit(X, y)
    >>> model.n_terms_ <= model.level_
    True
    """

    def __init__(
        self,
        kernel: kernels.Kernel | None = None,
        *,
        net: str | ArrayLike = "auto",
        budget: float | str = "auto",
        penalty: float | str = "auto",
        net_exponent: float | None = None,
        theta: float = 2.0,
        max_level: int | None = None,
        full_path: bool = False,
        cv: Any = "auto",
        bound: Bound = "auto",
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int | bool = False,
    ) -> None:
        self.kernel = kernel
        self.net = net
        self.budget = budget
        self.penalty = penalty
        self.net_exponent = net_exponent
        self.theta = theta
        self.max_level = max_level
        self.full_path = full_path
        self.cv = cv
        self.bound = bound
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _is_literal(self) -> bool:
        return not is_auto(self.budget)

    def _reads_raw_columns(self) -> bool:
        placed = getattr(self.kernel, "box", None) is not None or not isinstance(self.net, str)
        return self._is_literal() or placed or isinstance(self.kernel, kernels.Custom)

    def _net(self) -> dict[str, Any] | None:
        if isinstance(self.net, str):
            layout = _checks.choice("net", self.net, _LAYOUTS)
            return None if layout == "auto" else {"layout": layout}
        points = kernels._points(self.net, "net")
        return {"points": {"dimension": points.shape[1], "values": points.ravel().tolist()}}

    def _solver(self, training: Training) -> dict[str, Any]:
        def number(name: str, *, or_zero: bool = False) -> float | None:
            value = getattr(self, name)
            return None if is_auto(value) else _checks.positive(name, value, or_zero=or_zero)

        kernel = kernels.Gaussian() if self.kernel is None else kernels._checked(self.kernel)
        last = self.max_level
        settings = {
            "kernel": kernel._spec(),
            "net": self._net(),
            "budget": number("budget"),
            "penalty": number("penalty", or_zero=True),
            "exponent": number("net_exponent"),
            "theta": _checks.positive("theta", self.theta),
            "max_level": None if last is None else _checks.integer("max_level", last),
            "full_path": bool(self.full_path),
        }
        return {"relaxed": settings}

    def _fit_outputs(self, training: Training, start: float, progress: Progress | None) -> Results:
        announced = False

        def watch(stage: str, done: int, total: int | None, error: float | None = None) -> None:
            nonlocal announced
            # The core counts nets, and not levels, once it foresees a long run through many.
            if stage == "nets" and not announced:
                announced = True
                warnings.warn(
                    f"this fit will run through about {total:,} nets, and reads all rows for each; "
                    "max_level shortens it, and verbose=True shows its progress",
                    stacklevel=2,
                )
            if progress is not None:
                progress(stage, done, total, error)

        return super()._fit_outputs(training, start, watch)

    @property
    def level_(self) -> Any:
        """The chosen level j: the number of steps, and a bound on the number of atoms."""
        return self._detail("level")

    @property
    def budget_(self) -> Any:
        """b, as given or chosen."""
        return self._detail("budget")

    @property
    def penalty_(self) -> Any:
        """A, as given or chosen."""
        return self._detail("penalty")

    @property
    def net_size_(self) -> Any:
        """The atoms in the chosen level's net."""
        return self._detail("net_size")

    @property
    def duality_gap_(self) -> Any:
        """A bound on how far the training risk lies above the least that the budget allows on the
        chosen level's net, in the units of y squared."""
        return self._detail("gap")
