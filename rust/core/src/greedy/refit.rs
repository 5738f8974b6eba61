//! The coefficients on all rows, when the working sample holds only some of them.
//!
//! Conjugate gradients, preconditioned with each member's factor on the sample, need a few passes
//! that evaluate each atom once a row. A Gram matrix would cost a factor of the size more.

use super::member::Member;
use super::select::Ridges;
use crate::Result;
use crate::encode::Encoder;
use crate::linalg::{Cholesky, Convergence, conjugate_gradients};
use crate::model::Units;
use crate::passes::{NormalProduct, Summand};
use crate::problem::Problem;
use crate::runtime::simd::{add_scaled, dot};

/// The most passes after the one for the gradient.
const STEPS: usize = 4;

/// `share` is the part of all rows that the factors were summed on.
pub fn refit(
    problem: &Problem,
    (linear, warped, units): (&Encoder, &Encoder, Units),
    members: &mut [Member],
    factors: &[(Cholesky, Ridges)],
    share: f64,
) -> Result<()> {
    // All members are solved as one block-diagonal system, so that they share the passes.
    let mut end = 0;
    let stretches: Vec<_> = factors
        .iter()
        .map(|(factor, _)| {
            end += factor.size();
            end - factor.size()..end
        })
        .collect();
    let weight_unit = problem.sample()?.weight_unit;
    let mut passes = 0;
    let mut product = |vector: &[f64], target, sign: f64| {
        problem.context.report("passes", passes, 1 + STEPS);
        passes += 1;
        let mut sums = problem.reduce(Summand::Normal(NormalProduct {
            linear: linear.clone(),
            warped: warped.clone(),
            members: members.iter().map(|member| member.draft.atoms.clone()).collect(),
            vector: vector.to_vec(),
            target,
            weight_unit,
        }))?;
        for ((_, ridges), stretch) in factors.iter().zip(&stretches) {
            ridges.add_to(&mut sums[stretch.clone()], sign, &vector[stretch.clone()]);
        }
        Ok(sums)
    };
    let start: Vec<f64> =
        members.iter().flat_map(|member| &member.draft.coefficients).copied().collect();
    let right = product(&start, Some((units, members[0].loss)), -1.0)?;
    let precondition = |residual: &[f64]| -> Vec<f64> {
        let parts = factors.iter().zip(&stretches);
        parts
            .flat_map(|((factor, _), stretch)| factor.solve(&residual[stretch.clone()]))
            .map(|x| x * share)
            .collect()
    };
    // Noise alone leaves a sum of squares of one variance for each coefficient: stop well below it.
    // The last hundredth of the gain does not repay a pass either.
    let noise = 0.3 * members[0].risk * start.len() as f64;
    let tolerance = noise.max(0.01 * dot(&right, &precondition(&right)));
    let convergence = Convergence { steps: STEPS, tolerance };
    let change = conjugate_gradients(
        &right,
        convergence,
        |vector| product(vector, None, 1.0),
        precondition,
    )?;
    for (member, stretch) in members.iter_mut().zip(stretches) {
        add_scaled(&mut member.draft.coefficients, 1.0, &change[stretch]);
    }
    Ok(())
}
