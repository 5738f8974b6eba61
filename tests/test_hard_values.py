"""Awkward but valid numbers, across all the estimators."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from problems import accurate_estimators, base, every_estimator, fitted, rmse, truth
from sklearn.linear_model import RidgeCV

from sievefit import GreedyRegressor, SieveRegressor

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 1000
TEST = base(99)[0]


def error(make, seed, columns=None, rows=None, scale=1.0, shift=0.0):
    """The error against the true function after changing the columns, the rows or y's units."""
    X, y = base(seed, ROWS)
    columns = columns or (lambda X: X)
    X, y, *weights = rows(X, y) if rows else (X, y)
    model = make().fit(columns(X), y * scale + shift, *weights)
    return rmse((model.predict(columns(TEST)) - shift) / scale, truth(TEST))


@cache
def base_error(make):
    return np.median([error(make, seed) for seed in range(3)])


def as_accurate(make, within=1.5, **change):
    """Whether the median of three seeds is; the third runs only if the first two disagree."""
    passes = (error(make, seed, **change) <= within * base_error(make) for seed in range(3))
    first, second = next(passes), next(passes)
    return first if first == second else next(passes)


def with_column(values):
    return lambda X: np.column_stack([X, values(X)])


def wild(X, y):
    X = X.copy()
    X[:4, 2] = [1e12, -1e300, 1e300, 5e5]
    X[np.argmax(X[:, 0]), 0] = 1e9
    return X, y


def sorted_by(key):
    return lambda X, y: (X[np.argsort(key(X, y))], y[np.argsort(key(X, y))])


CHANGES = {
    "timestamp": {"columns": lambda X: X + np.array([1.7e9, 0, 0])},
    "scaled columns": {"columns": lambda X: X * [1e-6, 1, 1e6]},
    "ends of the range": {"columns": lambda X: (2 * X - 1) * [1.7e308, 1e-305, 1]},
    "shifted y": {"shift": 1e6},
    "tiny y": {"scale": 1e-9},
    "huge y": {"scale": 1e300},
    "constant column": {"columns": with_column(lambda X: np.full(len(X), 3.0))},
    "last bit": {"columns": with_column(lambda X: np.where(X[:, 2] > 0.5, 0.3, 0.1 + 0.2))},
    "all NaN": {"columns": with_column(lambda X: np.full(len(X), np.nan))},
    "copied column": {"columns": with_column(lambda X: X[:, 0])},
    "wild values": {"rows": wild},
    "skewed column": {"columns": lambda X: np.column_stack([X[:, :2], np.exp(20 * X[:, 2])])},
    "skewed signal": {"columns": lambda X: np.column_stack([np.exp(10 * X[:, 0]), X[:, 1:]])},
}


@every_estimator
@pytest.mark.parametrize("change", CHANGES)
def test_is_as_accurate(make, change):
    assert as_accurate(make, **CHANGES[change])


@every_estimator
def test_order_weight_scale_and_empty_rows_change_no_bit(make):
    X, y = base(rows=600)
    expected = fitted(make).predict(TEST)
    for order in (np.argsort(X[:, 0]), np.argsort(y)):
        assert np.array_equal(make().fit(X[order], y[order]).predict(TEST), expected)
    padded = np.vstack([X, np.full((5, 3), 1e9)]), np.r_[y, [1e9] * 5], np.r_[[1] * 600, [0] * 5]
    assert np.array_equal(make().fit(*padded).predict(TEST), expected)
    for weight in (1000, 0.001):
        weighted = make().fit(X, y, np.full(600, weight))
        np.testing.assert_allclose(weighted.predict(TEST), expected, atol=1e-7)


@every_estimator
def test_weight_two_is_the_row_twice(make):
    X, y = base(rows=300)
    counts = np.random.default_rng(0).integers(0, 4, 300)
    repeated = make().fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(make().fit(X, y, counts).predict(TEST), repeated.predict(TEST))


@every_estimator
@pytest.mark.parametrize("heavy", [0, 1])
def test_the_heavier_of_two_functions_wins(make, heavy):
    X, y = base(rows=600)
    side = np.arange(600) % 2
    bump = np.sin(6 * X[:, 2])
    model = make().fit(X, y + np.where(side, bump, -bump), np.where(side == heavy, 9.0, 1.0))
    share = np.polyfit(np.sin(6 * TEST[:, 2]), model.predict(TEST) - truth(TEST), 1)[0]
    assert share == pytest.approx(0.8 if heavy else -0.8, abs=0.15)


