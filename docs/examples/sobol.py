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
indices = stats.sobol_indices(func=lambda x: model.predict(x.T), n=2**14, dists=inputs, rng=rng)

print("first order", indices.first_order.round(2))
print("total      ", indices.total_order.round(2))
# The three terms have variances 1, 6 and 3.
np.testing.assert_allclose(indices.total_order, [0.4, 0.6, 0.3], atol=0.02)
