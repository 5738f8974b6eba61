//! A member's model in the making.

use faer::Mat;

use super::rows::RowBlock;
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK};
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::table::pick_rows;
use crate::{Result, vectorize};

/// The terms are the constant, the slopes and then the atoms.
#[derive(Clone)]
pub struct Draft {
    pub atoms: Vec<Atom>,
    /// A row for each term, and a column for each output.
    pub coefficients: Mat<f64>,
}

impl Draft {
    pub fn terms(&self) -> usize {
        self.coefficients.nrows()
    }

    pub fn outputs(&self) -> usize {
        self.coefficients.ncols()
    }

    /// The number of terms before the atoms.
    pub fn fixed(&self) -> usize {
        self.terms() - self.atoms.len()
    }

    /// A term's squared coefficient, summed over the outputs.
    pub fn square(&self, term: usize) -> f64 {
        self.coefficients.row(term).iter().map(|c| c * c).sum()
    }

    /// The coefficients of `terms` for each output in turn; zero for a term that is yet to be added.
    pub fn gather(&self, terms: &[usize]) -> Vec<f64> {
        let each = |output| {
            let own = self.coefficients.col_as_slice(output);
            terms.iter().map(move |&term| own.get(term).copied().unwrap_or(0.0))
        };
        (0..self.outputs()).flat_map(each).collect()
    }

    /// Adds `change`, which is laid out as by [`Self::gather`].
    pub fn shift(&mut self, terms: &[usize], change: &[f64]) {
        for (at, change) in change.iter().enumerate() {
            self.coefficients[(terms[at % terms.len()], at / terms.len())] += change;
        }
    }

    /// Adds atoms whose coefficients are zero.
    pub fn extend(&mut self, atoms: impl IntoIterator<Item = Atom>) {
        let fixed = self.fixed();
        self.atoms.extend(atoms);
        self.coefficients.resize_with(fixed + self.atoms.len(), self.outputs(), |_, _| 0.0);
    }

    /// Drops the atoms whose coefficients are all zero.
    pub fn prune(&mut self) {
        let fixed = self.fixed();
        let kept: Vec<usize> =
            (0..self.terms()).filter(|&term| term < fixed || self.square(term) > 0.0).collect();
        self.atoms = kept[fixed..].iter().map(|term| self.atoms[term - fixed].clone()).collect();
        self.coefficients = pick_rows(self.coefficients.as_ref(), &kept);
    }

    /// The constant and the linear part on a block, with a column for each output.
    pub fn linear_values(&self, block: &RowBlock) -> Mat<f32> {
        let mut values = Mat::zeros(block.rows(), self.outputs());
        for output in 0..self.outputs() {
            let coefficients = &self.coefficients.col_as_slice(output)[..self.fixed()];
            let values = values.col_as_slice_mut(output);
            values.fill(coefficients[0] as f32);
            for (k, &slope) in coefficients[1..].iter().enumerate() {
                add_scaled(values, slope as f32, block.linear.col_as_slice(k));
            }
        }
        values
    }

    fn values(&self, block: &RowBlock) -> Mat<f32> {
        let (mut sums, fixed) = (self.linear_values(block), self.fixed());
        let mut values = [0.0; BLOCK];
        vectorize!(simd => for (j, atom) in self.atoms.iter().enumerate() {
            fused::evaluate(simd, atom, &block.z, &mut values);
            for output in 0..self.outputs() {
                let coefficient = self.coefficients[(fixed + j, output)] as f32;
                fused::add_multiple(simd, sums.col_as_slice_mut(output), coefficient, &values);
            }
        });
        sums
    }

    /// The predictions on each block.
    pub fn predict(&self, context: &Context, blocks: &[RowBlock]) -> Result<Vec<Mat<f32>>> {
        let run = |run: &[RowBlock]| Ok(run.iter().map(|b| self.values(b)).collect::<Vec<_>>());
        Ok(context.map(blocks.chunks(16), run)?.into_iter().flatten().collect())
    }
}
