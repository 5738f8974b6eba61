//! What a fit says of itself. Python holds this form, and no working type is made from it again.

use serde::{Deserialize, Serialize};

use crate::{fit, selection};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report {
    rows: u64,
    weight: f64,
    path: Path,
    held_out_rmse: Option<f64>,
    importances: Vec<f64>,
    /// The solver's own figures. No prediction depends on them.
    details: serde_json::Value,
}

impl Report {
    pub fn store(report: fit::Report) -> Self {
        let fit::Report { rows, weight, path, held_out_rmse, importances, details } = report;
        Self { rows, weight, path: Path::store(path), held_out_rmse, importances, details }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Path {
    size: Vec<usize>,
    risk: Vec<f64>,
    held_out_risk: Vec<f64>,
    penalty: Vec<f64>,
    chosen: usize,
    stop: Stop,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stop {
    Complete,
    HeldOutRisk,
    Penalty,
    SizeLimit,
    MaxTerms,
    MaxTime,
    Effort,
    Rival,
}

impl Path {
    fn store(path: selection::Path) -> Self {
        let selection::Path { size, risk, held_out_risk, penalty, chosen, stop } = path;
        let stop = match stop {
            selection::Stop::Complete => Stop::Complete,
            selection::Stop::HeldOutRisk => Stop::HeldOutRisk,
            selection::Stop::Penalty => Stop::Penalty,
            selection::Stop::SizeLimit => Stop::SizeLimit,
            selection::Stop::MaxTerms => Stop::MaxTerms,
            selection::Stop::MaxTime => Stop::MaxTime,
            selection::Stop::Effort => Stop::Effort,
            selection::Stop::Rival => Stop::Rival,
        };
        Self { size, risk, held_out_risk, penalty, chosen, stop }
    }
}
