//! The working sample in the form that the search reads: single precision, in padded blocks.

use faer::Mat;

use crate::Result;
use crate::dictionary::fused::{self, BLOCK};
use crate::dictionary::{Atom, Design};
use crate::encode::Encoder;
use crate::runtime::{Context, blocks};
use crate::sample::Sample;

pub struct RowBlock {
    /// The features of the atoms.
    pub z: Mat<f32>,
    /// The features of the linear part.
    pub linear: Mat<f32>,
    pub y: Vec<f32>,
    /// Zero on padding.
    pub weights: Vec<f32>,
    pub folds: Vec<u8>,
}

impl RowBlock {
    pub fn design<'a>(&'a self, atoms: &'a [Atom]) -> Design<'a> {
        Design { linear: &self.linear, z: &self.z, atoms }
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }
}

/// Encodes the sample, with `y` as its target. Row `i` is in block `i / BLOCK`.
pub fn encode(
    context: &Context,
    sample: &Sample,
    y: &[f64],
    warped: &Encoder,
    linear: &Encoder,
) -> Result<Vec<RowBlock>> {
    context.map(blocks(0..sample.rows(), BLOCK), |rows| {
        let (x, folds) = (sample.x.get(rows.clone(), ..), &sample.folds.parts()[rows.clone()]);
        let z = fused::pad::<f32>(&warped.encode(x, Some(folds)));
        let single = |values: &[f64]| {
            let values = values[rows.clone()].iter().map(|&value| value as f32);
            values.chain(std::iter::repeat(0.0)).take(z.nrows()).collect()
        };
        Ok(RowBlock {
            linear: fused::pad(&linear.encode(x, Some(folds))),
            y: single(y),
            weights: single(&sample.weights),
            folds: folds.iter().copied().chain(std::iter::repeat(0)).take(z.nrows()).collect(),
            z,
        })
    })
}
