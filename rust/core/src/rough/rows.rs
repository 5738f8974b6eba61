//! The rows that are fitted, as features.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::budget::Budget;
use super::neighbours::Points;
use crate::Result;
use crate::encode::Encoder;
use crate::runtime::blocks;
use crate::sample::Sample;

/// The rows in one parallel task.
const TASK: usize = 1024;
/// Weights, of mean one, are held within this factor of it, so that single precision copes.
const WEIGHT_RANGE: f64 = 1e6;

/// The first rows of the sample.
pub struct Rows {
    /// Row after row.
    pub features: Vec<f32>,
    pub weights: Vec<f32>,
}

impl Rows {
    pub fn new(budget: Budget, sample: &Sample, encoder: &Encoder, count: usize) -> Result<Self> {
        let block = |rows: Range<usize>| -> Result<Vec<f32>> {
            let z = encoder.encode(sample.x.get(rows, ..), None);
            Ok(z.row_iter().flat_map(|row| row.iter().map(|&z| z as f32)).collect())
        };
        let tame = |weight: &f64| weight.clamp(1.0 / WEIGHT_RANGE, WEIGHT_RANGE) as f32;
        Ok(Self {
            features: budget.map(blocks(0..count, TASK), block)?.concat(),
            weights: sample.weights[..count].iter().map(tame).collect(),
        })
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// Up to `most` rows, in the coordinates that `map` gives.
    pub fn place(&self, budget: Budget, map: &Mat<f32>, most: usize) -> Result<Points> {
        let z = MatRef::from_row_major_slice(&self.features, self.count(), map.nrows());
        Points::mapped(budget, z.get(..most.min(self.count()), ..), map)
    }
}
