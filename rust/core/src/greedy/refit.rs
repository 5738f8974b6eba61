//! The coefficients on all rows, when the working sample holds only some of them.
//!
//! Conjugate gradients, preconditioned with each member's factor on the sample, need a few passes
//! that evaluate each atom once a row. A Gram matrix would cost a factor of the size more.

use std::ops::Range;

use super::features::Features;
use super::member::State;
use super::select::{Ridges, Selected};
use crate::Result;
use crate::linalg::{Convergence, conjugate_gradients};
use crate::passes::{NormalModel, NormalProduct, StepLosses, Summand};
use crate::problem::Problem;
use crate::runtime::simd::dot;
use crate::table::pick;

/// The most passes after the one for the gradient.
const STEPS: usize = 4;

/// A member after its last solve on the sample.
pub struct Solved {
    pub state: State,
    pub selected: Selected,
    pub ridges: Ridges,
    pub dispersion: f64,
}

impl Solved {
    /// An approximate solution of the sample's equations, which moves no constrained term.
    fn precondition(&self, features: &Features, residual: &[f64]) -> Vec<f64> {
        let Selected { terms, factor, .. } = &self.selected;
        let signs = features.monotone.signs(&self.state.draft.atoms);
        let free = |values: Vec<f64>| -> Vec<f64> {
            let each = values.into_iter().zip(terms);
            each.map(|(value, &term)| if signs[term] == 0.0 { value } else { 0.0 }).collect()
        };
        let mut solution = vec![0.0; residual.len()];
        for (solution, residual) in
            solution.chunks_mut(signs.len()).zip(residual.chunks(signs.len()))
        {
            let found = free(factor.solve(&free(pick(residual, terms))));
            terms.iter().zip(found).for_each(|(&term, value)| solution[term] = value);
        }
        solution
    }
}

/// The members as a pass reads them, each with its part of any vector.
pub fn normal_product<'a>(
    problem: &Problem,
    features: &Features,
    members: &[Solved],
    vector: impl Fn(usize) -> &'a [f64],
) -> Result<NormalProduct> {
    let model = |(k, Solved { state, .. }): (usize, &Solved)| {
        let (linear, warped) = features.encoders(&state.vectors);
        let mut vectors = state.draft.gather(&Vec::from_iter(0..state.draft.terms()));
        vectors.extend(vector(k));
        NormalModel { linear, warped, atoms: state.draft.atoms.clone(), vectors }
    };
    let sample = problem.sample()?;
    Ok(NormalProduct {
        models: members.iter().enumerate().map(model).collect(),
        units: sample.units,
        objective: members[0].state.objective,
        weight_unit: sample.weight_unit,
    })
}

/// Cuts each member's Newton step to the share that lowers its loss most. Under a link a row that is
/// predicted with certainty has no curvature, so the full step may reverse it.
fn shorten(
    problem: &Problem,
    features: &Features,
    members: &[Solved],
    stretches: &[Range<usize>],
    change: &mut [f64],
) -> Result<()> {
    let steps = normal_product(problem, features, members, |k| &change[stretches[k].clone()])?;
    let losses = problem.reduce(Summand::Steps(StepLosses(steps)))?;
    for (losses, own) in losses.chunks(StepLosses::SHARES.len()).zip(stretches) {
        let best = losses.iter().zip(StepLosses::SHARES).min_by(|a, b| a.0.total_cmp(b.0));
        let share = best.map_or(0.0, |(_, share)| share);
        change[own.clone()].iter_mut().for_each(|each| *each *= share);
    }
    Ok(())
}

/// `share` is the part of all rows that the factors were summed on.
pub fn refit(
    problem: &Problem,
    features: &Features,
    members: &mut [Solved],
    share: f64,
) -> Result<()> {
    // All members are solved as one block-diagonal system, so that they share the passes.
    let terms: Vec<Vec<usize>> =
        members.iter().map(|m| (0..m.state.draft.terms()).collect()).collect();
    let starts: Vec<Vec<f64>> =
        members.iter().zip(&terms).map(|(m, t)| m.state.draft.gather(t)).collect();
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for start in &starts {
        let first = stretches.last().map_or(0, |last| last.end);
        stretches.push(first..first + start.len());
    }
    let mut passes = 0;
    // The downhill gradient, or the product with a vector.
    let mut pass = |vector: Option<&[f64]>| {
        problem.context.report("passes", passes, 1 + STEPS);
        passes += 1;
        let own = |k: usize| vector.map_or(&[][..], |vector| &vector[stretches[k].clone()]);
        let mut sums =
            problem.reduce(Summand::Normal(normal_product(problem, features, members, own)?))?;
        for (k, member) in members.iter().enumerate() {
            let (sign, vector) =
                if vector.is_some() { (1.0, own(k)) } else { (-1.0, &starts[k][..]) };
            member.ridges.add_to(&mut sums[stretches[k].clone()], sign, &terms[k], vector);
        }
        Ok(sums)
    };
    let right = pass(None)?;
    let precondition = |residual: &[f64]| -> Vec<f64> {
        let each = members.iter().zip(&stretches);
        let solved =
            each.flat_map(|(member, own)| member.precondition(features, &residual[own.clone()]));
        solved.map(|value| value * share).collect()
    };
    // Noise alone leaves a sum of squares of one variance for each coefficient: stop well below it.
    // The last thirtieth of the gain does not repay a pass either.
    let noise = 0.3 * members[0].dispersion * right.len() as f64;
    let tolerance = noise.max(0.03 * dot(&right, &precondition(&right)));
    let convergence = Convergence { steps: STEPS, tolerance };
    let mut change = conjugate_gradients(&right, convergence, |v| pass(Some(v)), precondition)?;
    if !problem.task.loss.is_direct() && change.iter().any(|&each| each != 0.0) {
        shorten(problem, features, members, &stretches, &mut change)?;
    }
    for ((member, terms), own) in members.iter_mut().zip(&terms).zip(stretches) {
        member.state.draft.shift(terms, &change[own]);
    }
    Ok(())
}
