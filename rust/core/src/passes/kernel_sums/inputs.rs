//! How the kernel solvers read rows: features, a linear trend's basis, a target and weights.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::encode::{Encoder, Transform};
use crate::linalg::apply;
use crate::linalg::mean_squared_error;
use crate::model::{Part, Sum, Terms, Units};
use crate::runtime::simd::add_scaled;
use crate::sample::Sample;
use crate::table::{pick, pick_rows};
use crate::terms::Linear;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelInputs {
    /// The kernel's features.
    pub encoder: Encoder,
    /// The trend's basis is one, and then these features. A literal fit has no trend.
    pub linear: Option<Encoder>,
    /// Coefficients of the basis that are taken off the target; none if empty.
    pub removed: Vec<f64>,
    pub units: Units,
    pub weight_unit: f64,
}

/// Rows as a [`KernelInputs`] reads them.
#[derive(Clone, Debug)]
pub struct Rows {
    pub z: Mat<f64>,
    pub basis: Mat<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl KernelInputs {
    /// The rows as they are.
    pub fn literal(columns: usize) -> Self {
        let encoder = Encoder::identity(columns);
        Self { encoder, linear: None, removed: Vec::new(), units: Units::RAW, weight_unit: 1.0 }
    }

    pub(super) fn needs_folds(&self) -> bool {
        let mut inputs = self.linear.iter().chain([&self.encoder]).flat_map(|each| &each.inputs);
        inputs.any(|input| matches!(input.transform, Transform::Levels(_)))
    }

    pub(super) fn read(
        &self,
        x: MatRef<f64>,
        y: &[f64],
        weights: &[f64],
        folds: Option<&[u8]>,
    ) -> Rows {
        let basis = self.linear.as_ref().map_or(Mat::zeros(y.len(), 0), |linear| {
            let mut basis = Mat::ones(y.len(), 1 + linear.width());
            basis.get_mut(.., 1..).copy_from(linear.encode(x, folds));
            basis
        });
        let mut y: Vec<f64> = y.iter().map(|&y| self.units.standardise(y)).collect();
        if !self.removed.is_empty() {
            add_scaled(&mut y, -1.0, &apply(basis.as_ref(), &self.removed));
        }
        let weights = weights.iter().map(|weight| weight / self.weight_unit).collect();
        Rows { z: self.encoder.encode(x, folds), basis, y, weights }
    }

    /// The first `count` rows of a sample, or all of them.
    pub fn sampled(&self, sample: &Sample, count: usize) -> Rows {
        let count = count.min(sample.rows());
        let (y, weights) = (&sample.raw_y[..count], &sample.raw_weights[..count]);
        let mut rows =
            self.read(sample.x.get(..count, ..), y, weights, Some(&sample.folds.parts()[..count]));
        if self.linear.is_some() {
            // These do not change in their last bits when all weights are rescaled.
            rows.weights = sample.weights[..count].to_vec();
        }
        rows
    }

    /// The trend with these coefficients, plus `terms` in the kernel's features.
    pub fn sum(&self, trend: &[f64], terms: Option<Terms>) -> Sum {
        let mut sum = Sum::default();
        if let (Some(encoder), [intercept, slopes @ ..]) = (&self.linear, trend) {
            sum.intercept = *intercept;
            if !slopes.is_empty() {
                let terms = Terms::Linear(Linear { slopes: slopes.to_vec() });
                sum.parts.push(Part { encoder: encoder.clone(), terms });
            }
        }
        sum.parts.extend(terms.map(|terms| Part { encoder: self.encoder.clone(), terms }));
        sum
    }
}

impl Rows {
    pub fn count(&self) -> usize {
        self.y.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            z: pick_rows(self.z.as_ref(), rows),
            basis: pick_rows(self.basis.as_ref(), rows),
            y: pick(&self.y, rows),
            weights: pick(&self.weights, rows),
        }
    }

    /// The weighted mean squared error.
    pub fn risk(&self, predictions: &[f64]) -> f64 {
        mean_squared_error(predictions, &self.y, &self.weights)
    }
}
