//! Shrinks a kernel fit towards the linear one where held-out rows do not clearly favour it.
//!
//! The widths were fitted to those rows too, so each width explains some of the kernel's gain.

use super::Solution;
use super::tuning::{GAINS, LUCKY_ROWS, ROWS_PER_WIDTH};
use crate::Result;
use crate::gp::evidence::Prior;
use crate::gp::trend::Trend;
use crate::passes::kernel_sums::KernelInputs;
use crate::problem::Problem;
use crate::terms::Expansion;
use crate::validate::{HeldOut, Scorer};

/// The number of rows times the logarithm of the ratio of the two risks.
fn gain(scorer: &Scorer, ours: &HeldOut, rival: &HeldOut) -> f64 {
    let loss = |i: usize, prediction: f64| scorer.sample.weights[i] * scorer.loss(i, prediction);
    let pair = |(i, prediction)| Some((loss(i, prediction), loss(i, rival.get(i)?)));
    let mut losses: Vec<_> = ours.iter().filter_map(pair).collect();
    losses.sort_by(|a, b| (a.0 - a.1).total_cmp(&(b.0 - b.1)));
    // Where only some rows are held out, their gain is a guess at that of all: take off two
    // standard errors.
    let unheld = 1.0 - losses.len() as f64 / scorer.sample.rows() as f64;
    let chance =
        2.0 * unheld * scorer.compare(ours, rival).error * scorer.sample.independent_rows();
    let counted = losses.into_iter().skip(LUCKY_ROWS);
    let (ours, rival) = counted.fold((0.0, 0.0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
    (scorer.sample.independent_rows() * (rival / ours).ln() - chance).max(0.0)
}

/// Blends `found`, all but its risk, with the linear fit. Returns whether that changed it.
pub(super) fn with_trend(
    problem: &Problem,
    inputs: &KernelInputs,
    prior: &Prior,
    found: &mut Solution,
) -> Result<bool> {
    let scorer = problem.scorer()?;
    let linear = Trend::new(problem.context, scorer.sample, inputs)?;
    // Every width was tried, and one that is in use counts twice.
    let used: f64 = prior.kernel.scales.iter().map(|scale| (10.0 * scale).min(1.0)).sum();
    let parameters = 1.0 + prior.kernel.scales.len() as f64 + used;
    // With a width in use for every few rows, the widths can explain any gain.
    let mut spent = ROWS_PER_WIDTH * used;
    if !scorer.sample.folds.is_random() {
        // The likelihood took each row for new evidence, so it had no reason to leave a width idle.
        spent = spent.max(prior.kernel.scales.len() as f64);
    }
    let freedom = (1.0 - spent / scorer.sample.independent_rows()).max(0.0);
    let each = freedom * gain(&scorer, &found.held_out, &linear.held_out) / parameters;
    if each >= GAINS.1 {
        return Ok(false);
    }
    let share = ((each - GAINS.0) / (GAINS.1 - GAINS.0)).max(0.0);
    let pairs = found.trend.iter().zip(&linear.coefficients);
    found.trend = pairs.map(|(ours, theirs)| share * ours + (1.0 - share) * theirs).collect();
    found.held_out = HeldOut::average(&[(share, &found.held_out), (1.0 - share, &linear.held_out)]);
    found.terms.scale(share);
    if share == 0.0 {
        found.terms.atoms = found.terms.atoms.select(&[]);
        found.terms.coefficients.clear();
    }
    Ok(true)
}
