"""Opening a saved model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sievefit
from sievefit import kernels
from sievefit._files import container, parameters
from sievefit._files.fitted import Fitted


def _estimator(name: str) -> Any:
    """The public class of that name, if it is one that saves."""
    if name not in sievefit.__all__ or not hasattr(getattr(sievefit, name), "save"):
        raise ValueError(f"sievefit has no estimator {name!r}")
    return getattr(sievefit, name)


def load(
    path: str | os.PathLike[str], kernel: kernels.Custom | Callable[..., Any] | None = None
) -> Any:
    """Opens a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    kernel : kernels.Custom or callable, optional
        Needed if the model has a `kernels.Custom` kernel: that kernel, or its function.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved. `n_jobs` has its default.

    Raises
    ------
    ValueError
        If the file is cut short, damaged or from a newer release.
    """
    tree, version = container.unpack(Path(path).read_bytes())
    function = kernel.function if isinstance(kernel, kernels.Custom) else kernel
    try:
        container.require_keys(tree, {"estimator", "parameters", "fitted"})
        settings = {
            name: parameters.revive(value, function)
            for name, value in tree["parameters"].items()
            if name not in parameters.OF_THE_MACHINE
        }
        estimator = _estimator(tree["estimator"])(**settings)
        estimator._fitted = Fitted.from_tree(tree["fitted"], version, function)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"the model file cannot be opened: {error}") from None
    return estimator
