//! The inputs of the kernel solvers' automatic fits, and the linear fit that those must beat.

use super::tuning::WILD;
use crate::Result;
use crate::encode::{Encoder, Input, Transform, Warp};
use crate::forecast::SlowCycles;
use crate::linear::LinearFit;
use crate::passes::kernel_sums::KernelInputs;
use crate::problem::Problem;
use crate::runtime::Context;
use crate::sample::Sample;
use crate::validate::HeldOut;

/// Inputs with standardised `y` and a trend. The kernel reads X as it is if the task allows no
/// missing values, and otherwise features of unit scale.
pub fn inputs(problem: &Problem, warp: Warp) -> Result<KernelInputs> {
    let sample = problem.sample()?;
    let slow = SlowCycles::of(problem)?;
    let linear = slow.enriched(problem.encoder(Warp::Linear)?);
    let mut encoder = if !problem.task.schema.missing {
        Encoder::identity(sample.columns.len())
    } else if linear.width() == 0 {
        // No column varies, but a kernel needs a feature.
        Encoder { inputs: vec![Input { column: 0, transform: Transform::Missing }] }
    } else {
        slow.removed(problem.encoder(warp)?)
    };
    for input in &mut encoder.inputs {
        if let Transform::Spline(spline) = &mut input.transform
            && spline.is_indicator()
        {
            spline.cubics.iter_mut().chain([&mut spline.start]).for_each(|value| *value *= WILD);
        }
    }
    let (units, weight_unit) = (sample.units, sample.weight_unit);
    Ok(KernelInputs { encoder, linear: Some(linear), removed: Vec::new(), units, weight_unit })
}

/// A ridge fit of the inputs' basis.
#[derive(Default)]
pub struct Trend {
    /// Empty if the inputs have no trend.
    pub coefficients: Vec<f64>,
    pub held_out: HeldOut,
}

impl Trend {
    pub fn new(context: &Context, sample: &Sample, inputs: &KernelInputs) -> Result<Self> {
        let Some(linear) = &inputs.linear else { return Ok(Self::default()) };
        let LinearFit { intercept, slopes, held_out, .. } =
            LinearFit::new(context, sample, linear)?;
        Ok(Self { coefficients: [vec![intercept], slopes].concat(), held_out })
    }
}
