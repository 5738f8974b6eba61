//! The greedy model's design matrix on one block of rows, built a column at a time.

use std::cell::RefCell;

use faer::{Mat, MatRef};

use super::Atom;
use super::fused::{self, BLOCK};
use crate::runtime::simd::{Simd, dot_with};
use crate::vectorize;

/// `D = [1, linear features, atoms]` on a padded block of at most [`BLOCK`] rows.
pub struct Design<'a> {
    pub linear: &'a Mat<f32>,
    /// The linear features before this one are left out.
    pub first_slope: usize,
    pub z: &'a Mat<f32>,
    pub atoms: &'a [Atom],
}

thread_local! {
    /// The atoms on a whole block are too large to allocate afresh for each block.
    static ATOMS: RefCell<Mat<f32>> = const { RefCell::new(Mat::new()) };
}

impl Design<'_> {
    /// The columns before the atoms.
    #[inline(always)]
    fn fixed(&self) -> usize {
        1 + self.linear.ncols() - self.first_slope
    }

    pub fn size(&self) -> usize {
        self.fixed() + self.atoms.len()
    }

    #[inline(always)]
    fn fixed_column(&self, j: usize) -> &[f32] {
        match j.checked_sub(1) {
            None => &[1.0; BLOCK][..self.z.nrows()],
            Some(slope) => self.linear.col_as_slice(self.first_slope + slope),
        }
    }

    /// Column `j`. An atom's is written to `room`.
    #[inline(always)]
    pub fn column<'b, S: Simd>(&'b self, simd: S, j: usize, room: &'b mut [f32]) -> &'b [f32] {
        let Some(atom) = j.checked_sub(self.fixed()) else { return self.fixed_column(j) };
        fused::evaluate(simd, &self.atoms[atom], self.z, room);
        &room[..self.z.nrows()]
    }

    /// `D vectors`. The atoms' values are left in `atoms`.
    fn apply_keeping(&self, vectors: MatRef<f64>, atoms: &mut Mat<f32>) -> Mat<f32> {
        if atoms.ncols() <= self.atoms.len() {
            *atoms = Mat::zeros(BLOCK, self.atoms.len() + 1);
        }
        let mut values = Mat::zeros(self.z.nrows(), vectors.ncols());
        vectorize!(simd => for (j, factors) in vectors.row_iter().enumerate() {
            let room = atoms.col_as_slice_mut(j.saturating_sub(self.fixed()));
            let column = self.column(simd, j, room);
            for (k, &factor) in factors.iter().enumerate() {
                fused::add_multiple(simd, values.col_as_slice_mut(k), factor as f32, column);
            }
        });
        values
    }

    /// `D vectors`.
    pub fn apply(&self, vectors: MatRef<f64>) -> Mat<f32> {
        ATOMS.with_borrow_mut(|atoms| self.apply_keeping(vectors, atoms))
    }

    /// Adds `D' weigh(D vectors)` to `sums`, column after column, evaluating each atom once.
    pub fn round_trip(
        &self,
        vectors: MatRef<f64>,
        weigh: impl FnOnce(Mat<f32>) -> Mat<f32>,
        sums: &mut [f64],
    ) {
        ATOMS.with_borrow_mut(|atoms| {
            let values = weigh(self.apply_keeping(vectors, atoms));
            vectorize!(simd => for j in 0..self.size() {
                let column = match j.checked_sub(self.fixed()) {
                    None => self.fixed_column(j),
                    Some(atom) => atoms.col_as_slice(atom),
                };
                for k in 0..values.ncols() {
                    sums[k * self.size() + j] += dot_with(simd, values.col_as_slice(k), column);
                }
            });
        })
    }
}
