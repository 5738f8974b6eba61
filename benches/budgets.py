"""The front door under limits of size and time, and its intervals, beside boosting.

    python benches/budgets.py [data folder] [--only PROBLEM ...]

Sizes and times are searched upwards until the peer's test error is matched; no setting of the
model is chosen that way.
"""

import argparse

import numpy as np
import pandas as pd
from measure import best_time, geometric_mean, timed
from peers import catboost_default, lightgbm_default, lightgbm_stopped
from problems import tables

from sievefit import SieveRegressor


def first_match(data, error, name, values):
    """The first fit, as one parameter runs through `values`, that reaches `error`; or the last."""
    for value in values:
        model, seconds = timed(SieveRegressor(**{name: value}).fit, data.X, data.y)
        if matched := data.error(model.predict) <= error:
            break
    return model, seconds, matched


def intervals(data, boosted):
    """Our coverage at 90%, and our mean width over that of split-conformal LightGBM."""
    low, high = SieveRegressor().fit(data.X, data.y).predict_interval(data.X_test).T
    cut = len(data.y) * 9 // 10
    radius = np.quantile(np.abs(boosted.predict(data.X[cut:]) - data.y[cut:]), 0.9, method="higher")
    return np.mean((low <= data.y_test) & (data.y_test <= high)), np.mean(high - low) / (2 * radius)


def compare(data):
    cat, cat_seconds = timed(catboost_default, data.X, data.y)
    boosted, boosted_seconds = timed(lightgbm_stopped, data.X, data.y)
    cat_error = data.error(cat.predict)
    small = SieveRegressor(max_terms=100).fit(data.X, data.y)
    hurried, seconds = timed(SieveRegressor(max_time=cat_seconds / 2).fit, data.X, data.y)
    limits = boosted_seconds * 2.0 ** np.arange(-6, 3, 0.5)
    _, reached, in_time = first_match(data, data.error(boosted.predict), "max_time", limits)
    least, _, in_size = first_match(data, cat_error, "max_terms", 25 * 2 ** np.arange(8))
    bulk = data.X.sample(100_000, replace=True, random_state=0)
    coverage, width = intervals(data, boosted)
    return {
        "100 terms / lightgbm_default": data.error(small.predict)
        / data.error(lightgbm_default(data.X, data.y).predict),
        "error in half catboost's time": data.error(hurried.predict) / cat_error,
        "time / max_time": seconds / (cat_seconds / 2),
        "time to lightgbm's error": reached / boosted_seconds,
        "terms for catboost's error": least.n_terms_,
        "their prediction / catboost's": best_time(least.predict, bulk)
        / best_time(cat.predict, bulk),
        "coverage": coverage,
        "width / conformal lightgbm": width,
    }, [peer for peer, met in (("lightgbm", in_time), ("catboost", in_size)) if not met]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    rows = {}
    for name, load in tables(options.folder).items():
        if name in (options.only or [name]):
            rows[name], unmatched = compare(load())
            print(
                name,
                np.round([*rows[name].values()], 3).tolist(),
                *(f"(never matched {peer})" for peer in unmatched),
                flush=True,
            )
    results = pd.DataFrame(rows)
    results["geometric mean"] = results.apply(geometric_mean, axis=1)
    print(results.round(3).to_string())


if __name__ == "__main__":
    main()
