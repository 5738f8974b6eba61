//! The error of the function among the training rows, apart from the noise.
//!
//! For a fit with a share `h` of the rows' degrees of freedom, the training risk is about the noise
//! times `1 - h` and the held-out risk the noise over it, of which the share `h` is the function's
//! error (Wahba, 1983). So `h` is one less the root of the ratio of the two risks.

use super::by_blocks;
use super::tuning::{BIAS_SHARE, CLEAN_SHARE, LEAST_FREEDOM, RESIDUALS, UNSURE_ROWS};
use crate::Result;
use crate::model::{Estimation, Model, NoiseScale, Terms};
use crate::problem::Problem;
use crate::validate::HeldOut;

/// The errors of `held_out` are too small by the factor `optimism`.
pub fn measure(
    problem: &Problem,
    model: &Model,
    held_out: &HeldOut,
    noise: &NoiseScale,
    optimism: f64,
) -> Result<Estimation> {
    let (sample, scorer) = (problem.sample()?, problem.scorer()?.adapted(held_out));
    let (rows, unseen): (Vec<usize>, Vec<f64>) = held_out.iter().take(RESIDUALS).unzip();
    let seen = by_blocks(problem, &rows, |x, _| model.standardised(x))?;
    let scales = by_blocks(problem, &rows, |x, block| noise.values(x, &unseen[block]))?;
    let (mut total, mut risks, mut moved, mut error) = (0.0, [1e-300; 2], 0.0, 0.0);
    for (at, &row) in rows.iter().enumerate() {
        // Each row counts in units of its own noise.
        let weight = sample.weights[row] / scales[at].powi(2);
        let curvature = scorer.objective.derivatives(sample.y[row], unseen[at]).1;
        total += sample.weights[row] * curvature;
        risks[0] += weight * scorer.loss(row, seen[at]);
        risks[1] += weight * scorer.loss(row, unseen[at]);
        moved += weight * curvature * (seen[at] - unseen[at]).powi(2);
        error += sample.weights[row] * scorer.loss(row, unseen[at]);
    }
    // The final model's change from the held-out ones, and a few parameters, are sure lower bounds.
    let least = (moved / risks[1]).max(LEAST_FREEDOM / sample.independent_rows());
    let freedom = (1.0 - (risks[0] / risks[1]).sqrt()).max(least).min(1.0);
    let share = (freedom + BIAS_SHARE * freedom.sqrt()).min(1.0) * optimism * optimism;

    // A process stores the rows. That is worth it where the model has them anyway, or they are clean.
    let has_rows = model.sum.parts.iter().any(|part| matches!(part.terms, Terms::Kernel(_)));
    let process = problem.process.get().filter(|_| has_rows || freedom > CLEAN_SHARE);
    let process = process.map(|(process, risk)| {
        let mut process = process.clone();
        let unsure = 1.0 + (UNSURE_ROWS / sample.rows() as f64).powi(2);
        process.amplitude *= unsure * optimism * optimism * error / total / risk.max(1e-300);
        process
    });
    Ok(Estimation { share: share * risks[1] / total, process })
}
