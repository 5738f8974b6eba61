//! Kernel ridge at scale: the rough kernel `exp(-distance)` in a learned linear metric.
//!
//! Descent on the error of many small krigings ([`kriging`]) learns a diagonal metric and then a
//! full one ([`metric`]). The rows are then covered with overlapping cells of a few hundred
//! ([`cover`]), each is solved exactly ([`cell`]), and a partition of unity blends the solutions.
//! So the fit is near-linear in the rows, and a prediction reads about a thousand of them.
//! Folds that the descent never saw ([`split`]) weigh the result against a base ([`mixture`]).

mod attempt;
mod budget;
mod cell;
mod cover;
mod features;
mod kriging;
mod metric;
mod mixture;
mod neighbours;
mod predict;
mod rows;
mod split;
#[cfg(test)]
mod tests;
mod tuning;

use serde::Deserialize;
use serde_json::json;

pub use self::attempt::{Attempt, Improvement, Outcome};
pub use self::tuning::Tuning;

use crate::Result;
use crate::encode::Warp;
use crate::model::Sum;
use crate::problem::{Fit, Problem};
use crate::runtime::simd::dot;
use crate::selection::Path;

/// The rows that rank the columns where no other model does, and that measure the training risk.
const FEW_ROWS: usize = 4096;
/// The standard errors by which the kernel must beat the constant, so that noise stays unfitted.
const EVIDENCE: f64 = 1.25;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Settings {
    /// The most centres.
    pub centres: Option<usize>,
}

/// Each column's share in the squared correlations of the features with `y`.
fn correlations(problem: &Problem) -> Result<Vec<f64>> {
    let (sample, encoder) = (problem.sample()?, problem.encoder(Warp::WhereUneven)?);
    let rows = sample.rows().min(FEW_ROWS);
    let z = sample.encode_in_parallel(problem.context, encoder, rows)?;
    let weighted: Vec<f64> = (0..rows).map(|i| sample.weights[i] * sample.y[i]).collect();
    let mut shares = vec![0.0; sample.columns.len()];
    for (feature, column) in encoder.columns().into_iter().enumerate() {
        let z = z.col_as_slice(feature);
        shares[column] += dot(z, &weighted).powi(2) / (dot(z, z) + 1e-300);
    }
    // A column may matter without any correlation, so half of the total is shared out evenly.
    let (total, even) = (shares.iter().sum::<f64>() + 1e-300, 1.0 / shares.len() as f64);
    Ok(shares.into_iter().map(|share| 0.5 * (share / total + even)).collect())
}

/// The kernel alone, shrunk towards the mean as far as held-out rows ask.
pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let (sample, scorer) = (problem.sample()?, problem.scorer()?);
    let constant = scorer.constant();
    let attempt = Attempt {
        base: &Sum::default(),
        held_out: &constant,
        importances: &correlations(problem)?,
        centres: settings.centres.unwrap_or(usize::MAX),
        least_gain: None,
        deadline: None,
        tuning: Tuning::new(1.0),
    };
    let (parts, held_out, alpha) = match attempt.run(problem)? {
        Outcome::Finished(found) if found.held_out.is_empty() || found.gain.exceeds(EVIDENCE) => {
            (found.parts, found.held_out, found.alpha)
        }
        _ => (Vec::new(), constant, f64::NAN),
    };
    let sum = Sum { parts, ..Sum::default() };
    let fitted = sample.predict(problem.context, &sum, sample.rows().min(FEW_ROWS))?;
    let mut path = Path::default();
    path.push(sum.size(), sample.squared_error(&fitted), scorer.risk(&held_out), f64::NAN);
    let details = json!({
        "family": "matern12",
        "widths": vec![f64::NAN; sample.columns.len()],
        "alpha": alpha,
        "centres": sum.size(),
        "passes": 1,
    });
    Ok(Fit { sum, units: sample.units, held_out, path, details })
}
