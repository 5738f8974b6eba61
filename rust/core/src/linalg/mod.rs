//! Dense linear algebra, thin over faer. Every call is serial: callers cut work into fixed
//! blocks, so that no bit depends on the thread count.

mod cholesky;
mod conjugate;
mod ordered;
mod tiled;

pub use cholesky::{Cholesky, with_jitter};
pub use conjugate::{Convergence, conjugate_gradients};
pub use ordered::Factor;
pub use tiled::{add_outer, panels, triangular_gram};

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::traits::RealField;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use crate::{Error, Result};

/// `target += factor * left * right`.
pub fn add_product<T: RealField>(target: MatMut<T>, factor: T, left: MatRef<T>, right: MatRef<T>) {
    faer::linalg::matmul::matmul(target, Accum::Add, left, right, factor, Par::Seq);
}

/// `left * right`.
pub fn product(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut target = Mat::zeros(left.nrows(), right.ncols());
    add_product(target.as_mut(), 1.0, left, right);
    target
}

/// `matrix * vector`.
pub fn apply(matrix: MatRef<f64>, vector: &[f64]) -> Vec<f64> {
    product(matrix, column(vector)).col_as_slice(0).to_vec()
}

/// Adds `factor * design' * design` to the lower triangle of `gram`.
pub fn add_gram<T: RealField>(gram: MatMut<T>, factor: T, design: MatRef<T>) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let left = design.transpose();
    triangular::matmul(gram, lower, Accum::Add, left, full, design, full, factor, Par::Seq);
}

/// The eigenvalues, rising, and eigenvectors of a symmetric matrix given by its lower triangle.
pub fn eigen(matrix: MatRef<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let found = matrix
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::Invalid("an eigendecomposition did not converge".into()))?;
    Ok((found.S().column_vector().iter().copied().collect(), found.U().to_owned()))
}

/// A slice as a matrix of one column.
pub fn column<T>(values: &[T]) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

/// A mutable slice as a matrix of one column.
pub fn column_mut<T>(values: &mut [T]) -> MatMut<'_, T> {
    let rows = values.len();
    MatMut::from_column_major_slice_mut(values, rows, 1)
}

/// The weighted mean and variance of `values`.
pub fn mean_and_variance(values: &[f64], weights: &[f64]) -> (f64, f64) {
    let total: f64 = weights[..values.len()].iter().sum();
    let pairs = || values.iter().zip(weights);
    let mean = pairs().map(|(v, w)| v * w).sum::<f64>() / total;
    (mean, pairs().map(|(v, w)| w * (v - mean).powi(2)).sum::<f64>() / total)
}

/// Multiplies each row by the root of its weight, so that the Gram matrix is the weighted one.
pub fn scale_rows(design: MatMut<f64>, weights: &[f64]) {
    if weights.iter().any(|&weight| weight != 1.0) {
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        if design.row_stride() == 1 {
            crate::vectorize!(_ => for values in design.col_iter_mut() {
                let values = values.try_as_col_major_mut().expect("the stride is one").as_slice_mut();
                values.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
            });
        } else {
            for (mut values, root) in design.row_iter_mut().zip(roots) {
                values *= faer::Scale(root);
            }
        }
    }
}

/// The number of equally weighted rows that would say as much (Kish, 1965).
pub fn effective_rows(weights: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, squares) =
        weights.into_iter().fold((0.0, 0.0), |sums, w| (sums.0 + w, sums.1 + w * w));
    sum * sum / squares
}

/// For each share, the least value with more than that share of the weight at or below it. The
/// pairs are `(value, weight)`; `None` if there are none.
pub fn weighted_quantiles<const N: usize>(
    mut pairs: Vec<(f64, f64)>,
    shares: [f64; N],
) -> Option<[f64; N]> {
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut total = 0.0;
    for (_, weight) in &mut pairs {
        total += *weight;
        *weight = total;
    }
    let last = pairs.len().checked_sub(1)?;
    Some(
        shares
            .map(|share| pairs[pairs.partition_point(|pair| pair.1 <= share * total).min(last)].0),
    )
}

/// The weighted mean squared error of the predictions.
pub fn mean_squared_error(predictions: &[f64], y: &[f64], weights: &[f64]) -> f64 {
    let rows = predictions.iter().zip(y).zip(weights);
    let (loss, weight) =
        rows.fold((0.0, 0.0), |(loss, total), ((p, y), w)| (loss + w * (p - y).powi(2), total + w));
    loss / weight
}
