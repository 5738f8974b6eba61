//! Cheap estimates of Gram columns, to foresee which atoms a run will pick.
//!
//! The atoms' parts in the span of those with known columns are exact: a partial Cholesky factor.
//! Only the small remainders are estimated, from a few rows.

use super::tuning::{PIVOT, RANK, VALUES};
use crate::Result;
use crate::dictionary::kernel::Dictionary;
use crate::passes::kernel_sums::Rows;
use crate::runtime::simd::add_scaled;

/// The Gram matrix is about the sum of `v v'` over both lists.
pub struct Sketch {
    exact: Vec<Vec<f32>>,
    remainders: Vec<Vec<f32>>,
}

/// Rounds to single precision, dropping values whose products would be subnormal.
fn single(value: f64) -> f32 {
    if value.abs() < 1e-12 { 0.0 } else { value as f32 }
}

/// One column of the sum of `v v'`.
fn column<'a>(vectors: impl Iterator<Item = &'a Vec<f32>>, atom: usize, size: usize) -> Vec<f64> {
    let mut column = vec![0.0; size];
    vectors.for_each(|vector| add_scaled(&mut column, vector[atom], vector));
    column.into_iter().map(f64::from).collect()
}

impl Sketch {
    /// The rows that a sketch of so many atoms reads.
    pub fn rows(atoms: usize) -> usize {
        (VALUES / atoms).clamp(1, RANK)
    }

    pub fn new(atoms: &Dictionary, rows: &Rows) -> Result<Self> {
        let (total, mut remainders) = (rows.weights.iter().sum::<f64>(), Vec::new());
        atoms.each_row(rows.z.as_ref(), |i, values| {
            let root = (rows.weights[i] / total).sqrt();
            remainders.push(values.iter().map(|value| single(value * root)).collect());
        })?;
        Ok(Self { exact: Vec::new(), remainders })
    }

    pub fn estimate(&self, atom: usize) -> Vec<f64> {
        column(self.exact.iter().chain(&self.remainders), atom, self.remainders[0].len())
    }

    /// Takes in an atom's true column.
    pub fn learn(&mut self, atom: usize, truth: &[f64]) {
        if self.exact.len() >= self.remainders.len() {
            return;
        }
        let known = column(self.exact.iter(), atom, truth.len());
        let pivot = truth[atom] - known[atom];
        if pivot > PIVOT * truth[atom] {
            let unit = 1.0 / pivot.sqrt();
            let direction: Vec<f32> =
                truth.iter().zip(known).map(|(a, b)| single((a - b) * unit)).collect();
            for remainder in &mut self.remainders {
                let along = remainder[atom] * unit as f32;
                add_scaled(remainder, -along, &direction);
            }
            self.exact.push(direction);
        }
    }
}
