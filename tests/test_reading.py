"""What text means, what makes two levels one, and which types can stand for which."""

import copy
import datetime as dt
import io
import tracemalloc
import uuid
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import rmse

from sievefit import GreedyRegressor, KernelRidgeRegressor, SeriesRegressor, _sievefit
from sievefit._tables.columns import Columns
from sievefit._tables.training import group_keys
from sievefit._tables.values import as_float, meaning, naive_dates
from sievefit._tables.vectors import vector_of

RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(300, 2500, 300).round(1)
DAYS = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(RNG.integers(0, 900, 300), "D"))
RANKS = np.arange(300) % 3


def quick(**parameters):
    return GreedyRegressor(max_terms=20, n_members=1, **parameters)


def reading(values):
    return quick()._learn_columns({"c": list(values)}).readings[0]


def of_levels(levels, **parameters):
    """A model that predicts each level's place among the three."""
    return quick(**parameters).fit({"c": [levels[k] for k in RANKS]}, RANKS)


def places(model, values):
    return np.round(model.predict({"c": values}), 1).tolist()


@pytest.mark.parametrize(
    "values",
    [
        *([form.format(a) for a in AMOUNTS] for form in ("{:,}", "${}", "{} m2", "{}%", "({})")),
        *([f"{a:,}".replace(",", mark) for a in AMOUNTS] for mark in (" ", "'", "\u202f")),
        [str(a).replace(".", ",") for a in AMOUNTS],
        [f"{a:.0f}kg" for a in AMOUNTS],
        [*AMOUNTS.astype(str), "1,234.5"],
        [*AMOUNTS.astype(str), "\uff11\uff0e\uff15"],
        *(
            DAYS.dt.strftime(form)
            for form in (
                "%d/%m/%Y",
                "%m/%d/%y 10:30",
                "%d.%m.%Y",
                "%Y/%m/%d",
                "%d-%b-%y",
                "%B %d, %Y",
            )
        ),
        (DAYS - DAYS.min()).map(str),
    ],
    ids=lambda values: list(values)[-1],
)
def test_other_notations_are_refused_unless_declared(values):
    with pytest.raises(ValueError, match=r"column 'c'.*such as .*Convert.*categorical_features"):
        reading(values)
    assert quick(categorical_features=["c"])._learn_columns({"c": values}).kinds == ["category"]


@pytest.mark.parametrize(
    "spell",
    [
        *(form.format for form in ("AB-{}", "rs{}", "MARKET-{}", "{}_7", "555-{}", "{}-AB")),
        lambda k: str(uuid.UUID(int=k * 3**70)),
        lambda k: f"{k // 6}{'ABCDEF'[k % 6]}",
        lambda k: f"10.{k % 250}.{k % 201}.{k % 177}",
        lambda k: f"{k % 7}.{k % 11}.{k % 13}",
        lambda k: f"{k} {'ABCDEFGHIJKLM'[k % 13]}X",
    ],
    ids=lambda spell: spell(1042),
)
def test_identifiers_are_levels(spell):
    assert reading(map(spell, range(1000, 1300))).use == "levels"


def test_few_amounts_are_levels_and_many_are_refused():
    assert reading(f"{k % 50} kg" for k in range(300)).use == "levels"
    with pytest.raises(ValueError, match="'0 kg'"):
        reading(f"{k % 51} kg" for k in range(300))


@pytest.mark.parametrize("share", [0.004, 0.3, 0.7])
def test_a_stray_token_is_a_missing_number_with_a_level(share):
    stray = np.arange(300) >= 300 * (1 - share)
    exact = np.where(stray, 3, np.sin(AMOUNTS / 500))
    table = pd.DataFrame({"a": np.where(stray, "#DIV/0!", AMOUNTS.astype(str)), "k": RANKS})
    model = GreedyRegressor().fit(pd.read_csv(io.StringIO(table.to_csv(index=False))), exact)
    assert rmse(model.predict({"a": AMOUNTS, "k": RANKS}), np.sin(AMOUNTS / 500)) < 0.05
    assert "numbers from text" in model.summary()
    assert model.gradient(table).shape == (300, 2)
    assert model.feature_importances_.round(1).tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"'a'.*'1,234'"):
        model.predict({"a": "1,234", "k": 0})
    with pytest.raises(ValueError, match=r"'a'.*'400 mg'.*unit"):
        model.predict({"a": "400 mg", "k": 0})


def test_a_unit_that_training_had_once_is_still_accepted():
    table = pd.DataFrame({"a": ["400 mg", *AMOUNTS[1:].astype(str)]})
    assert rmse(GreedyRegressor().fit(table, AMOUNTS).predict(table)[1:], AMOUNTS[1:]) < 50


def test_a_column_that_is_read_twice_stays_one_column():
    table = {"a": [*AMOUNTS[1:].astype(str), "?"], "k": RANKS}
    series = SeriesRegressor(basis=["legendre", "auto"], domain=[(0, 3000), None])
    assert series.fit(table, AMOUNTS).n_features_in_ == 2
    assert len(KernelRidgeRegressor().fit(table, AMOUNTS).width_) == 2


