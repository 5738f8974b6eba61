"""RelaxedGreedyRegressor and KernelRidgeRegressor, each beside its peer.

    python benches/kernels.py [--quick] [--ours] [--only TEXT] [data folder]

Each large fit runs in a fresh process. Memory is its peak beyond the data and the imports.
With a data folder, the default kernel ridge is also scored on its tables.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import problems
from measure import apart, timed, watched
from report import parser_of
from scipy.linalg import solve
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sievefit import KernelRidgeRegressor, RelaxedGreedyRegressor, SieveRegressor, kernels

BUDGET = 10.0
# The plain peer's steps all cost the same, so this many are timed and the rest extrapolated.
PLAIN_STEPS = 20
# Columns, and the Gaussian's width.
NETS = {"gaussian grid": (2, 0.1), "heaviside grid": (2, None), "gaussian rows": (8, 0.5)}
RIDGE_WIDTH, RIDGE_ALPHA = 1.0, 1e-7


def smooth(X):
    return np.sin(4 * X[:, 0]) * np.cos(3 * X[:, -1]) + np.sin(3 * X.mean(axis=1) + X[:, 1] ** 2)


def noisy_rows(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns))
    return X, smooth(X) + 0.1 * rng.standard_normal(rows)


def borehole(unit):
    low, high = problems.BOREHOLE.T
    X = low + (high - low) * unit[:, :8]
    return X, problems.borehole(X)


def wing_weight(unit):
    low = np.array([150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025])
    high = np.array([200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08])
    X = low + (high - low) * unit
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = X.T
    cos = np.cos(np.radians(sweep))
    wing = 0.036 * area**0.758 * fuel**0.0035 * (aspect / cos**2) ** 0.6 * pressure**0.006
    wing *= taper**0.04 * (100 * thickness / cos) ** -0.3 * (load * gross) ** 0.49
    return X, wing + area * paint


def greedy_problem(name, rows, atoms):
    columns, width = NETS[name]
    X, y = noisy_rows(rows, columns)
    net = kernels.grid_net([(0, 1)] * columns, atoms) if "grid" in name else X[:atoms]
    return X, y, net, width


def our_greedy(name, rows, atoms, steps):
    X, y, net, width = greedy_problem(name, rows, atoms)
    kernel = kernels.Heaviside() if width is None else kernels.Gaussian(width)
    model = RelaxedGreedyRegressor(kernel, net=net, budget=BUDGET, penalty=0, max_level=steps)
    _, seconds, memory = watched(lambda: model.fit(X, y))
    return model.path_["risk"], seconds, memory, model.n_passes_


def numpy_matrix(X, net, width):
    K = np.empty((len(X), len(net)))
    for start in range(0, len(X), 256):
        x, out = X[start : start + 256], K[start : start + 256]
        if width is None:
            out[:] = np.logical_and.reduce([x[:, k, None] >= net[:, k] for k in range(X.shape[1])])
        else:
            np.matmul(x / width**2, net.T, out=out)
            out -= (x**2).sum(axis=1)[:, None] / (2 * width**2)
            out -= (net**2).sum(axis=1) / (2 * width**2)
            np.exp(out, out=out)
    return K


def numpy_greedy(name, rows, atoms, steps):
    """Two peers on one cached kernel matrix: a product at each step, and its Gram matrix."""
    X, y, net, width = greedy_problem(name, rows, atoms)
    K, building, memory = watched(lambda: numpy_matrix(X, net, width))

    def plain():
        fit = np.zeros(rows)
        for n in range(1, PLAIN_STEPS + 1):
            c = (y - fit) @ K
            i = np.argmax(np.abs(c))
            fit += 2 / (n + 2) * (np.copysign(BUDGET, c[i]) * K[:, i] - fit)

    def by_gram():
        gram, right, square = K.T @ K / rows, y @ K / rows, y @ y / rows
        coef, image, risks = np.zeros(len(net)), np.zeros(len(net)), []
        for n in range(1, steps + 1):
            i, t = np.argmax(np.abs(right - image)), 2 / (n + 2)
            added = t * np.copysign(BUDGET, right[i] - image[i])
            coef, image = (1 - t) * coef, (1 - t) * image + added * gram[i]
            coef[i] += added
            risks.append(square + coef @ (image - 2 * right))
        return np.array(risks)

    stepping = watched(plain)[1] * steps / PLAIN_STEPS
    risks, seconds, _ = watched(by_gram)
    return risks, building + stepping, building + seconds, memory


def greedy(name, options):
    rows, atoms, steps = (5000, 256, 200) if options.quick else (100_000, 4096, 2000)
    risks, seconds, memory, passes = apart(our_greedy, name, rows, atoms, steps)
    larger = apart(our_greedy, name, 10 * rows, atoms, steps)[1]
    print(f"  ours: {seconds:.3f} s, {memory:.0f} MB, {passes} passes")
    print(f"  ten times the rows: {larger / seconds:.1f}x the time (target <= 12)")
    if options.ours:
        return
    theirs, plain, by_gram, held = apart(numpy_greedy, name, rows, atoms, steps)
    target = 20 if "grid" in name else 5
    print(f"  NumPy, a product a step: {plain:.1f} s (extrapolated), {plain / seconds:.0f}x ours")
    print(
        f"  NumPy, Gram matrix: {by_gram:.1f} s, {by_gram / seconds:.1f}x ours (target >= {target})"
    )
    print(
        f"  NumPy's kernel matrix: {held:.0f} MB, {held / max(memory, 1):.0f}x ours (target >= 10)"
    )
    print(f"  the risks of all steps differ by at most {np.abs(risks - theirs).max():.1e}")


def blocked_nystroem(X, y, centres):
    features = Nystroem(gamma=0.5 / RIDGE_WIDTH**2, n_components=centres, random_state=0).fit(X)
    gram, right = len(X) * RIDGE_ALPHA * np.eye(centres), np.zeros(centres)
    for start in range(0, len(X), 8192):
        block = features.transform(X[start : start + 8192])
        gram += block.T @ block
        right += y[start : start + 8192] @ block
    coef = solve(gram, right, assume_a="pos")
    return lambda X: features.transform(X) @ coef


def our_nystroem(X, y, centres):
    model = KernelRidgeRegressor(
        kernels.Gaussian(RIDGE_WIDTH), alpha=RIDGE_ALPHA, n_centers=centres
    )
    return model.fit(X, y).predict


def our_default_nystroem(X, y, centres):
    return KernelRidgeRegressor(n_centers=centres).fit(X, y).predict


def nystroem_run(fit, rows, centres):
    X, y = noisy_rows(rows, 8)
    predict, seconds, memory = watched(lambda: fit(X, y, centres))
    test = np.random.default_rng(1).random((20_000, 8))
    return np.sqrt(np.mean((predict(test) - smooth(test)) ** 2)), seconds, memory


def nystroem(options):
    sizes = (30_000, 200) if options.quick else (1_000_000, 2000)
    fits = {"ours": our_nystroem, "ours, nothing stated": our_default_nystroem}
    if not options.ours:
        fits["scikit-learn"] = blocked_nystroem
    found = {name: apart(nystroem_run, fit, *sizes) for name, fit in fits.items()}
    for name, (error, seconds, memory) in found.items():
        print(f"  {name}: error {error:.5f} against the truth, {seconds:.2f} s, {memory:.0f} MB")
    if not options.ours:
        error, speed, _ = np.divide(found["ours"], found["scikit-learn"])
        print(f"  error ratio {error:.3f} (target <= 1.01), {1 / speed:.1f}x faster (target >= 5)")


def gaussian_process(columns):
    kernel = ConstantKernel(1.0, (1e-5, 1e8)) * RBF(np.full(columns, 3.0), (1e-2, 1e5))
    process = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True)
    return make_pipeline(StandardScaler(), process)


def design(make, function, rows, options):
    test, truth = function(np.random.default_rng(99).random((4000, 10)))
    found = []
    for seed in range(1 if options.quick else 5):
        X, y = function(np.random.default_rng(seed).random((rows, 10)))
        for model in [make(), gaussian_process(X.shape[1])][: 2 - options.ours]:
            if seed == 0:  # Neither is timed while it loads code or starts threads.
                model.fit(X, y)
            seconds = timed(model.fit, X, y)[1]
            found.append(
                (np.sqrt(np.mean((model.predict(test) - truth) ** 2)) / truth.std(), seconds)
            )
    means = np.exp(np.log(found).reshape(-1, 2 - options.ours, 2).mean(axis=0))
    for name, (error, seconds) in zip(["ours", "scikit-learn"], means, strict=False):
        print(f"  {name}: error {error:.2e} sd, {1e3 * seconds:.1f} ms")
    if not options.ours:
        error, speed = means[0] / means[1]
        print(f"  error ratio {error:.2f}, {1 / speed:.1f}x faster")


def table(load, options):
    data, rows = load(), 1000 if options.quick else None
    model, seconds = timed(KernelRidgeRegressor().fit, data.X[:rows], data.y[:rows])
    print(f"  error {data.error(model.predict):.4f} sd, {seconds:.2f} s, {model.family_}")


def main():
    parser = parser_of(__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--quick", action="store_true", help="small sizes")
    parser.add_argument("--ours", action="store_true", help="leave out the peers")
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    cases = {f"greedy, {name}": partial(greedy, name) for name in NETS}
    cases["nystroem"] = nystroem
    for function in (borehole, wing_weight):
        for rows in (50, 300):
            for make in KernelRidgeRegressor, SieveRegressor:
                title = f"design, {function.__name__}, {rows} rows, {make.__name__}"
                cases[title] = partial(design, make, function, rows)
    for name, load in problems.tables(options.data).items() if options.data else []:
        cases[f"table, {name}"] = partial(table, load)
    for name, case in cases.items():
        if options.only in name:
            print(name, flush=True)
            case(options)


if __name__ == "__main__":
    main()
