"""Writing a model to a file, and waking one from a pickle."""

import contextlib
import inspect
import os
import stat
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sievefit._files import container, parameters
from sievefit._files.fitted import Fitted

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator as _Estimator
else:
    _Estimator = object


def _replace(target: Path, data: bytes, earlier: os.stat_result | None) -> None:
    """Puts a complete new file in the place of `target`, with the earlier one's owner and mode."""
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if earlier is not None:
                if os.name == "posix":
                    # Only root may give a file away, but anyone may keep a group of their own.
                    for owner in (-1, earlier.st_uid):
                        with contextlib.suppress(PermissionError):
                            os.fchown(file.fileno(), owner, earlier.st_gid)
                draft.chmod(stat.S_IMODE(earlier.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        # The new name outlasts a power cut only once its folder is on the disk.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """A regular file is written whole or not at all; a pipe or a device is written into."""
    try:
        earlier = os.stat(path) if os.path.exists(path) else None
        if earlier is None or stat.S_ISREG(earlier.st_mode):
            _replace(Path(path).resolve(), data, earlier)
        else:
            Path(path).write_bytes(data)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def _own_class(estimator: object) -> type:
    """The sievefit class that a user's subclass comes from."""
    return next(c for c in type(estimator).__mro__ if c.__module__.partition(".")[0] == "sievefit")


class SavingMixin(_Estimator):
    """It goes before `BaseEstimator` among an estimator's bases."""

    if TYPE_CHECKING:

        @property
        def _state(self) -> Fitted: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model to a file, whole or not at all, for `sievefit.load`.

        `n_jobs` is not saved, nor is a parameter that is code, such as a splitter.

        Parameters
        ----------
        path : str or path
            Exactly the file to write. An earlier file's mode is kept, and its owner where the
            system allows. A named pipe or a device is written into.
        """
        own, classes = _own_class(self), self._state.classes
        for label in classes if classes is not None and classes.dtype.kind in "OS" else ():
            if isinstance(parameters.revive(parameters.plain(label), None), parameters.Unsaved):
                raise TypeError(
                    f"a model file cannot hold the label {label!r}; use text, or pickle"
                )
        content = {
            "estimator": own.__name__,
            "parameters": {
                name: parameters.plain(getattr(self, name))
                for name in inspect.signature(own).parameters
                if name not in parameters.OF_THE_MACHINE
            },
            "fitted": self._state.tree(),
        }
        write(path, container.pack(content))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle takes its default."""
        known = inspect.signature(_own_class(self)).parameters.values()
        defaults = {each.name: each.default for each in known if each.default is not each.empty}
        super().__setstate__(defaults | state)
