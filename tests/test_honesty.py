"""What a model says of its own error is what fresh rows find.

A table is a function of a seed and a signal's strength, which is zero for pure noise. It returns
training rows and fresh ones. To cover another loss, add a row to `LOSSES`.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pytest
from problems import ESTIMATORS, rmse, truth
from scipy.special import softmax
from sklearn.metrics import log_loss

from sievefit import GreedyRegressor, SieveClassifier, SieveRegressor

FRESH = 3000
NOISE = 0.3


@dataclass
class Table:
    X: object
    mean: np.ndarray
    """The true function."""
    fresh: object
    fresh_mean: np.ndarray
    source: np.ndarray | None = None
    """For each row, the row whose y it copies."""
    fit: dict = field(default_factory=dict)


def split(X, mean, rows, **more):
    return Table(X[:rows], mean[:rows], X[rows:], mean[rows:], **more)


def plain(rng, signal, rows, columns=3):
    X = rng.random((rows + FRESH, columns))
    return split(X, signal * truth(X), rows)


def levels(rng, signal, count, rows):
    X, level = rng.random((rows + FRESH, 2)), rng.integers(count, size=rows + FRESH)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "level": pd.Categorical(level)})
    return split(frame, signal * (truth(X) + 0.3 * rng.normal(size=count)[level]), rows)


def copies(rng, signal, count, jitter=0.0, numbered=False, columns=4):
    table = plain(rng, signal, 300, columns)
    source = rng.permutation(np.arange(300 * count) % 300)
    X, fresh = (Z + jitter * rng.normal(size=Z.shape) for Z in (table.X[source], table.fresh))
    if numbered:
        X, fresh = np.c_[X, np.arange(len(X))], np.c_[fresh, rng.integers(len(X), size=FRESH)]
    return Table(X, table.mean[source], fresh, table.fresh_mean, source)


def replicates(rng, signal, points, count):
    X = rng.random((points, 2))[np.arange(points * count + FRESH) % points]
    return split(X, signal * truth(X), points * count)


def groups(rng, signal, count, columns=3):
    """Each group has an effect, and nearly one place. Fresh rows are of new groups."""
    rows = 8 * count
    group = np.r_[np.arange(rows) % count, count + np.arange(FRESH)]
    X = rng.random((count + FRESH, columns))[group] + 0.003 * rng.normal(size=(len(group), columns))
    mean = signal * truth(X) + NOISE * rng.normal(size=count + FRESH)[group]
    return split(X, mean, rows, fit={"groups": group[:rows]})


def weights(rng, signal, light):
    """A tenth of the rows weigh one. The others are light, and misleading."""
    table, heavy = plain(rng, signal, 1500), np.arange(1500) < 150
    table.mean = table.mean + np.where(heavy, 0, NOISE * rng.normal(size=1500))
    table.fit = {"sample_weight": np.where(heavy, 1.0, light)}
    return table


def sentinel(rng, signal, share, columns=2):
    X = rng.random((1000 + FRESH, columns))
    gone = rng.random(len(X)) < share
    mean = np.where(gone, 0.5 + X[:, 1] ** 2, truth(X))
    X[gone, 0] = -999
    return split(X, signal * mean, 1000)


@dataclass
class Case:
    draw: object
    seeds: int
    estimators: tuple = (SieveRegressor,)


ALL = tuple(ESTIMATORS)
# The relaxed estimator is slow on two columns, and shares its folds and scorer with the rest.
QUICK = ALL[:4]
CASES = {
    "40 rows": Case(partial(plain, rows=40), 24, ALL),
    "150 rows": Case(partial(plain, rows=150), 6, ALL),
    "100 rows of 20 columns": Case(partial(plain, rows=100, columns=20), 8, ALL),
    "2 levels": Case(partial(levels, count=2, rows=400), 2),
    "16 levels": Case(partial(levels, count=16, rows=300), 3),
    "17 levels": Case(partial(levels, count=17, rows=300), 3, ALL),
    "64 levels": Case(partial(levels, count=64, rows=600), 2),
    "65 levels": Case(partial(levels, count=65, rows=600), 2),
    "5000 levels": Case(partial(levels, count=5000, rows=6000), 1),
    "2 copies": Case(partial(copies, count=2), 3),
    "16 copies": Case(partial(copies, count=16), 3, ALL),
    "jitter": Case(partial(copies, count=3, jitter=0.01), 3, QUICK),
    "wide jitter": Case(partial(copies, count=3, jitter=0.05, columns=8), 3),
    "row number": Case(partial(copies, count=3, numbered=True, columns=2), 2),
    "30 points twice": Case(partial(replicates, points=30, count=2), 16, QUICK),
    "12 points 20 times": Case(partial(replicates, points=12, count=20), 4),
    "40 groups": Case(partial(groups, count=40), 10, ALL),
    "40 groups in 30 columns": Case(partial(groups, count=40, columns=30), 8),
    "weights of 1e-9": Case(partial(weights, light=1e-9), 6, ALL),
    "weights of 5e-4": Case(partial(weights, light=5e-4), 4),
    "weights of 2e-3": Case(partial(weights, light=2e-3), 4),
    "common sentinel": Case(partial(sentinel, share=0.2), 1, ALL),
    "rare sentinel": Case(partial(sentinel, share=0.008, columns=3), 2, QUICK),
    "4500 rows": Case(partial(plain, rows=4500), 2),
}


def gaussian(rng, mean):
    return mean + NOISE * rng.normal(size=len(mean))


def lognormal(rng, mean):
    return np.exp(gaussian(rng, mean))


def counts(rng, mean):
    return rng.poisson(4 * np.exp(mean)).astype(float)


def amounts(rng, mean):
    return rng.gamma(8, np.exp(mean) / 8)


def claims(rng, mean):
    """Tweedie's distribution of power 1.5."""
    return rng.gamma(rng.poisson(6 * np.exp(mean / 2)), np.exp(mean / 2) / 6)


