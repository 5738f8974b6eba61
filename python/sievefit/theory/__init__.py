"""The papers' objects that are not estimators for daily use, and experiments on their claims."""

from sievefit.theory._experiments import Rate, accuracy_confidence, convergence_rate
from sievefit.theory._greedy import (
    Choice,
    Combination,
    Steps,
    exact_estimator,
    hull_projection,
    penalized_choice,
    relaxed_greedy,
)
from sievefit.theory._operators import (
    Expansion,
    SmaleZhou,
    Spectrum,
    spectral_projection,
    spectrum,
)

__all__ = [
    "Choice",
    "Combination",
    "Expansion",
    "Rate",
    "SmaleZhou",
    "Spectrum",
    "Steps",
    "accuracy_confidence",
    "convergence_rate",
    "exact_estimator",
    "hull_projection",
    "penalized_choice",
    "relaxed_greedy",
    "spectral_projection",
    "spectrum",
]
