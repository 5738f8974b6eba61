"""Smooth, compact nonparametric regression with nothing to tune."""

from sievefit._greedy import GreedyRegressor

__all__ = ["GreedyRegressor"]
