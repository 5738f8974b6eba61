//! The joint polish: Adam (Kingma and Ba, 2015) on all atoms and their coefficients at once, one
//! block of rows a step. The linear part stays as it is.
//!
//! The atoms are cut into teams of a fixed size. In one parallel task a team takes its step on one
//! block and evaluates itself on the next, so the threads meet only once a step, to add up the teams.

use std::ops::Range;

use faer::Mat;
use rand::seq::SliceRandom;

use super::climb::advance;
use super::draft::Draft;
use super::monotone::Monotone;
use super::rows::{RowBlock, Target};
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK};
use crate::runtime::simd::{Simd, add_scaled, dot_with};
use crate::runtime::{Context, Random};
use crate::{Result, vectorize};

/// How long Adam remembers the gradient and its square.
const DECAY: [f32; 2] = [0.9, 0.99];
/// The share of the steps over which the rate rises; it then falls to zero.
const WARM_UP: f32 = 0.1;
/// An axis with less than this share of its atom's scale has been switched off, and is dropped.
const FAINT: f32 = 0.004;
/// The atoms in a team.
const TEAM: usize = 32;
/// The steps over which Adam, started afresh in mid-course, regains its rate.
const RESTART: f32 = 32.0;

/// Adam's running moments of one vector's gradient.
struct Adam {
    mean: Vec<f32>,
    square: Vec<f32>,
    steps: i32,
}

impl Adam {
    fn new(size: usize) -> Self {
        Self { mean: vec![0.0; size], square: vec![0.0; size], steps: 0 }
    }

    /// Replaces the gradient with the step that it calls for.
    #[inline(always)]
    fn direct(&mut self, gradient: &mut [f32]) {
        self.steps += 1;
        let [fast, slow] = DECAY;
        let unbias = (1.0 - slow.powi(self.steps)).sqrt() / (1.0 - fast.powi(self.steps));
        let state = self.mean.iter_mut().zip(&mut self.square);
        for (gradient, (mean, square)) in gradient.iter_mut().zip(state) {
            *mean = fast * *mean + (1.0 - fast) * *gradient;
            *square = slow * *square + (1.0 - slow) * *gradient * *gradient + 1e-24;
            *gradient = unbias * *mean / square.sqrt();
        }
    }
}

/// What a polish minimises, and how it proceeds.
pub struct Polish<'a> {
    pub rows: &'a [RowBlock],
    pub target: &'a Target<'a>,
    pub monotone: &'a Monotone,
    pub steps: usize,
    /// The part of a whole polish, from zero to one, that these steps are.
    pub course: Range<f32>,
    /// The greatest step of an axis, in natural units, and that of a coefficient as a share of it.
    pub rate: f32,
    pub coefficient_rate: f32,
    /// The penalty on the squared coefficients, over all rows.
    pub ridge: f32,
    /// The weight of a penalty that grows as the log of each scale. It widens atoms that the
    /// rows do not hold narrow, and switches idle axes off.
    pub smoothing: f32,
}

/// Some atoms and their coefficients, atom after atom, with all that their steps need.
struct Team<'a> {
    atoms: &'a mut [Atom],
    coefficients: Vec<f32>,
    /// Downhill, for each axis of each atom.
    by_axis: Vec<[f32; 2]>,
    by_coefficient: Vec<f32>,
    axis_moments: Adam,
    coefficient_moments: Adam,
    /// The atoms on the current block, and their sum for each output.
    values: Mat<f32>,
    sums: Mat<f32>,
}

impl<'a> Team<'a> {
    fn all(draft: &'a mut Draft) -> Vec<Self> {
        let (fixed, outputs) = (draft.fixed(), draft.outputs());
        let Draft { atoms, coefficients } = draft;
        let team = |(k, atoms): (usize, &'a mut [Atom])| {
            let rows = coefficients.subrows(fixed + k * TEAM, atoms.len()).row_iter();
            let axes = atoms.iter().map(|atom| atom.axes.len()).sum();
            Self {
                coefficients: rows.flat_map(|row| row.iter().map(|&c| c as f32)).collect(),
                by_axis: vec![[0.0; 2]; axes],
                by_coefficient: vec![0.0; atoms.len() * outputs],
                axis_moments: Adam::new(2 * axes),
                coefficient_moments: Adam::new(atoms.len() * outputs),
                values: Mat::zeros(BLOCK, atoms.len()),
                sums: Mat::zeros(BLOCK, outputs),
                atoms,
            }
        };
        atoms.chunks_mut(TEAM).enumerate().map(team).collect()
    }

