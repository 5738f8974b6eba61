//! Shrinks a kernel fit towards the linear one where held-out rows do not clearly favour it.
//!
//! The widths were fitted to those rows too, so each width explains some of the kernel's gain.

use super::Solution;
use crate::Result;
use crate::gp::evidence::Prior;
use crate::gp::trend::Trend;
use crate::passes::kernel_sums::Frame;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::terms::Expansion;

/// The gains, for each fitted parameter, at which the kernel's share leaves zero and reaches one.
const GAINS: (f64, f64) = (0.5, 3.5);
/// So many rows, those that favour the kernel most, are no evidence: `y` may have heavy tails.
const LUCKY_ROWS: usize = 2;
/// A logarithm of the risks' ratio that is too large to be luck.
const CLEAR: f64 = 1.0;

/// The number of rows times the logarithm of the ratio of the two risks.
fn gain(sample: &Sample, ours: &[f64], rival: &[f64]) -> f64 {
    let loss = |i: usize, prediction: f64| sample.weights[i] * (prediction - sample.y[i]).powi(2);
    let rows = (0..rival.len()).filter(|&i| !rival[i].is_nan());
    let mut losses: Vec<_> = rows.map(|i| (loss(i, ours[i]), loss(i, rival[i]))).collect();
    losses.sort_by(|a, b| (a.0 - a.1).total_cmp(&(b.0 - b.1)));
    let counted = losses.into_iter().skip(LUCKY_ROWS);
    let (ours, rival) = counted.fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
    sample.rows() as f64 * (rival / ours).ln()
}

/// Blends `found`, all but its risk, with the linear fit. Returns whether that changed it.
pub(super) fn with_trend(
    problem: &Problem,
    frame: &Frame,
    prior: &Prior,
    found: &mut Solution,
) -> Result<bool> {
    let sample = problem.sample()?;
    let linear = Trend::new(sample, frame)?;
    // Every width was tried, and one that is in use counts twice.
    let widths: f64 = prior.kernel.scales.iter().map(|scale| 1.0 + (10.0 * scale).min(1.0)).sum();
    let plain_gain = (linear.risk / sample.risk(&found.held_out).max(1e-12)).ln();
    if plain_gain > CLEAR && sample.rows() as f64 * plain_gain > GAINS.1 * (1.0 + widths) {
        return Ok(false);
    }
    let rival = Trend::held_out(problem, frame, &found.held_out)?;
    let each = gain(sample, &found.held_out, &rival) / (1.0 + widths);
    if each >= GAINS.1 {
        return Ok(false);
    }
    let share = ((each - GAINS.0) / (GAINS.1 - GAINS.0)).max(0.0);
    let blend = |ours: &[f64], theirs: &[f64]| -> Vec<f64> {
        ours.iter().zip(theirs).map(|(a, b)| share * a + (1.0 - share) * b).collect()
    };
    found.trend = blend(&found.trend, &linear.coefficients);
    found.held_out = blend(&found.held_out, &rival);
    found.terms.scale(share);
    if share == 0.0 {
        found.terms.atoms = found.terms.atoms.select(&[]);
        found.terms.coefficients.clear();
    }
    Ok(true)
}
