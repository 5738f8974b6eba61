"""The names that pickles hold, besides the estimators' own. They never move."""

from collections.abc import Callable
from typing import Any

from sievefit._files import container
from sievefit._files.fitted import Fitted
from sievefit._files.parameters import Unsaved

__all__ = ["Unsaved", "fitted"]

Unsaved.__module__ = __name__


def fitted(data: bytes, kernel: Callable[..., Any] | None) -> Fitted:
    """An estimator's fitted state, from the format of a saved model."""
    return Fitted.from_tree(*container.unpack(data), kernel)