def test_a_level_is_the_same_in_any_spelling():
    model = of_levels(["1", "True story", " 8+"])
    assert places(model, [1, 1.0, " 1.0", np.int8(1), "TRUE STORY", "8+ "]) == [0, 0, 0, 0, 1, 2]
    assert places(of_levels(["a", "S\xe3o", "b"]), ["Sa\u0303o", "\tS\xc3O\xa0"]) == [1, 1]
    flags = of_levels([False, True, None], categorical_features=[0])
    assert places(flags, ["False", "TRUE", "", 0, np.True_]) == [0, 1, 2, 0, 1]
    padded = of_levels(["01234", "02000", "x"], categorical_features=[0])
    assert places(padded, [1234, 2000.0]) == [0, 1]


def test_levels_that_fit_told_apart_stay_apart():
    model = of_levels(["ab", "AB", "c"])
    assert places(model, ["ab", "AB", "C", "Ab"]) == [0, 1, 2, *places(model, [None])]
    assert places(of_levels(["1.1", "1.10", "007"]), ["1.1", "1.10", 7]) == [0, 1, 2]
    large = [10**30, 10**30 + 1, 2**53 + 1]
    model = of_levels(large, categorical_features=[0])
    assert places(model, large) == places(model, list(map(str, large))) == [0, 1, 2]


def test_dates_are_the_same_in_any_type():
    zoned = (DAYS + pd.to_timedelta(AMOUNTS * 7, "s") + pd.Timedelta("9h")).dt.tz_localize("CET")
    model = quick().fit({"c": zoned}, DAYS.dt.day_of_year)
    naive = zoned.dt.tz_localize(None)
    for same in (naive, naive.astype(str), zoned.astype(str), zoned.dt.tz_convert("UTC")):
        assert np.array_equal(model.predict({"c": same}), model.predict({"c": zoned}))
    (own,) = model._state.columns.readings
    assert own.zone == "CET"
    months = pd.DataFrame({"c": DAYS.dt.to_period("M")})
    model = quick().fit(months, DAYS.dt.year)
    for same in (months.astype(str), pa.table(months), {"c": months.c.dt.start_time}):
        assert np.array_equal(model.predict(same), model.predict(months))


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_model_of_naive_dates_refuses_zones(zone, rows):
    naive = pd.DataFrame({"c": DAYS + pd.Timedelta("9h")})
    model = quick().fit(naive, DAYS.dt.day_of_year)
    zoned = naive[:rows].assign(c=naive["c"].dt.tz_localize(zone))
    arrow = pa.table(zoned)
    for each in (zoned, zoned.astype(str), zoned.astype(object), arrow, pl.from_arrow(arrow)):
        with pytest.raises(ValueError, match="'c' had dates without a time zone"):
            model.predict(each)
    absent = zoned.assign(c=zoned["c"].shift(rows))
    assert model.predict(absent) == pytest.approx(model.predict({"c": [None] * rows}))


def parts(*choices):
    return st.tuples(*(st.sampled_from(each.split("|")) for each in choices)).map("".join)


@settings(max_examples=400)
@given(
    parts("0000|0001|1900|1969|2024|9999", "-00|-02|-12|-13", "-00|-01|-29|-31|-32")
    | parts("1969-12-31|2024-02-29", "T| ", "00|23|24", ":00|:59|:60", "|:59|:60|:07.5|:07.1234567")
    | st.datetimes().map(str)
)
def test_many_dates_are_read_as_each_is(text):
    found, meant = naive_dates([text, "2020-01-01"]), meaning(text)
    if isinstance(meant, dt.datetime) and not text.endswith(".1234567"):
        assert found[0] == as_float(meant)
    else:
        assert found is None


def test_a_zone_in_a_later_batch_serves_the_earlier_ones():
    naive = pd.DataFrame({"c": DAYS, "y": DAYS.dt.day_of_year})
    zoned = naive.assign(c=DAYS.dt.tz_localize("CET"))
    mixed, plain = (quick().fit([first[:50], zoned[50:]], "y") for first in (naive, zoned))
    assert np.array_equal(mixed.predict(zoned), plain.predict(zoned))


def test_onnx_takes_an_offset_as_missing_where_predict_refuses_it():
    model = quick().fit({"c": DAYS.astype(str)}, DAYS.dt.day_of_year)
    texts = np.array([[f"{DAYS[9]}"], [f"{DAYS[9]}Z"], [f"{DAYS[9]}+09:00"]], object)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    expected = model.predict({"c": [DAYS[9], None, None]})
    assert session.run(None, {"c": texts})[0] == pytest.approx(expected)


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (DAYS, 17),
        (DAYS, "03/04/2020"),
        (DAYS - DAYS.min(), 17),
        (AMOUNTS, dt.date(2020, 1, 1)),
        (AMOUNTS, dt.timedelta(1)),
        (AMOUNTS, "many"),
        (np.array(["a", "b", "c"])[RANKS], 1),
    ],
)
def test_a_type_that_cannot_mean_the_same_is_refused(fitted, later, rows):
    columns = quick()._learn_columns({"c": fitted})
    for library in (pd.DataFrame, pl.DataFrame, pa.table):
        with pytest.raises(ValueError, match="column 'c' holds"):
            columns.matrix(library({"c": [later] * rows}), "")


