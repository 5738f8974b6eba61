"""SeriesRegressor beside its peers.

    python benches/series.py [--quick] [--ours] [--only TEXT] [data folder]

The terrain, Filip and table cases need the data folder. Our times are the best of three whole
calls of `fit`; a peer that takes over a second runs once.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from measure import apart, timed, watched
from numpy.polynomial.legendre import legvander
from peers import OURS, lightgbm_stopped
from problems import BOREHOLE, borehole, split
from report import parser_of
from scipy.linalg import blas, cho_factor, cho_solve

from sievefit import SeriesRegressor

FILIP = 0.795851382172941e-3


def best_of_three(call, *arguments):
    """The result, and the least of up to three times."""
    runs = [timed(call, *arguments)]
    while len(runs) < 3 and runs[-1][1] < 1:
        runs.append(timed(call, *arguments))
    return min(runs, key=lambda run: run[1])


def error(predictions, y):
    return float(np.sqrt(np.mean((predictions - y) ** 2)) / np.std(y))


def uniform_rows(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (rows, columns))
    return X, np.sin(3 * X[:, 0] + X[:, -1]) + 0.1 * rng.standard_normal(rows)


def blocked_syrk(X, y, indices, block=2048):
    """Orthonormal Legendre coefficients. Each term is an earlier one times one factor."""
    places = {tuple(orders): j for j, orders in enumerate(indices)}
    steps = []
    for orders in indices[1:]:
        k = np.flatnonzero(orders)[-1]
        steps.append((places[(*orders[:k], *[0] * (len(orders) - k))], k, orders[k]))
    size, top = len(indices), indices.max()
    gram, right = np.zeros((size, size), order="F"), np.zeros(size)
    for start in range(0, len(y), block):
        rows = X[start : start + block]
        tables = [legvander(x, top).T for x in rows.T]
        design = np.ones((size, len(rows)))
        for j, (stem, k, order) in enumerate(steps, 1):
            np.multiply(design[stem], tables[k][order], out=design[j])
        gram = blas.dsyrk(1.0, design.T, 1.0, gram, trans=1, overwrite_c=True)
        right += blas.dgemv(1.0, design.T, y[start : start + block], trans=1)
    return cho_solve(cho_factor(gram), right) / np.sqrt(indices + 0.5).prod(axis=1)


def moments_fit(rows, columns, degree):
    """In a fresh process: the model, its time, and the growth of the peak memory in MB."""
    X, y = uniform_rows(rows, columns)
    model = SeriesRegressor(degree=degree, domain=(-1, 1), smoothing=0)
    megabytes = watched(model.fit, X, y)[2]
    return model, best_of_three(model.fit, X, y)[1], megabytes


def moments(options):
    rows, ratios = 100_000 if options.quick else 1_000_000, []
    for columns, degree in (1, 200), (2, 30), (3, 14), (5, 7), (8, 4):
        model, ours, memory = apart(moments_fit, rows, columns, degree)
        line = f"{columns} columns, degree {degree}: {ours:.3f} s, {memory:.0f} MB"
        if not options.ours:
            X, y = uniform_rows(rows, columns)
            expected, theirs = best_of_three(blocked_syrk, X, y, model.indices_)
            ratios.append(theirs / ours)
            gap = np.abs(model.coef_ - expected).max()
            line += f"; design + syrk {theirs:.2f} s ({ratios[-1]:.0f}x), coefficients to {gap:.0e}"
        print(line)
    if ratios:
        print(f"geometric mean {np.exp(np.mean(np.log(ratios))):.0f}x")


def transform(options):
    X, y = uniform_rows(500_000 if options.quick else 10_000_000, 2)
    size = {"degree": 32, "index_set": "tensor"}
    model = SeriesRegressor(basis="trig", **size, domain=(-1, 1), smoothing=0)
    print(f"65 x 65 trig terms, the whole fit: {best_of_three(model.fit, X, y)[1]:.2f} s")
    for smoothing in 0, "auto":
        model = SeriesRegressor(degree=20, domain=(-1, 1), smoothing=smoothing)
        seconds = best_of_three(model.fit, X, y)[1]
        print(f"Legendre degree 20, {smoothing=}: {seconds / len(y) * 1e9:.1f} ns a row")
    if options.ours:
        return
    import finufft

    angles, ones, values = np.ascontiguousarray(np.pi * X.T), np.ones(len(y), complex), y + 0j

    def both_sums(eps):
        finufft.nufft2d1(*angles, ones, (129, 129), eps=eps)
        finufft.nufft2d1(*angles, values, (65, 65), eps=eps)

    for eps in 1e-11, 1e-9:
        seconds = best_of_three(both_sums, eps)[1]
        print(f"FINUFFT, the two sums at {eps:.0e}: {seconds:.2f} s")


def terrain(options):
    table = pd.read_parquet(options.data / "terrain.parquet")
    X, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
    training = np.arange(len(y)) < len(y) * 4 // 5
    cases = [("random rows", training, ~training)]
    for count, radius in [(8, 25)] if options.quick else [(24, 12), (8, 25), (3, 50)]:
        centres = np.random.default_rng(radius).uniform(X.min(0), X.max(0), (count, 2))
        inside = (np.linalg.norm(X[:, None] - centres, axis=2) < radius).any(axis=1)
        cases.append((f"{count} discs of radius {radius}", training & ~inside, inside))
    fits = {name: OURS[name] for name in ("series", "sieve")}
    fits |= {} if options.ours else {"LightGBM": lightgbm_stopped}
    for name, train, test in cases:
        for who, fit in fits.items():
            model, seconds = best_of_three(fit, X[train], y[train])
            print(f"{name}, {who}: {error(model.predict(X[test]), y[test]):.4f} in {seconds:.2f} s")


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def openturns(X, y, domain, degree):
    """Least-angle regression among all terms up to `degree`, sized by corrected leave-one-out."""
    import openturns as ot

    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * len(domain))
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    algorithm = ot.FunctionalChaosAlgorithm(
        X,
        y[:, None],
        ot.JointDistribution([ot.Uniform(*ends) for ends in domain.tolist()]),
        ot.FixedStrategy(basis, size),
        ot.LeastSquaresStrategy(selection),
    )
    algorithm.run()
    return algorithm.getResult().getMetaModel()


def surrogates(options):
    parts = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225])
    a, b, ac = parts / parts.sum()
    for target, domain, degree in (
        (ishigami, np.array([[-np.pi, np.pi]] * 3), 14),
        (borehole, BOREHOLE, 5),
    ):
        every = np.random.default_rng(0).uniform(*domain.T, (11_000, len(domain)))
        test = every[1000:]
        for rows in [200] if options.quick else [200, 1000]:
            X, y, model = every[:rows], target(every[:rows]), SeriesRegressor(domain=domain)
            ours = best_of_three(model.fit, X, y)[1]
            line = f"{target.__name__}, {rows} rows: {error(model.predict(test), target(test)):.1e}"
            line += f" in {ours:.4f} s"
            if target is ishigami:
                found = model.sobol_indices()
                gap = np.abs(np.r_[found.first, found.total] - [a, b, 0, a + ac, b, ac]).max()
                line += f", Sobol to {gap:.0e}"
            if not options.ours:
                peer, theirs = best_of_three(openturns, X, y, domain, degree)
                line += f"; OpenTURNS {error(np.ravel(peer(test)), target(test)):.1e}"
                line += f" in {theirs:.2f} s ({theirs / ours:.0f}x)"
            print(line)


def filip(options):
    table = pd.read_csv(options.data / "nist_filip.csv")
    X, y = table[["x"]], table["y"].to_numpy()
    fits = {
        "series": SeriesRegressor(degree=10, smoothing=0).fit(X, y).predict(X),
        "numpy.polynomial": np.polynomial.Legendre.fit(X["x"], y, 10)(X["x"].to_numpy()),
    }
    for who, fitted in fits.items():
        print(f"{who}: {-np.log10(abs(np.sum((fitted - y) ** 2) / FILIP - 1) + 1e-16):.1f} digits")


def tables(options):
    peers = pd.read_csv(options.data / "peers.csv", index_col="name").drop("terrain")
    for name, peer in peers.iterrows():
        data = split(pd.read_parquet(options.data / f"{name}.parquet"))
        model, seconds = best_of_three(SeriesRegressor().fit, data.X, data.y)
        estimate = np.sqrt(model.path_["held_out_risk"][model.path_["chosen"]]) / data.y.std()
        print(
            f"{name}: {data.error(model.predict):.4f} (its estimate {estimate:.4f}), "
            f"{model.n_terms_} terms in {seconds:.3f} s; "
            f"best peer {peer[['lightgbm_default', 'lightgbm', 'catboost', 'nystroem']].min():.4f}"
        )


def main():
    parser = parser_of(__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder of benchmark tables")
    parser.add_argument("--quick", action="store_true", help="small sizes")
    parser.add_argument("--ours", action="store_true", help="skip the peers")
    parser.add_argument("--only", default="", help="cases whose name holds this text")
    options = parser.parse_args()
    for case in [moments, transform, surrogates] + (
        [terrain, filip, tables] if options.data else []
    ):
        if options.only in case.__name__:
            print(f"\n{case.__name__}")
            case(options)


if __name__ == "__main__":
    main()
