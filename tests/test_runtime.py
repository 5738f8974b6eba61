"""Threads, forks, Ctrl-C, instruction sets, and the binding under junk."""

import contextlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import textwrap
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from problems import ESTIMATORS, base, every_estimator, fitted, fitted_to_frame, mixed

import sievefit
from sievefit import GreedyRegressor, _sievefit

X, y = base(rows=5000)


def python(code, *arguments, **environment):
    """What a fresh interpreter prints."""
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
        timeout=120,
        check=True,
    ).stdout.split()


@every_estimator
def test_a_row_does_not_depend_on_its_batch(make):
    model = fitted(make)
    alone = [model.predict(X[i : i + 1])[0] for i in range(0, 5000, 97)]
    np.testing.assert_allclose(alone, model.predict(X)[::97], rtol=0, atol=1e-10 * y.std())


@every_estimator
def test_many_threads_share_a_model(make):
    model = pickle.loads(pickle.dumps(fitted(make)))
    batches = [X[:size] for size in (1, 20, 5000)] * 8
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(model.predict, batches))
    assert all(np.array_equal(a, model.predict(b)) for a, b in zip(found, batches, strict=True))


def in_child(path):
    return sievefit.load(path).predict(X), GreedyRegressor(n_jobs=2).fit(X, y).predict(X)


@pytest.mark.skipif(sys.platform != "linux", reason="Windows has no fork, and macOS no safe one")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_loads_predicts_and_fits(tmp_path):
    model = GreedyRegressor(n_jobs=2).fit(X, y)
    model.save(tmp_path / "model")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for found in pool.apply_async(in_child, [tmp_path / "model"]).get(timeout=60):
            assert np.array_equal(found, model.predict(X))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_pool_sleeps_for_few_rows_and_obeys_its_limits(tmp_path):
    fitted(GreedyRegressor).save(tmp_path / "model")
    code = """
        import os, sys, numpy as np, sievefit
        model, before = sievefit.load(sys.argv[1]), len(os.listdir("/proc/self/task"))
        for rows, jobs in [(8, 3), (9000, None), (9000, 1), (9000, 3)]:
            model.set_params(n_jobs=jobs).predict(np.zeros((rows, 3)))
            print(len(os.listdir("/proc/self/task")) - before)
    """
    assert python(code, tmp_path / "model", OMP_NUM_THREADS="1") == ["0", "0", "0", "3"]


@pytest.mark.skipif(os.name != "posix", reason="on Windows, os.kill ends the process")
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_one():
    # The signal comes from a Python thread, which could not run if the fit held the GIL.
    code = """
        import os, signal, sys, threading, numpy as np, sievefit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((600_000, 8))
        y = np.sin(9 * X[:, :4].sum(axis=1)) * np.cos(7 * X[:, 4:].sum(axis=1))
        for name in sys.argv[1:]:
            for jobs in (1, 2):
                model = getattr(sievefit, name)(n_jobs=jobs).fit(X[:50], y[:50])
                earlier = model.predict(X[:9])
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                try:
                    model.fit(X, y)
                except KeyboardInterrupt:
                    print(np.array_equal(model.predict(X[:9]), earlier))
    """
    assert python(code, *(make.__name__ for make in ESTIMATORS)) == ["True"] * 10


@pytest.mark.parametrize("level", _sievefit.simd_levels()[:-1])
def test_each_instruction_set_agrees_with_the_best(level, tmp_path):
    frame, _, exact = mixed(300, seed=1)
    models = [fitted_to_frame(make) for make in ESTIMATORS]
    cases = [(model, model.predict(frame)) for model in models]
    (tmp_path / "cases").write_bytes(pickle.dumps((cases, frame, mixed()[:2], exact)))
    code = """
        import pickle, sys, numpy as np
        cases, frame, training, exact = pickle.load(open(sys.argv[1], "rb"))
        for model, expected in cases:
            found = np.r_[model.predict(frame[:3]), model.predict(frame[3:])]
            refitted = model.fit(*training).predict(frame)
            print(np.abs(found - expected).max())
            print(np.std(refitted - exact) / np.std(expected - exact))
    """
    found = np.array(python(code, tmp_path / "cases", SIEVEFIT_SIMD=level), float).reshape(5, 2)
    assert np.all(found < [1e-9, 1.3])


