//! The frames of the kernel solvers' automatic fits, and the linear fit that those must beat.

use crate::Result;
use crate::encode::{Encoder, Input, Spline, Transform, Warp};
use crate::linear::LinearFit;
use crate::passes::kernel_sums::Frame;
use crate::problem::Problem;
use crate::runtime::Context;
use crate::sample::Sample;
use crate::validate::HeldOut;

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
    let linear = problem.encoder(Warp::Linear)?.clone();
    let mut encoder = if !problem.task.schema.missing {
        Encoder::identity(sample.columns.len())
    } else if linear.width() == 0 {
        // No column varies, but a kernel needs a feature.
        Encoder { inputs: vec![Input { column: 0, transform: Transform::Missing }] }
    } else {
        problem.encoder(warp)?.clone()
    };
    let flags: Vec<Input> = encoder.inputs.iter().flat_map(|input| wild(sample, input)).collect();
    encoder.inputs.extend(flags);
    let (units, weight_unit) = (sample.units, sample.weight_unit);
    Ok(Frame { encoder, linear: Some(linear), removed: Vec::new(), units, weight_unit })
}

/// A ridge fit of a frame's basis.
#[derive(Default)]
pub struct Trend {
    /// Empty if the frame has no trend.
    pub coefficients: Vec<f64>,
    pub held_out: HeldOut,
}

impl Trend {
    pub fn new(context: &Context, sample: &Sample, frame: &Frame) -> Result<Self> {
        let Some(linear) = &frame.linear else { return Ok(Self::default()) };
        let LinearFit { intercept, slopes, held_out, .. } =
            LinearFit::new(context, sample, linear)?;
        Ok(Self { coefficients: [vec![intercept], slopes].concat(), held_out })
    }
}