@every_estimator
@pytest.mark.parametrize("tail", ["log-normal", "apart"])
def test_a_heavy_tail_is_signal(make, tail):
    X, _ = base(rows=500)
    rng = np.random.default_rng(1)
    if tail == "apart":
        X[:5, 0] = rng.uniform(10, 100, 5)
    else:
        X[:, 0] = np.exp(2.5 * rng.normal(size=500))
    y = X[:, 0] + X[:, 1] + 0.05 * rng.normal(size=500)
    assert rmse(make().fit(X, y).predict(X), y) < 0.02 * y.std()


@accurate_estimators
@pytest.mark.parametrize("count", [2, 17])
def test_a_noiseless_lookup_table_is_learned(make, count):
    level = np.arange(600) % count
    frame, y = pd.DataFrame({"level": level.astype(str)}), np.sin(level + 1.0)
    assert rmse(make().fit(frame, y).predict(frame), y) < 0.02


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_numbered_copies_share_a_fold_however_y_is_rounded(decimals):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.arange(1200) % 300)
    X, y = np.c_[rng.random((300, 3))[source], np.arange(1200)], rng.normal(size=300)
    model = SieveRegressor().fit(X, y.round(decimals)[source])
    assert model.predict(X).std() < 0.2


@accurate_estimators
def test_a_splitter_never_trains_on_what_it_withholds(make):
    """The first third is the only training set, and its sign is not that of the rows tested."""
    X, y = base(rows=600)
    y = np.where(np.arange(600) < 200, -1, 1) * (y - y.mean())
    withheld, allowed = (
        make(cv=[(np.arange(stop), np.arange(550, 600))]).fit(X, y).path_ for stop in (200, 550)
    )
    assert withheld["held_out_risk"][withheld["chosen"]] > 0.8 * y[550:].var()
    assert allowed["held_out_risk"][allowed["chosen"]] < 0.8 * y[550:].var()


def test_stating_the_true_bound_changes_nothing():
    X, y = base(rows=600)
    models = (GreedyRegressor(bound=b).fit(X, np.maximum(y, 0.5)) for b in ("auto", (0.5, None)))
    np.testing.assert_allclose(*(model.predict(X) for model in models), atol=1e-9)


def test_too_many_features_are_refused():
    X = np.random.default_rng(0).random((20, 8193))
    with pytest.raises(ValueError, match="8193 features"):
        SieveRegressor().fit(X, X[:, 0])


def misaligned(X):
    copy = np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    copy[:] = X
    return copy


@every_estimator
def test_layouts_and_types_give_the_same_model(make):
    X, y = base(rows=150)
    X = np.floor(X * [50, 50, 2])
    frozen = X.copy()
    frozen.flags.writeable = False
    expected = make().fit(X, y).predict(X)
    for same in (
        X.astype(np.float32),
        X.astype(np.int16),
        X.astype(">f8"),
        X.astype(object),
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        misaligned(X),
        frozen,
        X.tolist(),
    ):
        assert np.array_equal(make().fit(same, y.tolist()).predict(same), expected)
    flags = X > 0
    assert np.array_equal(*(make().fit(Z, y).predict(Z) for Z in (flags, flags.astype(float))))


@every_estimator
def test_degenerate_tables(make):
    X = base(rows=50)[0]
    np.testing.assert_allclose(make().fit(X, np.full(50, 7.5)).predict(TEST), 7.5)
    np.testing.assert_allclose(make().fit(X[:1], [3.0]).predict(TEST), 3.0)
    np.testing.assert_allclose(make().fit(0 * X, np.arange(50.0)).predict(TEST), 24.5, rtol=0.01)
    two = make().fit(X[:2], [1.0, 2.0])
    assert np.all(np.abs(two.predict(TEST) - 1.5) <= 0.5 + 1e-9)
    assert np.isfinite(two.predict_interval(TEST)).all()


@accurate_estimators
def test_replicates_are_as_good_as_their_means(make):
    def errors(seed):
        X, rng = base(seed, 300)[0], np.random.default_rng(seed)
        y = truth(X)[:, None] + 0.1 * rng.normal(size=(300, 5))
        fits = make().fit(X.repeat(5, axis=0), y.ravel()), make().fit(X, y.mean(axis=1))
        return [rmse(model.predict(TEST), truth(TEST)) for model in fits]

    replicates, means = np.median([errors(seed) for seed in range(3)], axis=0)
    assert replicates <= 1.5 * means


@every_estimator
@pytest.mark.parametrize("odds", [(0.7, 0.2), (0.52, 0.48)])
def test_a_million_binary_rows_give_the_group_means(make, odds):
    rng = np.random.default_rng(0)
    x = rng.random(10**6) < 0.4
    y = rng.random(10**6) < np.where(x, *odds)
    predictions = make().fit(x[:, None], y).predict([[0], [1]])
    np.testing.assert_allclose(predictions, [y[~x].mean(), y[x].mean()], atol=0.005)


@every_estimator
def test_more_columns_than_rows(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(220, 500))
    predictions = make().fit(X[:20], X[:20, 0]).predict(X[20:])
    assert rmse(predictions, X[20:, 0]) < 1.3


