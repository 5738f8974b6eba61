//! What a model asks of any sum of terms.

use faer::Mat;

use crate::runtime::simd::add_scaled;
use crate::{Result, ensure};

/// A fitted sum of terms in encoded features. `z` is one block of rows.
pub trait Expansion {
    /// The number of distinct terms.
    fn size(&self) -> usize;

    /// Adds the sum at each row to `values`.
    fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) -> Result<()>;

    /// Adds the derivative in each feature to `gradient`, which has the shape of `z`.
    fn add_gradient(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()>;

    /// Multiplies every coefficient.
    fn scale(&mut self, factor: f64);

    /// Checks a sum that was read from outside, so that no other method can panic.
    fn validate(&self, features: usize) -> Result<()>;
}

/// `sum(slopes[k] * z[k])`.
#[derive(Clone, Debug)]
pub struct Linear {
    pub slopes: Vec<f64>,
}

impl Expansion for Linear {
    fn size(&self) -> usize {
        self.slopes.iter().filter(|&&slope| slope != 0.0).count()
    }

    fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) -> Result<()> {
        for (k, &slope) in self.slopes.iter().enumerate() {
            add_scaled(values, slope, z.col_as_slice(k));
        }
        Ok(())
    }

    fn add_gradient(&self, _: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()> {
        for (k, slope) in self.slopes.iter().enumerate() {
            gradient.col_as_slice_mut(k).iter_mut().for_each(|total| *total += slope);
        }
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.slopes.iter_mut().for_each(|slope| *slope *= factor);
    }

    fn validate(&self, features: usize) -> Result<()> {
        ensure!(self.slopes.len() == features, "the linear part has the wrong number of slopes");
        Ok(())
    }
}
