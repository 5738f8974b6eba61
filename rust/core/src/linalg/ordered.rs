//! Triangular factors that keep the terms in order and drop those that depend on earlier ones.
//!
//! In that order, one factor solves the problem of every prefix of the terms.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, MatRef, Par};

use crate::Result;
use crate::linalg::{add_product, apply, column, column_mut, panels};
use crate::runtime::simd::{add_scaled, dot};
use crate::runtime::{Context, blocks};

/// The columns that are factored between two checks for cancellation.
const PANEL: usize = 64;
/// The diagonal entry of a dropped term. Solving divides by it, which leaves zero.
const DROPPED: f64 = f64::INFINITY;

/// `L` with `L L' = gram + diag(ridge)`, and `inv(L) right`.
pub struct Factor {
    lower: Mat<f64>,
    /// The square of each is what its term takes off the penalised risk.
    pub projections: Vec<f64>,
}

impl Factor {
    /// By Cholesky's method, from the lower triangle of a Gram matrix of means.
    pub fn new(context: &Context, gram: MatRef<f64>, ridge: &[f64], right: &[f64]) -> Result<Self> {
        let size = right.len();
        let mut lower = gram.to_owned();
        for panel in blocks(0..size, PANEL) {
            context.check()?;
            let (done, mut rest) = lower.get_mut(panel.start.., ..).split_at_col_mut(panel.start);
            let (done, own) = (done.as_ref(), rest.as_mut().subcols_mut(0, panel.len()));
            add_product(own, -1.0, done, done.subrows(0, panel.len()).transpose());
            for j in panel.clone() {
                let (done, rest) =
                    lower.get_mut(j.., panel.start..).split_at_col_mut(j - panel.start);
                let done = done.as_ref();
                add_product(rest.subcols_mut(0, 1), -1.0, done, done.subrows(0, 1).transpose());
                let values = &mut lower.col_as_slice_mut(j)[j..];
                let pivot = values[0] + ridge[j];
                let free = pivot > 1e-12 * gram[(j, j)].max(1.0);
                let root = if free { pivot.sqrt() } else { DROPPED };
                let inverse = 1.0 / root;
                values.iter_mut().for_each(|value| *value *= inverse);
                values[0] = root;
            }
        }
        let mut projections = right.to_vec();
        solve_lower_triangular_in_place(lower.as_ref(), column_mut(&mut projections), Par::Seq);
        Ok(Self { lower, projections })
    }

    /// By Gram-Schmidt, twice over, on weighted rows: it does not square the condition number.
    /// A ridge near the rounding error keeps the coefficients small enough to be summed.
    pub fn from_rows(context: &Context, mut design: Mat<f64>, y: &[f64]) -> Result<Self> {
        const ROOT_RIDGE: f64 = 1e-11;
        let (rows, size) = design.shape();
        design.resize_with(rows + size, size, |i, j| if i == rows + j { ROOT_RIDGE } else { 0.0 });
        let mut residual = [y, &vec![0.0; size]].concat();
        let (mut lower, mut projections) = (Mat::zeros(size, size), vec![0.0; size]);
        for j in 0..size {
            context.check()?;
            let mut values = design.col_as_slice(j).to_vec();
            for _ in 0..2 {
                let along = apply(design.get(.., ..j).transpose(), &values);
                add_product(column_mut(&mut values), -1.0, design.get(.., ..j), column(&along));
                along.iter().enumerate().for_each(|(k, along)| lower[(j, k)] += along);
            }
            let free = dot(&values[..rows], &values[..rows]) > (0.01 * ROOT_RIDGE).powi(2);
            let length = if free { dot(&values, &values).sqrt() } else { DROPPED };
            values.iter_mut().for_each(|value| *value /= length);
            (lower[(j, j)], projections[j]) = (length, dot(&values, &residual));
            add_scaled(&mut residual, -projections[j], &values);
            design.col_as_slice_mut(j).copy_from_slice(&values);
        }
        Ok(Self { lower, projections })
    }

    fn backward(&self, values: &mut [f64]) {
        let upper = self.lower.get(..values.len(), ..values.len()).transpose();
        solve_upper_triangular_in_place(upper, column_mut(values), Par::Seq);
    }

    /// The coefficients of the first `size` terms, fitted without the others.
    pub fn coefficients(&self, size: usize) -> Vec<f64> {
        let mut coefficients = self.projections[..size].to_vec();
        self.backward(&mut coefficients);
        coefficients
    }

    /// An estimate of the least eigenvalue, by inverse iteration; zero if a term was dropped.
    pub fn least_eigenvalue(&self) -> f64 {
        if self.lower.diagonal().column_vector().iter().any(|&root| root == DROPPED) {
            return 0.0;
        }
        let mut vector: Vec<f64> =
            (0..self.lower.nrows()).map(|j| (j as f64 + 1.0).sin()).collect();
        let mut length = 1.0;
        for _ in 0..3 {
            vector.iter_mut().for_each(|value| *value /= length);
            solve_lower_triangular_in_place(self.lower.as_ref(), column_mut(&mut vector), Par::Seq);
            self.backward(&mut vector);
            length = dot(&vector, &vector).sqrt();
        }
        1.0 / length
    }

    /// Overwrites `right` with `inv(L) right`. If `triangular`, it is zero above its diagonal.
    pub fn forward(&self, context: &Context, right: MatMut<f64>, triangular: bool) -> Result<()> {
        let solve = |(first, panel): (usize, MatMut<f64>)| {
            let top = if triangular { first } else { 0 };
            let lower = self.lower.get(top.., top..);
            solve_lower_triangular_in_place(lower, panel.get_mut(top.., ..), Par::Seq);
            Ok(())
        };
        context.map(panels(right), solve).map(drop)
    }
}
