"""Error, fit time and peak memory of each model on each problem.

    python benches/run.py [data folder] [--models NAME ...] [--only PROBLEM ...] [--plot FILE]

A folder holds Parquet tables with a column `y`. If it also has `peers.csv`, with a column of errors
for each peer, the best peer is taken over those and the peers that run.
"""

import argparse
from pathlib import Path

import pandas as pd
from measure import apart, geometric_mean, watched
from peers import OURS, PEERS
from problems import tables


def score(load, model):
    data = load()
    fitted, seconds, megabytes = watched((OURS | PEERS)[model], data.X, data.y)
    terms = getattr(fitted, "n_terms_", 0)
    return {
        "error": data.error(fitted.predict),
        "seconds": seconds,
        "MB": megabytes,
        "terms": terms,
    }


def ratios(results, folder):
    """Each of our models against the best peer's error and early-stopped LightGBM's time."""
    errors, seconds = (results[what].unstack() for what in ("error", "seconds"))
    peers = errors.filter(PEERS)
    if folder and (recorded := Path(folder) / "peers.csv").exists():
        peers = pd.concat([peers, pd.read_csv(recorded, index_col="name").filter(PEERS)], axis=1)
    found = {("error / best peer", m): errors[m] / peers.min(axis=1) for m in errors.filter(OURS)}
    if "lightgbm" in seconds:
        found |= {
            ("time / lightgbm", m): seconds[m] / seconds["lightgbm"] for m in seconds.filter(OURS)
        }
    found = pd.DataFrame(found).dropna()
    overall = {"geometric mean": found.apply(geometric_mean), "median": found.median()}
    return pd.concat([found, pd.DataFrame(overall | {"worst": found.max()}).T])


def draw(results, path):
    import matplotlib.pyplot as plt

    names = results.index.unique("problem")
    high = -(-len(names) // 4)
    figure, grid = plt.subplots(high, 4, figsize=(12, 2.6 * high + 0.6), layout="constrained")
    for axes, name in zip(grid.flat, names, strict=False):
        for model, row in results.loc[name].iterrows():
            axes.loglog(row["seconds"], row["error"], "o" if model in OURS else "x", label=model)
        axes.set_title(name)
        axes.margins(0.15)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(plt.MaxNLocator(1))
            axis.set_minor_locator(plt.NullLocator())
            low, top = axis.get_data_interval()
            axis.set_ticks([low, top], [f"{low:.3g}", f"{top:.3g}"])
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=8)
    figure.supxlabel("fit seconds (logarithmic)")
    figure.supylabel("test RMSE / sd (logarithmic)")
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--models", nargs="+", choices=OURS | PEERS, default=[*OURS, *PEERS])
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--plot")
    parser.add_argument("--together", action="store_true", help="one process: no memory figures")
    options = parser.parse_args()
    rows = {}
    for name, load in tables(options.folder).items():
        for model in options.models if name in (options.only or [name]) else []:
            rows[name, model] = row = (
                score(load, model) if options.together else apart(score, load, model)
            )
            line = "error {error:.4f} {seconds:7.2f} s {MB:6.0f} MB {terms:7} terms".format(**row)
            print(f"{name:15} {model:17}", line, flush=True)
    results = pd.DataFrame(rows).T.rename_axis(["problem", "model"])
    print(ratios(results, options.folder).round(3).to_string())
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
