"""The methods by which a fitted model explains itself."""

import html
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from sievefit._docstrings import shared_entries
from sievefit._explain import contributions, sobol
from sievefit._files.fitted import Fitted
from sievefit._tables.values import Floats

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator as _Estimator
else:
    _Estimator = object


class ExplainMixin(_Estimator):
    """It goes before `BaseEstimator` among an estimator's bases."""

    if TYPE_CHECKING:

        @property
        def _state(self) -> Fitted: ...

        def _over_rows(self, X: Any, work: str, *arguments: Any) -> NDArray[np.float64]: ...

    @shared_entries
    def contributions(self, X: Any) -> NDArray[np.float64]:
        """Each prediction as a share from each column, and a baseline.

        The shares are Shapley values against the training columns' own distributions, taken as
        independent. The baseline is the mean prediction under those distributions. The first call
        prepares the model, so later ones are quicker.

        Parameters
        ----------
        $rows

        Returns
        -------
        array of shape (rows, columns + 1) or (rows, outputs, columns + 1)
            The baseline is last. Each row sums to its prediction; under the log, Poisson, Gamma and
            Tweedie losses to its logarithm, and in a classifier to `decision_function`. A column
            that the model does not use gets zero.
        """
        return self._over_rows(X, "_contributions")

    def _contributions(self, x: Floats) -> NDArray[np.float64]:
        state = self._state
        outputs = range(len(state.models))
        results = [contributions.of_output(state, k, x, self._jobs()) for k in outputs]
        return results[0] if state.flat else np.stack(results, axis=1)

    def sobol_indices(self, distributions: Mapping[Any, Any] | None = None) -> Any:
        """The share of the predictions' variance that each column explains, with error bars.

        Parameters
        ----------
        distributions : dict, optional
            A frozen SciPy distribution for any column, by name or position; a date's is in seconds
            since 1970. The others keep their distribution in training; in a `SeriesRegressor`,
            numbers are uniform on `domain_`. Columns are taken as independent.

        Returns
        -------
        SobolIndices, or a list of them if `y` had two dimensions
            For each of its `columns`, `first` is the share that it explains alone, `total` adds
            its interactions, and `first_error` and `total_error` are their error bars. `pairs` has
            the interaction of each two columns. `mean` and `variance` are those of the predictions,
            and `distribution` states what was assumed.
        """
        state = self._state
        stated = sobol.stated_inputs(state, distributions)
        results = [self._sobol_indices(k, stated) for k in range(len(state.models))]
        return results[0] if state.flat else results

    def _sobol_indices(self, output: int, stated: dict[int, sobol.Input]) -> sobol.SobolIndices:
        return sobol.sampled(self._state, output, stated, self._jobs())

    def _repr_html_(self) -> str | None:
        """The parameters and the summary. In `pre`, a name is not markup or mathematics."""
        if sklearn.get_config()["display"] != "diagram":
            return None
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_())
        return "".join(f"<pre>{html.escape(text)}</pre>" for text in (repr(self), self.summary()))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        page = self._repr_html_()
        return {"text/plain": repr(self)} | ({} if page is None else {"text/html": page})