VALUES = st.floats(allow_infinity=False) | st.sampled_from([0.0, 1.0, 2.0])


@settings(max_examples=100)
@given(st.sampled_from(ESTIMATORS), st.integers(1, 30), st.integers(1, 3), st.data())
def test_any_small_table_fits_to_finite_predictions(make, rows, width, draws):
    table = draws.draw(arrays(float, (rows, width), elements=VALUES | st.just(np.nan)))
    target = draws.draw(arrays(float, rows, elements=VALUES.filter(np.isfinite)))
    weights = draws.draw(st.none() | arrays(float, rows, elements=st.floats(1e-30, 1e30)))
    groups = draws.draw(st.none() | arrays(int, rows, elements=st.integers(0, 3)))
    model = make().fit(table, target, weights, groups)
    assert np.isfinite(model.predict(table)).all()
    # Intervals need a row to hold out, and another to train on.
    if hasattr(model, "predict_interval") or (weights is None and len(set(target)) > 1):
        assert np.isfinite(model.predict_interval(table)).all()


JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.binary(max_size=40),
    lambda inner: (
        st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=5,
) | arrays(st.sampled_from([np.float64, np.float32, np.int8]), st.tuples(*[st.integers(0, 4)] * 2))


@settings(max_examples=300)
@given(st.data())
def test_the_binding_answers_junk_with_ordinary_errors(draws):
    model = fitted(GreedyRegressor)._state.models[0]
    schema = {"columns": [{"name": "x", "kind": "number"}], "target": "y", "missing": True}
    task = {"schema": schema, "split": "random", "bound": "auto", "seed": 0}
    rows, solver = (X[:9, :1], y[:9, None], None, None), {"sieve": {"huber": False}}
    kernel = {"family": "gaussian", "widths": [1.0]}
    calls = [
        (_sievefit.fit, [rows, task, solver, 1, None]),
        (lambda *rows: _sievefit.fit(rows, task, solver, 1, None), list(rows)),
        (_sievefit.Model, [model.state(), None]),
        (_sievefit.Reduction, [b""]),
        (_sievefit.kernel_matrix, [kernel, X[:2], X[:2]]),
        (_sievefit.net, ["grid", [(0.0, 1.0)], 4]),
        (_sievefit.relax, [X[:3], y[:3, None], 3, 2.0]),
        (model.predict, [X[:2], 1]),
        (model.interval, [X[:2], 0.9, 1]),
        (model.gradient, [X[:2], 1]),
        (model.truncated, [(0.0, 1.0)]),
    ]
    function, arguments = draws.draw(st.sampled_from(calls))
    arguments[draws.draw(st.integers(0, len(arguments) - 1))] = draws.draw(JUNK)
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        assert function(*arguments) is not None


def test_a_python_kernel_may_call_sievefit():
    code = """
        import numpy as np
        from sievefit import KernelRidgeRegressor, SeriesRegressor, kernels

        X = np.random.default_rng(0).random((5000, 2))
        inner = SeriesRegressor(degree=1, smoothing=0, n_jobs=2).fit(X, X[:, 0])

        def kernel(x, u):
            inner.predict(X)
            return kernels.Gaussian(0.5)(x, u)

        outer = KernelRidgeRegressor(kernels.Custom(kernel), alpha=1e-6, n_jobs=2)
        print(outer.fit(X[:200], X[:200, 1]).score(X, X[:, 1]))
    """
    assert float(python(code)[0]) > 0.99


def test_an_output_too_large_for_memory_is_a_memory_error():
    endless = np.broadcast_to(X[:1], (2**55, 3))
    with pytest.raises(MemoryError):
        fitted(GreedyRegressor)._state.models[0].predict(endless, 1)


def test_the_version_is_that_of_the_crates():
    manifest = tomllib.loads((Path(__file__).parent.parent / "Cargo.toml").read_text())
    assert sievefit.__version__ == manifest["workspace"]["package"]["version"]
