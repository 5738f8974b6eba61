"""Files and pickles of every format version open whole, and answer as they did."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from problems import ESTIMATORS
from saved_models import FOLDERS, answers

import sievefit

SAVED = [(v, name) for v, folder in FOLDERS.items() for name in np.load(folder / "expected.npz")]
any_sklearn = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@cache
def loaded(name, version=2):
    return sievefit.load(FOLDERS[version] / f"{name}.sieve")


def assert_answers_as_it_did(model, name, version):
    found = answers(model, pd.read_parquet(FOLDERS[version] / "rows.parquet"), version)
    expected = np.load(FOLDERS[version] / "expected.npz")[name]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("version", "name"), SAVED)
def test_a_file_answers_as_it_did(version, name):
    model = loaded(name, version)
    assert_answers_as_it_did(model, name, version)
    # Outputs list the atoms that they share once each.
    assert len(model.terms()) == model.n_terms_ or len(model._state.models) > 1
    assert type(model).__name__ in model.summary()


def test_the_files_hold_every_estimator_and_all_that_version_2_added():
    def view(name):
        return loaded(name)._state.views[0]

    def transforms(name, kind):
        inputs = [each for part in view(name)["sum"]["parts"] for each in part["encoder"]["inputs"]]
        return [each["transform"][kind] for each in inputs if kind in each["transform"]]

    def residuals(name):
        return view(name)["calibration"]["residuals"]

    for version in FOLDERS:
        assert [type(loaded(make.__name__, version)) for make in ESTIMATORS] == ESTIMATORS
    assert "gate" in {term["kind"] for term in loaded("gates").terms()}
    assert "local" in {term["kind"] for term in loaded("rough").terms()}
    levels = transforms("level_vectors", "levels")
    assert any(each["width"] > len(each["indicated"]) + 1 for each in levels)
    assert view("counts")["link"] == view("log")["link"] == "log"
    assert residuals("counts")["noise"]["zeros"]
    assert loaded("three_classes").classes_.tolist() == ["high", "low", "middle"]
    assert loaded("outputs").n_terms_ < len(loaded("outputs").terms())
    assert view("forecast")["sum"]["forecast"] and residuals("forecast")["later"]
    assert any(len(each["changes"]) for each in transforms("forecast", "cycle"))
    assert residuals("process")["estimation"]["process"]


def test_version_1_takes_dates_in_any_zone():
    model, rows = loaded("SieveRegressor", 1), pd.read_parquet(FOLDERS[1] / "rows.parquet")
    zoned = rows.assign(when=rows["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    assert np.array_equal(model.predict(zoned), model.predict(rows))


@any_sklearn
def test_pickles_of_version_1_open():
    old = pickle.loads((FOLDERS[1] / "models.pickle").read_bytes())
    for (model, expected), make in zip(old["models"], ESTIMATORS, strict=True):
        assert type(model) is make
        assert model.get_params().keys() == make().get_params().keys()
        np.testing.assert_allclose(model.predict(pd.DataFrame(old["rows"])), expected, atol=1e-9)
        with pytest.raises(ValueError, match=r"version 1.*fit it again"):
            model.contributions(pd.DataFrame(old["rows"]))
    features, expected = old["features"]
    np.testing.assert_allclose(features.transform([[0.5]]), expected)


@any_sklearn
def test_pickles_of_version_2_open():
    for name, model in pickle.loads((FOLDERS[2] / "models.pickle").read_bytes()).items():
        assert model.get_params() == loaded(name).get_params()
        assert_answers_as_it_did(model, name, 2)
