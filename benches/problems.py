"""The problems: tables in a folder, and generated ones."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Split:
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    def error(self, predict):
        """Test RMSE over the standard deviation of the test targets."""
        return float(
            np.sqrt(np.mean((predict(self.X_test) - self.y_test) ** 2)) / self.y_test.std()
        )


def split(table):
    """The first four fifths train. The target is column `y`."""
    X, y, cut = table.drop(columns="y"), table["y"].to_numpy(float), len(table) * 4 // 5
    return Split(X[:cut], y[:cut], X[cut:], y[cut:])


def friedman(X):
    """Friedman (1991)."""
    return (
        10 * np.sin(np.pi * X[:, 0] * X[:, 1])
        + 20 * (X[:, 2] - 0.5) ** 2
        + 10 * X[:, 3]
        + 5 * X[:, 4]
    )


def waves(X):
    """Smooth, with interactions among up to eight columns."""
    x = [X[:, k % X.shape[1]] for k in range(8)]
    bump = np.exp(-4 * sum((each - 0.5) ** 2 for each in x[3:7]))
    return np.sin(4 * x[0]) * np.cos(3 * x[1]) + np.sin(3 * (x[2] + x[7] ** 2)) * x[4] + 2 * bump


def steps(X):
    """Jumps along the axes, which suit trees."""
    return np.floor(4 * X[:, 0]) * (X[:, 1] > 0.3) + 2 * (X[:, 2] > X[:, 3]) + np.floor(3 * X[:, 4])


def arm(X):
    """How far a robot arm of four segments reaches (An and Owen, 2001)."""
    angles = np.cumsum(2 * np.pi * X[:, :4], axis=1)
    return np.hypot(*((X[:, 4:8] * turn(angles)).sum(axis=1) for turn in (np.cos, np.sin)))


def peak(X):
    """The product peak of Genz (1984), scaled to a height of five."""
    sharpness, centre = np.linspace(1, 4, 8), np.linspace(0.3, 0.7, 8)
    return 5 * np.prod(1 / (1 + (sharpness * (X[:, :8] - centre)) ** 2), axis=1)


def impedance(X):
    """The phase of an alternating current (Friedman, 1991), with an additive part."""
    turns = 40 * np.pi + 520 * np.pi * X[:, 1]
    phase = np.arctan2(turns * X[:, 2] - 1 / (turns * (1 + 10 * X[:, 3])), 100 * X[:, 0])
    return 2 * phase + np.log1p(9 * X[:, 4]) * X[:, 5]


def tariff(X):
    """A price with a threshold, a cap and a discount."""
    usage = np.exp(1.5 * X[:, 0] + X[:, 1] * X[:, 2])
    surcharge = (X[:, 3] > 0.7) * (1 + X[:, 4])
    return np.minimum(usage, 5 + 2 * X[:, 5]) * (1 - 0.3 * (X[:, 6] < 0.25)) + surcharge


def swirl(X):
    """A spiral in two oblique directions, damped by a third."""
    u, v = X[:, :3].sum(axis=1) - 1.5, X[:, 3:6].sum(axis=1) - 1.5
    return (
        np.sin(4 * np.hypot(u, v) + np.arctan2(v, u)) * np.hypot(u, v) * np.exp(X[:, 6] - X[:, 7])
    )


# Nothing was tuned on these.
UNTUNED = arm, peak, impedance, tariff, swirl

BOREHOLE = np.array(
    [
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    ]
).T


def borehole(X):
    """The flow through a borehole, on the box `BOREHOLE`."""
    rw, r, tu, hu, tl, hl, length, kw = X.T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw))


def generate(function, rows, columns, noise, seed=0, dtype=np.float64):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns), dtype=dtype)
    return X, function(X) + noise * rng.standard_normal(rows, dtype=dtype)


def _generated(*arguments):
    X, y = generate(*arguments)
    return split(pd.DataFrame(X).add_prefix("x").assign(y=y))


def _read(path):
    return split(pd.read_parquet(path))


def tables(folder=None):
    """A loader for each problem, by name: the folder's Parquet files, or generated tables."""
    if folder is not None:
        return {path.stem: partial(_read, path) for path in sorted(Path(folder).glob("*.parquet"))}
    return {
        "friedman-small": partial(_generated, friedman, 500, 10, 1.0),
        "friedman": partial(_generated, friedman, 20_000, 10, 1.0),
        "waves": partial(_generated, waves, 20_000, 8, 0.05),
        "steps": partial(_generated, steps, 10_000, 6, 0.3),
    }
