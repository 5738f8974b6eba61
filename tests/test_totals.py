"""A spreadsheet's last row of totals is refused, and tables that only resemble one are not."""

import io

import numpy as np
import pandas as pd
import pytest

from sievefit import GreedyRegressor

RNG = np.random.default_rng(0)
SALES = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30).astype(str)})
SALES = SALES.assign(units=RNG.integers(1, 9, 30), y=RNG.uniform(5, 50, 30).round(2))
SUMS = {"units": SALES["units"].sum(), "y": SALES["y"].sum().round(2)}


def with_row(table, **cells):
    text = pd.concat([table, pd.DataFrame([cells])]).to_csv(index=False)
    return pd.read_csv(io.StringIO(text))


def fit(table, loss="squared", **more):
    return GreedyRegressor(max_terms=2, n_members=1, loss=loss).fit(table, "y", **more)


@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("cells", [SUMS, {"day": "Total", "units": 4.5, "y": SUMS["y"]}])
def test_totals_are_refused(cells, loss):
    with pytest.raises(ValueError, match="row 30, the last, is a row of totals"):
        fit(with_row(SALES, **cells), loss)


def test_totals_of_no_weight_are_no_row():
    table = with_row(SALES, **SUMS).assign(w=np.arange(31) < 30)
    assert "on 30 rows" in fit(table, sample_weight="w").summary()


def twice(values):
    return pd.DataFrame({"x": values, "y": values})


HONEST = {
    "only y adds up": with_row(SALES, units=3, y=SUMS["y"]),
    "a firm called Total": with_row(SALES, day="Total", units=SUMS["units"], y=SUMS["y"] + 0.01),
    "a design with its centre last": twice([*range(-8, 0), *range(1, 9), 0]),
    "doubling": twice([1, *2 ** np.arange(20)]),
    "rare events": twice([0] * 30 + [1] * 9 + [9]),
    "zeros": twice([0] * 30),
}


@pytest.mark.parametrize("table", HONEST.values(), ids=HONEST)
def test_sums_by_chance_are_data(table):
    assert f"on {len(table)} rows" in fit(table).summary()
