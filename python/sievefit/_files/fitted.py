"""The fitted state of an estimator, and its form as plain values."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

from sievefit._files import container as _container
from sievefit._sievefit import Model
from sievefit._tables.columns import Columns


@dataclass(frozen=True)
class Fitted:
    """All that a fit leaves. It is set in one step, so a failed fit changes nothing."""

    columns: Columns
    outputs: list[str]
    flat: bool
    """Whether `y` had one dimension."""
    models: list[Model]
    reports: list[dict[str, Any]]
    levels: list[tuple[float, str]]
    """The code and text of each level that the models know."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles in the file's own format, so that an old pickle opens as an old file does."""
        kernel = next(filter(None, (model.kernel for model in self.models)), None)
        return _unpickle, (_container.pack(self.tree()), kernel)

    def tree(self) -> dict[str, Any]:
        return {
            "columns": asdict(self.columns),
            "outputs": self.outputs,
            "flat": self.flat,
            "models": [model.state() for model in self.models],
            "reports": self.reports,
            "level_codes": [code for code, _ in self.levels],
            "level_names": [name for _, name in self.levels],
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any], kernel: Callable[..., Any] | None) -> Self:
        """`kernel` is the function of a user's kernel, which no tree holds."""
        columns = Columns(**tree["columns"])
        models = [Model(state, kernel) for state in tree["models"]]
        counts = {len(models), len(tree["outputs"]), len(tree["reports"])}
        alike = all(state["columns"] == columns.described() for state in tree["models"])
        if not (models and alike and len(counts) == 1):
            raise ValueError("its models do not match its columns and outputs")
        levels = list(zip(tree["level_codes"], tree["level_names"], strict=True))
        return cls(columns, tree["outputs"], tree["flat"], models, tree["reports"], levels)


def _unpickle(data: bytes, kernel: Callable[..., Any] | None) -> Fitted:
    return Fitted.from_tree(_container.unpack(data), kernel)
