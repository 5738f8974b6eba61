//! The orthogonal step of one round: a Newton step in the coefficients that adds the best candidates.
//!
//! It solves for a change in the coefficients, so the Gram matrix need only be good enough to rank
//! candidates and to precondition. A large one is summed in single precision over some of the
//! rows, and conjugate gradients on all of them make up the difference.

use faer::Mat;

use super::draft::Draft;
use super::monotone::{Monotone, within_signs};
use super::normal::Normal;
use super::rows::RowBlock;
use super::view::View;
use crate::Result;
use crate::dictionary::Atom;
use crate::dictionary::fused::BLOCK;
use crate::linalg::{Cholesky, Convergence, conjugate_gradients};
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::selection::Forward;
use crate::table::pick;

/// A Gram matrix smaller than this is cheap enough to be exact.
const EXACT_SIZE: usize = 200;
/// The rows that a larger one reads for each of its terms, and the least blocks.
const ROWS_PER_TERM: usize = 12;
const LEAST_BLOCKS: usize = 32;
/// Below this dispersion, single precision would hide what is left.
const SINGLE_DISPERSION: f64 = 1e-3;
/// More slopes than this have no Gram matrix, whose cost is quadratic. They take steps of their own.
const MOST_SLOPES: usize = 512;
const SLOPE_STEPS: usize = 12;

/// Which candidates a step may add.
#[derive(Default)]
pub struct Intake {
    pub pool: Vec<Atom>,
    pub most: usize,
    /// Each must lower the risk by more than this.
    pub least_gain: f64,
}

/// What a step did.
pub struct Selected {
    /// The terms that moved, and the factor of their normal matrix.
    pub terms: Vec<usize>,
    pub factor: Cholesky,
    /// The training risk after each addition, by the quadratic model.
    pub risks: Vec<f64>,
}

pub struct Select<'a> {
    pub context: &'a Context<'a>,
    pub rows: &'a [RowBlock],
    pub view: &'a View,
    pub monotone: &'a Monotone,
    pub ridges: &'a Ridges,
    /// The slopes of the levels' effects, which come last and always move.
    pub effects: usize,
}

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

    pub fn penalty(&self, draft: &Draft) -> f64 {
        (0..draft.terms()).map(|term| self.of(term) * draft.square(term)).sum()
    }

    /// Adds `factor * diag(ridges) * vector` to `target`. Both hold `terms` for each output.
    pub fn add_to(&self, target: &mut [f64], factor: f64, terms: &[usize], vector: &[f64]) {
        for ((target, value), &term) in target.iter_mut().zip(vector).zip(terms.iter().cycle()) {
            *target += factor * self.of(term) * value;
        }
    }
}

