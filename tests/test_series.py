"""Stated index sets, each fast path beside a plain NumPy twin."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import legendre
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from sievefit import SeriesFeatures, SeriesRegressor, _sievefit

FAMILIES = ["legendre", "trig", "cosine"]


def plain_design(X, basis, domain, indices):
    """The orthonormal terms, straight from their definitions."""
    design = np.ones((len(X), len(indices)))
    for x, family, (low, high), k in zip(X.T, basis, domain, indices.T, strict=True):
        t = (x[:, None] - low) / (high - low)
        if family == "legendre":
            values = legendre.legvander(2 * t[:, 0] - 1, k.max())[:, k] * np.sqrt(2 * k + 1)
        else:
            sine = (family == "trig") & (k % 2 == 0)
            angle = np.pi * t * (k if family == "cosine" else 2 * ((k + 1) // 2))
            values = np.where(k == 0, 1, np.sqrt(2) * np.where(sine, np.sin(angle), np.cos(angle)))
        design *= values / np.sqrt(high - low)
    return design


def design_of(model, X):
    return plain_design(X, model.basis_, model.domain_, model.indices_)


def degrees_of(model):
    trig = np.array(model.basis_) == "trig"
    return np.where(trig, (model.indices_ + 1) // 2, model.indices_)


def table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 2, (rows, columns))
    return X, np.sin(X.sum(axis=1)) + X[:, 0] ** 2 + 0.1 * rng.normal(size=rows)


def literal(**parameters):
    return SeriesRegressor(**{"smoothing": 0, "bound": None, "domain": (-1, 2)} | parameters)


@parametrize_with_checks(
    [
        SeriesRegressor(),
        SeriesRegressor(degree=1),
        SeriesRegressor(index_set="hyperbolic"),
        SeriesFeatures(degree=2),
    ]
)
def test_scikit_learn(estimator, check):
    check(estimator)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    basis=st.lists(st.sampled_from(FAMILIES), min_size=1, max_size=4),
    index_set=st.sampled_from(["total", "tensor", "hyperbolic"]),
    n_terms=st.integers(1, 150),
    interaction_order=st.sampled_from([None, 1, 2]),
)
def test_moments_give_weighted_least_squares(basis, index_set, n_terms, interaction_order):
    X, y = table(2501, len(basis))
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    chosen = {"basis": basis, "index_set": index_set, "interaction_order": interaction_order}
    chosen |= {"n_terms": n_terms if interaction_order is None and basis[1:] else n_terms // 4 + 1}
    model = literal(**chosen).fit(X, y, weights)
    design, roots = design_of(model, X), np.sqrt(weights)
    expected = np.linalg.lstsq(design * roots[:, None], y * roots)[0]
    assert_allclose(model.coef_, expected, atol=1e-7)
    assert_allclose(model.predict(X), design @ model.coef_, atol=1e-10)
    assert_allclose(SeriesFeatures(**chosen, domain=(-1, 2)).fit_transform(X), design, atol=1e-11)


@pytest.mark.parametrize(
    ("index_set", "level"),
    [("total", sum), ("tensor", max), ("hyperbolic", lambda k: np.prod(np.add(k, 1)) - 1)],
)
@pytest.mark.parametrize("most", [1, 2, 3])
def test_index_sets_are_graded_then_lexicographic(index_set, level, most):
    features = SeriesFeatures(degree=5, index_set=index_set, interaction_order=most)
    every = itertools.product(range(6), repeat=3)
    kept = [k for k in every if level(k) <= 5 and np.count_nonzero(k) <= most]
    expected = sorted(kept, key=lambda k: (level(k), sum(k), k))
    assert_array_equal(features.fit(np.eye(3)).indices_, expected)


def test_features_have_names():
    frame = pd.DataFrame({"age": [0.0, 1], "hour": [0.0, 24]})
    features = SeriesFeatures(basis=["legendre", "trig"], degree=2).fit(frame)
    names = ["1", "cos1(hour)", "sin1(hour)", "P1(age)", "cos2(hour)", "sin2(hour)"]
    assert list(features.get_feature_names_out()[:7]) == [*names, "P1(age) cos1(hour)"]


def test_the_path_holds_the_risk_of_every_size():
    X, y = table(500, 2)
    model = literal(degree=5).fit(X, y)
    design = design_of(model, X)
    risks = [np.linalg.lstsq(design[:, :n], y)[1][0] / len(y) for n in model.path_["size"]]
    assert model.n_terms_ == len(risks) == 21
    assert_allclose(model.path_["risk"], risks, rtol=1e-9)


@pytest.mark.parametrize(
    ("basis", "size"),
    [
        (["trig"], {"n_terms": 2100}),
        (["cosine"], {"degree": 2100}),
        (["trig", "trig"], {"degree": 23, "index_set": "tensor"}),
        (["cosine", "trig"], {"degree": 46}),
        (["cosine", "cosine"], {"degree": 45, "index_set": "tensor"}),
    ],
)
def test_the_transform_solves_the_penalised_equations(basis, size):
    X, y = table(3000, len(basis))
    X[:2] = [[-1], [2]]
    model = literal(basis=basis, smoothing=1e-4, smoothing_order=1, **size).fit(X, y)
    design = design_of(model, X)
    ridge = 1e-4 * (degrees_of(model) ** 2).sum(axis=1) / 3 ** len(basis)
    slope = design.T @ (design @ model.coef_ - y) / len(y) + ridge * model.coef_
    assert np.abs(slope).max() < 1e-9
    assert_allclose(model.predict(X), design @ model.coef_, rtol=0, atol=1e-10 * y.std())
    assert_array_equal(model.predict(X[5:6]), model.predict(X)[5:6])


def test_a_quarter_of_a_million_terms_predict_as_their_direct_sum():
    X, y = table(5000, 2)
    size = {"basis": "cosine", "degree": 511, "index_set": "tensor"}
    model = literal(**size, smoothing=1e-2, smoothing_order=1).fit(X, y)
    assert model.n_terms_ == 262_144
    assert_allclose(model.predict(X[:5]), design_of(model, X[:5]) @ model.coef_, atol=1e-10)


def test_many_terms_with_a_chosen_penalty_stay_accurate():
    X, y = table(4000, 2)
    model = SeriesRegressor(degree=100).fit(X, y)
    assert model.basis_ == ["cosine"] * 2
    assert np.std(model.predict(X) - np.sin(X.sum(axis=1)) - X[:, 0] ** 2) < 0.05


def test_unsmoothed_terms_that_the_rows_leave_free_are_reported():
    X, y = table(4000, 1)
    with pytest.warns(ConvergenceWarning, match="raise smoothing"):
        literal(basis="cosine", degree=2100, domain=(-1, 3)).fit(X, y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"basis": FAMILIES, "degree": 5},
        {"basis": ["trig", "cosine"], "degree": 25},
        {"basis": ["cosine"], "degree": 600, "smoothing": 1e-6},
        {"basis": ["auto"] * 3, "smoothing": "auto", "domain": None},
    ],
)
def test_gradients_match_differences(parameters):
    X, y = table(4000, len(parameters["basis"]))
    model, at = literal(**parameters).fit(X, y), 1.5 * X[:70]
    steps = 1e-6 * np.eye(X.shape[1])
    differences = [(model.predict(at + step) - model.predict(at - step)) / 2e-6 for step in steps]
    assert_allclose(model.gradient(at), np.transpose(differences), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    "parameters",
    [
        {"degree": 8},
        {"degree": 1},
        {"degree": 8, "smoothing": "auto"},
        {"degree": 50, "basis": "trig", "smoothing": 1e-5},
    ],
)
@pytest.mark.filterwarnings("ignore:conjugate gradients")
def test_partial_fit_equals_one_fit_and_continues_one(parameters):
    X, y = table(900, 2)
    y = np.c_[y, 1e6 - y]
    whole = literal(**parameters).fit(X, y).predict(X)
    continued = pickle.loads(pickle.dumps(literal(**parameters).fit(X[:400], y[:400])))
    streamed = literal(**parameters).partial_fit(X[:1], y[:1]).partial_fit(X[1:400], y[1:400])
    for model in continued, streamed:
        assert_allclose(model.partial_fit(X[400:], y[400:]).predict(X), whole, rtol=0, atol=1e-7)


def test_a_refused_partial_fit_changes_nothing():
    X, y = table(200, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = literal(degree=3).partial_fit(frame[:100], y[:100])
    with pytest.raises(ValueError, match=r"column 'b' has the value 7, outside its domain"):
        model.partial_fit(frame.assign(b=7.0), y)
    with pytest.raises(ValueError, match="NaN in column 'a'"):
        model.partial_fit(frame.assign(a=np.nan), y)
    with pytest.raises(ValueError, match="has changed"):
        model.set_params(basis="cosine").partial_fit(frame, y)
    model.set_params(basis="auto").partial_fit(frame[100:], y[100:])
    assert_allclose(model.coef_, literal(degree=3).fit(X, y).coef_, atol=1e-12)
    assert not hasattr(SeriesRegressor(degree=3), "partial_fit")
    assert not hasattr(SeriesRegressor(domain=(0, 1)), "partial_fit")


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_a_stated_box_and_size_take_one_pass(smoothing, monkeypatch):
    X, y = table(40_000, 2)
    expected, passes, fit = literal(degree=20, smoothing=smoothing).fit(X, y), [], _sievefit.fit

    class Batches:
        def reduce(self, sums):
            passes.append(sums)
            for rows in np.split(np.arange(len(y)), [7, 30_000]):
                sums.add((X[rows], y[rows, None], None, None), None)
            return pickle.loads(pickle.dumps(sums))

    monkeypatch.setattr(_sievefit, "fit", lambda _, *rest: fit(Batches(), *rest))
    assert_allclose(
        literal(degree=20, smoothing=smoothing).fit(X, y).coef_, expected.coef_, atol=1e-9
    )
    assert len(passes) == 1


def test_an_ill_conditioned_design_keeps_its_digits():
    x = np.linspace(0, 1, 200)[:, None]
    y = np.abs(x[:, 0] - 0.3)
    model = literal(n_terms=12, domain=(-1, 1)).fit(x, y)
    assert np.linalg.cond(design_of(model, x)) > 1e7
    assert_allclose(model.predict(x), legendre.Legendre.fit(x[:, 0], y, 11)(x[:, 0]), atol=1e-7)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_dependent_terms_give_a_sound_fit(method):
    X, y = table(300, 1)
    alone = literal(degree=4).fit(X, y).predict(X)
    wide = np.c_[X, X, np.ones(300)]
    assert_allclose(getattr(literal(degree=4), method)(wide, y).predict(wide), alone, atol=1e-6)
    assert_allclose(
        getattr(literal(degree=30), method)(X[:5], y[:5]).predict(X[:5]), y[:5], atol=1e-5
    )


@pytest.mark.parametrize(
    ("parameters", "columns", "message"),
    [
        ({"degree": 50}, 20, r"1\.62e17 terms, and the limit is 4096; lower degree"),
        ({"degree": 10**9}, 1, "1.00e9 terms, and the limit is 600000"),
        ({"degree": 100, "basis": "legendre"}, 2, "5151 terms"),
        ({"n_terms": 10**12}, 3, "asks for 1000000000000 terms"),
        ({"degree": 2000, "index_set": "hyperbolic"}, 2, "span a rectangle"),
        ({"degree": 2, "n_terms": 3}, 2, "not both"),
        ({"basis": ["trig"]}, 2, "basis has 1 entry"),
        ({"basis": "fourier"}, 2, "basis must be one of"),
        ({"domain": [(0, 1), (2, 2)]}, 2, "domain of column 'x1'"),
        ({"domain": (0, 1)}, 2, "outside its domain"),
        ({"smoothing": -1}, 2, "smoothing must be"),
    ],
)
def test_bad_settings_are_refused(parameters, columns, message):
    with pytest.raises(ValueError, match=message):
        SeriesRegressor(**parameters).fit(*table(50, columns))


@pytest.mark.parametrize(
    ("field", "value"),
    [("orders", [0]), ("orders", [0, 2**31]), ("axes", [{"family": "trig", "low": 1, "high": 1}])],
)
def test_a_damaged_state_is_refused(field, value):
    state = literal(degree=1).fit(*table(9, 1))._state.models[0].state()
    state["sum"]["parts"][0]["terms"]["series"][field] = value
    with pytest.raises(ValueError, match="series"):
        _sievefit.Model(state)


def test_sobol_indices_of_a_polynomial_are_exact():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    y = 5 + X[:, 0] + 3 * X[:, 0] * X[:, 2]
    found = literal(degree=2, domain=(-1, 1)).fit(X, y).sobol_indices()
    assert_allclose([found.mean, found.variance], [5, 4 / 3])
    assert_allclose([found.first, found.total], [[0.25, 0, 0], [1, 0, 0.75]], atol=1e-12)
    assert_allclose(found.pairs, [[0, 0, 0.75], [0, 0, 0], [0.75, 0, 0]], atol=1e-12)
    assert "uniform" in found.distribution
