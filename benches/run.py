"""Error, fit time and peak memory of each model on each problem.

    python benches/run.py [FOLDER ...] [--models NAME ...] [--only TABLE ...] [--plot FILE]

A folder holds Parquet tables with a column `y`. If it also has `peers.csv`, with a column of errors
for each peer, the best peer is taken over those and the peers that run.
"""

from pathlib import Path

import pandas as pd
from measure import apart, watched
from peers import OURS, PEERS, warm_up
from report import chosen_tables, show_ratios, table_parser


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


def scores(loaders, models, together):
    """A row for each problem and model. Memory is measured only in a process apart."""
    rows = {}
    warm_up()
    for name, load in loaders.items():
        for model in models:
            rows[name, model] = row = score(load, model) if together else apart(score, load, model)
            line = "error {error:.4f} {seconds:7.2f} s {terms:7} terms".format(**row)
            memory = "" if together else f"{row['MB']:6.0f} MB"
            print(f"{name:19} {model:17}", line, memory, flush=True)
    return pd.DataFrame(rows).T.rename_axis(["problem", "model"])


def ratios(results, folders=()):
    """Each of our models against the best peer, and against early-stopped LightGBM."""
    errors, seconds = (results[what].unstack() for what in ("error", "seconds"))
    paths = [path for folder in folders for path in Path(folder).glob("peers.csv")]
    recorded = [pd.read_csv(path, index_col="name").filter(PEERS) for path in paths]
    best = pd.concat([errors.filter(PEERS), *recorded], axis=1).min(axis=1).loc[errors.index]
    ours = errors.filter(OURS)
    found = {"error / best peer": ours.div(best, axis=0)}
    if "lightgbm" in seconds:
        found["error / lightgbm"] = ours.div(errors["lightgbm"], axis=0)
        found["time / lightgbm"] = seconds.filter(OURS).div(seconds["lightgbm"], axis=0)
    return pd.concat(found, axis=1)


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
    parser = table_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=OURS | PEERS, default=[*OURS, *PEERS])
    parser.add_argument("--plot")
    parser.add_argument("--together", action="store_true", help="one process: no memory figures")
    options = parser.parse_args()
    results = scores(chosen_tables(options), options.models, options.together)
    # The recorded errors are of whole tables.
    show_ratios(ratios(results, [] if options.rows else options.folders))
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
