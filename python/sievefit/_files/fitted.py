"""The fitted state of an estimator, and its form as plain values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sievefit._files import container, migrate, parameters
from sievefit._files.view import ModelView
from sievefit._sievefit import Explainer, Joint, Model, read_marginals, read_report
from sievefit._tables.columns import Columns

_KEYS = {"columns", "outputs", "flat", "models", "reports", "classes"}
LEAST_LOG_ODDS = -30.0
"""No class is less likely beside the likeliest, so no probability is 0 or 1."""


def _report(stored: dict[str, Any], columns: int) -> dict[str, Any]:
    marginals = stored.pop("marginals")
    checked = None if marginals is None else read_marginals(marginals, columns)
    return read_report(stored) | {"marginals": checked}


@dataclass(frozen=True)
class Fitted:
    """All that a fit leaves. It is set in one step, so a failed fit changes nothing."""

    columns: Columns
    outputs: list[str]
    flat: bool
    """Whether `y` had one dimension."""
    models: list[Model]
    reports: list[dict[str, Any]]
    classes: NDArray[Any] | None = None
    """A classifier's labels."""

    @cached_property
    def views(self) -> list[ModelView]:
        """Each model as it is stored. They are shared, so nothing may change them."""
        return [model.state() for model in self.models]

    @cached_property
    def joint(self) -> Joint:
        """The models together, with the atoms that they share."""
        return Joint(self.models)

    @cached_property
    def explainers(self) -> dict[int, Explainer]:
        """Each output's explainer, once it has been asked for."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles in the file's own format, so that an old pickle opens as an old file does."""
        from sievefit import pickles

        kernel = next(filter(None, (model.kernel for model in self.models)), None)
        # A pickle can hold labels of types that a file cannot.
        return pickles.fitted, (container.pack(self.tree()), kernel), {"classes": self.classes}

    def tree(self) -> dict[str, Any]:
        return {
            "columns": self.columns.stored(),
            "outputs": self.outputs,
            "flat": self.flat,
            "models": [model.state() for model in self.models],
            "reports": self.reports,
            "classes": parameters.plain(self.classes),
        }

    @classmethod
    def from_tree(
        cls, tree: dict[str, Any], version: int, kernel: Callable[..., Any] | None
    ) -> Self:
        """`kernel` is the function of a user's kernel, which no tree holds."""
        migrate.upgrade(tree, version)
        container.require_keys(tree, _KEYS)
        columns = Columns.from_stored(tree["columns"])
        models = [Model(state, kernel) for state in tree["models"]]
        counts = {len(models), len(tree["outputs"]), len(tree["reports"])}
        alike = all(state["columns"] == columns.described() for state in tree["models"])
        if not (models and alike and len(counts) == 1):
            raise ValueError("its models do not match its columns and outputs")
        reports = [_report(report, len(columns.sources)) for report in tree["reports"]]
        classes = parameters.revive(tree["classes"], None)
        if isinstance(classes, np.ndarray) and len(models) != (
            len(classes) if len(classes) > 2 else 1
        ):
            raise ValueError("its models do not match its classes")
        return cls(columns, tree["outputs"], tree["flat"], models, reports, classes=classes)