@dataclass
class Loss:
    observe: object
    """Draws y about the true function."""
    cases: tuple
    estimators: tuple | None = None
    repeats: int = 1
    """Multiplies the seeds, for a y so skewed that its squared error is itself noisy."""


LINKED = ("150 rows", "65 levels", "16 copies", "weights of 1e-9", "4500 rows")
LOSSES = {
    "squared": Loss(gaussian, tuple(CASES)),
    "huber": Loss(gaussian, ("150 rows", "65 levels", "jitter"), (GreedyRegressor,)),
    "log": Loss(lognormal, ("65 levels", "4500 rows"), (SieveRegressor,)),
    "poisson": Loss(counts, LINKED, (SieveRegressor,)),
    "gamma": Loss(amounts, LINKED, (SieveRegressor,)),
    "tweedie": Loss(claims, LINKED, (SieveRegressor,), repeats=2),
}


def observed(rng, table, observe):
    y, fresh_y = observe(rng, table.mean), observe(rng, table.fresh_mean)
    if table.source is not None:
        y = y[np.unique(table.source, return_index=True)[1]][table.source]
    return y, fresh_y


def measure(make, loss, case, signal, seed):
    """The claimed, true and constant's squared errors, the cover, and the relative width."""
    rng = np.random.default_rng(seed)
    table, observe = CASES[case].draw(rng, signal), LOSSES[loss].observe
    y, fresh_y = observed(rng, table, observe)
    model = make(n_jobs=1, **({} if loss == "squared" else {"loss": loss}))
    model.fit(table.X, y, **table.fit)
    # The log loss states its error for ln y.
    scale = np.log if loss == "log" else np.asarray
    y, fresh_y, (low, high) = scale(y), scale(fresh_y), scale(model.predict_interval(table.fresh)).T
    errors = scale(model.predict(table.fresh)) - fresh_y
    constant = np.average(y, weights=table.fit.get("sample_weight"))
    return (
        model._fitted.reports[0]["held_out_rmse"] ** 2,
        np.mean(errors**2),
        rmse(fresh_y, constant) ** 2,
        np.mean((low <= fresh_y) & (fresh_y <= high)),
        np.mean(high - low) / (2 * np.quantile(np.abs(errors), 0.9)),
    )


RUNS = [
    pytest.param(make, loss, case, id=f"{loss}-{case}-{make.__name__}")
    for loss, about in LOSSES.items()
    for case in about.cases
    for make in about.estimators or CASES[case].estimators
]


@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.parametrize(("make", "loss", "case"), RUNS)
def test_a_model_knows_its_error(make, loss, case, signal, request):
    if (make, case, signal) == (GreedyRegressor, "100 rows of 20 columns", 1):
        reason = "two members on nine tenths of few rows overstate the error of all twenty"
        request.applymarker(pytest.mark.xfail(reason=reason))
    seeds = range(CASES[case].seeds * LOSSES[loss].repeats)
    found = [measure(make, loss, case, signal, seed) for seed in seeds]
    claimed, true, constant, cover, width = np.mean(found, axis=0)
    assert np.sqrt(claimed / true) == pytest.approx(1, abs=0.1)
    assert 0.86 <= cover <= 0.94
    assert width <= 1.5
    assert np.sqrt(true / constant) <= 1.02


@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("case", [*LINKED, "5000 levels", "40 groups"])
def test_a_classifier_knows_its_error(case, classes, signal):
    def labels(rng, mean):
        chances = softmax(2 * np.outer(mean, np.linspace(0, 1, classes)), axis=1)
        return (rng.random((len(mean), 1)) > chances.cumsum(axis=1)).sum(axis=1)

    def losses(seed):
        rng = np.random.default_rng(seed)
        table = CASES[case].draw(rng, signal)
        y, fresh_y = observed(rng, table, labels)
        model = SieveClassifier(n_jobs=1).fit(table.X, y, **table.fit)
        shares = np.bincount(y, table.fit.get("sample_weight"))
        return (
            model._fitted.reports[0]["details"]["held_out_log_loss"],
            log_loss(fresh_y, model.predict_proba(table.fresh)),
            -np.log(shares / shares.sum())[fresh_y].mean(),
        )

    claimed, true, constant = np.mean([losses(seed) for seed in range(CASES[case].seeds)], axis=0)
    assert claimed / true == pytest.approx(1, abs=0.1)
    assert true / constant <= 1.02
