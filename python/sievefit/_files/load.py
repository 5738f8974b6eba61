"""Opening a saved model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sievefit import kernels
from sievefit._estimators.base import BaseRegressor
from sievefit._estimators.greedy import GreedyRegressor
from sievefit._estimators.relaxed import RelaxedGreedyRegressor
from sievefit._estimators.ridge import KernelRidgeRegressor
from sievefit._estimators.series import SeriesRegressor
from sievefit._estimators.sieve import SieveRegressor
from sievefit._files import container as _container
from sievefit._files import parameters as _parameters
from sievefit._files.fitted import Fitted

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
