//! A fitted series.

use std::sync::{Arc, OnceLock};

use faer::Mat;
use serde::Deserialize;

use super::{Axis, Grid, Surface, Term, Tree, highest_orders};
use crate::runtime::Context;
use crate::terms::Expansion;
use crate::{Result, ensure};

/// From this many terms, reading a grid beats summing them.
const MANY_TERMS: usize = 512;
/// The most functions along all axes together.
const MOST_ORDERS: u64 = 1 << 20;

#[derive(Debug)]
enum Method {
    Direct(Tree),
    Transform(Surface),
}

/// `sum(coefficients[j] * prod(f[k][orders[j * axes.len() + k]](z[k]) for k) for j)`, where
/// `f[k][order]` is the function of that order on `axes[k]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Series {
    pub axes: Vec<Axis>,
    pub orders: Vec<u32>,
    pub coefficients: Vec<f64>,
    /// Made by the first prediction. It depends on the series alone, never on the batch.
    #[serde(skip)]
    method: OnceLock<Arc<Method>>,
}

impl Series {
    pub fn new(axes: Vec<Axis>, terms: &[Term], coefficients: Vec<f64>) -> Self {
        let mut orders = vec![0; terms.len() * axes.len()];
        for (j, term) in terms.iter().enumerate() {
            term.iter().for_each(|&(axis, order)| orders[j * axes.len() + axis as usize] = order);
        }
        Self::from_orders(axes, orders, coefficients)
    }

    pub fn from_orders(axes: Vec<Axis>, orders: Vec<u32>, coefficients: Vec<f64>) -> Self {
        Self { axes, orders, coefficients, method: OnceLock::new() }
    }

    pub fn terms(&self) -> Vec<Term> {
        let term = |j: usize| {
            let orders = &self.orders[j * self.axes.len()..][..self.axes.len()];
            (0..).zip(orders.iter().copied()).filter(|factor| factor.1 > 0).collect()
        };
        (0..self.coefficients.len()).map(term).collect()
    }

    fn method(&self) -> Result<&Method> {
        if let Some(method) = self.method.get() {
            return Ok(method);
        }
        let terms = self.terms();
        let area = |grid: &Grid| grid.shape()[0] * grid.shape()[1];
        let grid = Grid::new(&self.axes, &highest_orders(&terms, self.axes.len()));
        let method = match grid.filter(|grid| terms.len() >= MANY_TERMS.max(area(grid) / 16)) {
            Some(grid) => {
                let mut rectangle = vec![0.0; area(&grid)];
                for (term, coefficient) in terms.iter().zip(&self.coefficients) {
                    rectangle[grid.position(term)] += coefficient;
                }
                Method::Transform(Surface::new(&Context::new(1), grid, &rectangle)?)
            }
            None => Method::Direct(Tree::new(&self.axes, &terms)),
        };
        Ok(self.method.get_or_init(|| method.into()))
    }
}

impl Expansion for Series {
    /// As in Popinski (2001), the constant function is a term.
    fn size(&self) -> usize {
        self.coefficients.len()
    }

    fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) -> Result<()> {
        match self.method()? {
            Method::Direct(tree) => tree.add_values(z.as_ref(), &self.coefficients, values),
            Method::Transform(surface) => surface.add_values(z, values),
        }
        Ok(())
    }

    fn add_gradient(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()> {
        match self.method()? {
            Method::Direct(tree) => tree.add_gradient(z, &self.coefficients, gradient),
            Method::Transform(surface) => surface.add_gradient(z, gradient),
        }
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
        self.method = OnceLock::new();
    }

    fn validate(&self, features: usize) -> Result<()> {
        ensure!(self.axes.len() == features, "the series has the wrong number of axes");
        ensure!(
            Some(self.orders.len()) == self.coefficients.len().checked_mul(features),
            "the series has the wrong number of orders"
        );
        ensure!(
            self.axes.iter().all(|axis| axis.radius() > 0.0 && axis.radius().is_finite()),
            "an axis of the series is not an interval"
        );
        let top = |k: usize| self.orders.iter().skip(k).step_by(features).max().copied();
        ensure!(
            (0..features).filter_map(top).map(u64::from).sum::<u64>() <= MOST_ORDERS,
            "the orders of the series are too high"
        );
        Ok(())
    }
}
