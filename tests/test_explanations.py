"""Gradients, reports, effects, pictures and the progress bar."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from problems import accurate_estimators, base, every_estimator, fitted, fitted_to_frame, mixed

from sievefit import GreedyRegressor, SieveRegressor, plot

matplotlib.use("Agg")
FRAME, Y, _ = mixed(200, seed=1)


@every_estimator
def test_the_gradient_matches_finite_differences(make):
    model = fitted_to_frame(make)
    gradient = model.gradient(FRAME)
    assert np.isnan(gradient[:, 2:4]).all()
    for k, step, size in [(0, pd.Timedelta(seconds=100), 100), (1, 1e-4, 1e-4), (4, 1e-4, 1e-4)]:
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
