"""Sobol indices of any model, under input distributions of your own."""

import numpy as np
from scipy import stats

from sievefit import SieveRegressor

rng = np.random.default_rng(0)
X = rng.uniform(-4, 4, (3000, 3))
y = X[:, 0] + 2 * X[:, 1] + X[:, 0] * X[:, 2] + 0.1 * rng.normal(size=len(X))
model = SieveRegressor().fit(X, y)

# Keep the distributions within the training range: far outside it the model is flat.
inputs = [stats.norm(0, 1), stats.triang(0.5, loc=-3, scale=6), stats.uniform(-3, 6)]
indices = model.sobol_indices(dict(enumerate(inputs)))

print(indices)
# The three terms have variances 1, 6 and 3.
np.testing.assert_allclose(indices.total, [0.4, 0.6, 0.3], atol=0.02)