impl Select<'_> {
    fn normal<'a>(&'a self, first_slope: usize, atoms: &'a [Atom]) -> Normal<'a> {
        Normal { context: self.context, rows: self.rows, view: self.view, first_slope, atoms }
    }

    /// Whether the slopes are too many for [`Self::run`], and need [`Self::move_slopes`].
    pub fn is_wide(&self) -> bool {
        self.rows[0].linear.ncols() > MOST_SLOPES
    }

    /// Solves the normal equations of `terms` by conjugate gradients.
    fn iterate(
        &self,
        (normal, terms): (Normal, &[usize]),
        right: &[f64],
        convergence: Convergence,
        precondition: impl FnMut(&[f64]) -> Vec<f64>,
    ) -> Result<Vec<f64>> {
        let multiply = |vector: &[f64]| {
            let mut product = normal.product(vector)?;
            self.ridges.add_to(&mut product, 1.0, terms, vector);
            Ok(product)
        };
        conjugate_gradients(right, convergence, multiply, precondition)
    }

    /// Moves the constant and the slopes alone, in time that is linear in their number.
    pub fn move_slopes(&self, draft: &mut Draft) -> Result<()> {
        let (normal, terms) = (self.normal(0, &[]), Vec::from_iter(0..draft.fixed()));
        let mut right = normal.equations::<f32>(0)?.1;
        self.ridges.add_to(&mut right, -1.0, &terms, &draft.gather(&terms));
        // The features have unit scale.
        let precondition = |residual: &[f64]| -> Vec<f64> {
            let each = residual.iter().zip(terms.iter().cycle());
            each.map(|(r, &term)| r / (self.view.curvature + self.ridges.of(term))).collect()
        };
        let convergence = Convergence { steps: SLOPE_STEPS, tolerance: 1e-4 * self.view.loss };
        draft.shift(&terms, &self.iterate((normal, &terms), &right, convergence, precondition)?);
        self.monotone.enforce(draft);
        Ok(())
    }

    /// Forward selection from the equations of `terms`, of which the last are the pool's. `diagonal`
    /// is the least share of each entry that rounding calls for, and what to add to all.
    fn forward(
        &self,
        (gram, right): (&Mat<f64>, &[f64]),
        terms: &[usize],
        intake: &Intake,
        (mut rounding, added): (f64, f64),
    ) -> Result<(Forward, Vec<f64>)> {
        let old = terms.len() - intake.pool.len();
        let signs: Vec<f64> =
            intake.pool.iter().map(|atom| self.monotone.sign(atom).into()).collect();
        loop {
            let diagonal = |j: usize| self.ridges.of(terms[j]) + added + rounding * gram[(j, j)];
            let factor = Cholesky::ridged_tiled(self.context, gram.get(..old, ..old), diagonal)?;
            let mut forward =
                Forward::new(self.context, factor, gram.as_ref(), right, |j| diagonal(old + j))?;
            let mut explained = Vec::new();
            while let Some((j, gain)) = forward.best_with_signs(&signs) {
                self.context.check()?;
                if explained.len() == intake.most || gain <= intake.least_gain * self.view.total {
                    break;
                }
                forward.take(j);
                explained.push(forward.explained());
            }
            if forward.is_definite() || rounding > 1e-4 {
                return Ok((forward, explained));
            }
            rounding *= if rounding > 1e-6 { 4.0 } else { 100.0 };
        }
    }

    /// Moves the constant, the slopes and the `latest` atoms, and adds candidates.
    pub fn run(&self, draft: &mut Draft, latest: usize, intake: Intake) -> Result<Selected> {
        let (view, fixed, count) = (self.view, draft.fixed(), self.rows.len());
        let first_slope = if self.is_wide() { fixed - 1 - self.effects } else { 0 };
        let first_atom = draft.atoms.len().saturating_sub(latest);
        let mut terms: Vec<usize> = [0].into_iter().chain(1 + first_slope..fixed).collect();
        terms.extend(fixed + first_atom..draft.terms() + intake.pool.len());
        let (size, old) = (terms.len(), terms.len() - intake.pool.len());

        let (large, free) = (size >= EXACT_SIZE, self.monotone.is_free());
        let enough = (ROWS_PER_TERM * size / BLOCK).max(LEAST_BLOCKS);
        let gram_blocks = if large && free && 2 * enough <= count { enough } else { count };
        let single = large && view.dispersion > SINGLE_DISPERSION;
        let atoms = [&draft.atoms[first_atom..], &intake.pool].concat();
        let sum = if single { Normal::equations::<f32> } else { Normal::equations::<f64> };
        let (gram, mut right) = sum(&self.normal(first_slope, &atoms), gram_blocks)?;
        self.ridges.add_to(&mut right, -1.0, &terms, &draft.gather(&terms));

        // The diagonal gets room for rounding, and for what the rows left out would have added.
        let unseen = self.ridges.atom.min(0.01) * (count as f64 / gram_blocks as f64 - 1.0);
        let rounding = if single { 2e-6 } else { 1e-13 };
        let (forward, explained) =
            self.forward((&gram, &right), &terms, &intake, (rounding, unseen))?;
        let (chosen, factor, mut change) = forward.finish();
        draft.extend(chosen.iter().map(|&j| intake.pool[j].clone()));
        let kept: Vec<usize> = (0..old).chain(chosen.iter().map(|j| old + j)).collect();
        let right: Vec<f64> = right.chunks(size).flat_map(|right| pick(right, &kept)).collect();
        terms.truncate(kept.len());

        if !free {
            let signs = pick(&self.monotone.signs(&draft.atoms), &terms);
            change = within_signs(&factor, &change, &draft.gather(&terms), &signs)?;
        } else if single || gram_blocks < count {
            let tolerance =
                (0.003 * view.dispersion * view.curvature).min(0.1 * dot(&change, &right));
            let normal = self.normal(first_slope, &draft.atoms[first_atom..]);
            let solve = |r: &[f64]| r.chunks(terms.len()).flat_map(|r| factor.solve(r)).collect();
            let convergence = Convergence { steps: 8, tolerance };
            change = self.iterate((normal, &terms), &right, convergence, solve)?;
        }
        let before = self.ridges.penalty(draft);
        draft.shift(&terms, &change);
        self.monotone.enforce(draft);
        // Part of each gain was in the penalty, which is known only at both ends of the round.
        let rise = (self.ridges.penalty(draft) - before) / explained.len() as f64;
        let risk = |(gain, step): (&f64, u32)| {
            ((view.loss - gain - rise * f64::from(step)) / view.total).max(0.0)
        };
        Ok(Selected { terms, factor, risks: explained.iter().zip(1..).map(risk).collect() })
    }
}
