//! The frames of the kernel solvers' automatic fits, and the linear fit that those must beat.

use crate::Result;
use crate::encode::{Encoder, Input, Spline, Transform, Warp};
use crate::linalg::apply;
use crate::linear::LinearFit;
use crate::passes::kernel_sums::Frame;
use crate::problem::Problem;
use crate::sample::Sample;

/// The most rows behind an out-of-fold linear fit.
const FOLDED_ROWS: usize = 1 << 14;
/// How far wild values are set apart from the rest, in features of unit scale.
const WILD: f64 = 10.0;

/// A feature for each side of a column that has values beyond its spline's margins: a smooth step
/// over the outer margin. Without it, those rows would bend the fit at the edge of the others.
fn wild(sample: &Sample, input: &Input) -> Vec<Input> {
    let Transform::Spline(Spline { unit, knots, .. }) = &input.transform else { return Vec::new() };
    let (x, last) = (sample.x.col_as_slice(input.column), knots.len() - 1);
    let below = x.iter().any(|x| x * unit < knots[0]).then_some((0, WILD, -WILD));
    let above = x.iter().any(|x| x * unit > knots[last]).then_some((last - 1, 0.0, WILD));
    let step = |(first, start, rise): (usize, f64, f64)| {
        let (knots, cubics) =
            (knots[first..first + 2].to_vec(), vec![0.0, 3.0 * rise, -2.0 * rise]);
        let transform = Transform::Spline(Spline { unit: *unit, knots, start, cubics });
        Input { column: input.column, transform }
    };
    below.into_iter().chain(above).map(step).collect()
}

/// A frame with standardised `y` and a trend. Its kernel reads X as it is if the task allows no
/// missing values, and otherwise features of unit scale.
pub fn frame(problem: &Problem, warp: Warp) -> Result<Frame> {
    let sample = problem.sample()?;
    let linear = sample.encoder(problem.context, Warp::Linear)?;
    let mut encoder = if !problem.task.schema.missing {
        Encoder::identity(sample.columns.len())
    } else if linear.width() == 0 {
        // No column varies, but a kernel needs a feature.
        Encoder { inputs: vec![Input { column: 0, transform: Transform::Missing }] }
    } else {
        sample.encoder(problem.context, warp)?
    };
    let flags: Vec<Input> = encoder.inputs.iter().flat_map(|input| wild(sample, input)).collect();
    encoder.inputs.extend(flags);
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
    /// Leaving one row out.
    pub(crate) risk: f64,
}

impl Trend {
    pub fn new(sample: &Sample, frame: &Frame) -> Result<Self> {
        let Some(linear) = &frame.linear else {
            return Ok(Self { coefficients: Vec::new(), risk: f64::NAN });
        };
        let LinearFit { intercept, slopes, risk, .. } = LinearFit::new(sample, linear)?;
        Ok(Self { coefficients: [vec![intercept], slopes].concat(), risk })
    }

    /// Out-of-fold predictions for the first rows at which `like` is not NaN.
    pub(crate) fn held_out(problem: &Problem, frame: &Frame, like: &[f64]) -> Result<Vec<f64>> {
        let sample = problem.sample()?;
        let rows = frame.sampled(sample, like.len().min(FOLDED_ROWS));
        let splits = (0..sample.fold_count).filter_map(|fold| split(sample, rows.count(), fold));
        let folds = problem.context.map(
            splits.filter(|(_, held)| !like[held[0]].is_nan()),
            |(kept, held)| {
                let fit = Self::new(&sample.select(&kept), frame)?;
                Ok((apply(rows.select(&held).basis.as_ref(), &fit.coefficients), held))
            },
        )?;
        let mut predictions = vec![f64::NAN; rows.count()];
        for (values, held) in folds {
            held.into_iter().zip(values).for_each(|(i, value)| predictions[i] = value);
        }
        Ok(predictions)
    }
}
