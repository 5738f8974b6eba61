"""Saving, loading and pickling."""

import contextlib
import copy
import io
import os
import pickle
import pickletools
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import ESTIMATORS, base, every_estimator, fitted, fitted_to_frame, mixed
from sklearn.model_selection import KFold

import sievefit
from sievefit import (
    GreedyRegressor,
    KernelRidgeRegressor,
    RelaxedGreedyRegressor,
    SeriesRegressor,
    kernels,
)
from sievefit._files import container

FRAME = mixed(50, seed=1)[0]
X, y = base(rows=100)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "model"


@pytest.fixture(scope="module")
def data(scratch):
    GreedyRegressor(max_terms=20).fit(*mixed(300)[:2]).save(scratch)
    return scratch.read_bytes()


def opened(path, data):
    path.write_bytes(data)
    return sievefit.load(path)


@every_estimator
def test_a_model_comes_back_bit_for_bit(make, tmp_path):
    model, path, buffer = fitted_to_frame(make), tmp_path / "no-suffix", io.BytesIO()
    model.save(path)
    joblib.dump(model, buffer)
    buffer.seek(0)
    assert os.listdir(tmp_path) == ["no-suffix"]
    assert safetensors.numpy.load_file(path)
    for again in (sievefit.load(path), pickle.loads(pickle.dumps(model)), joblib.load(buffer)):
        assert type(again) is make
        assert again.get_params() == model.get_params()
        assert (again.summary(), again.terms()) == (model.summary(), model.terms())
        for method in ("predict", "predict_interval", "gradient"):
            np.testing.assert_array_equal(
                getattr(again, method)(FRAME), getattr(model, method)(FRAME)
            )


def test_partial_fit_continues_from_a_file(scratch):
    model = SeriesRegressor(degree=3, domain=(0, 1), smoothing=0)
    copy.deepcopy(model).partial_fit(X[:50], y[:50]).save(scratch)
    resumed = sievefit.load(scratch).partial_fit(X[50:], y[50:])
    np.testing.assert_allclose(resumed.predict(X), model.fit(X, y).predict(X), atol=1e-9)


def laplace(x, u):
    return np.exp(-np.abs(x[:, None] - u).sum(axis=2))


@pytest.mark.parametrize("make", [KernelRidgeRegressor, RelaxedGreedyRegressor])
def test_a_python_kernel_must_be_passed_to_load(make, scratch):
    model = make(kernel=kernels.Custom(laplace)).fit(X, y)
    model.save(scratch)
    with pytest.raises(ValueError, match="kernel"):
        sievefit.load(scratch)
    loaded = sievefit.load(scratch, kernel=laplace), sievefit.load(scratch, model.kernel)
    for again in (*loaded, pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.predict(X), model.predict(X))
        assert again.kernel == model.kernel


def test_parameters_that_are_code_are_needed_only_to_refit(scratch):
    for name, value in {"cv": KFold(3), "bound": lambda n: 9.0}.items():
        model = GreedyRegressor(**{name: value}).fit(X, y)
        model.save(scratch)
        again = sievefit.load(scratch)
        assert np.array_equal(again.predict(X), model.predict(X))
        with pytest.raises(ValueError, match="not saved"):
            again.fit(X, y)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model"):
        fitted(GreedyRegressor).save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]


def test_each_kind_of_damage_is_named(data, scratch, monkeypatch):
    for cut in (0, 5, 200, len(data) - 1):
        with pytest.raises(ValueError, match="cut short"):
            opened(scratch, data[:cut])
    for damaged in (data[:-1] + bytes([data[-1] ^ 1]), data + b"\0"):
        with pytest.raises(ValueError, match="checksum"):
            opened(scratch, damaged)
    with pytest.raises(ValueError, match="not a sievefit model"):
        opened(scratch, pickle.dumps(fitted(GreedyRegressor)))
    with monkeypatch.context() as patch:
        patch.setattr(container, "VERSION", 3)
        fitted(GreedyRegressor).save(scratch)
    with pytest.raises(ValueError, match=r"version 3.*newer"):
        sievefit.load(scratch)


@settings(max_examples=300)
@given(st.data())
def test_any_changed_byte_is_refused(data, scratch, draws):
    damaged = bytearray(data)
    damaged[draws.draw(st.integers(0, len(data) - 1))] ^= draws.draw(st.integers(1, 255))
    with pytest.raises(ValueError, match="model file"):
        opened(scratch, bytes(damaged))


JUNK = st.sampled_from([None, 0, 1, -1, 2**31, 2**62, 0.0, 1e308, np.nan, np.inf, "x", [], {}])


