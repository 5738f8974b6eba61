"""The report behind `summary()`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from sievefit._explain import rough
from sievefit._files.fitted import Fitted
from sievefit._tables.columns import Columns
from sievefit._wording import counted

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
# More outputs than this are described together.
_OUTPUTS = 3
# Details that have a line of their own. The linear part's error is from other rows than the rest.
_TOLD = (
    "constant_log_loss",
    "deviance_explained",
    "held_out_deviation",
    "held_out_log_loss",
    "linear_rmse",
    "rows_in_time",
)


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


def _line(label: str, text: object) -> str:
    return f"  {label:18} {text}"


def _counts(view: Any) -> str:
    parts: Counter[str] = Counter()
    for part in view["sum"]["parts"]:
        ((kind, terms),) = part["terms"].items()
        numbers = terms.get("coefficients", terms.get("slopes"))
        if kind == "local":
            numbers = rough.coefficients(terms)
        parts[kind] += int(np.count_nonzero(numbers)) if kind == "linear" else len(numbers)
    return ", ".join(f"{count} {kind}" for kind, count in parts.items()) or "a constant"


def _errors(view: Any, report: dict[str, Any]) -> Iterator[str]:
    """The held-out error, with that of the simplest models for a yardstick."""
    details, error = report["details"], report["held_out_rmse"]
    if "held_out_log_loss" in details:
        text = "{held_out_log_loss:.4g} (a constant has {constant_log_loss:.4g})"
        yield _line("held-out log loss", text.format_map(details))
    elif "deviance_explained" in details:
        yield _line("held-out RMSE", f"{error:.4g}")
        yield _line("deviance explained", f"{details['deviance_explained']:.3g} (held out)")
    elif error is not None:
        of = " of ln y" if view["link"] == "log" else ""
        deviation = details.get("held_out_deviation")
        yardstick = f" (a constant has {deviation:.4g} on those rows)" if deviation else ""
        yield _line("held-out RMSE", f"{error:.4g}{of}{yardstick}")


def _solvers(details: dict[str, Any]) -> Iterator[str]:
    """Solvers are compared on the rows that all of them held out, so only ratios are shown."""
    tried = details.get("tried", [])
    # A trial reads fewer rows, so its error says nothing beside the others. Version 1 says "probe".
    errors = {
        each["solver"]: each["rmse"] for each in tried if not re.search("probe|trial", each["why"])
    }
    if tried:
        yield "  solver   RMSE / best  weight"
    least = min(errors.values(), default=0.0)
    for each in tried:
        name = each["solver"]
        ratio = f"{errors[name] / least:.3g}" if name in errors and least > 0 else "-"
        yield f"  {name:8} {ratio:>11}  {each['weight']:6.2f}  {each['why']}"


def _importances(reports: list[dict[str, Any]], columns: Columns) -> Iterator[str]:
    if all(report["importances"] for report in reports):
        shares = columns.by_column(np.mean([each["importances"] for each in reports], axis=0))
        ranked = sorted(zip(shares, columns.names, strict=True), key=lambda pair: -pair[0])
        yield "  importance  column"
        yield from (f"  {share:10.3f}  {name}" for share, name in ranked[:_COLUMNS])
        if len(ranked) > _COLUMNS:
            rest = ranked[_COLUMNS:]
            yield f"  {sum(share for share, _ in rest):10.3f}  ({len(rest)} more)"


def _fit(view: Any, report: dict[str, Any]) -> Iterator[str]:
    details = report["details"]
    yield _line("growth ended", _STOPS[report["path"]["stop"]])
    yield from _errors(view, report)
    if np.isfinite(view["bound"]).any():
        yield _line("bound", "[{:.4g}, {:.4g}]".format(*view["bound"]))
    for key, value in details.items():
        if (
            isinstance(value, str | int | float)
            and not isinstance(value, bool)
            and key not in _TOLD
        ):
            yield _line(
                key.replace("_", " "), f"{value:.4g}" if isinstance(value, float) else value
            )
    if (rows := details.get("rows_in_time")) is not None:
        yield f"  max_time left no room for all rows, so the model was fitted to {rows:,} of them."
    yield from _solvers(details)


def _relative_error(view: Any, report: dict[str, Any]) -> float:
    """Beside a constant's error on the same rows, which a version 1 file did not record."""
    deviation = report["details"].get("held_out_deviation") or view["units"]["scale"]
    return float(report["held_out_rmse"] / deviation)


def _many_outputs(fitted: Fitted) -> Iterator[str]:
    """The outputs in a few lines, however many they are."""
    reports = fitted.reports
    sharing = sum("components" in report["details"] for report in reports)
    yield f"{len(reports):,} outputs, with shared atoms in {sharing:,}"
    yield _line("terms", fitted.joint.n_terms)
    if all(report["held_out_rmse"] is not None for report in reports):
        linked = "deviance_explained" in reports[0]["details"]
        shares = [
            report["details"]["deviance_explained"] if linked else _relative_error(view, report)
            for report, view in zip(reports, fitted.views, strict=True)
        ]
        worst = int(np.argmin(shares) if linked else np.argmax(shares))
        text = (
            f"median {np.median(shares):.3g}, worst {shares[worst]:.3g} ({fitted.outputs[worst]})"
        )
        yield _line("deviance explained" if linked else "held-out RMSE / sd", text)
    if any("rows_in_time" in report["details"] for report in reports):
        yield "  max_time left no room for all rows."


def _outputs(fitted: Fitted) -> Iterator[str]:
    if fitted.classes is not None:
        shown = ", ".join(map(str, fitted.classes[:_COLUMNS]))
        yield f"{len(fitted.classes)} classes: {shown}{', ...' * (len(fitted.classes) > _COLUMNS)}"
        yield _line("terms", fitted.joint.n_terms)
        yield from _fit(fitted.views[0], fitted.reports[0])
    elif len(fitted.outputs) > _OUTPUTS:
        yield from _many_outputs(fitted)
    else:
        outputs = zip(fitted.outputs, fitted.models, fitted.views, fitted.reports, strict=True)
        for name, model, view, report in outputs:
            yield name
            yield _line("terms", f"{model.n_terms} ({_counts(view)})")
            yield from _fit(view, report)
            yield from _importances([report], fitted.columns)
        return
    yield from _importances(fitted.reports, fitted.columns)


def summary(title: str, fitted: Fitted) -> Summary:
    rows = counted(fitted.reports[0]["rows"], "row")
    head = f"{title} on {rows} and {counted(len(fitted.columns.names), 'column')}"
    return Summary("\n".join([head, *_outputs(fitted), *_readings(fitted.columns)]))
