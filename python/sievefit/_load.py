"""Opening a saved model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sievefit import _container, _parameters, kernels
from sievefit._base import BaseRegressor
from sievefit._fitted import Fitted
from sievefit._greedy import GreedyRegressor
from sievefit._relaxed import RelaxedGreedyRegressor
from sievefit._ridge import KernelRidgeRegressor
from sievefit._series import SeriesRegressor
from sievefit._sieve import SieveRegressor

_ESTIMATORS: dict[str, type[BaseRegressor]] = {
    estimator.__name__: estimator
    for estimator in (
        GreedyRegressor,
        KernelRidgeRegressor,
        RelaxedGreedyRegressor,
        SeriesRegressor,
        SieveRegressor,
    )
}


def load(
    path: str | os.PathLike[str], kernel: kernels.Custom | Callable[..., Any] | None = None
) -> BaseRegressor:
    """Opens a model that `save` wrote. No code in the file is run; damage raises `ValueError`.

    A model with a `kernels.Custom` kernel needs that kernel, or its function, as `kernel`.
    """
    tree = _container.unpack(Path(path).read_bytes())
    function = kernel.function if isinstance(kernel, kernels.Custom) else kernel
    try:
        parameters = tree["parameters"].items()
        estimator = _ESTIMATORS[tree["estimator"]](
            **{name: _parameters.revive(value, function) for name, value in parameters}
        )
        estimator._fitted = Fitted.from_tree(tree["fitted"], function)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"the model file cannot be opened: {error}") from None
    return estimator