def test_the_warning_needs_many_rows_and_a_column_that_matters():
    table = {
        "c": np.array(["a", "b", "c"])[RANKS],
        "idle": np.array(["p", "q"])[np.arange(300) % 2],
    }
    model = quick().fit(table, RANKS)
    with pytest.warns(UserWarning, match="column 'c'") as caught:
        model.predict({"c": ["z"] * 50, "idle": ["z"] * 50})
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        for levels in (["z"] * 49, ["z"] * 99 + ["a"], [None] * 99):
            model.predict({"c": levels, "idle": ["z"] * len(levels)})


@pytest.mark.parametrize("labels", [[2019, 2020], [0, 1], ["a", 7], [("p", 1), ("p", 2)]], ids=str)
def test_columns_are_matched_by_any_label(labels):
    table = pd.DataFrame(np.c_[AMOUNTS, RANKS], columns=pd.Index(labels))
    model = quick().fit(table, AMOUNTS)
    expected = model.predict(table)
    for same in (table.iloc[:, ::-1], table.to_numpy(), pd.DataFrame(table.to_numpy())):
        assert np.array_equal(model.predict(same), expected)
    for row in (table.iloc[0].iloc[::-1], table.iloc[0].to_dict()):
        np.testing.assert_allclose(model.predict(row), expected[:1])
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(table.set_axis([5, 6], axis=1))


def test_a_column_that_was_empty_is_ignored():
    table = np.c_[AMOUNTS, np.full(300, np.nan)]
    model = quick().fit(table, AMOUNTS)
    for later in (np.inf, "late", dt.date.min):
        assert np.array_equal(model.predict([[a, later] for a in AMOUNTS]), model.predict(table))


def test_names_can_be_cleared_on_a_copy():
    model = quick().fit({"a": AMOUNTS}, AMOUNTS)
    twin = copy.copy(model)
    twin.feature_names_in_ = None
    assert not hasattr(twin, "feature_names_in_")
    assert model.feature_names_in_.tolist() == ["a"]


def test_a_sparse_matrix_is_never_dense_whole():
    matrix = scipy.sparse.random_array((60_000, 200), density=0.002, format="coo", rng=0)
    target = matrix @ np.arange(200.0)
    model = quick().fit(matrix.tocsr()[:600], target[:600])
    dense = matrix.tocsr()[:600].toarray()
    assert np.array_equal(model.predict(dense), quick().fit(dense, target[:600]).predict(dense))
    tracemalloc.start()
    found = model.predict(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 200 / 4
    np.testing.assert_allclose(found[:600], model.predict(dense), atol=1e-9)


def test_y_weights_and_groups_are_read_like_columns():
    table, weights = AMOUNTS[:, None], RANKS + 1
    expected = quick().fit(table, AMOUNTS, weights).predict(table)
    as_text = quick().fit(table, pl.Series(AMOUNTS.astype(str)), [f" {w}" for w in weights])
    assert np.array_equal(as_text.predict(table), expected)
    with pytest.raises(ValueError, match=r"y \('price'\) must hold numbers.*row 299 has '1,5'"):
        quick().fit(table, pd.Series([*AMOUNTS[1:], "1,5"], name="price"))
    keys = group_keys(pa.array(["a", None, "b", "a"]).dictionary_encode())[:, 0]
    assert np.array_equal(keys, group_keys(["a", None, "b", " a"])[:, 0], equal_nan=True)
    assert len(np.unique(group_keys([(1, 2), (1, 3), (1, 2), 2**70, 2**70 + 1]))) == 4


def test_reading_counts_against_max_time(monkeypatch):
    fit, given = _sievefit.fit, []
    monkeypatch.setattr(_sievefit, "fit", lambda *all: given.append(str(all[2])) or fit(*all))
    quick(max_time=60).fit({"a": AMOUNTS}, AMOUNTS)
    assert "'max_time': 59." in given[0]


def test_stored_columns_refuse_unknown_keys():
    stored = of_levels("abc")._state.columns.stored()
    with pytest.raises(ValueError, match="'colour'"):
        Columns.from_stored(stored | {"colour": 1})
    with pytest.raises(TypeError, match="colour"):
        Columns.from_stored(stored | {"readings": [{"name": "c", "colour": 1}]})


@pytest.mark.parametrize("gaps", [[], [None]])
def test_date_objects_read_together_as_they_do_alone(gaps):
    ticks = np.random.default_rng(0).integers(-6 * 10**16, 25 * 10**16, 200)
    moments = [*ticks.astype("datetime64[us]").tolist(), dt.datetime(1970, 1, 1)]
    for values in (moments + gaps, gaps + [each.date() for each in moments]):
        expected = [as_float(meaning(value)) for value in values]
        np.testing.assert_array_equal(vector_of(values, "X").values, expected)
    for odd in ({"fold": 1}, {"tzinfo": dt.UTC}):
        values = [*moments, moments[0].replace(**odd)]
        assert vector_of(values, "X").values == values
