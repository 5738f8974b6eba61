//! The Gauss-Newton step of all coordinates, by sweeps over the linearised model.

use faer::Mat;

use super::{Categories, Coordinate, Slot, Vectors};
use crate::dictionary::fused::{self, BLOCK};
use crate::greedy::draft::Draft;
use crate::greedy::rows::RowBlock;
use crate::greedy::tuning::Tuning;
use crate::greedy::view::{View, ViewBlock};
use crate::runtime::Context;
use crate::{Result, vectorize};

/// Where the model is not linear in a coordinate, one step moves it by at most this much.
const TRUST: f32 = 1.5;

/// For each of `slots`, the derivative of each output in it, on one block.
fn derivatives(draft: &Draft, slots: &[Slot], block: &RowBlock) -> Vec<Mat<f32>> {
    let slope =
        |slot: &Slot, output| slot.slope.map_or(0.0, |k| draft.coefficients[(1 + k, output)]);
    let linear =
        |slot| Mat::from_fn(block.rows(), draft.outputs(), |_, output| slope(slot, output) as f32);
    let mut found: Vec<Mat<f32>> = slots.iter().map(linear).collect();
    let place = |feature: u32| slots.binary_search_by_key(&(feature as usize), |s| s.feature).ok();
    let mut chained = [0.0; BLOCK];
    vectorize!(simd => for (j, atom) in draft.atoms.iter().enumerate() {
        if atom.axes.iter().all(|axis| (axis.feature as usize) < slots[0].feature) {
            continue;
        }
        fused::evaluate(simd, atom, &block.z, &mut chained);
        fused::chain(simd, atom.family, &[1.0; BLOCK], &mut chained);
        for axis in &atom.axes {
            let Some(place) = place(axis.feature) else { continue };
            for output in 0..draft.outputs() {
                let coefficient = draft.coefficients[(draft.fixed() + j, output)];
                let out = found[place].col_as_slice_mut(output);
                fused::add_feature_slope(simd, (atom.family, axis), coefficient, &block.z, &chained, out);
            }
        }
    });
    found
}

/// One block of the linearised model. The residuals follow the coordinates as those move.
struct Linearised {
    view: ViewBlock,
    /// For each coordinate, its derivatives and its value on each row.
    derivatives: Vec<Mat<f32>>,
    values: Vec<Vec<f32>>,
}

impl Coordinate {
    /// The posterior given all the others. `place` is its own among the linearised ones.
    fn condition(&mut self, blocks: &[Linearised], place: usize, levels: &[u32], dispersion: f64) {
        let mut sums = vec![(dispersion, 0.0); self.means.len()];
        for (block, levels) in blocks.iter().zip(levels.chunks(BLOCK)) {
            let (derivatives, ViewBlock { residuals, weights, .. }) =
                (&block.derivatives[place], &block.view);
            for output in 0..derivatives.ncols() {
                let slopes = derivatives.col_as_slice(output).iter().zip(&block.values[place]);
                let rows = residuals.col_as_slice(output).iter().zip(weights).zip(levels);
                for ((slope, value), ((residual, weight), &level)) in slopes.zip(rows) {
                    let (curvature, sum) = &mut sums[level as usize];
                    *curvature += f64::from(weight * slope * slope);
                    *sum += f64::from(slope * (residual + weight * slope * value));
                }
            }
        }
        for (level, (curvature, sum)) in sums.into_iter().enumerate() {
            self.means[level] = (sum / curvature) as f32;
            self.deviations[level] = (dispersion / curvature).sqrt() as f32;
        }
    }

    /// Puts the means in the linearised model.
    fn apply(&self, blocks: &mut [Linearised], place: usize, levels: &[u32]) {
        for (block, levels) in blocks.iter_mut().zip(levels.chunks(BLOCK)) {
            let mut changes = [0.0; BLOCK];
            for (i, (value, &level)) in block.values[place].iter_mut().zip(levels).enumerate() {
                changes[i] = block.view.weights[i] * (self.means[level as usize] - *value);
                *value = self.means[level as usize];
            }
            for output in 0..block.view.residuals.ncols() {
                let slopes = block.derivatives[place].col_as_slice(output).iter().zip(&changes);
                let residuals = block.view.residuals.col_as_slice_mut(output).iter_mut();
                residuals.zip(slopes).for_each(|(residual, (a, b))| *residual -= a * b);
            }
        }
    }
}

/// What a step of the coordinates reads.
pub struct Step<'a> {
    pub categories: &'a Categories,
    pub rows: &'a [RowBlock],
    pub draft: &'a Draft,
    /// Whether the loss is quadratic in the prediction.
    pub quadratic: bool,
    pub tuning: &'a Tuning,
}

impl Step<'_> {
    /// Moves the coordinates that have started. `view` then has the linearised model's residuals.
    pub fn run(&self, context: &Context, vectors: &mut Vectors, view: &mut View) -> Result<()> {
        let mut in_atoms = vec![false; self.rows[0].z.ncols()];
        let axes = self.draft.atoms.iter().flat_map(|atom| &atom.axes);
        axes.for_each(|axis| in_atoms[axis.feature as usize] = true);
        let mut started: Vec<(Slot, &mut Coordinate)> = Vec::new();
        for (slot, coordinate) in self.categories.slots.iter().zip(&mut vectors.0) {
            // A coordinate that nothing took up makes way for another.
            coordinate.take_if(|_| slot.slope.is_none() && !in_atoms[slot.feature]);
            started.extend(coordinate.as_mut().map(|coordinate| (*slot, coordinate)));
        }
        if started.is_empty() {
            return Ok(());
        }
        let slots: Vec<Slot> = started.iter().map(|(slot, _)| *slot).collect();
        let mut blocks =
            context.map(self.rows.iter().zip(view.blocks.drain(..)), |(rows, view)| {
                let values =
                    slots.iter().map(|s| rows.z.col_as_slice(s.feature).to_vec()).collect();
                Ok(Linearised { view, derivatives: derivatives(self.draft, &slots, rows), values })
            })?;

        let starts: Vec<Vec<f32>> = started.iter().map(|(_, each)| each.means.clone()).collect();
        for _ in 0..self.tuning.sweeps {
            for (place, (slot, coordinate)) in started.iter_mut().enumerate() {
                context.check()?;
                let levels = &self.categories.each[slot.category].levels;
                coordinate.condition(&blocks, place, levels, view.dispersion);
                if in_atoms[slot.feature] || !self.quadratic {
                    for (mean, start) in coordinate.means.iter_mut().zip(&starts[place]) {
                        *mean = mean.clamp(start - TRUST, start + TRUST);
                    }
                }
                coordinate.apply(&mut blocks, place, levels);
            }
        }
        view.blocks = blocks.into_iter().map(|block| block.view).collect();
        Ok(())
    }
}
