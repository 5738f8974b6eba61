//! Kernel ridge with every row as a centre.

use faer::Mat;

use super::Solution;
use super::tuning::{MOST_JITTER, MOST_RAISES, RAISE};
use crate::dictionary::kernel::KernelSum;
use crate::gp::evidence::{Posterior, Prior};
use crate::linalg::{Cholesky, add_outer, apply, with_jitter};
use crate::model::Process;
use crate::passes::kernel_sums::{KernelInputs, Rows};
use crate::problem::Problem;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::sample::{FOLDS, Holdout, Sample};
use crate::table::{pick, pick_rows};
use crate::validate::HeldOut;
use crate::{Error, Result};

/// Conditions on the rows, with the least added noise that rounding allows.
fn condition(context: &Context, prior: &mut Prior, rows: &Rows) -> Result<Posterior> {
    let (noise, weight) = (prior.noise, rows.weights.iter().sum::<f64>() / rows.count() as f64);
    // Rounding is in proportion to the covariance, which a strong trend dominates.
    let size = 1.0 + prior.trend * rows.basis.squared_norm_l2() / rows.count() as f64;
    let attempt = |jitter: f64| {
        prior.noise = noise + jitter * weight * size;
        prior.condition(context, rows)
    };
    with_jitter(0.0..=MOST_JITTER, attempt)?.ok_or_else(|| {
        Error::Invalid("the kernel is not positive definite on these rows; raise alpha".into())
    })
}

/// Each row's prediction without it, or without its fold. The errors on a set of rows left out
/// are its block of the inverse covariance, inverted, times its share of `dual`.
fn held_out(context: &Context, sample: &Sample, posterior: &Posterior) -> Result<HeldOut> {
    let (half, dual) = (posterior.factor.inverse_factor(context)?, &posterior.dual);
    if sample.folds.is_random() && sample.folds.count() > 0 {
        let precision = |i: usize| dot(&half.col_as_slice(i)[i..], &half.col_as_slice(i)[i..]);
        return Ok((0..sample.rows()).map(|i| (i, sample.y[i] - dual[i] / precision(i))).collect());
    }
    let mut predictions = Vec::new();
    for Holdout { train, test } in sample.folds.holdouts(sample.rows(), FOLDS) {
        let neither = |i: &usize| train.binary_search(i).is_err() && test.binary_search(i).is_err();
        let out: Vec<usize> =
            test.iter().copied().chain((0..sample.rows()).filter(neither)).collect();
        let mut block = Mat::zeros(out.len(), out.len());
        add_outer(context, block.as_mut(), 1.0, pick_rows(half.transpose(), &out).as_ref())?;
        let errors = Cholesky::ridged(block.as_ref(), |_| 0.0)?.solve(&pick(dual, &out));
        predictions.extend(test.iter().zip(errors).map(|(&i, error)| (i, sample.y[i] - error)));
    }
    Ok(predictions.into_iter().collect())
}

pub(super) fn solve(
    problem: &Problem,
    inputs: &KernelInputs,
    prior: &Prior,
    tune: bool,
) -> Result<Solution> {
    let (context, sample) = (problem.context, problem.sample()?);
    let rows = inputs.sampled(sample, sample.rows());
    let scorer = problem.scorer()?;
    let under = |mut prior: Prior| -> Result<Solution> {
        let posterior = condition(context, &mut prior, &rows)?;
        let literal = inputs.linear.is_none();
        let held_out =
            if literal { HeldOut::default() } else { held_out(context, sample, &posterior)? };
        let Posterior { atoms, dual, .. } = posterior;
        let trend = apply(rows.basis.transpose(), &dual).iter().map(|b| b * prior.trend).collect();
        let fitted = |i: usize| rows.y[i] - prior.noise * dual[i] / rows.weights[i];
        let risk = rows.risk(&(0..rows.count()).map(fitted).collect::<Vec<_>>());
        let process = (!literal && prior.kernel.family.is_radial()).then(|| {
            let noises = rows.weights.iter().map(|weight| prior.noise / weight).collect();
            let amplitude = dot(&rows.y, &dual).max(0.0) / rows.count() as f64;
            let mut encoder = inputs.encoder.clone();
            encoder.forget_folds();
            let process = Process::new(encoder, atoms.clone(), noises, prior.trend, amplitude);
            (process, scorer.risk(&held_out))
        });
        let terms = KernelSum { atoms, coefficients: dual };
        Ok(Solution { terms, trend, noise: prior.noise, risk, held_out, process, passes: 0 })
    };
    context.report("solving", 0, 1);
    context.install(|| {
        let mut best = under(prior.clone())?;
        for _ in (0..MOST_RAISES).filter(|_| tune && !sample.folds.is_random()) {
            let noise = best.noise * RAISE;
            let next =
                under(Prior { noise, trend: prior.trend * noise / prior.noise, ..prior.clone() })?;
            if !scorer.compare(&next.held_out, &best.held_out).exceeds(0.0) {
                break;
            }
            best = next;
        }
        Ok(best)
    })
}
