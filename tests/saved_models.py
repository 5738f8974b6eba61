"""The files in format_2, and what is asked of the saved models of every version.

    python tests/saved_models.py

writes format_2 anew. Once a version is released its files must never be written again, since they
stand for those that users hold.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from problems import ESTIMATORS, mixed

from sievefit import GreedyRegressor, KernelRidgeRegressor, SieveClassifier, SieveRegressor

FOLDERS = {version: Path(__file__).parent / f"format_{version}" for version in (1, 2)}


def answers(model, rows, version):
    """All that a model of that version says of each row, side by side."""
    if isinstance(model, SieveClassifier):
        found = [model.predict_proba(rows), model.predict(rows)[:, None] == model.classes_]
    else:
        found = [model.predict(rows), model.predict_interval(rows)]
    found.append(model.gradient(rows))
    if version >= 2:
        found.append(model.contributions(rows))
        if not isinstance(model, SieveClassifier):
            found += [model.predict(rows, return_std=True)[1], model.predict_quantiles(rows)]
    return np.hstack([each.reshape(len(rows), -1) for each in found])


def table(count, seed):
    """`mixed`, with plain numbers, numbers as text, and every sixth hour in a zone."""
    (frame, y, _), rng = mixed(count, seed), np.random.default_rng(seed + 10)
    frame["u"], frame["v"] = rng.random((2, count))
    frame["size"] = rng.choice(["1", "2.5", "4", "8", "?"], count)
    frame["t"] = pd.date_range("2021-01-01", periods=count, freq="6h", tz="Europe/Paris")
    return frame, y


def models():
    (frame, y), rng = table(1500, 0), np.random.default_rng(1)
    usual, plane = frame[["when", "price $x$", "colour", "shop", "hour", "size"]], frame[["u", "v"]]
    u, v, noise = frame["u"], frame["v"], rng.normal(size=len(y))
    small = {"max_terms": 30}
    for make in ESTIMATORS:
        known = make().get_params()
        settings = small | {"periodic": {"hour": 24}, "n_centers": 30, "max_level": 40}
        model = make(**{name: value for name, value in settings.items() if name in known})
        yield make.__name__, model.fit(usual[:300], y[:300])

    yield "gates", GreedyRegressor(**small).fit(plane, (u > 0.4) * (v > 0.6) + 0.05 * noise)
    by_shop = rng.normal(size=(2, 40))[:, frame["shop"].to_numpy()]
    slopes = by_shop[0] + 3 * by_shop[1] * (u - 0.5) + 0.1 * noise
    yield "level_vectors", GreedyRegressor(**small).fit(frame[["shop", "u"]], slopes)
    counts = rng.poisson(np.exp(2 * u * v - 1))
    yield (
        "counts",
        SieveRegressor(loss="poisson", monotonic_cst={"u": 1}, **small).fit(plane, counts),
    )
    yield "log", SieveRegressor(loss="log", **small).fit(plane, np.exp(u * v + 0.1 * noise))

    score = np.sin(5 * u) + v + 0.3 * noise
    yield "two_classes", SieveClassifier(**small).fit(plane, score > 0.5)
    labels = np.array(["low", "middle", "high"])[np.digitize(score, [0, 1])]
    yield "three_classes", SieveClassifier(**small).fit(plane, labels)
    field = (np.sin(7 * u) * v).to_numpy()[:600, None] + 0.5 * rng.normal(size=(600, 8))
    yield "outputs", GreedyRegressor(n_members=2).fit(plane[:600], field)

    clock = frame["t"].dt
    series = np.cos(clock.hour * np.pi / 12) + (clock.day_of_week > 4) + np.arange(len(y)) / 500
    yield "forecast", SieveRegressor(**small).fit(frame[["t"]], series + 0.1 * noise)
    yield "rough", KernelRidgeRegressor("rough").fit(plane[:300], np.abs(score[:300]))
    yield "process", SieveRegressor().fit(plane[:25], (np.sin(5 * u) * v + 0.05 * noise)[:25])


def main():
    folder, rows = FOLDERS[2], table(3000, 1)[0][::150].reset_index(drop=True)
    rows.to_parquet(folder / "rows.parquet")
    fitted = dict(models())
    for name, model in fitted.items():
        model.save(folder / f"{name}.sieve")
    expected = {name: answers(model, rows, 2) for name, model in fitted.items()}
    np.savez_compressed(folder / "expected.npz", **expected)
    pickled = {name: fitted[name] for name in ("counts", "three_classes")}
    (folder / "models.pickle").write_bytes(pickle.dumps(pickled))


if __name__ == "__main__":
    main()
