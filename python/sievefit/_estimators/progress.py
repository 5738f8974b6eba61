"""The progress bar behind `verbose`."""

from collections.abc import Iterator
from contextlib import contextmanager

from sievefit._tables.batches import Progress


@contextmanager
def progress_bar(title: str, verbose: int | bool) -> Iterator[Progress | None]:
    """A callback that takes a stage, a count and its upper bound; None unless `verbose`."""
    if not verbose:
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=title, bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt}{unit} [{elapsed}]") as bar:

        def show(stage: str, done: int, total: int | None) -> None:
            bar.unit, bar.total = f" {stage}", total
            bar.update(done - bar.n)
            bar.refresh()

        yield show
        # A stage may end before its bound.
        bar.total = bar.n = max(bar.n, 1)
