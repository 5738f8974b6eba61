"""An adapter for each model: it fits X and y, and returns something with `predict`."""

import catboost
import lightgbm
import numpy as np
from scipy.linalg import eigh
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import sievefit


def lightgbm_default(X, y, **settings):
    return lightgbm.LGBMRegressor(verbose=-1, **settings).fit(X, y)


def lightgbm_stopped(X, y, weights=None, *, classes=False, **settings):
    """Stopped after 50 flat rounds on the last tenth of the rows."""
    cut = len(y) * 9 // 10
    model = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(
        n_estimators=3000,
        learning_rate=0.05,
        num_leaves=63,
        min_child_samples=10,
        verbose=-1,
        **settings,
    )
    held = {"eval_X": X[cut:], "eval_y": y[cut:]}
    if weights is not None:
        held |= {"sample_weight": weights[:cut], "eval_sample_weight": [weights[cut:]]}
    stop = lightgbm.early_stopping(50, verbose=False)
    return model.fit(X[:cut], y[:cut], **held, callbacks=[stop])


class BaggedLightGBM:
    """Five fits on four folds each, stopped on the fifth, with leaves in proportion to the rows."""

    def __init__(self, X, y):
        self.models = []
        for fold in range(5):
            held = np.arange(len(y)) % 5 == fold
            model = lightgbm.LGBMRegressor(
                n_estimators=3000,
                learning_rate=0.06,
                num_leaves=int(np.clip(len(y) // 150, 6, 96)),
                colsample_bytree=0.5,
                verbose=-1,
            )
            stop = lightgbm.early_stopping(50, verbose=False)
            model.fit(X[~held], y[~held], eval_X=X[held], eval_y=y[held], callbacks=[stop])
            self.models.append(model)

    def predict(self, X):
        return np.mean([model.predict(X) for model in self.models], axis=0)


def _categories(X):
    return list(X.select_dtypes("category")) if hasattr(X, "select_dtypes") else []


def with_named_gaps(X):
    """CatBoost takes no missing level."""
    gappy = [name for name in _categories(X) if X[name].hasnans]
    named = {name: X[name].cat.add_categories("(missing)").fillna("(missing)") for name in gappy}
    return X.assign(**named) if named else X


class CatBoost:
    """With its defaults, and categories declared."""

    def __init__(self, X, y, **settings):
        self.model = catboost.CatBoostRegressor(
            verbose=0, allow_writing_files=False, cat_features=_categories(X), **settings
        ).fit(with_named_gaps(X), y)

    def predict(self, X):
        return self.model.predict(with_named_gaps(X))


def _standardised():
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer(
        [("levels", levels, make_column_selector(dtype_include="category"))],
        remainder=SimpleImputer(strategy="median"),
    )
    double = FunctionTransformer(np.asarray, kw_args={"dtype": float})
    return make_pipeline(columns, double, StandardScaler())


def ridge(X, y):
    return make_pipeline(_standardised(), RidgeCV(np.logspace(-6, 4, 21))).fit(X, y)


class Nystroem:
    """Gaussian kernel ridge on 2,000 centres; 5 widths by 7 ridges, chosen on the last tenth."""

    def __init__(self, X, y):
        self.encoder, self.mean = _standardised().fit(X), y.mean()
        Z, y, cut = self.encoder.transform(X), y - y.mean(), len(y) * 9 // 10
        self.centres = Z[: min(cut, 2000)]
        trials = []
        for self.gamma in np.logspace(-1.5, 1, 5) / Z.shape[1]:
            solve, held = self._solver(Z[:cut], y[:cut]), self._design(Z[cut:])
            for alpha in np.logspace(-6, 0, 7):
                trials.append((np.mean((held @ solve(alpha) - y[cut:]) ** 2), self.gamma, alpha))
        _, self.gamma, alpha = min(trials)
        self.coefficients = self._solver(Z, y)(alpha)

    def _design(self, Z):
        return rbf_kernel(Z, self.centres, gamma=self.gamma)

    def _solver(self, Z, y):
        gram, right = 0, 0
        for start in range(0, len(y), 8192):
            block = self._design(Z[start : start + 8192])
            gram, right = gram + block.T @ block, right + y[start : start + 8192] @ block
        values, vectors = eigh(gram, self._design(self.centres) + 1e-8 * np.eye(len(right)))
        return lambda alpha: vectors @ (right @ vectors / (np.maximum(values, 0) + alpha))

    def predict(self, X):
        return self._design(self.encoder.transform(X)) @ self.coefficients + self.mean


def warm_up():
    """So that no later fit is timed while it loads code or starts threads."""
    X = np.random.default_rng(0).random((200, 2))
    sievefit.SieveRegressor().fit(X, X[:, 0])
    lightgbm_default(X, X[:, 0])


OURS = {
    "sieve": lambda X, y: sievefit.SieveRegressor().fit(X, y),
    "sieve_effort_8": lambda X, y: sievefit.SieveRegressor(effort=8).fit(X, y),
    "greedy": lambda X, y: sievefit.GreedyRegressor().fit(X, y),
    "series": lambda X, y: sievefit.SeriesRegressor().fit(X, y),
}
PEERS = {
    "catboost": CatBoost,
    "lightgbm": lightgbm_stopped,
    "lightgbm_bagged": BaggedLightGBM,
    "lightgbm_default": lightgbm_default,
    "nystroem": Nystroem,
    "ridge": ridge,
}
