//! The greedy model's design matrix on one block of rows, built a column at a time.

use std::cell::RefCell;

use faer::Mat;

use super::Atom;
use super::fused::{self, BLOCK};
use crate::runtime::simd::{Simd, dot_with};
use crate::vectorize;

/// `D = [1, linear features, atoms]` on a padded block of at most [`BLOCK`] rows.
pub struct Design<'a> {
    pub linear: &'a Mat<f32>,
    pub z: &'a Mat<f32>,
    pub atoms: &'a [Atom],
}

thread_local! {
    /// A whole block of the design is too large to allocate afresh for each block.
    static COLUMNS: RefCell<Mat<f32>> = const { RefCell::new(Mat::new()) };
}

impl Design<'_> {
    /// Writes column `j`.
    #[inline(always)]
    pub fn column<S: Simd>(&self, simd: S, j: usize, values: &mut [f32]) {
        let (rows, fixed) = (self.z.nrows(), 1 + self.linear.ncols());
        match j {
            0 => values[..rows].fill(1.0),
            _ if j < fixed => values[..rows].copy_from_slice(self.linear.col_as_slice(j - 1)),
            _ => fused::evaluate(simd, &self.atoms[j - fixed], self.z, values),
        }
    }

    /// Adds `D' weigh(D vector)` to `sums`, evaluating each atom once.
    pub fn round_trip(&self, vector: &[f64], weigh: impl FnOnce(&mut [f32]), sums: &mut [f64]) {
        COLUMNS.with_borrow_mut(|columns| {
            if columns.ncols() < vector.len() {
                *columns = Mat::zeros(BLOCK, vector.len());
            }
            let values = &mut [0.0; BLOCK][..self.z.nrows()];
            vectorize!(simd => for (j, &factor) in vector.iter().enumerate() {
                let column = columns.col_as_slice_mut(j);
                self.column(simd, j, column);
                values.iter_mut().zip(column).for_each(|(sum, g)| *sum += factor as f32 * *g);
            });
            weigh(values);
            vectorize!(simd => for (j, sum) in sums.iter_mut().enumerate() {
                *sum += dot_with(simd, values, columns.col_as_slice(j));
            });
        })
    }
}
