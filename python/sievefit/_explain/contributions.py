"""Shapley values. rust/core/src/explain computes them."""

import numpy as np
from numpy.typing import NDArray

from sievefit._explain import marginals
from sievefit._files.fitted import Fitted
from sievefit._sievefit import Explainer
from sievefit._tables.values import Floats


def of_output(fitted: Fitted, output: int, x: Floats, n_jobs: int | None) -> NDArray[np.float64]:
    """A row for each row of `x`, which is as the core reads it."""
    if output not in fitted.explainers:
        background = marginals.stored(fitted.reports[output], "contributions are measured against")
        fitted.explainers[output] = Explainer(fitted.models[output], background, n_jobs)
    return fitted.explainers[output].contributions(x, n_jobs)
