"""Gradients, reports, effects, pictures and the progress bar."""

import copy
import dataclasses
import html
import itertools
import re

import matplotlib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from problems import accurate_estimators, base, every_estimator, fitted, fitted_to_frame, mixed
from sklearn.feature_selection import RFE, SelectFromModel

from sievefit import (
    GreedyRegressor,
    RelaxedGreedyRegressor,
    SeriesFeatures,
    SeriesRegressor,
    SieveClassifier,
    SieveRegressor,
    _sievefit,
    kernels,
    plot,
)

matplotlib.use("Agg")
FRAME, Y, _ = mixed(200, seed=1)


@every_estimator
def test_the_gradient_matches_finite_differences(make):
    model = fitted_to_frame(make)
    gradient = model.gradient(FRAME)
    assert np.isnan(gradient[:, 2:4]).all()
    for k, step, size in [(0, pd.Timedelta(seconds=1), 1), (1, 1e-4, 1e-4), (4, 1e-4, 1e-4)]:
        name = FRAME.columns[k]
        up, down = (model.predict(FRAME.assign(**{name: FRAME[name] + s})) for s in (step, -step))
        slack = 1e-4 * np.abs(gradient[:, k]).max()
        np.testing.assert_allclose(gradient[:, k], (up - down) / (2 * size), atol=slack)


@every_estimator
def test_terms_are_counted_and_named(make):
    model = fitted_to_frame(make)
    terms = pd.DataFrame(model.terms())
    assert len(terms) == model.n_terms_
    assert set(terms["columns"].explode().dropna()) <= set(FRAME.columns)
    assert terms["term"].str.contains(r"\[colour = (?:red|grün|blue)\]").any()


def test_linear_terms_are_in_the_users_units():
    X = base()[0] * [1, 1000, 1]
    y = 3 * X[:, 0] - 0.002 * X[:, 1] + 0.01 * np.random.default_rng(1).normal(size=len(X))
    terms = GreedyRegressor(max_terms=9).fit(X, y).terms()
    slopes = {term["term"]: term["coefficient"] for term in terms}
    assert [slopes["x0"], slopes["x1"]] == pytest.approx([3, -0.002], rel=0.01)


@accurate_estimators
def test_importances_are_the_total_effects(make):
    np.testing.assert_allclose(fitted(make).feature_importances_, [0.76, 0.24, 0], atol=0.06)


@every_estimator
def test_the_summary_names_the_error_and_the_columns(make):
    text = fitted_to_frame(make).summary()
    assert all(word in text for word in (make.__name__, "held-out RMSE", *FRAME.columns))


def test_effects():
    effect = fitted(SieveRegressor).effect(base()[0], 1)
    assert np.std(effect.mean - effect.values[0] ** 2) < 0.02
    assert np.all((effect.band[:, 0] < effect.mean) & (effect.mean < effect.band[:, 1]))
    levels = fitted_to_frame(SieveRegressor).effect(FRAME, "colour")
    by_level = dict(zip(levels.values[0], levels.mean, strict=True))
    assert by_level["blue"] - by_level["red"] == pytest.approx(1, abs=0.05)


@every_estimator
def test_pictures_draw(make):
    model = fitted_to_frame(make)
    figures = [
        plot.risk_path(model),
        plot.effects(model, FRAME[:20]),
        plot.surface(model, FRAME[:20], ["price $x$", "colour"], points=6),
        plot.residuals(model, FRAME, Y),
    ]
    for figure in figures:
        figure.canvas.draw()
        assert figure.axes[0].has_data()
    assert figures[2].axes[0].get_xlabel() == r"price \$x\$"
    matplotlib.pyplot.close("all")


def test_verbose_shows_a_bar(capsys):
    GreedyRegressor().fit(*base(rows=100))
    assert capsys.readouterr().err == ""
    GreedyRegressor(verbose=True).fit(*base(rows=100))
    assert "GreedyRegressor: 100%" in capsys.readouterr().err


def test_importances_see_a_rare_flag_that_dominates():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(10_000), np.arange(10_000) < 20]
    model = GreedyRegressor(max_terms=10).fit(X, X[:, 0] + 20 * X[:, 1])
    assert model.feature_importances_[1] == pytest.approx(0.8 / (0.8 + 1 / 12), abs=0.04)


