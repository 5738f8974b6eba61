//! A step length for each class.
//!
//! Under the softmax loss all classes share one curvature a row, which bounds each one's own. That
//! saves a Gram matrix for each class, but makes the steps of a rare class far too short.

use faer::Mat;

use super::draft::Draft;
use super::rows::Target;
use super::select::Ridges;
use super::view::View;
use crate::runtime::simd::dot;

/// Classes that move together meet up to twice their own curvatures. This allows for some of that.
const COUPLING: f64 = 1.5;
/// A stretched step raises no logit by more: further out, the loss is far from quadratic.
const LARGEST_RISE: f64 = 3.0;
const MOST_STRETCH: f64 = 256.0;

/// A Newton step from a draft, whose view is `view`.
pub struct Stretch<'a> {
    pub from: &'a Draft,
    pub view: &'a View,
    pub target: &'a Target<'a>,
    pub ridges: &'a Ridges,
}

impl Stretch<'_> {
    /// Lengthens each class's step to `to`, whose predictions are `moved`.
    pub fn run(&self, to: &mut Draft, moved: &[Mat<f32>]) {
        let terms: Vec<usize> = (0..to.terms()).collect();
        for class in 0..to.outputs() {
            let (start, end) = (
                self.from.coefficients.col_as_slice(class),
                to.coefficients.col_as_slice_mut(class),
            );
            let step: Vec<f64> = end.iter().zip(start).map(|(end, start)| end - start).collect();
            let mut pull = vec![0.0; step.len()];
            self.ridges.add_to(&mut pull, 1.0, &terms, &step);
            let (mut slope, mut curvature, mut rise) =
                (-dot(&pull, start), dot(&pull, &step), 0f32);
            for (b, (block, moved)) in self.view.blocks.iter().zip(moved).enumerate() {
                let changes =
                    moved.col_as_slice(class).iter().zip(block.predictions.col_as_slice(class));
                let rows = block.residuals.col_as_slice(class).iter().zip(self.target.block(b).1);
                let mut sums = (0.0, 0.0);
                for ((after, before), (residual, weight)) in changes.zip(rows) {
                    // The residual's size is the weight times p or 1 - p.
                    let (change, size) = (after - before, residual.abs());
                    let own = size * (1.0 - size / weight.max(f32::MIN_POSITIVE));
                    sums = (sums.0 + residual * change, sums.1 + own * change * change);
                    rise = rise.max(change);
                }
                slope += f64::from(sums.0);
                curvature += COUPLING * f64::from(sums.1);
            }
            let length = (slope / curvature.max(1e-300)).min(LARGEST_RISE / f64::from(rise));
            let more = length.clamp(1.0, MOST_STRETCH) - 1.0;
            end.iter_mut().zip(step).for_each(|(end, step)| *end += more * step);
        }
    }
}
