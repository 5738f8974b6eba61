//! Factorisations in panels of fixed width: parallel, interruptible, and the same on any threads.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{IntoConst, ReborrowMut};
use faer::traits::RealField;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::{Cholesky, add_gram, add_product};
use crate::Result;
use crate::runtime::Context;

const PANEL: usize = 128;

/// Cuts a matrix into groups of columns, each with the number of its first.
pub fn panels<T>(mut rest: MatMut<'_, T>) -> Vec<(usize, MatMut<'_, T>)> {
    let mut panels = Vec::new();
    while rest.ncols() > 0 {
        let width = rest.ncols().min(PANEL);
        let (panel, after) = rest.split_at_col_mut(width);
        panels.push((panels.len() * PANEL, panel));
        rest = after;
    }
    panels
}

/// Adds `factor * vectors * vectors'` to the lower triangle of `gram`.
pub fn add_outer<T: RealField + Copy>(
    context: &Context,
    gram: MatMut<T>,
    factor: T,
    vectors: MatRef<T>,
) -> Result<()> {
    let task = |(start, panel): (usize, MatMut<T>)| {
        let width = panel.ncols();
        let (square, below) = panel.get_mut(start.., ..).split_at_row_mut(width);
        let own = vectors.subrows(start, width).transpose();
        add_gram(square, factor, own);
        add_product(below, factor, vectors.get(start + width.., ..), own);
        Ok(())
    };
    context.map(panels(gram), task).map(drop)
}

/// The whole of `lower' * lower`, for a lower triangular matrix.
pub fn triangular_gram(context: &Context, lower: MatRef<f64>) -> Result<Mat<f64>> {
    let size = lower.nrows();
    let mut gram = Mat::zeros(size, size);
    context.map(panels(gram.as_mut()), |(start, panel)| {
        let (upper, full) = (BlockStructure::TriangularUpper, BlockStructure::Rectangular);
        let rest = lower.get(start.., start..);
        let (left, right) = (rest.transpose(), rest.get(.., ..panel.ncols()));
        let target = panel.get_mut(start.., ..);
        triangular::matmul(target, full, Accum::Replace, left, upper, right, full, 1.0, Par::Seq);
        Ok(())
    })?;
    for end in (PANEL..size).step_by(PANEL) {
        let (_, right, below, _) =
            gram.get_mut(end - PANEL.., end - PANEL..).split_at_mut(PANEL, PANEL);
        right.transpose_mut().copy_from(below);
    }
    Ok(gram)
}

impl Cholesky {
    /// As [`Self::new`], for a large matrix.
    pub fn tiled(context: &Context, mut lower: Mat<f64>) -> Result<Option<Self>> {
        for start in (0..lower.nrows()).step_by(PANEL) {
            let width = PANEL.min(lower.nrows() - start);
            let (mut square, _, mut below, rest) =
                lower.get_mut(start.., start..).split_at_mut(width, width);
            let Some(corner) = Self::new(square.to_owned()) else { return Ok(None) };
            square.copy_from(corner.lower());
            context.map(panels(below.rb_mut().transpose_mut()), |(_, rows)| {
                corner.forward_in_place(rows);
                Ok(())
            })?;
            add_outer(context, rest, -1.0, below.into_const())?;
        }
        Ok(Some(Self { lower }))
    }

    /// As [`Self::ridged`], for a large matrix.
    pub fn ridged_tiled(
        context: &Context,
        gram: MatRef<f64>,
        ridge: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        Self::ridged_by(gram, ridge, |lower| Self::tiled(context, lower))
    }

    /// `inv(L)`, with zeros above the diagonal.
    pub fn inverse_factor(&self, context: &Context) -> Result<Mat<f64>> {
        let mut inverse = Mat::identity(self.size(), self.size());
        context.map(panels(inverse.as_mut()), |(start, panel)| {
            let rest = self.lower.get(start.., start..);
            solve_lower_triangular_in_place(rest, panel.get_mut(start.., ..), Par::Seq);
            Ok(())
        })?;
        Ok(inverse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::product;

    #[test]
    fn the_tiled_inverse_undoes_the_matrix() {
        let (context, size) = (Context::new(2), 2 * PANEL + 5);
        let matrix = Mat::from_fn(size, size, |i, j| 0.8f64.powi(i.abs_diff(j) as i32));
        let factor = Cholesky::tiled(&context, matrix.clone()).unwrap().unwrap();
        let half = factor.inverse_factor(&context).unwrap();
        let inverse = triangular_gram(&context, half.as_ref()).unwrap();
        let error = product(inverse.as_ref(), matrix.as_ref()) - Mat::<f64>::identity(size, size);
        assert!(error.norm_max() < 1e-12);
        assert!(Cholesky::tiled(&context, -matrix).unwrap().is_none());
    }
}
