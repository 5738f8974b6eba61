//! The frames of the kernel solvers' automatic fits, and the linear fit that those must beat.

use crate::Result;
use crate::encode::{Encoder, Input, Transform, Warp};
use crate::linear::LinearFit;
use crate::passes::kernel_sums::Frame;
use crate::problem::Problem;
use crate::runtime::Context;
use crate::sample::Sample;
use crate::validate::HeldOut;

/// How far wild values are set apart from the rest, in features of unit scale, lest they bend the
/// fit at its edge.
const WILD: f64 = 10.0;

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
    for input in &mut encoder.inputs {
        if let Transform::Spline(spline) = &mut input.transform
            && spline.is_indicator()
        {
            spline.cubics.iter_mut().chain([&mut spline.start]).for_each(|value| *value *= WILD);
        }
    }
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
