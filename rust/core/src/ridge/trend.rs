//! The frames of the kernel solvers' automatic fits, and the linear fit that those must beat.

use crate::Result;
use crate::encode::{Encoder, Input, Transform, Warp};
use crate::linalg::apply;
use crate::linear::LinearFit;
use crate::problem::Problem;
use crate::source::kernel_sums::Frame;
use crate::source::{Sample, Split};

/// The most rows behind an out-of-fold linear fit.
const FOLDED_ROWS: usize = 1 << 13;

/// A frame with standardised `y` and a trend. Its kernel reads X as it is if the task allows no
/// missing values, and otherwise features of unit scale.
pub fn frame(problem: &Problem, warp: Warp) -> Result<Frame> {
    let sample = problem.sample()?;
    let linear = sample.encoder(problem.context, Warp::Never)?;
    let encoder = if !problem.task.schema.missing {
        Encoder::identity(sample.columns.len())
    } else if linear.width() == 0 {
        // No column varies, but a kernel needs a feature.
        Encoder { inputs: vec![Input { column: 0, transform: Transform::Missing }] }
    } else if warp == Warp::Never {
        linear.clone()
    } else {
        sample.encoder(problem.context, warp)?
    };
    let (units, weight_unit) = (sample.units, sample.weight_unit);
    Ok(Frame { encoder, linear: Some(linear), removed: Vec::new(), units, weight_unit })
}

/// The first `rows` rows of a sample: those outside a fold, and those in it. `None` if either
/// side is empty.
pub fn split(sample: &Sample, rows: usize, fold: usize) -> Option<(Vec<usize>, Vec<usize>)> {
    let (kept, held): (Vec<_>, Vec<_>) =
        (0..rows).partition(|&i| usize::from(sample.folds[i]) != fold);
    (!kept.is_empty() && !held.is_empty()).then_some((kept, held))
}

/// A ridge fit of a frame's basis.
pub struct Trend {
    /// Empty if the frame has no trend.
    pub coefficients: Vec<f64>,
    left_out: Vec<f64>,
}

impl Trend {
    pub fn new(sample: &Sample, frame: &Frame) -> Result<Self> {
        let Some(linear) = &frame.linear else {
            return Ok(Self { coefficients: Vec::new(), left_out: Vec::new() });
        };
        let LinearFit { intercept, slopes, held_out, .. } = LinearFit::new(sample, linear)?;
        Ok(Self { coefficients: [vec![intercept], slopes].concat(), left_out: held_out })
    }

    /// Held-out predictions for the first rows at which `like` is not NaN.
    pub(super) fn held_out(
        &self,
        sample: &Sample,
        frame: &Frame,
        like: &[f64],
    ) -> Result<Vec<f64>> {
        if sample.split == Split::Random {
            let masked = |(&own, like): (&f64, &f64)| if like.is_nan() { f64::NAN } else { own };
            return Ok(self.left_out.iter().zip(like).map(masked).collect());
        }
        let rows = frame.sampled(sample, like.len().min(FOLDED_ROWS));
        let mut predictions = vec![f64::NAN; rows.count()];
        let splits = (0..sample.fold_count).filter_map(|fold| split(sample, rows.count(), fold));
        for (kept, held) in splits.filter(|(_, held)| !like[held[0]].is_nan()) {
            let fit = Self::new(&sample.select(&kept), frame)?;
            let values = apply(rows.select(&held).basis.as_ref(), &fit.coefficients);
            held.into_iter().zip(values).for_each(|(i, value)| predictions[i] = value);
        }
        Ok(predictions)
    }
}
