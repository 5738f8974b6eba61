//! The joint polish: Adam (Kingma and Ba, 2015) on all atoms and their coefficients at once, one
//! block of rows a step. The linear part stays as it is.

use faer::Mat;
use rand::seq::SliceRandom;

use super::climb::advance;
use super::view::{Draft, View};
use crate::Result;
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK};
use crate::passes::Loss;
use crate::runtime::simd::{Simd, dot_with};
use crate::runtime::{Context, Random};
use crate::vectorize;

/// How long Adam remembers the gradient and its square.
const DECAY: [f32; 2] = [0.9, 0.99];
/// The share of the steps over which the rate rises; it then falls to zero.
const WARM_UP: f32 = 0.1;
/// Coefficients start at their least-squares values, and move more slowly than atoms.
const COEFFICIENT_RATE: f32 = 0.4;

/// An axis with less than this share of its atom's scale has been switched off, and is dropped.
const FAINT: f32 = 0.004;

/// Each atom has a pair of slots for each axis, and then one pair for its coefficient.
struct Adam {
    gradient: Vec<[f32; 2]>,
    mean: Vec<[f32; 2]>,
    square: Vec<[f32; 2]>,
    /// The design of the current block.
    values: Mat<f32>,
    steps: i32,
}

impl Adam {
    /// Replaces the gradient with the step that it calls for.
    #[inline(always)]
    fn direct(&mut self) {
        self.steps += 1;
        let [fast, slow] = DECAY;
        let unbias = (1.0 - slow.powi(self.steps)).sqrt() / (1.0 - fast.powi(self.steps));
        let state = self.mean.as_flattened_mut().iter_mut().zip(self.square.as_flattened_mut());
        for (gradient, (mean, square)) in self.gradient.as_flattened_mut().iter_mut().zip(state) {
            *mean = fast * *mean + (1.0 - fast) * *gradient;
            *square = slow * *square + (1.0 - slow) * *gradient * *gradient + 1e-24;
            *gradient = unbias * *mean / square.sqrt();
        }
    }
}

/// How a polish proceeds.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub steps: usize,
    /// The greatest step, in natural units.
    pub rate: f32,
    /// The penalty on the squared coefficients, over all rows.
    pub ridge: f32,
    pub loss: Loss,
    /// The weight of a penalty that grows as the log of each scale. It widens atoms that the
    /// rows do not hold narrow, and switches idle axes off.
    pub smoothing: f32,
}

struct Polish<'a> {
    atoms: &'a mut [Atom],
    coefficients: Vec<f32>,
    /// The mean size of a coefficient.
    typical: f32,
    adam: Adam,
}

impl Polish<'_> {
    /// One step on block `b`, where the rest of the model predicts `offset`.
    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        simd: S,
        view: &View,
        b: usize,
        offset: &[f32],
        schedule: Schedule,
    ) {
        let (block, adam) = (&view.blocks[b], &mut self.adam);
        let mut pull = [0.0; BLOCK];
        let pull = &mut pull[..block.rows()];
        pull.copy_from_slice(offset);
        for (j, (atom, &coefficient)) in self.atoms.iter().zip(&self.coefficients).enumerate() {
            let values = adam.values.col_as_slice_mut(j);
            fused::evaluate(simd, atom, &block.z, values);
            pull.iter_mut().zip(values).for_each(|(sum, value)| *sum += coefficient * *value);
        }
        for (pull, (&y, weight)) in pull.iter_mut().zip(block.y.iter().zip(view.weights_of(b))) {
            *pull = weight * schedule.loss.pull(y, *pull);
        }
        let share = block.rows() as f32 / view.weights.len() as f32;
        let (ridge, smooth) = (schedule.ridge * share, schedule.smoothing * share);

        adam.gradient.fill([0.0; 2]);
        let mut at = 0;
        for (j, (atom, &coefficient)) in self.atoms.iter().zip(&self.coefficients).enumerate() {
            let values = adam.values.col_as_slice_mut(j);
            let slots = &mut adam.gradient[at..=at + atom.axes.len()];
            slots[atom.axes.len()][0] = dot_with(simd, pull, values) as f32 - ridge * coefficient;
            fused::chain(simd, atom.family, pull, values);
            fused::differentiate(simd, atom, &block.z, values, slots);
            for (slot, axis) in slots.iter_mut().zip(&atom.axes) {
                *slot = [
                    slot[0] * coefficient,
                    slot[1] * coefficient - smooth * axis.scale / (0.25 + axis.scale * axis.scale),
                ];
            }
            at += slots.len();
        }
        adam.direct();
        let mut at = 0;
        for (atom, coefficient) in self.atoms.iter_mut().zip(&mut self.coefficients) {
            advance(atom, &adam.gradient[at..], schedule.rate);
            at += atom.axes.len() + 1;
            *coefficient += schedule.rate
                * COEFFICIENT_RATE
                * adam.gradient[at - 1][0]
                * (self.typical + coefficient.abs());
        }
    }
}

pub fn polish(
    context: &Context,
    model: &mut Draft,
    view: &View,
    schedule: Schedule,
    random: &mut Random,
) -> Result<()> {
    let fixed = model.fixed();
    let offsets: Vec<Vec<f32>> =
        view.blocks.iter().map(|block| model.linear_values(block)).collect();
    let coefficients: Vec<f32> = model.coefficients[fixed..].iter().map(|&c| c as f32).collect();
    let slots = vec![[0.0; 2]; model.atoms.iter().map(|atom| atom.axes.len() + 1).sum()];
    let mut polish = Polish {
        typical: coefficients.iter().map(|c| c.abs()).sum::<f32>() / coefficients.len() as f32,
        adam: Adam {
            gradient: slots.clone(),
            mean: slots.clone(),
            square: slots,
            values: Mat::zeros(BLOCK, coefficients.len()),
            steps: 0,
        },
        atoms: &mut model.atoms,
        coefficients,
    };
    let mut order: Vec<usize> = (0..view.blocks.len()).collect();
    for step in 0..schedule.steps {
        context.check()?;
        if step % order.len() == 0 {
            order.shuffle(random);
        }
        let b = order[step % order.len()];
        let done = (step as f32 + 0.5) / schedule.steps as f32;
        let rate = schedule.rate * (done / WARM_UP).min(1.0 - done);
        vectorize!(simd => polish.step(simd, view, b, &offsets[b], Schedule { rate, ..schedule }));
    }
    for atom in polish.atoms.iter_mut() {
        let faint = FAINT * atom.steepest().min(1.0);
        atom.axes.retain(|axis| axis.scale.abs() >= faint);
    }
    let polished = polish.coefficients.into_iter().map(f64::from);
    model.coefficients.splice(fixed.., polished);
    Ok(())
}
