//! Normal equations, from sums over the rows.

use faer::Mat;

use super::Axes;
use crate::Result;
use crate::basis::{Term, Tree};
use crate::linalg::Factor;
use crate::model::Units;
use crate::passes::Summand;
use crate::passes::moments::{Layout, Method, Moments};
use crate::runtime::Context;

/// Weighted means over all rows.
pub struct Normal {
    /// Only its lower triangle is read.
    pub gram: Mat<f64>,
    pub right: Vec<f64>,
    pub squares: f64,
    /// The sum of the weights as given.
    pub weight: f64,
}

pub fn summand(axes: &Axes, units: Units, method: Method) -> Summand {
    Summand::Moments(Moments { encoder: axes.encoder.clone(), units, method })
}

/// The sums that make the normal equations: moments if there is a layout.
pub fn method(axes: &Axes, terms: &[Term], layout: Option<&Layout>) -> Method {
    match layout {
        Some(layout) => Method::Stairs(layout.stairs.clone()),
        None => Method::Design(Tree::new(&axes.each, terms)),
    }
}

/// Changes the units of `y` in its mean products with the terms and with itself. `means` are
/// those of the terms, the first of which is the constant.
pub fn convert((right, squares): (&mut [f64], &mut f64), means: &[f64], from: Units, to: Units) {
    let (ratio, shift) = (from.scale / to.scale, to.standardise(from.offset));
    *squares = (*squares * ratio + 2.0 * shift * right[0]) * ratio + shift * shift;
    right.iter_mut().zip(means).for_each(|(right, mean)| *right = *right * ratio + shift * mean);
}

impl Normal {
    /// `sums` are those of [`method`]. The first term is the constant.
    pub fn new(
        context: &Context,
        (axes, terms): (&Axes, &[Term]),
        layout: Option<&Layout>,
        sums: &[f64],
    ) -> Result<Self> {
        let size = terms.len();
        let (mut gram, mut right) = match layout {
            Some(layout) => {
                let mut gram = layout.assemble(context, (&axes.each, terms), sums)?;
                let right = gram.col_as_slice(size)[..size].to_vec();
                gram.truncate(size, size);
                (gram, right)
            }
            None => {
                let (mut gram, mut rest) = (Mat::zeros(size, size), sums);
                for j in 0..size {
                    gram.col_as_slice_mut(j)[j..].copy_from_slice(&rest[..size - j]);
                    rest = &rest[size - j..];
                }
                (gram, rest[..size].to_vec())
            }
        };
        let weight = gram[(0, 0)];
        (0..size).for_each(|j| gram.col_as_slice_mut(j).iter_mut().for_each(|sum| *sum /= weight));
        right.iter_mut().for_each(|sum| *sum /= weight);
        Ok(Self { gram, right, squares: sums[sums.len() - 1] / weight, weight })
    }

    /// Changes the units of `y`.
    pub fn convert(&mut self, from: Units, to: Units) {
        let means = self.gram.col_as_slice(0);
        convert((&mut self.right, &mut self.squares), means, from, to);
    }

    /// With a ridge on each term, and a trace more so that rounding leaves the matrix definite.
    pub fn factor(&self, context: &Context, ridge: &[f64]) -> Result<Factor> {
        Factor::new(context, self.gram.as_ref(), &guarded(ridge), &self.right)
    }
}

/// A ridge that is above the rounding error of a Gram matrix of means, but for the constant.
pub fn guarded(ridge: &[f64]) -> Vec<f64> {
    ridge.iter().enumerate().map(|(j, ridge)| ridge + if j == 0 { 0.0 } else { 1e-13 }).collect()
}
