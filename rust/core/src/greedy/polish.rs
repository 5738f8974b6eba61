//! The joint polish: Adam (Kingma and Ba, 2015) on all atoms and their coefficients at once, one
//! block of rows a step. The linear part stays as it is.

use faer::Mat;
use rand::seq::SliceRandom;

use super::climb::advance;
use super::draft::Draft;
use super::monotone::Monotone;
use super::rows::{RowBlock, Target};
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK};
use crate::runtime::simd::{Simd, dot_with};
use crate::runtime::{Context, Random};
use crate::{Result, vectorize};

/// How long Adam remembers the gradient and its square.
const DECAY: [f32; 2] = [0.9, 0.99];
/// The share of the steps over which the rate rises; it then falls to zero.
const WARM_UP: f32 = 0.1;
/// An axis with less than this share of its atom's scale has been switched off, and is dropped.
const FAINT: f32 = 0.004;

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
    /// The greatest step of an axis, in natural units, and that of a coefficient.
    pub rate: f32,
    pub coefficient_rate: f32,
    /// The penalty on the squared coefficients, over all rows.
    pub ridge: f32,
    /// The weight of a penalty that grows as the log of each scale. It widens atoms that the
    /// rows do not hold narrow, and switches idle axes off.
    pub smoothing: f32,
}

/// The atoms and their coefficients, atom after atom, with room for their gradients.
struct Parameters<'a> {
    atoms: &'a mut [Atom],
    coefficients: Vec<f32>,
    /// Downhill, for each axis of each atom.
    by_axis: Vec<[f32; 2]>,
    by_coefficient: Vec<f32>,
    /// The atoms on the current block.
    values: Mat<f32>,
}

impl<'a> Parameters<'a> {
    fn new(draft: &'a mut Draft) -> Self {
        let rows = draft.coefficients.get(draft.fixed().., ..).row_iter();
        let coefficients: Vec<f32> = rows.flat_map(|row| row.iter().map(|&c| c as f32)).collect();
        Self {
            by_axis: vec![[0.0; 2]; draft.atoms.iter().map(|atom| atom.axes.len()).sum()],
            by_coefficient: vec![0.0; coefficients.len()],
            values: Mat::zeros(BLOCK, draft.atoms.len()),
            atoms: &mut draft.atoms,
            coefficients,
        }
    }
}

impl Polish<'_> {
    /// Sets the gradients of block `b`'s share of the objective. `sums` holds the linear part there.
    #[inline(always)]
    fn gradient<S: Simd>(&self, simd: S, model: &mut Parameters, b: usize, sums: &mut Mat<f32>) {
        let (z, outputs) = (&self.rows[b].z, sums.ncols());
        let terms = || model.atoms.iter().zip(model.coefficients.chunks_exact(outputs)).enumerate();
        for (j, (atom, coefficients)) in terms() {
            let values = model.values.col_as_slice_mut(j);
            fused::evaluate(simd, atom, z, values);
            for (output, &coefficient) in coefficients.iter().enumerate() {
                fused::add_multiple(simd, sums.col_as_slice_mut(output), coefficient, values);
            }
        }
        let (y, weights) = self.target.block(b);
        self.target.objective.differentiate(y, weights, sums, &mut [0.0; BLOCK]);
        let residuals = &*sums;

        let share = 1.0 / self.rows.len() as f32;
        let mut by_axis = &mut model.by_axis[..];
        let factors = &mut [0.0; BLOCK][..z.nrows()];
        for (j, (atom, coefficients)) in terms() {
            let values = model.values.col_as_slice_mut(j);
            factors.fill(0.0);
            for (output, &coefficient) in coefficients.iter().enumerate() {
                let residuals = residuals.col_as_slice(output);
                model.by_coefficient[j * outputs + output] =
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

    /// Moves along the gradients, once Adam has directed them. `typical` is a coefficient's size.
    #[inline(always)]
    fn advance(&self, model: &mut Parameters, share: f32, typical: f32) {
        let outputs = model.coefficients.len() / model.atoms.len();
        let coefficients = model.coefficients.iter_mut().zip(&model.by_coefficient);
        for (coefficient, step) in coefficients {
            *coefficient += share * self.coefficient_rate * step * (typical + coefficient.abs());
        }
        let mut at = 0;
        for (j, atom) in model.atoms.iter_mut().enumerate() {
            advance(atom, &model.by_axis[at..], share * self.rate, self.monotone);
            at += atom.axes.len();
            let first = &mut model.coefficients[j * outputs];
            if *first * self.monotone.sign(atom) < 0.0 {
                *first = 0.0;
            }
        }
    }

    pub fn run(&self, context: &Context, draft: &mut Draft, random: &mut Random) -> Result<()> {
        let offsets: Vec<_> = self.rows.iter().map(|block| draft.linear_values(block)).collect();
        let (fixed, outputs) = (draft.fixed(), draft.outputs());
        let mut model = Parameters::new(draft);
        let count = model.coefficients.len();
        let typical = model.coefficients.iter().map(|c| c.abs()).sum::<f32>() / count as f32;
        let (mut axes, mut coefficients) = (Adam::new(2 * model.by_axis.len()), Adam::new(count));
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        for step in 0..self.steps {
            context.check()?;
            if step % order.len() == 0 {
                order.shuffle(random);
            }
            let b = order[step % order.len()];
            let done = (step as f32 + 0.5) / self.steps as f32;
            vectorize!(simd => {
                self.gradient(simd, &mut model, b, &mut offsets[b].clone());
                axes.direct(model.by_axis.as_flattened_mut());
                coefficients.direct(&mut model.by_coefficient);
                self.advance(&mut model, (done / WARM_UP).min(1.0 - done), typical);
            });
        }
        for atom in model.atoms.iter_mut().filter(|atom| atom.family.sheds_axes()) {
            let faint = FAINT * atom.steepest().min(1.0);
            atom.axes.retain(|axis| axis.scale.abs() >= faint);
        }
        let polished = model.coefficients;
        for (at, coefficient) in polished.into_iter().enumerate() {
            draft.coefficients[(fixed + at / outputs, at % outputs)] = coefficient.into();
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
            let example = Example::new(1, 6, loss);
            let (start, outputs) = (&example.draft, loss.outputs());
            let polish = Polish {
                rows: &example.rows,
                target: &example.target(),
                monotone: &Monotone::default(),
                steps: 0,
                rate: 0.0,
                coefficient_rate: 0.0,
                ridge: 3.0,
                smoothing: 0.0,
            };
            let (mut draft, mut sums) = (start.clone(), start.linear_values(&example.rows[0]));
            let mut model = Parameters::new(&mut draft);
            vectorize!(simd => polish.gradient(simd, &mut model, 0, &mut sums));
            let close = |found: f32, slope: f64| (f64::from(found) + 0.5 * slope).abs() < 2e-3;

            for (at, &found) in model.by_coefficient.iter().enumerate() {
                let term = start.fixed() + at / outputs;
                let moved = |step: f64| {
                    let mut draft = start.clone();
                    draft.coefficients[(term, at % outputs)] += step;
                    example.loss(&draft) + 3.0 * draft.square(term)
                };
                assert!(close(found, (moved(1e-4) - moved(-1e-4)) / 2e-4), "{loss:?}");
            }
            for (at, &found) in model.by_axis.as_flattened().iter().enumerate() {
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
