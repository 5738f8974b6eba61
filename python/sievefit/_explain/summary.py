"""The report behind `summary()`."""

from collections.abc import Iterator
from typing import Any

from sievefit._files.fitted import Fitted
from sievefit._sievefit import Model
from sievefit._tables.columns import Columns

_STOPS = {
    "complete": "every size asked for was tried",
    "held_out_risk": "the held-out risk had stopped falling",
    "penalty": "no larger size could repay its penalty",
    "size_limit": "the rows allow no more terms",
    "max_terms": "it reached max_terms",
    "max_time": "it reached max_time",
    "effort": "the held-out risk fell too slowly to repay more; a higher effort would go on",
    "rival": "it could not catch up with a better model",
}
_COLUMNS = 20


class Summary(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def _readings(columns: Columns) -> Iterator[str]:
    """How each column was read, with those that were read alike on one line."""
    alike: dict[str, list[str]] = {}
    for reading in columns.readings:
        alike.setdefault(reading.description(), []).append(reading.name)
    yield "read as"
    width = max(map(len, alike))
    for description, names in alike.items():
        # Only plain numbers go without saying.
        shown = names[:_COLUMNS] if description == "numbers" else names
        more = f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else ""
        yield f"  {description:{width}}  {', '.join(shown)}{more}"


def _output(model: Model, report: dict[str, Any], columns: Columns) -> Iterator[str]:
    state: Any = model.state()
    path = report["path"]
    parts = []
    for part in state["sum"]["parts"]:
        ((kind, terms),) = part["terms"].items()
        parts.append(f"{len(terms.get('coefficients', terms.get('slopes')))} {kind}")
    yield f"  terms          {model.n_terms} ({', '.join(parts) or 'a constant'})"
    yield f"  growth ended   {_STOPS[path['stop']]}"
    if (error := report["held_out_rmse"]) is not None:
        share = error / state["units"]["scale"]
        yield f"  held-out RMSE  {error:.4g} ({share:.3g} of the standard deviation)"
    yield "  truncated to   [{:.4g}, {:.4g}]".format(*state["bound"])
    for key, value in report["details"].items():
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            text = f"{value:.4g}" if isinstance(value, float) else value
            yield f"  {key.replace('_', ' '):14} {text}"
    if tried := report["details"].get("tried"):
        yield "  solver   held-out RMSE  weight"
        for each in tried:
            yield f"  {each['solver']:8} {each['rmse']:13.4g}  {each['weight']:6.2f}  {each['why']}"
    if report["importances"]:
        shares = columns.by_column(report["importances"])
        ranked = sorted(zip(shares, columns.names, strict=True), key=lambda pair: -pair[0])
        yield "  importance  column"
        yield from (f"  {share:10.3f}  {name}" for share, name in ranked[:_COLUMNS])
        if len(ranked) > _COLUMNS:
            rest = ranked[_COLUMNS:]
            yield f"  {sum(share for share, _ in rest):10.3f}  ({len(rest)} more)"


def summary(title: str, fitted: Fitted) -> Summary:
    names = fitted.columns.names
    lines = [f"{title} on {fitted.reports[0]['rows']:,} rows and {len(names)} columns"]
    for name, model, report in zip(fitted.outputs, fitted.models, fitted.reports, strict=True):
        lines += [name, *_output(model, report, fitted.columns)]
    return Summary("\n".join([*lines, *_readings(fitted.columns)]))
