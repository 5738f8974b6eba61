"""The estimators: their parameters, and the way from `fit` to the core."""
