//! What a sum predicts after the last date in training.
//!
//! With f(x; r) for the sum at a row whose cycles are true but whose clock is set back to r, the
//! forecast at a horizon h after the last date is `drift(h) + sum(weight[k](h) * f(x; r[k]))`.

use faer::Mat;

use super::Sum;
use crate::Result;
use crate::runtime::simd::add_scaled;

/// Weights and drift are linear between the horizons, and flat after the last.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub column: usize,
    /// The last date.
    pub after: f64,
    /// The dates that the clock is set back to.
    pub references: Vec<f64>,
    /// Rising from zero.
    pub horizons: Vec<f64>,
    /// For each reference, its weight at each horizon.
    pub weights: Vec<f64>,
    pub drifts: Vec<f64>,
}

/// A reference's weight on each of some rows, or the drift there, and its derivative in the date.
pub struct Profile {
    pub values: Vec<f64>,
    slopes: Vec<f64>,
}

impl Forecast {
    /// The rows of `x` that are after the last date.
    pub fn later_rows(&self, x: &Mat<f64>) -> Vec<usize> {
        (0..x.nrows()).filter(|&i| x[(i, self.column)] > self.after).collect()
    }

    fn profile(&self, heights: &[f64], x: &Mat<f64>) -> Profile {
        let at = |date: &f64| {
            let horizon = date - self.after;
            let i = self.horizons.partition_point(|&knot| knot <= horizon).max(1) - 1;
            let Some(next) = self.horizons.get(i + 1) else { return (heights[i], 0.0) };
            let slope = (heights[i + 1] - heights[i]) / (next - self.horizons[i]);
            (heights[i] + slope * (horizon - self.horizons[i]), slope)
        };
        let (values, slopes) = x.col_as_slice(self.column).iter().map(at).unzip();
        Profile { values, slopes }
    }

    /// The references that matter to some row of `x`, and their weights.
    pub fn weighted(&self, x: &Mat<f64>) -> (Vec<f64>, Vec<Profile>) {
        let profiles = self.weights.chunks(self.horizons.len()).map(|each| self.profile(each, x));
        let matters = |each: &Profile| each.values.iter().chain(&each.slopes).any(|&v| v != 0.0);
        self.references.iter().copied().zip(profiles).filter(|pair| matters(&pair.1)).unzip()
    }

    pub fn drift(&self, x: &Mat<f64>) -> Profile {
        self.profile(&self.drifts, x)
    }

    /// Every row of `x` must be later.
    pub(super) fn values(&self, sum: &Sum, x: &Mat<f64>) -> Result<Vec<f64>> {
        let (references, weights) = self.weighted(x);
        let (earlier, mut values) =
            (sum.set_back(x, self.column, &references)?, self.drift(x).values);
        for (k, weights) in weights.iter().enumerate() {
            add_products(&mut values, &weights.values, earlier.col_as_slice(k));
        }
        Ok(values)
    }

    /// Every row of `x` must be later.
    pub(super) fn gradient(&self, sum: &Sum, x: &Mat<f64>) -> Result<Mat<f64>> {
        let (references, weights) = self.weighted(x);
        let mut by_column = Mat::zeros(x.nrows(), x.ncols());
        for part in &sum.parts {
            let mut z = part.encoder.encode(x.as_ref(), None);
            let mut by_feature = Mat::zeros(z.nrows(), z.ncols());
            for (&reference, weights) in references.iter().zip(&weights) {
                let set = part.encoder.set_back(&mut z, self.column, reference);
                let mut own = Mat::zeros(z.nrows(), z.ncols());
                part.terms.expansion().add_gradient(&z, &mut own)?;
                for k in (0..z.ncols()).filter(|k| !set.contains(k)) {
                    let total = by_feature.col_as_slice_mut(k);
                    add_products(total, &weights.values, own.col_as_slice(k));
                }
            }
            part.encoder.pull_back(x, &by_feature, &mut by_column);
        }
        let earlier = sum.set_back(x, self.column, &references)?;
        let by_date = by_column.col_as_slice_mut(self.column);
        add_scaled(by_date, 1.0, &self.drift(x).slopes);
        for (k, weights) in weights.iter().enumerate() {
            add_products(by_date, &weights.slopes, earlier.col_as_slice(k));
        }
        Ok(by_column)
    }

    pub(super) fn is_sound(&self, columns: usize) -> bool {
        self.column < columns
            && self.horizons.first() == Some(&0.0)
            && self.horizons.is_sorted_by(|a, b| a < b)
            && self.drifts.len() == self.horizons.len()
            && self.weights.len() == self.references.len() * self.horizons.len()
    }
}

fn add_products(totals: &mut [f64], a: &[f64], b: &[f64]) {
    totals.iter_mut().zip(a.iter().zip(b)).for_each(|(total, (a, b))| *total += a * b);
}
