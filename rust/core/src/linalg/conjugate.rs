//! Preconditioned conjugate gradients.

use crate::Result;
use crate::runtime::simd::{add_scaled, dot};

/// When conjugate gradients stop.
#[derive(Clone, Copy, Debug)]
pub struct Convergence {
    /// The most products with the matrix.
    pub steps: usize,
    /// Stop once `r' inv(M) r` is this small. With a good preconditioner `M`, that is what
    /// `x' A x - 2 b' x` still has to fall.
    pub tolerance: f64,
}

/// Solves `A x = right` from `x = 0`, for symmetric positive definite `A`.
pub fn conjugate_gradients(
    right: &[f64],
    convergence: Convergence,
    mut multiply: impl FnMut(&[f64]) -> Result<Vec<f64>>,
    mut precondition: impl FnMut(&[f64]) -> Vec<f64>,
) -> Result<Vec<f64>> {
    let mut solution = vec![0.0; right.len()];
    let mut residual = right.to_vec();
    let mut direction = precondition(&residual);
    let mut size = dot(&residual, &direction);
    for _ in 0..convergence.steps {
        if size <= convergence.tolerance {
            break;
        }
        let image = multiply(&direction)?;
        let step = size / dot(&direction, &image);
        if !(step.is_finite() && step > 0.0) {
            break;
        }
        add_scaled(&mut solution, step, &direction);
        add_scaled(&mut residual, -step, &image);
        let mut next = precondition(&residual);
        let next_size = dot(&residual, &next);
        add_scaled(&mut next, next_size / size, &direction);
        (direction, size) = (next, next_size);
    }
    Ok(solution)
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;
    use crate::linalg::{Cholesky, apply};

    #[test]
    fn agrees_with_a_direct_solve() {
        let matrix = Mat::from_fn(9, 9, |i, j| 0.8f64.powi(i.abs_diff(j) as i32));
        let right: Vec<f64> = (0..9).map(|i| f64::from(i).sin()).collect();
        let convergence = Convergence { steps: 30, tolerance: 1e-28 };
        let multiply = |v: &[f64]| Ok(apply(matrix.as_ref(), v));
        let found = conjugate_gradients(&right, convergence, multiply, <[f64]>::to_vec).unwrap();
        let direct = Cholesky::new(matrix.clone()).unwrap().solve(&right);
        assert!(found.iter().zip(direct).all(|(a, b)| (a - b).abs() < 1e-10));
    }
}