    #[inline(always)]
    fn evaluate<S: Simd>(&mut self, simd: S, z: &Mat<f32>) {
        let outputs = self.sums.ncols();
        (0..outputs).for_each(|output| self.sums.col_as_slice_mut(output).fill(0.0));
        for (j, atom) in self.atoms.iter().enumerate() {
            let values = &mut self.values.col_as_slice_mut(j)[..z.nrows()];
            fused::evaluate(simd, atom, z, values);
            for output in 0..outputs {
                let sums = &mut self.sums.col_as_slice_mut(output)[..z.nrows()];
                fused::add_multiple(simd, sums, self.coefficients[j * outputs + output], values);
            }
        }
    }
}

/// What the teams need for one step.
struct Step<'a> {
    z: &'a Mat<f32>,
    /// Weighted, with a column for each output.
    residuals: Mat<f32>,
    /// The share of the greatest rate.
    share: f32,
}

impl Polish<'_> {
    /// The residuals on block `b`, where the teams have been evaluated and the linear part is `sums`.
    fn residuals(&self, teams: &[Team], b: usize, mut sums: Mat<f32>) -> Mat<f32> {
        for (team, k) in
            teams.iter().flat_map(|team| (0..team.sums.ncols()).map(move |k| (team, k)))
        {
            add_scaled(sums.col_as_slice_mut(k), 1.0, team.sums.col_as_slice(k));
        }
        let (y, weights) = self.target.block(b);
        let objective = &self.target.objective;
        vectorize!(_ => objective.differentiate(y, weights, &mut sums, &mut [0.0; BLOCK]));
        sums
    }

    /// Sets the gradients of one block's share of the objective.
    #[inline(always)]
    fn gradient<S: Simd>(&self, simd: S, team: &mut Team, Step { z, residuals, .. }: &Step) {
        let (outputs, share) = (residuals.ncols(), 1.0 / self.rows.len() as f32);
        let mut by_axis = &mut team.by_axis[..];
        let factors = &mut [0.0; BLOCK][..z.nrows()];
        for (j, atom) in team.atoms.iter().enumerate() {
            let values = team.values.col_as_slice_mut(j);
            factors.fill(0.0);
            for output in 0..outputs {
                let (at, residuals) = (j * outputs + output, residuals.col_as_slice(output));
                let coefficient = team.coefficients[at];
                team.by_coefficient[at] =
                    dot_with(simd, residuals, values) as f32 - share * self.ridge * coefficient;
                fused::add_multiple(simd, factors, coefficient, residuals);
            }
            let slots = by_axis.split_off_mut(..atom.axes.len()).expect("each axis has a slot");
            for (slot, axis) in slots.iter_mut().zip(&atom.axes) {
                *slot = [0.0, -share * self.smoothing * atom.family.roughness_slope(axis.scale)];
            }
            fused::chain(simd, atom.family, factors, values);
            fused::differentiate(simd, atom, z, values, slots);
        }
    }

    /// Moves along the gradients as Adam directs. `typical` is a coefficient's size.
    #[inline(always)]
    fn advance(&self, team: &mut Team, share: f32, typical: f32) {
        team.axis_moments.direct(team.by_axis.as_flattened_mut());
        team.coefficient_moments.direct(&mut team.by_coefficient);
        for (coefficient, step) in team.coefficients.iter_mut().zip(&team.by_coefficient) {
            *coefficient +=
                share * self.rate * self.coefficient_rate * step * (typical + coefficient.abs());
        }
        let mut at = 0;
        for (j, atom) in team.atoms.iter_mut().enumerate() {
            advance(atom, &team.by_axis[at..], share * self.rate, self.monotone);
            at += atom.axes.len();
            let first = &mut team.coefficients[j * team.sums.ncols()];
            if *first * self.monotone.sign(atom) < 0.0 {
                *first = 0.0;
            }
        }
    }

    /// The share of the greatest rate that a step takes.
    fn share(&self, step: usize) -> f32 {
        let (Range { start, end }, middle) = (self.course.clone(), step as f32 + 0.5);
        let done = start + (end - start) * middle / self.steps as f32;
        let regained = if start > 0.0 { (middle / RESTART).min(1.0) } else { 1.0 };
        regained * (done / WARM_UP).min(1.0 - done)
    }

    pub fn run(&self, context: &Context, draft: &mut Draft, random: &mut Random) -> Result<()> {
        let offsets =
            |run: &[RowBlock]| Ok(Vec::from_iter(run.iter().map(|b| draft.linear_values(b))));
        let offsets =
            Vec::from_iter(context.map(self.rows.chunks(64), offsets)?.into_iter().flatten());
        let (fixed, outputs) = (draft.fixed(), draft.outputs());
        let sizes = draft.coefficients.get(fixed.., ..);
        let typical = (sizes.norm_l1() / (sizes.nrows() * outputs) as f64) as f32;
        let mut teams = Team::all(draft);
        let per_task = teams.len().div_ceil(context.threads());
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        let mut pending: Option<Step> = None;
        for step in 0..=self.steps {
            if step % order.len() == 0 {
                order.shuffle(random);
            }
            let b = order[step % order.len()];
            let z = &self.rows[b].z;
            context.map(teams.chunks_mut(per_task), |teams| {
                vectorize!(simd => for team in teams {
                    if let Some(step) = &pending {
                        self.gradient(simd, team, step);
                        self.advance(team, step.share, typical);
                    }
                    team.evaluate(simd, z);
                });
                Ok(())
            })?;
            let residuals = self.residuals(&teams, b, offsets[b].clone());
            pending = Some(Step { z, residuals, share: self.share(step) });
        }
        let polished: Vec<f32> = teams.into_iter().flat_map(|team| team.coefficients).collect();
        for (at, coefficient) in polished.into_iter().enumerate() {
            draft.coefficients[(fixed + at / outputs, at % outputs)] = coefficient.into();
        }
        for atom in draft.atoms.iter_mut().filter(|atom| atom.family.sheds_axes()) {
            let faint = FAINT * atom.steepest().min(1.0);
            atom.axes.retain(|axis| axis.scale.abs() >= faint);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::greedy::twins::{Example, axis_derivative};
    use crate::objective::Loss;

    #[test]
    fn the_gradient_matches_finite_differences() {
        for loss in [Loss::Squared, Loss::Tweedie(1.5), Loss::Logistic, Loss::Softmax(3)] {
            let example = Example::new(1, TEAM + 2, loss);
            let (start, outputs) = (&example.draft, loss.outputs());
            let polish = Polish {
                rows: &example.rows,
                target: &example.target(),
                monotone: &Monotone::default(),
                steps: 0,
                course: 0.0..1.0,
                rate: 0.0,
                coefficient_rate: 0.0,
                ridge: 3.0,
                smoothing: 0.0,
            };
            let (mut draft, z) = (start.clone(), &example.rows[0].z);
            let mut teams = Team::all(&mut draft);
            vectorize!(simd => teams.iter_mut().for_each(|team| team.evaluate(simd, z)));
            let residuals = polish.residuals(&teams, 0, start.linear_values(&example.rows[0]));
            let step = &Step { z, residuals, share: 0.0 };
            vectorize!(simd => teams.iter_mut().for_each(|team| polish.gradient(simd, team, step)));
            let close = |found: f32, slope: f64| (f64::from(found) + 0.5 * slope).abs() < 2e-3;

            for (at, &found) in teams.iter().flat_map(|team| &team.by_coefficient).enumerate() {
                let term = start.fixed() + at / outputs;
                let moved = |step: f64| {
                    let mut draft = start.clone();
                    draft.coefficients[(term, at % outputs)] += step;
                    example.loss(&draft) + 3.0 * draft.square(term)
                };
                assert!(close(found, (moved(1e-4) - moved(-1e-4)) / 2e-4), "{loss:?}");
            }
            for (at, &found) in
                teams.iter().flat_map(|team| team.by_axis.as_flattened()).enumerate()
            {
                let with = |atom| {
                    let mut draft = start.clone();
                    draft.atoms[at / 4] = atom;
                    example.loss(&draft)
                };
                let slope = axis_derivative(&start.atoms[at / 4], at / 2 % 2, at % 2, with);
                assert!(close(found, slope), "{loss:?}");
            }
        }
    }
}
