//! The posterior variance of a Gaussian process, from its rows and its prior.

use std::sync::OnceLock;

use faer::Mat;

use crate::dictionary::kernel::Dictionary;
use crate::encode::{Encoder, Input, Transform};
use crate::linalg::{Cholesky, add_gram, add_product};
use crate::runtime::simd::dot;
use crate::{Result, ensure};

/// The covariance is `amplitude * (K(z, u) + trend * (1 + z . u))`, and row `i` is observed with a
/// noise of variance `amplitude * noises[i]`.
#[derive(Clone, Debug)]
pub struct Process {
    pub encoder: Encoder,
    /// A radial kernel on every training row.
    pub rows: Dictionary,
    pub noises: Vec<f64>,
    pub trend: f64,
    pub amplitude: f64,
    /// Of the rows' covariance. It is large, so it is computed when first needed and never stored.
    factor: OnceLock<Cholesky>,
}

impl Process {
    pub fn new(
        encoder: Encoder,
        rows: Dictionary,
        noises: Vec<f64>,
        trend: f64,
        amplitude: f64,
    ) -> Self {
        Self { encoder, rows, noises, trend, amplitude, factor: OnceLock::new() }
    }

    /// Computed outside any lock: a fork must not catch another thread holding one.
    pub fn factor(&self) -> Result<&Cholesky> {
        if let Some(factor) = self.factor.get() {
            return Ok(factor);
        }
        let (points, size) = (self.rows.points(), self.rows.size());
        let mut covariance = Mat::zeros(size, size);
        self.rows.fill(points, covariance.as_mut())?;
        add_gram(covariance.as_mut(), self.trend, points.transpose());
        add_gram(covariance.as_mut(), self.trend, Mat::ones(1, size).as_ref());
        let factor = Cholesky::ridged(covariance.as_ref(), |i| self.noises[i])?;
        Ok(self.factor.get_or_init(|| factor))
    }

    /// The variance of the function at each row of `x`, given the training rows.
    pub fn variances(&self, x: &Mat<f64>) -> Result<Vec<f64>> {
        let z = self.encoder.encode(x.as_ref(), None);
        let mut cross = Mat::zeros(self.rows.size(), z.nrows());
        self.rows.fill(z.as_ref(), cross.as_mut())?;
        add_product(cross.as_mut(), self.trend, self.rows.points(), z.transpose());
        cross += Mat::full(cross.nrows(), cross.ncols(), self.trend);
        self.factor()?.forward_in_place(cross.as_mut());
        let variance = |i: usize| {
            let prior = 1.0 + self.trend * (1.0 + z.row(i).squared_norm_l2());
            let explained = dot(cross.col_as_slice(i), cross.col_as_slice(i));
            // Rounding hides any smaller difference.
            self.amplitude * (prior - explained).max(f64::EPSILON * prior)
        };
        Ok((0..z.nrows()).map(variance).collect())
    }

    /// Whether the features still follow the columns at a row, so that the process knows its
    /// distance to the training rows.
    pub fn sees(&self, x: &Mat<f64>, row: usize) -> bool {
        self.encoder.inputs.iter().all(|Input { column, transform }| match transform {
            Transform::Spline(spline) => !spline.is_levelling(x[(row, *column)]),
            _ => true,
        })
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        self.encoder.validate(columns)?;
        let sound = self.rows.kernel().family.is_radial() && self.amplitude >= 0.0;
        ensure!(sound, "the Gaussian process is malformed");
        self.rows.validate(self.encoder.width())?;
        ensure!(self.noises.len() == self.rows.size(), "the Gaussian process is malformed");
        Ok(())
    }
}
