"""The default SieveRegressor under limits of time and size, and its intervals, beside boosting.

    python benches/budgets.py PART [FOLDER ...] [--only TABLE ...] [--skip TABLE ...] [--rows N]

`quarter` takes little more time than LightGBM's fits. In `matches`, sizes and times are searched
upwards until the peer's test error is matched; no setting of the model is chosen that way.
"""

import numpy as np
import pandas as pd
from measure import timed
from peers import CatBoost, lightgbm_default, lightgbm_stopped, warm_up
from report import chosen_tables, show_ratios, table_parser

from sievefit import SieveRegressor

LEAST_ROWS = 5000


def quarter(data):
    """With max_time a quarter of early-stopped LightGBM's time, on tables of 5,000 rows or more."""
    if len(data.y) + len(data.y_test) < LEAST_ROWS:
        return None
    boosted, theirs = timed(lightgbm_stopped, data.X, data.y)
    hurried, ours = timed(SieveRegressor(max_time=theirs / 4).fit, data.X, data.y)
    return {
        "error / its error": data.error(hurried.predict) / data.error(boosted.predict),
        "time / its time": ours / theirs,
        "seconds": ours,
    }


def small(data):
    """With max_terms=100, against default LightGBM."""
    ours, peer = SieveRegressor(max_terms=100).fit(data.X, data.y), lightgbm_default(data.X, data.y)
    return {"error / its error": data.error(ours.predict) / data.error(peer.predict)}


def intervals(data):
    """Intervals at 90%, against split-conformal LightGBM."""
    low, high = SieveRegressor().fit(data.X, data.y).predict_interval(data.X_test).T
    boosted, cut = lightgbm_stopped(data.X, data.y), len(data.y) * 9 // 10
    radius = np.quantile(np.abs(boosted.predict(data.X[cut:]) - data.y[cut:]), 0.9, method="higher")
    return {
        "share missed": np.mean((data.y_test < low) | (high < data.y_test)),
        "width / its width": np.mean(high - low) / (2 * radius),
    }


def first_match(data, peer, name, values):
    """The first fit to reach the peer's error as a parameter runs through `values`, or the last."""
    error = data.error(peer.predict)
    for value in values:
        model, seconds = timed(SieveRegressor(**{name: value}).fit, data.X, data.y)
        if data.error(model.predict) <= error:
            break
    else:
        print(f"no {name} matched {type(peer).__name__} on the next table; the last is shown")
    return model, seconds


def matches(data):
    """What it takes to match early-stopped LightGBM's error, and CatBoost's."""
    boosted, theirs = timed(lightgbm_stopped, data.X, data.y)
    _, ours = first_match(data, boosted, "max_time", theirs * 2.0 ** np.arange(-6, 3, 0.5))
    cat = CatBoost(data.X, data.y)
    least, _ = first_match(data, cat, "max_terms", 25 * 2 ** np.arange(8))
    return {"time / lightgbm's": ours / theirs, "terms for catboost's error": least.n_terms_}


def main():
    parts = {part.__name__: part for part in (quarter, small, intervals, matches)}
    options, rows = table_parser(__doc__, parts).parse_args(), {}
    measure = parts[options.part]
    warm_up()
    for name, load in chosen_tables(options).items():
        if found := measure(load()):
            rows[name] = found
            print(name, np.round([*found.values()], 3), flush=True)
    print(f"\n{measure.__doc__}")
    show_ratios(pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
