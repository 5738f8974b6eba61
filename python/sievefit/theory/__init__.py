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
from sievefit.theory._series import (
    SquasherNetwork,
    TruncationSchedule,
    cosine_squasher,
    n_terms_consistent,
    n_terms_mean_square,
    n_terms_uniform,
    squasher_network,
)

__all__ = [
    "Choice",
    "Combination",
    "Expansion",
    "Rate",
    "SmaleZhou",
    "Spectrum",
    "SquasherNetwork",
    "Steps",
    "TruncationSchedule",
    "accuracy_confidence",
    "convergence_rate",
    "cosine_squasher",
    "exact_estimator",
    "hull_projection",
    "n_terms_consistent",
    "n_terms_mean_square",
    "n_terms_uniform",
    "penalized_choice",
    "relaxed_greedy",
    "spectral_projection",
    "spectrum",
    "squasher_network",
]
