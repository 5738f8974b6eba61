//! Normal equations of sines and cosines in one or two variables, solved without their matrix.
//!
//! The Gram matrix is Toeplitz, plus Hankel for cosines. Equivalently, it multiplies a series by
//! the density of the rows cut off at twice the degree, which is exact on a grid of that many cells.

use faer::{Mat, MatRef};

use super::normal::convert;
use super::penalty::Penalty;
use crate::basis::{Grid, Plane, Term};
use crate::linalg::{Convergence, conjugate_gradients};
use crate::model::Units;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::{Result, vectorize};

fn flatten(matrix: MatRef<f64>) -> Vec<f64> {
    let mut flat = Vec::with_capacity(matrix.nrows() * matrix.ncols());
    matrix.col_iter().for_each(|column| flat.extend(column.iter()));
    flat
}

/// Turns the sums of spreading on `grid.doubled()` into the moments of the weights, the
/// correlations with `y`, and the sum of squares, end to end.
pub fn moments(context: &Context, grid: &Grid, spread: &[f64]) -> Result<Vec<f64>> {
    let (pairs, squares) = spread.split_at(spread.len() - 1);
    let ([weights, y], [height, width]) = (grid.doubled().sums(context, pairs)?, grid.shape());
    Ok([&flatten(weights.as_ref()), &flatten(y.get(..height, ..width)), squares].concat())
}

/// Vectors fill the grid's rectangle, with the first axis fastest.
pub struct Toeplitz {
    pub grid: Grid,
    plane: Plane,
    /// Each cell's share of the weight.
    density: Mat<f64>,
    /// The mean of each function, of its product with `y`, and of the square of `y`.
    means: Vec<f64>,
    right: Vec<f64>,
    squares: f64,
    /// Which places of the rectangle hold terms.
    mask: Vec<bool>,
}

/// Coefficients with the risks that they leave.
#[derive(Clone)]
pub struct Solved {
    pub coefficients: Vec<f64>,
    /// The mean squared error on the training rows.
    pub risk: f64,
    /// The same with the penalty.
    pub penalised: f64,
    pub converged: bool,
}

impl Toeplitz {
    /// `sums` come from [`moments`]. Without `terms`, the whole rectangle is fitted.
    pub fn new(
        context: &Context,
        grid: Grid,
        sums: &[f64],
        terms: Option<&[Term]>,
    ) -> Result<Self> {
        let (doubled, weight) = (grid.doubled(), sums[0]);
        let [height, width] = doubled.shape();
        let (moments, rest) = sums.split_at(height * width);
        let moments = MatRef::from_column_major_slice(moments, height, width);
        let mut density =
            Plane::new(doubled.functions(), doubled.shape()).synthesise(context, moments)?;
        density *= faer::Scale(1.0 / weight / (density.nrows() * density.ncols()) as f64);
        let mut right: Vec<f64> = rest.iter().map(|sum| sum / weight).collect();
        let squares = right.pop().unwrap_or(0.0);
        let mut mask = vec![terms.is_none(); right.len()];
        terms.into_iter().flatten().for_each(|term| mask[grid.position(term)] = true);
        let plane = Plane::new(grid.functions(), doubled.shape());
        let mut means = flatten(moments.get(..grid.shape()[0], ..grid.shape()[1]));
        means.iter_mut().for_each(|sum| *sum /= weight);
        Ok(Self { grid, plane, density, means, right, squares, mask })
    }

    /// Changes the units of `y`.
    pub fn convert(&mut self, from: Units, to: Units) {
        convert((&mut self.right, &mut self.squares), &self.means, from, to);
    }

    fn ridge(&self, penalty: Penalty) -> Vec<f64> {
        let [along, across] = [(0, penalty.aspect), (1, 1.0 / penalty.aspect)].map(|(k, scale)| {
            let (family, orders) = self.grid.functions()[k];
            let square = |order| (scale * f64::from(family.degree(order))).powi(2);
            (0..orders as u32).map(square).collect::<Vec<_>>()
        });
        across.iter().flat_map(|b| along.iter().map(move |a| penalty.at(a + b))).collect()
    }

    fn multiply(&self, context: &Context, ridge: &[f64], vector: &[f64]) -> Result<Vec<f64>> {
        let [height, width] = self.grid.shape();
        let coefficients = MatRef::from_column_major_slice(vector, height, width);
        let image = self.plane.weigh(context, coefficients, self.density.as_ref())?;
        let mut image = flatten(image.as_ref());
        vectorize!(_ => for ((sum, ridge), value) in image.iter_mut().zip(ridge).zip(vector) {
            *sum += ridge * value;
        });
        Ok(image)
    }

    /// Conjugate gradients from `start`, preconditioned as if the rows were uniform. The
    /// tolerance is on the penalised risk.
    pub fn solve(
        &self,
        context: &Context,
        penalty: Penalty,
        start: Option<&[f64]>,
        convergence: Convergence,
    ) -> Result<Solved> {
        let ridge = self.ridge(penalty);
        let free = ridge.iter().zip(&self.mask);
        let scales: Vec<f64> = free.map(|(ridge, &free)| f64::from(free) / (1.0 + ridge)).collect();
        let precondition = |v: &[f64]| v.iter().zip(&scales).map(|(v, scale)| v * scale).collect();
        let multiply = |vector: &[f64]| self.multiply(context, &ridge, vector);
        let residual = |coefficients: &[f64]| -> Result<Vec<f64>> {
            let mut residual = self.right.clone();
            add_scaled(&mut residual, -1.0, &multiply(coefficients)?);
            Ok(residual)
        };
        context.install(|| {
            let mut coefficients = vec![0.0; ridge.len()];
            for (j, value) in start.into_iter().flatten().enumerate().filter(|(j, _)| self.mask[*j])
            {
                coefficients[j] = *value;
            }
            let step = conjugate_gradients(
                &residual(&coefficients)?,
                convergence,
                multiply,
                precondition,
            )?;
            add_scaled(&mut coefficients, 1.0, &step);
            let left = residual(&coefficients)?;
            let penalised =
                self.squares - dot(&coefficients, &self.right) - dot(&coefficients, &left);
            let rough: f64 = coefficients.iter().zip(&ridge).map(|(c, ridge)| c * c * ridge).sum();
            Ok(Solved {
                risk: (penalised - rough).max(0.0),
                penalised: penalised.max(0.0),
                converged: dot(&left, &precondition(&left)) <= 1e6 * convergence.tolerance,
                coefficients,
            })
        })
    }

    /// As far as rounding allows.
    pub fn solve_exactly(&self, context: &Context, penalty: Penalty) -> Result<Solved> {
        let steps = ((1 << 28) / self.right.len()).clamp(1000, 5000);
        self.solve(context, penalty, None, Convergence { steps, tolerance: 1e-22 * self.squares })
    }
}
