//! What turns a prediction into an interval. All of it is in standardised units.

use faer::Mat;

use super::{Coverage, Quantiles, Sum};
use crate::{Result, ensure};

/// The size of the noise: `max(root(x, prediction), floor)^2`.
#[derive(Clone, Debug)]
pub struct Spread {
    /// A function of the table's columns, with the prediction as one more.
    pub root: Sum,
    pub floor: f64,
}

impl Spread {
    pub fn values(&self, x: &Mat<f64>, predictions: &[f64]) -> Result<Vec<f64>> {
        let roots = self.root.values(&with_column(x, predictions))?;
        Ok(roots.into_iter().map(|root| root.max(self.floor).powi(2)).collect())
    }
}

/// `x` with one more column.
pub fn with_column(x: &Mat<f64>, values: &[f64]) -> Mat<f64> {
    let mut wider = x.clone();
    wider.resize_with(x.nrows(), x.ncols() + 1, |i, _| values[i]);
    wider
}

/// The residuals to expect after the last date in training.
#[derive(Clone, Debug)]
pub struct Later {
    pub column: usize,
    pub after: f64,
    pub quantiles: Quantiles,
}

#[derive(Clone, Debug)]
pub struct Calibration {
    pub spread: Spread,
    /// Of held-out residuals over the spread.
    pub quantiles: Quantiles,
    pub later: Option<Later>,
    pub coverage: Option<Coverage>,
    /// How far to widen where there were no rows: the standard deviation of `y`.
    pub ignorance: f64,
}

impl Calibration {
    /// What to add to each prediction for the two ends of its interval.
    pub fn offsets(
        &self,
        x: &Mat<f64>,
        predictions: &[f64],
        level: f64,
    ) -> Result<Vec<(f64, f64)>> {
        let usual = self.quantiles.tails(level);
        let later = self.later.as_ref().map(|later| {
            let (lower, upper) = later.quantiles.tails(level);
            // A drift seen in one direction says little about the next.
            let reach = upper.max(-lower);
            (later, (usual.0.min(-reach), usual.1.max(reach)))
        });
        let absence =
            self.coverage.as_ref().map_or(vec![0.0; x.nrows()], |coverage| coverage.absence(x));
        // The quantile of a logistic distribution of that standard deviation.
        let unknown = self.ignorance * ((1.0 + level) / (1.0 - level)).ln() / 1.814;
        let offset = |(i, spread): (usize, f64)| {
            let is_later = later.filter(|(later, _)| x[(i, later.column)] > later.after);
            let (lower, upper) = is_later.map_or(usual, |(_, tails)| tails);
            let widen =
                |tail: f64| ((tail * spread).powi(2) + (unknown * absence[i]).powi(2)).sqrt();
            (-widen(lower), widen(upper))
        };
        Ok(self.spread.values(x, predictions)?.into_iter().enumerate().map(offset).collect())
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        let later = |later: &Later| later.column < columns && later.quantiles.is_sound();
        ensure!(
            self.quantiles.is_sound() && self.later.iter().all(later),
            "the calibration is malformed"
        );
        self.spread.root.validate(columns + 1)?;
        self.coverage.iter().try_for_each(|coverage| coverage.validate(columns))
    }
}