@settings(max_examples=250)
@given(st.sampled_from(ESTIMATORS), st.data())
def test_a_well_formed_file_with_wrong_contents_never_crashes(scratch, make, draws):
    fitted_to_frame(make).save(scratch)
    tree, _ = container.unpack(scratch.read_bytes())
    fitted_tree = tree["fitted"]
    node, key = draws.draw(
        st.sampled_from(
            [(fitted_tree["models"], 0)] * 3 + [(fitted_tree["reports"][0], "marginals")]
        )
    )
    while isinstance(node[key], dict | list) and node[key] and draws.draw(st.integers(0, 11)):
        node = node[key]
        key = draws.draw(
            st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))
        )
    shorter = st.just(node[key][:-1]) if isinstance(node[key], list) else st.nothing()
    node[key] = draws.draw(JUNK | shorter)
    with contextlib.suppress(ValueError):
        model = opened(scratch, container.pack(tree))
        assert model.predict(FRAME).shape == (50,)
        assert model.gradient(FRAME[:1]).shape == (1, 5)
        assert draws.draw(st.integers(0, 3)) or len(model.contributions(FRAME[:1])) == 1
        assert not hasattr(model, "predict_interval") or len(model.predict_interval(FRAME)) == 50


def nodes(tree):
    """Every dictionary in a tree."""
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, dict | list):
            yield from nodes(child)


@every_estimator
def test_an_unknown_key_is_refused_at_any_depth(make, scratch):
    fitted_to_frame(make).save(scratch)
    tree, _ = container.unpack(scratch.read_bytes())
    report = tree["fitted"]["reports"][0]
    one_of_each = {tuple(node): node for node in nodes(tree["fitted"]["models"])}
    for node in [tree, tree["fitted"], report, report["path"], *one_of_each.values()]:
        node["novelty"] = 1
        with pytest.raises(ValueError, match="cannot be opened"):
            opened(scratch, container.pack(tree))
        del node["novelty"]


def test_equal_arrays_are_stored_once_but_cannot_expand_without_limit(monkeypatch):
    values = np.random.default_rng(0).random(1000)
    assert len(container.pack([values] * 50)) < 1.2 * len(container.pack([values]))
    assert container.unpack(container.pack([values] * 200))[0] == [values.tolist()] * 200
    with monkeypatch.context() as patch:
        patch.setattr(container, "_MOST_USES", 1000)
        swollen = container.pack([values] * 200)
    with pytest.raises(ValueError, match="more than 64 times"):
        container.unpack(swollen)


def test_text_stays_out_of_the_header():
    names = [f"level {k} \N{SNOWMAN}" for k in range(10_000)]
    data = container.pack(names)
    assert int.from_bytes(data[:8], "little") < 300
    assert container.unpack(data)[0] == names


def test_pickles_name_only_public_paths(scratch):
    GreedyRegressor(cv=KFold(3), max_terms=5).fit(X, y).save(scratch)
    things = [sievefit.load(scratch), sievefit.SeriesFeatures(), *map(fitted, ESTIMATORS)]
    named = {text for op, text, _ in pickletools.genops(pickle.dumps(things, 2)) if op.code == "c"}
    modules = {text.split()[0] for text in named if text.startswith("sievefit")}
    assert modules <= {"sievefit", "sievefit.pickles", "sievefit.kernels"}


@pytest.mark.parametrize(
    "kind", [pd.Index, pd.Series, set, np.array, lambda v: np.array(v, object)]
)
def test_a_loaded_model_refits_whatever_held_its_parameter(kind, scratch):
    frame = pd.DataFrame({"x": X[:, 0], "k": (3 * X[:, 1]).astype(int)})
    model = GreedyRegressor(categorical_features=kind(["k"]), max_terms=5).fit(frame, y)
    model.save(scratch)
    assert np.array_equal(sievefit.load(scratch).fit(frame, y).predict(frame), model.predict(frame))


def test_the_threads_of_training_do_not_govern_serving(scratch):
    SeriesRegressor(degree=2, n_jobs=64).fit(X, y).save(scratch)
    assert sievefit.load(scratch).n_jobs is None


@pytest.mark.skipif(os.name != "posix", reason="owners and named pipes")
def test_save_keeps_the_owner_and_mode_and_syncs_the_folder(tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    path.write_bytes(b"earlier")
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 12345, 54321)
    before = path.stat()
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    fitted(SeriesRegressor).save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (
        before.st_uid,
        before.st_gid,
        before.st_mode,
    )
    assert synced == [after.st_ino, tmp_path.stat().st_ino]


@pytest.mark.skipif(os.name != "posix", reason="owners and named pipes")
def test_save_writes_into_a_named_pipe(tmp_path):
    pipe, model = tmp_path / "pipe", fitted(SeriesRegressor)
    os.mkfifo(pipe)
    threading.Thread(target=model.save, args=[pipe], daemon=True).start()
    assert np.array_equal(sievefit.load(pipe).predict(X), model.predict(X))
    assert pipe.is_fifo()