def test_importances_on_a_wide_table():
    X = np.random.default_rng(0).normal(size=(1200, 900))
    model = GreedyRegressor(max_terms=15).fit(X, X[:, :3] @ np.sqrt([0.5, 0.3, 0.2]))
    np.testing.assert_allclose(model.feature_importances_[:3], [0.5, 0.3, 0.2], atol=0.06)


@pytest.mark.parametrize(
    "selector",
    [
        SelectFromModel(SeriesRegressor(), threshold=0.05),
        RFE(SeriesRegressor(), n_features_to_select=2),
    ],
)
def test_selectors_rank_a_series_by_its_columns(selector):
    X, y = base(rows=300)
    assert selector.fit(X[:, ::-1], y).get_support().tolist() == [False, True, True]


def test_a_box_whose_volume_overflows_is_refused_not_zeroed():
    X = 1e7 * np.random.default_rng(0).random((150, 100))
    with pytest.raises(ValueError, match="rescale the columns"):
        SeriesFeatures(degree=1).fit_transform(X)
    with pytest.raises(AttributeError, match="rescale the columns"):
        _ = SeriesRegressor(degree=1, smoothing=0).fit(X, X[:, 0]).coef_


def with_atoms(model, families, lengths, features, scales, centres):
    """A copy of a model with these atoms, each of coefficient one, on its last part's features."""
    view = model._state.models[0].state()
    part = view["sum"]["parts"][-1]
    atoms = {"families": families, "lengths": lengths, "coefficients": [1.0] * len(families)}
    part["terms"] = {"atoms": atoms | {"features": features, "scales": scales, "centres": centres}}
    view["sum"]["parts"] = [part]
    changed = copy.copy(model)
    changed._fitted = dataclasses.replace(model._state, models=[_sievefit.Model(view)])
    return changed


def test_gates_read_as_rules_and_export():
    frame = pd.DataFrame({"age": np.linspace(20, 60, 300), "town": ["a", "b", "c"] * 100})
    model = GreedyRegressor(max_terms=12).fit(
        frame, np.sin(frame["age"] / 5) * (frame["town"] == "b")
    )
    model = with_atoms(model, [2, 2, 0], [2, 1, 1], [0, 2, 0, 0], [50, 20, -50, 2], [0] * 4)
    first, second, third = (term["term"] for term in model.terms())
    named = re.fullmatch(r"age > 40 \(\+- 0.23\) and \[town = (\w)\]", first)
    assert second == "age < 40 (+- 0.23)"
    assert third == "age near 40 (+- 5.8)"
    assert "gate       age < 40" in repr(model.terms())
    old = frame[-3:]
    assert old["town"].iloc[model.predict(old).argmax()] == named[1]
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    inputs = {name: frame[[name]].to_numpy() for name in frame}
    np.testing.assert_allclose(session.run(None, inputs)[0], model.predict(frame), atol=1e-12)


@pytest.mark.parametrize(("sentinel", "on", "off"), [(-999, "<", ">"), (999, ">", "<")])
def test_the_indicator_of_a_wild_value_reads_as_a_condition(sentinel, on, off):
    X, y = base(rows=400)
    wild = np.arange(400) < 30
    frame = pd.DataFrame({"x": np.where(wild, sentinel, X[:, 0])})
    model = GreedyRegressor(max_terms=12).fit(frame, y + 5 * wild)
    gates = with_atoms(model, [2, 2], [1, 1], [1, 1], [9, -9], [0.5, 0.5]).terms()
    threshold = re.fullmatch(rf"\[x {on} (.+)\]", gates[0]["term"])[1]
    assert gates[1]["term"] == f"[x {off} {threshold}]"
    assert np.array_equal(frame.eval(f"x {on} {threshold}"), wild)
    (jump,) = (each for each in model.terms() if each["kind"] == "linear" and on in each["term"])
    assert 3 < jump["coefficient"] < 7


@pytest.mark.filterwarnings("error")
def test_a_step_names_only_the_columns_that_it_cuts():
    model = RelaxedGreedyRegressor(kernels.Heaviside()).fit(*base(rows=300))
    steps = [term for term in model.terms() if term["kind"] == "heaviside"]
    assert all(step["term"].count(" > ") == len(step["columns"]) for step in steps)
    assert any(len(step["columns"]) == 1 for step in steps)


