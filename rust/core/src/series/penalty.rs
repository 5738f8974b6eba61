//! The smoothness penalty.

use serde::Serialize;

use crate::basis::{Axis, Term};

/// Adds `strength * q * (q + tension)^(order - 1) * c^2` to the mean squared error, for each
/// coefficient `c` but the constant's. `q` is the sum of the squares of the term's degrees, the
/// first times `aspect` and the second divided by it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Penalty {
    pub strength: f64,
    pub order: f64,
    pub tension: f64,
    pub aspect: f64,
}

impl Penalty {
    pub fn new(strength: f64, order: f64) -> Self {
        Self { strength, order, tension: 0.0, aspect: 1.0 }
    }

    pub fn at(&self, q: f64) -> f64 {
        if q == 0.0 || self.strength == 0.0 {
            return 0.0;
        }
        let (base, power) = (q + self.tension, self.order - 1.0);
        let growth = if power.fract() == 0.0 { base.powi(power as i32) } else { base.powf(power) };
        (self.strength * q * growth).min(1e100)
    }

    /// For a term of a set with no aspect.
    pub fn of(&self, axes: &[Axis], term: &Term) -> f64 {
        let degree = |&(axis, order): &(u32, u32)| axes[axis as usize].family.degree(order);
        self.at(term.iter().map(|factor| f64::from(degree(factor)).powi(2)).sum())
    }

    /// With the strength that gives `value` at `q`.
    pub fn through(self, q: f64, value: f64) -> Self {
        Self { strength: value / Self { strength: 1.0, ..self }.at(q), ..self }
    }
}
