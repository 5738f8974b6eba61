"""The classifier: the greedy solver under the logistic or the softmax loss."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from sievefit import _sievefit
from sievefit._docstrings import shared_entries
from sievefit._estimators.base import Array, BaseModel, Seed
from sievefit._estimators.constraints import Constraints
from sievefit._estimators.fitting import Results, is_dask, with_less_time
from sievefit._estimators.greedy import Budgeted
from sievefit._files.fitted import LEAST_LOG_ODDS
from sievefit._tables.batches import Layout, Progress, is_stream, named_parts
from sievefit._tables.later import each_batch
from sievefit._tables.learner import Periodic
from sievefit._tables.stream import Stream
from sievefit._tables.targets import Labels, classes_in, labels_of
from sievefit._tables.training import Training
from sievefit._tables.values import Floats
from sievefit._wording import counted


def _classes_by_batch(X: Any, y: Any) -> Iterator[NDArray[Any]]:
    if is_dask(X):
        from sievefit._tables import dask as _dask

        yield from _dask.on_targets(classes_in, X, y)
    elif is_stream(X, y):
        stream, layout = Stream(X), Layout(y, None, None)
        stream.require_rereading()
        yield from each_batch(stream, lambda batch: classes_in(layout.parts(batch)[1]))
    else:
        yield classes_in(named_parts(X, y)[1])


def _classes(training: Training) -> NDArray[Any]:
    assert isinstance(training.target, Labels)
    return training.target.classes


@shared_entries
class SieveClassifier(ClassifierMixin, Budgeted, BaseModel):
    """Calibrated probabilities of two or more classes, with nothing to tune.

    The log odds are a model like `GreedyRegressor`'s. With more than two classes each has a logit,
    and all logits use the same atoms. Held-out rows pick the size, and a temperature that scales
    the logits. `contributions`, `effect`, `gradient`, `sobol_indices` and `terms` all describe
    `decision_function`.

    There may be 1,000 classes, with labels of any type; `save` holds text, numbers, booleans and
    days. `monotonic_cst` needs two classes, and constrains the probability of the second.

    Parameters
    ----------
    $budget
    $periodic
    $columns
    $cv
    $running

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The labels, sorted.
    $fitted

    Examples
    --------
    >>> import numpy as np
    >>> from sievefit import SieveClassifier
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> model = SieveClassifier().fit(X, np.where(X[:, 0] > X[:, 1], "yes", "no"))
    >>> model.predict([[0.9, 0.1]]).tolist()
    ['yes']
    >>> model.predict_proba(X).shape
    (200, 2)
    """

    bound = None

    def __init__(
        self,
        *,
        effort: float = 1.0,
        max_terms: int | None = None,
        max_time: float | None = None,
        periodic: Periodic = None,
        categorical_features: Sequence[int | str] | None = None,
        monotonic_cst: Constraints = None,
        cv: Any = "auto",
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int | bool = False,
    ) -> None:
        self.effort = effort
        self.max_terms = max_terms
        self.max_time = max_time
        self.periodic = periodic
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _target(self, X: Any, y: Any) -> Labels:
        return Labels.of(_classes_by_batch(X, y))

    def _fit_outputs(self, training: Training, start: float, progress: Progress | None) -> Results:
        classes, settings = _classes(training), self._greedy(training)
        if len(classes) < 2:
            raise ValueError(f"y has one class or none, {classes.tolist()}, and needs two or more")
        if len(classes) > 2 and any(settings["monotone"]):
            raise ValueError(f"monotonic_cst needs two classes, but y has {len(classes)}")
        loss = "logistic" if len(classes) == 2 else {"softmax": len(classes)}
        task = self._task(training, 0) | {"loss": loss}
        settings = with_less_time(settings, time.monotonic() - start)
        return _sievefit.fit_classes(training.rows(0), task, settings, self._jobs(), progress)

    def _adopt(self, training: Training, results: Results) -> Self:
        classes = _classes(training)
        names = list(map(str, classes[-len(results) :]))
        logits = replace(training, outputs=names, flat=len(results) == 1)
        self._fitted = replace(self._fitted_state(logits, results), classes=classes)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        assert self._state.classes is not None
        return self._state.classes

    def _logits(self, x: Floats) -> Array:
        """A column for every class."""
        logits = self._predictions(x)
        return np.column_stack([np.zeros(len(x)), logits]) if self._state.flat else logits

    def _probabilities(self, x: Floats) -> Array:
        logits = self._logits(x)
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), LEAST_LOG_ODDS))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _likeliest(self, x: Floats) -> Array:
        return np.asarray(self._logits(x).argmax(axis=1), dtype=np.float64)

    @shared_entries
    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of two classes, or else a logit for each class.

        Parameters
        ----------
        $rows

        Returns
        -------
        array of shape (rows,), or (rows, classes) for more than two
        """
        return self._over_rows(X, "_predictions")

    @shared_entries
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. None is exactly 0 or 1.

        Parameters
        ----------
        $rows

        Returns
        -------
        array of shape (rows, classes)
            In the order of `classes_`.
        """
        return self._over_rows(X, "_probabilities")

    @shared_entries
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`, which are finite.

        Parameters
        ----------
        $rows

        Returns
        -------
        array of shape (rows, classes)
        """
        return np.log(self.predict_proba(X))

    @shared_entries
    def predict(self, X: Any) -> Any:
        """The likeliest label of each row.

        Parameters
        ----------
        $rows

        Returns
        -------
        array of shape (rows,)
        """
        places: Any = self._over_rows(X, "_likeliest").astype(np.intp)
        if is_dask(X):
            return places.map_blocks(self.classes_.take, meta=self.classes_[:0])
        return self.classes_[places]

    @shared_entries
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labels that `predict` gets right.

        Parameters
        ----------
        $scored

        Returns
        -------
        float
        """
        truth, found, sample_weight = self._scored(labels_of, X, y, sample_weight)
        if len(truth) != len(found):
            raise ValueError(f"X has {counted(len(found), 'row')}, but y has {len(truth):,}")
        return float(np.average(truth == found, weights=sample_weight))