def test_the_waterfall_runs_from_the_baseline_to_the_prediction():
    model = fitted_to_frame(GreedyRegressor)
    axes = plot.waterfall(model, FRAME, 7, most=3).axes[0]
    axes.figure.canvas.draw()
    shares, bars = model.contributions(FRAME[7:8])[0], axes.patches
    assert bars[0].get_x() == pytest.approx(shares[-1])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(model.predict(FRAME)[7])
    names = [
        label.get_text() for label in plot.waterfall(model, FRAME, 7).axes[0].get_yticklabels()
    ]
    assert f"colour = {FRAME['colour'][7]}" in names
    assert axes.get_yticklabels()[-1].get_text() == "2 other columns"
    dots = plot.contributions(model, FRAME[:30]).axes[0].collections
    assert [len(each.get_offsets()) for each in dots] == [30] * 5
    matplotlib.pyplot.close("all")


def test_the_names_of_thirty_levels_do_not_overlap_and_a_flag_gets_points():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": [f"the shop number {k % 30}" for k in range(300)]})
    frame["flag"] = rng.random(300) < 0.5
    model = GreedyRegressor(max_terms=40).fit(frame, np.arange(300) % 30 + 5 * frame["flag"])
    figure = plot.effects(model, frame[:60], ["shop", "flag"])
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 30
    assert all(lower.y1 <= upper.y0 for lower, upper in itertools.pairwise(boxes))
    assert figure.axes[1].lines[0].get_linestyle() == "None"
    matplotlib.pyplot.close("all")


def test_the_notebook_display_keeps_names_as_text():
    X, y = base(rows=50)
    name = "<script>alert(1)</script>"
    model = SeriesRegressor().fit(pd.DataFrame(X, columns=[name, "a & b", "c"]), y)
    page = model._repr_mimebundle_()["text/html"]
    assert "<script" not in page
    assert all(words in page for words in (html.escape(name), "a &amp; b", "held-out RMSE"))
    assert "SeriesRegressor" in SeriesRegressor()._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("scale", [1e-4, 1, 3e4])
def test_long_numbers_do_not_overlap(scale):
    rng = np.random.default_rng(0)
    names = [f"Above_Average_Condition_{k % 3}" for k in range(90)]
    frame = pd.DataFrame({"lot": scale * rng.uniform(4, 9, 90), "state": names})
    y = frame["lot"] + scale * (np.arange(90) % 3)
    model = GreedyRegressor(max_terms=5, n_members=1).fit(frame, y)
    figure = plot.effects(model, frame, ["lot", "state"])
    figure.canvas.draw()
    for axes in figure.axes:
        low, high = axes.get_xlim()
        labels = [each for each in axes.get_xticklabels() if low <= each.get_position()[0] <= high]
        boxes = [label.get_window_extent() for label in labels]
        assert len(boxes) >= 2
        assert all(left.x1 + 3 < right.x0 for left, right in itertools.pairwise(boxes))
    matplotlib.pyplot.close("all")


@pytest.mark.parametrize(
    ("loss", "label"),
    [
        ("squared", "RMSE of y"),
        ("log", "RMSE of ln y"),
        ("huber", "root mean Huber loss of y"),
        ("poisson", "Poisson deviance of y / its mean"),
        ("gamma", "Gamma deviance of y / its mean"),
        (None, "log loss"),
    ],
)
def test_the_risk_path_shows_what_its_label_says(loss, label):
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 1)), np.tile([40.0, 60.0], 500)
    settings = {"max_terms": 2}
    model = GreedyRegressor(loss=loss, **settings) if loss else SieveClassifier(**settings)
    axes = plot.risk_path(model.fit(X, y if loss else y > 50)).axes[0]
    share = y / y.mean()
    of_a_constant = {
        "log": np.log(y).std(),
        "poisson": 2 * np.mean(share * np.log(share)),
        "gamma": -2 * np.mean(np.log(share)),
        None: np.log(2),
    }.get(loss, y.std())
    held_out = next(line for line in axes.lines if line.get_label() == "held out")
    assert axes.get_ylabel() == label
    assert held_out.get_ydata()[0] == pytest.approx(of_a_constant, rel=0.05)
    matplotlib.pyplot.close("all")


def test_counts_and_weights_read_as_people_write_them():
    X, y = base(rows=40)
    model = SieveRegressor().fit(X[:, :1], y)
    assert model.summary().startswith("SieveRegressor on 40 rows and 1 column\n")
    model._state.reports[0]["details"]["tried"] = [{"solver": "greedy", "weight": 1 - 0.9}]
    assert model.weights_ == {"greedy": 0.1}
