"""The progress bar behind `verbose`."""

from collections.abc import Iterator
from contextlib import contextmanager

from sievefit._tables.batches import Progress

# How many stages a fit has is known only at its end, so each takes a share of what is left.
_GROWTH_SHARE = 0.4
_OTHER_SHARE = 0.1


@contextmanager
def progress_bar(title: str, verbose: int | bool) -> Iterator[Progress | None]:
    """A callback that takes a stage, a count, its upper bound and any held-out error.

    It is None unless `verbose`. The bar never moves back.
    """
    if not verbose:
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=1.0, bar_format="{l_bar}{bar}| [{elapsed}{postfix}]") as bar:
        current, start, last, note = "", 0.0, 0, ""

        def show(stage: str, done: int, total: int | None, error: float | None = None) -> None:
            nonlocal current, start, last, note
            if stage != current or done < last:
                current, start = stage, bar.n
            last = done
            note = note if error is None else f", held-out error {error:.4g}"
            share = _GROWTH_SHARE if stage in ("atoms", "terms", "levels", "nets") else _OTHER_SHARE
            reached = min(done / total, 1.0) if total else 0.5
            bar.n = max(bar.n, start + (1 - start) * share * reached)
            bar.set_postfix_str(f"{stage} {done:,}{note}")

        yield show
        bar.n = 1.0
        bar.set_postfix_str(note.removeprefix(", "))
