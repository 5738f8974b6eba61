//! The working sample in the form that the search reads: single precision, in padded blocks.

use faer::{Mat, MatRef};

use super::features::Features;
use crate::Result;
use crate::dictionary::fused::{self, BLOCK};
use crate::encode::Encoder;
use crate::objective::Objective;
use crate::runtime::{Context, blocks};

/// Row `i` of the sample is in block `i / BLOCK`. Both matrices end with room for the coordinates
/// of the levels' vectors, which each member fills in for itself.
#[derive(Clone)]
pub struct RowBlock {
    /// The features of the atoms.
    pub z: Mat<f32>,
    /// The features of the linear part.
    pub linear: Mat<f32>,
}

impl RowBlock {
    /// With the padding.
    pub fn rows(&self) -> usize {
        self.z.nrows()
    }
}

/// Any features beyond those of the two encoders are zero.
pub fn encode(
    context: &Context,
    x: MatRef<f64>,
    features: &Features,
    (linear, warped): (&Encoder, &Encoder),
) -> Result<Vec<RowBlock>> {
    context.map(blocks(0..x.nrows(), BLOCK), |rows| {
        let x = x.get(rows, ..);
        let mut z = fused::pad(&warped.encode(x, None));
        let mut linear = fused::pad(&linear.encode(x, None));
        z.resize_with(z.nrows(), features.width(), |_, _| 0.0);
        linear.resize_with(z.nrows(), features.slopes(), |_, _| 0.0);
        Ok(RowBlock { z, linear })
    })
}

/// What one member is fitted to.
#[derive(Clone)]
pub struct Target<'a> {
    /// Standardised, with a column for each output.
    pub y: MatRef<'a, f64>,
    /// Zero on the rows that the member does not train on.
    pub weights: Vec<f32>,
    pub objective: Objective,
    /// The dispersion, if the loss implies it.
    pub dispersion: Option<f64>,
}

impl Target<'_> {
    /// A block's targets and weights, without padding.
    #[inline(always)]
    pub fn block(&self, block: usize) -> (MatRef<'_, f64>, &[f32]) {
        let rows = block * BLOCK..self.weights.len().min((block + 1) * BLOCK);
        (self.y.get(rows.clone(), ..), &self.weights[rows])
    }
}
