//! The orthogonal step of one round: refit every coefficient, and add the best candidates.
//!
//! It solves for a change in the coefficients, so the Gram matrix need only be good enough to rank
//! candidates and to precondition. A large one is summed in single precision over some of the
//! rows, and conjugate gradients on all of them make up the difference.

use super::normal::{normal_equations, normal_product};
use super::view::{Draft, View};
use crate::Result;
use crate::dictionary::Atom;
use crate::dictionary::fused::BLOCK;
use crate::linalg::{Cholesky, Convergence, conjugate_gradients};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::selection::Forward;
use crate::table::pick;

/// A Gram matrix smaller than this is cheap enough to be exact.
const EXACT_SIZE: usize = 200;
/// The rows that a larger one reads for each of its terms.
const ROWS_PER_TERM: usize = 12;
/// Below this residual variance, single precision would hide what is left.
const SINGLE_VARIANCE: f64 = 1e-3;

/// The penalties on the squared coefficients.
#[derive(Clone)]
pub struct Ridges {
    /// For the constant and each slope.
    pub fixed: Vec<f64>,
    pub atom: f64,
}

impl Ridges {
    pub fn of(&self, term: usize) -> f64 {
        self.fixed.get(term).copied().unwrap_or(self.atom)
    }

    fn penalty(&self, coefficients: &[f64]) -> f64 {
        coefficients.iter().enumerate().map(|(term, c)| self.of(term) * c * c).sum()
    }

    /// Adds `factor * diag(ridges) * vector` to `target`.
    pub fn add_to(&self, target: &mut [f64], factor: f64, vector: &[f64]) {
        for (term, (target, value)) in target.iter_mut().zip(vector).enumerate() {
            *target += factor * self.of(term) * value;
        }
    }
}

/// Which candidates a step may add.
pub struct Intake<'a> {
    pub pool: &'a [Atom],
    pub most: usize,
    /// Each must lower the mean squared error by more than this.
    pub least_gain: f64,
}

/// Returns the factor of the new terms' normal matrix, and the training risk after each addition.
pub fn select(
    context: &Context,
    draft: &mut Draft,
    view: &View,
    ridges: &Ridges,
    intake: Intake,
) -> Result<(Cholesky, Vec<f64>)> {
    let atoms = [&draft.atoms[..], intake.pool].concat();
    let (old, count) = (draft.coefficients.len(), view.blocks.len());
    let large = old + intake.pool.len() >= EXACT_SIZE;
    let sketch = (ROWS_PER_TERM * (old + intake.pool.len()) / BLOCK).max(32);
    let sketch = if large && 2 * sketch <= count { sketch } else { count };
    let single = large && view.variance() > SINGLE_VARIANCE;
    let sum = if single { normal_equations::<f32> } else { normal_equations::<f64> };
    let (gram, mut right) = sum(context, view, &atoms, sketch)?;
    ridges.add_to(&mut right, -1.0, &draft.coefficients);

    // The diagonal gets room for rounding, and for what the rows left out would have added.
    let unseen = ridges.atom.min(0.01) * (count as f64 / sketch as f64 - 1.0);
    let mut rounding = if single { 2e-6 } else { 1e-13 };
    let (forward, mut risks) = loop {
        let diagonal = |term: usize| ridges.of(term) + unseen + rounding * gram[(term, term)];
        let factor = Cholesky::ridged(gram.get(..old, ..old), diagonal)?;
        context.check()?;
        let mut forward = Forward::new(factor, gram.as_ref(), &right, |j| diagonal(old + j));
        let mut risks = Vec::new();
        while let Some((j, gain)) = forward.best() {
            if risks.len() == intake.most || gain <= intake.least_gain * view.total {
                break;
            }
            context.check()?;
            forward.take(j);
            risks.push(view.squares - forward.explained());
        }
        if forward.is_definite() || rounding > 1e-4 {
            break (forward, risks);
        }
        rounding *= if single { 4.0 } else { 100.0 };
    };
    let (chosen, factor, mut change) = forward.finish();
    draft.atoms.extend(chosen.iter().map(|&j| intake.pool[j].clone()));

    if single || sketch < count {
        let terms: Vec<usize> = (0..old).chain(chosen.iter().map(|j| old + j)).collect();
        let right = pick(&right, &terms);
        let tolerance = (0.003 * view.squares).min(0.1 * dot(&change, &right));
        let multiply = |vector: &[f64]| {
            let mut product = normal_product(context, view, &draft.atoms, vector)?;
            ridges.add_to(&mut product, 1.0, vector);
            Ok(product)
        };
        let convergence = Convergence { steps: 8, tolerance };
        change = conjugate_gradients(&right, convergence, multiply, |r| factor.solve(r))?;
    }
    draft.coefficients.resize(change.len(), 0.0);
    let before = ridges.penalty(&draft.coefficients);
    add_scaled(&mut draft.coefficients, 1.0, &change);
    // Part of each gain was in the penalty, which is known only at both ends of the round.
    let rise = (ridges.penalty(&draft.coefficients) - before) / risks.len() as f64;
    for (step, risk) in risks.iter_mut().enumerate() {
        *risk = ((*risk - rise * (step + 1) as f64) / view.total).max(0.0);
    }
    Ok((factor, risks))
}
