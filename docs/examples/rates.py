"""Draws rates.png: the measured rates of convergence beside the proved ones."""

import matplotlib.pyplot as plt
import numpy as np

from sievefit import KernelRidgeRegressor, RelaxedGreedyRegressor, kernels, theory

SIZES = [250, 500, 1000, 2000, 4000, 8000, 16_000]
BUMP = kernels.Gaussian(0.1, box=(0, 1))


def two_bumps(X):
    return BUMP(X, [0.3, 0.7]) @ [1, -0.7]


def rough(X):
    """About the roughest function in the step kernel's class W."""
    j = np.arange(1, 401)
    return np.sqrt(2) * np.sin(np.pi * (j - 0.5) * X) @ ((-1) ** j / (np.pi * (j - 0.5) * j**0.5))


def eigenfunction(X):
    """The operator of min(x, u), applied to its first eigenfunction."""
    return 4 / np.pi**2 * np.sqrt(2) * np.sin(np.pi * X[:, 0] / 2)


def measure(estimator, truth, repeats):
    def sample(m, rng):
        X = rng.random((m, 1))
        return X, truth(X) + rng.uniform(-0.17, 0.17, m)

    rate = theory.convergence_rate(estimator, sample, truth, SIZES, repeats=repeats)
    return rate.errors.mean(axis=1)


def draw(axis, title, sizes, curves, proved, bound=None):
    """Where the theorem gives no constant for its `bound`, only the line's slope has meaning."""
    sizes = np.array(sizes)
    for name, errors in curves.items():
        slope = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
        axis.loglog(sizes, errors, "o-", label=f"{name}: {slope:.2f}")
        print(f"{title}, {name}: {slope:.2f} (proved: {proved:.2f})")
    if bound is None:
        line = next(iter(curves.values()))[0] * (sizes / sizes[0]) ** proved
        axis.loglog(sizes, line, "k--", label=f"proved slope: {proved:.2f}")
    else:
        axis.loglog(
            sizes, [bound(size) for size in sizes], "k", label=f"proved bound: {proved:.2f}"
        )
    axis.set(title=title, xlabel="rows m", ylabel="mean squared error")
    axis.set_xticks(sizes[::2], [f"{size:,}" for size in sizes[::2]])
    axis.set_xticks([], minor=True)
    low, high = axis.get_ylim()
    axis.set_ylim(bottom=low * (low / high) ** 0.25)
    axis.legend(loc="lower left")


figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")

steps, atoms = [2, 4, 8, 16, 32, 64, 128], np.sqrt(2048) * np.eye(2048)
runs = [theory.relaxed_greedy(atoms, atoms.mean(axis=1), n) for n in steps]
curves = {"orthonormal atoms": [run.risks[-1] for run in runs]}
draw(axes[0, 0], "RGA(2), Theorem 4.2", steps, curves, -1, lambda n: 16 / (3 * (n + 1)))
axes[0, 0].set(xlabel="steps n", ylabel="squared distance")

greedy = {
    f"A = {a}": RelaxedGreedyRegressor(BUMP, budget=2, penalty=a, net_exponent=1, max_level=128)
    for a in (1, 0.01)
}
curves = {name: measure(estimator, two_bumps, 10) for name, estimator in greedy.items()}
draw(axes[0, 1], "Relaxed greedy estimator", SIZES, curves, -1 / 2)

spectrum = theory.spectrum(kernels.Heaviside(), kernels.grid_net((0, 1), 500))
errors = measure(lambda X, y: theory.spectral_projection(spectrum, X, y, smoothness=1), rough, 10)
draw(axes[1, 0], "Spectral projection", SIZES, {"step kernel": errors}, -2 / 3)

brownian = kernels.Custom(lambda x, u: np.minimum(x, u.T))
schedule = theory.SmaleZhou()
alphas = {"Smale-Zhou schedule": schedule, "chosen alpha": "auto"}
curves = {
    name: measure(KernelRidgeRegressor(brownian, alpha=alpha, n_centers=128), eigenfunction, 4)
    for name, alpha in alphas.items()
}
draw(axes[1, 1], "Kernel ridge", SIZES, curves, -2 / 3, lambda m: schedule.error_bound(m) ** 2)

figure.savefig("rates.png")
