//! The leading principal components of several outputs, which are fitted in their place.

use faer::{Mat, MatRef};

use crate::Result;
use crate::linalg::{eigen, product, scale_rows};

/// The most components. Their cost adds up, and outputs with more have little in common.
const MOST: usize = 32;
/// A component with less than this share of the first one's variance is lost in single precision.
const FAINT: f64 = 1e-9;
/// From this many outputs, the median component is taken for noise.
const MANY_OUTPUTS: usize = 16;
/// A component that is kept has this multiple of the most that such noise would give one.
const ABOVE_NOISE: f64 = 1.5;
/// Added to each variance before outputs are regressed on each other.
const RIDGE: f64 = 1e-3;

/// The weighted mean products of the columns.
fn moments(y: MatRef<f64>, weights: &[f64]) -> Mat<f64> {
    let mut scaled = y.to_owned();
    scale_rows(scaled.as_mut(), weights);
    product(scaled.transpose(), scaled.as_ref()) / weights.iter().sum::<f64>()
}

pub struct Components {
    /// A column for each component. Their mean variance is one.
    pub scores: Mat<f64>,
    /// `scores * mixing` is about the outputs.
    pub mixing: Mat<f64>,
}

impl Components {
    /// Of standardised outputs; `None` if no component stands out from the rest.
    pub fn of(y: MatRef<f64>, weights: &[f64]) -> Result<Option<Self>> {
        let (outputs, (variances, vectors)) = (y.ncols(), eigen(moments(y, weights).as_ref())?);
        // The upper edge of Marchenko and Pastur's (1967) law.
        let edge = (1.0 + (outputs as f64 / y.nrows() as f64).sqrt()).powi(2);
        let noise = if outputs < MANY_OUTPUTS { 0.0 } else { variances[outputs / 2] * edge };
        let least = (ABOVE_NOISE * noise).max(FAINT * variances[outputs - 1]);
        let kept: Vec<usize> =
            (0..outputs).rev().take(MOST).filter(|&j| variances[j] > least).collect();
        if kept.is_empty() {
            return Ok(None);
        }
        let scale = (kept.iter().map(|&j| variances[j]).sum::<f64>() / kept.len() as f64).sqrt();
        let axes = Mat::from_fn(outputs, kept.len(), |k, j| vectors[(k, kept[j])]);
        Ok(Some(Self {
            scores: product(y, axes.as_ref()) / scale,
            mixing: axes.transpose() * scale,
        }))
    }
}

/// The variance of each column that no combination of the others has.
pub fn own_variances(y: MatRef<f64>, weights: &[f64]) -> Result<Vec<f64>> {
    let (variances, vectors) = eigen(moments(y, weights).as_ref())?;
    let precision = |k: usize| -> f64 {
        (0..y.ncols()).map(|j| vectors[(k, j)].powi(2) / (variances[j].max(0.0) + RIDGE)).sum()
    };
    Ok((0..y.ncols()).map(|k| precision(k).recip()).collect())
}
