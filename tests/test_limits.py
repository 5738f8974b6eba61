"""`max_time`, Ctrl-C and `effort`. Limits are in processor time, which load does not move."""

import signal
import time

import numpy as np
import pytest
from problems import base, budgeted_estimators, rmse

from sievefit import GreedyRegressor, SieveRegressor


def rough(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns))
    exact = np.sin(9 * X[:, 0] * X[:, 1]) * (X[:, 2] > X[:, 3]) + np.cos(20 * X[:, 4] * X[:, 5])
    return X, exact + 0.1 * rng.normal(size=rows)


@budgeted_estimators
@pytest.mark.parametrize(("rows", "max_terms"), [(300, None), (5000, None), (5000, 20)])
def test_an_ample_max_time_changes_nothing(make, rows, max_terms):
    X, y = rough(rows, 6)
    free, timed = (make(max_terms=max_terms, effort=0.5, max_time=t).fit(X, y) for t in (None, 1e4))
    assert np.array_equal(free.predict(X), timed.predict(X))
    assert np.array_equal(free.predict_interval(X), timed.predict_interval(X))


@budgeted_estimators
@pytest.mark.parametrize("shape", [(100_000, 8), (2000, 400)])
def test_a_short_max_time_ends_the_fit(make, shape):
    X, y = rough(*shape)
    started = time.process_time()
    model = make(max_time=0.4, n_jobs=1).fit(X, y)
    assert time.process_time() - started < 1.0
    assert model.path_["stop"] == "max_time" or len(X) < 10_000


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a processor timer")
@pytest.mark.parametrize("shape", [(30_000, 8), (1000, 1200)])
def test_signals_are_heard_in_every_phase(shape):
    X, y = rough(*shape)
    heard = [time.process_time()]
    before = signal.signal(signal.SIGPROF, lambda *_: heard.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
    try:
        SieveRegressor(n_jobs=1, effort=0.5).fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    assert np.diff([*heard, time.process_time()]).max() < 0.5


def test_effort_buys_accuracy():
    X, y = rough(4000, 6)
    low, high = (GreedyRegressor(effort=effort).fit(X[:1500], y[:1500]) for effort in (0.1, 2))
    assert low.n_terms_ < high.n_terms_
    assert rmse(high.predict(X[1500:]), y[1500:]) < rmse(low.predict(X[1500:]), y[1500:])


@pytest.mark.parametrize("effort", [0, -1, np.inf, 1e9])
def test_a_meaningless_effort_is_refused(effort):
    with pytest.raises(ValueError, match="effort"):
        SieveRegressor(effort=effort).fit(*base(rows=20))