@accurate_estimators
def test_a_hundred_noise_columns(make):
    def widened(X):
        return np.column_stack([X, np.random.default_rng(len(X)).random((len(X), 100))])

    assert as_accurate(make, within=3, columns=widened)


@every_estimator
@pytest.mark.parametrize("repeats", [1, 16])
def test_pure_noise_gives_the_mean(make, repeats):
    def distance(seed):
        X, y = base(seed, ROWS)[0], np.random.default_rng(seed + 7).normal(size=ROWS)
        model = make().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
        return rmse(model.predict(TEST), y.mean())

    assert np.median([distance(seed) for seed in range(3)]) < 0.05


def nearly_linear(rng, rows):
    X = rng.normal(size=(rows, 8))
    return X, X @ np.linspace(-1, 1, 8) + 0.05 * X[:, 0] ** 2 + rng.normal(size=rows)


def spending(rng, rows):
    X = rng.normal(size=(rows, 6))
    paid = rng.random(rows) < 1 / (1 + np.exp(0.5 - X[:, 0]))
    return X, paid * np.exp(0.3 * X[:, 1] + 1.3 * rng.normal(size=rows))


@accurate_estimators
@pytest.mark.parametrize(
    ("draw", "rows"), [(nearly_linear, 60), (nearly_linear, 200), (spending, 1000)]
)
def test_is_no_worse_than_ridge_or_the_mean(make, draw, rows):
    errors = []
    for seed in range(6):
        X, y = draw(np.random.default_rng(seed), rows + 4000)
        models = make(), RidgeCV(np.logspace(-3, 4, 15))
        found = [model.fit(X[:rows], y[:rows]).predict(X[rows:]) for model in models]
        errors.append([rmse(each, y[rows:]) for each in (*found, y[:rows].mean())])
    ours, ridge, mean = np.mean(errors, axis=0)
    assert ours <= 1.03 * ridge
    assert ours <= mean


@every_estimator
def test_a_small_noiseless_design_never_collapses(make):
    for seed in range(12):
        X = np.random.default_rng(seed).random((560, 5))
        y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + np.exp(X[:, 3]) - X[:, 4] ** 2
        assert rmse(make().fit(X[:60], y[:60]).predict(X[60:]), y[60:]) < 0.7 * y.std()


@every_estimator
def test_predictions_stay_bounded_far_away_and_in_gaps(make):
    X, y = base(rows=ROWS)
    outside = np.abs(X[:, 0] - 0.5) > 0.25
    model = make().fit(X[outside], y[outside])
    far = np.array([[x0, 0.5, 0.5] for x0 in (0.5, 1.1, 10, 1e300, -1.7e308, np.nan)])
    assert np.all(np.abs(model.predict(far) - y.mean()) < 1.5 * np.ptp(y))
    assert np.isfinite(model.predict_interval(far)).all()
    assert np.isfinite(model.gradient(far)).all()


@every_estimator
def test_each_output_has_its_own_units(make):
    X, y = base(rows=600)
    model = make().fit(X, np.column_stack([y, 1e6 * y, np.full(600, 2.0)]))
    predictions, alone = model.predict(TEST), fitted(make).predict(TEST)
    assert model.predict_interval(TEST).shape == (len(TEST), 3, 2)
    assert model.gradient(TEST).shape == (len(TEST), 3, 3)
    # The first two estimators try shared atoms, on folds that all outputs have in common.
    assert make in (SieveRegressor, GreedyRegressor) or np.array_equal(predictions[:, 0], alone)
    assert rmse(predictions[:, 0], truth(TEST)) < 1.5 * rmse(alone, truth(TEST))
    assert rmse(predictions[:, 1] / 1e6, truth(TEST)) < 1.5 * rmse(alone, truth(TEST))
    np.testing.assert_allclose(predictions[:, 2], 2.0)


@every_estimator
def test_nan_can_carry_signal(make):
    X, y = base(rows=ROWS)
    gap = X[:, 2] > 0.8
    X[gap, 2] = np.nan
    predictions = make().fit(X, y + 2 * gap).predict(X)
    assert abs(np.mean(predictions[gap] - truth(X[gap])) - 2) < 0.1


@every_estimator
def test_threads_change_no_bit_on_a_tied_grid(make):
    X = np.stack(np.meshgrid(*[np.arange(17.0)] * 3), axis=-1).reshape(-1, 3) / 16
    y = np.round(truth(X), 1)
    first, *others = (make(n_jobs=jobs).fit(X, y) for jobs in (1, 2, 8))
    for other in others:
        assert np.array_equal(other.predict(X), first.predict(X))
        assert np.array_equal(other.predict_interval(X), first.predict_interval(X))
