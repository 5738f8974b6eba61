//! A solved series, and its conversion to a fit.

use serde_json::json;

use super::penalty::Penalty;
use super::{Axes, Tally};
use crate::basis::{Series, Term};
use crate::model::{Part, Sum, Terms, Units};
use crate::problem::Fit;
use crate::selection::Path;
use crate::validate::HeldOut;

#[derive(Default)]
pub struct Solution {
    /// The solver, as reports name it.
    pub method: &'static str,
    pub axes: Axes,
    /// The first is the constant.
    pub terms: Vec<Term>,
    pub coefficients: Vec<f64>,
    pub penalty: Option<Penalty>,
    pub held_out: HeldOut,
    pub path: Path,
    /// Whether an iteration that had to be exact ran out of steps.
    pub unconverged: bool,
}

impl Solution {
    pub fn into_fit(self, units: Units, tally: Option<Tally>) -> Fit {
        let Self { mut axes, terms, coefficients, held_out, path, .. } = self;
        axes.add_margins(&terms, &coefficients);
        let details = json!({
            "method": self.method,
            "features": axes.features,
            "penalty": self.penalty,
            "converged": !self.unconverged,
            "tally": tally,
        });
        let terms = Terms::Series(Series::new(axes.each, &terms, coefficients));
        let sum = Sum {
            intercept: 0.0,
            parts: vec![Part { encoder: axes.encoder, terms }],
            forecast: None,
        };
        Fit { sum, units, held_out, path, details }
    }
}
