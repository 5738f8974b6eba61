"""Older formats, brought up to the present one.

A field that was only added needs no step here: rust/core/src/format gives it a default.
"""

from typing import Any

from sievefit._tables.columns import Columns


def _drop_training_codes(encoder: dict[str, Any]) -> None:
    for each in encoder["inputs"]:
        if "levels" in each["transform"]:
            del each["transform"]["levels"]["cross_fitted"]


def _residuals_from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Its uncertainty rose to `ignorance` over a distance of one, and knew no unseen values."""
    growth = {"gaps": None, "distances": [0.0, 1.0], "deviations": [0.0, old["ignorance"]]}
    return {
        "noise": old["spread"],
        "quantiles": old["quantiles"],
        "later": old["later"],
        "support": old["coverage"] and old["coverage"] | growth,
        "unseen": [],
    }


def _model_from_version_1(model: dict[str, Any]) -> None:
    holders = list(model["sum"]["parts"])
    if (calibration := model["calibration"]) is not None:
        holders += calibration["spread"]["root"]["parts"]
        holders += filter(None, [calibration["coverage"]])
        model["calibration"] = {"residuals": _residuals_from_version_1(calibration)}
    for holder in holders:
        _drop_training_codes(holder["encoder"])


def upgrade(fitted: dict[str, Any], version: int) -> None:
    """Rewrites the tree of a `Fitted` in place."""
    if version == 1:
        levels = fitted.pop("level_codes"), fitted.pop("level_names")
        fitted["columns"] = Columns.from_version_1(fitted["columns"], *levels).stored()
        for model in fitted["models"]:
            _model_from_version_1(model)
        for report in fitted["reports"]:
            report["marginals"] = None
        fitted["classes"] = None
