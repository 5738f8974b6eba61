"""Exported models agree with `predict` in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from problems import base, every_estimator, fitted, fitted_to_frame, mixed

from sievefit import (
    GreedyRegressor,
    KernelRidgeRegressor,
    RelaxedGreedyRegressor,
    SeriesRegressor,
    kernels,
)

X, y = base(rows=300)
WIDE = np.vstack([base(1, 200)[0] * 3 - 1, [[1e300, -1e300, 0.5]]])


def run(model, inputs):
    exported = model.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, inputs)[0]


def agree(model, X):
    found, expected = run(model, {"X": X}), model.predict(X)
    return found.shape == expected.shape and np.abs(found - expected).max() < 1e-9 * y.std()


@every_estimator
def test_arrays_out_of_range_and_with_nan(make):
    assert agree(fitted(make), np.vstack([WIDE, [[np.nan, 0.5, np.nan]]]))


@every_estimator
def test_frames(make):
    frame = mixed(200, seed=1)[0].astype({"shop": float})
    frame.loc[:3, ["colour", "shop", "hour"]] = "teal", 77.0, -100.0
    frame.loc[4, ["when", "shop", "hour"]] = pd.NaT, np.nan, np.nan
    inputs = {name: frame[name].to_numpy()[:, None] for name in frame}
    inputs["when"] = inputs["when"].astype("datetime64[us]").view(np.int64)
    model = fitted_to_frame(make)
    np.testing.assert_allclose(run(model, inputs), model.predict(frame), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        *(SeriesRegressor(basis=b, degree=4, smoothing=0) for b in ("legendre", "trig", "cosine")),
        *(KernelRidgeRegressor(kernels.Matern(0.5, nu=nu), alpha=1e-4) for nu in (0.5, 1.5, 2.5)),
        RelaxedGreedyRegressor(kernel=kernels.Heaviside(), budget=4.0, penalty=0.001),
        RelaxedGreedyRegressor(kernel=kernels.Ridge()),
        GreedyRegressor(bound=(0, 1)),
    ],
    ids=str,
)
def test_each_kind_of_term(model):
    assert agree(model.fit(X, y), WIDE[:-1])


def test_a_large_series_in_two_columns():
    plane = base(rows=20_000)[0][:, :2]
    model = SeriesRegressor().fit(plane, np.abs(np.sin(30 * plane[:, 0] * plane[:, 1])))
    assert model.n_terms_ > 2000
    assert agree(model, WIDE[:, :2].copy())


def test_several_outputs_and_numeric_categories():
    table = np.c_[X, np.arange(300) % 4]
    outputs = np.c_[y + table[:, 3] % 2, np.ones(300)]
    assert agree(GreedyRegressor(categorical_features=[3]).fit(table, outputs), table * 2)


def test_column_names_cannot_clash_with_the_graphs_own():
    frame = pd.DataFrame({"prediction": X[:, 0], "v0": X[:, 1], "c0": np.where(y > 1, "a", "b")})
    model = GreedyRegressor().fit(frame, y)
    found = run(model, {name: frame[name].to_numpy()[:, None] for name in frame})
    np.testing.assert_allclose(found, model.predict(frame), atol=1e-9)


def test_a_python_kernel_is_refused_by_name():
    model = KernelRidgeRegressor(kernels.Custom(lambda x, u: (1 + x @ u.T) ** 3), alpha=1e-3)
    with pytest.raises(ValueError, match="Custom"):
        model.fit(X, y).to_onnx()
