//! What turns a prediction into an interval. All of it is in standardised units.

use faer::Mat;

use super::{Later, Quantiles, Sum, Uncertainty, Zeros};
use crate::{Result, ensure};

/// The size of the noise: `max(root(x, prediction), floor)^2`.
#[derive(Clone, Debug)]
pub struct NoiseScale {
    /// A function of the table's columns, with the prediction as one more.
    pub root: Sum,
    pub floor: f64,
    /// With these, the noise is that of a `y` above zero.
    pub zeros: Option<Zeros>,
}

impl NoiseScale {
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

#[derive(Clone, Debug)]
pub struct Calibration {
    pub noise: NoiseScale,
    /// Of held-out residuals over the noise's scale.
    pub quantiles: Quantiles,
    pub later: Option<Later>,
    pub uncertainty: Uncertainty,
}

impl Calibration {
    /// The residual that leaves `share` of all `y` below it: minus infinity among the zeros.
    fn among_zeros(&self, zeros: Zeros, prediction: f64, scale: f64, share: f64) -> f64 {
        match 1.0 - (1.0 - share) / zeros.positive(prediction) {
            ..=0.0 => f64::NEG_INFINITY,
            share => zeros.lift(prediction) + scale * self.quantiles.below(share),
        }
    }

    /// What to add to each prediction of `sum` for the two ends of its interval.
    pub fn offsets(
        &self,
        sum: &Sum,
        x: &Mat<f64>,
        predictions: &[f64],
        level: f64,
    ) -> Result<Vec<(f64, f64)>> {
        let usual = self.quantiles.tails(level);
        let later = self.later.as_ref().map(|later| later.tails(x, level, usual));
        let variances = self.uncertainty.variances(sum, x);
        // The quantile of a logistic distribution of variance one.
        let logistic = ((1.0 + level) / (1.0 - level)).ln() / 1.814;
        let offset = |(i, scale): (usize, f64)| {
            let (lower, upper) = later.as_ref().map_or(usual, |tails| tails[i]);
            let widen =
                |tail: f64| ((tail * scale).powi(2) + logistic * logistic * variances[i]).sqrt();
            let (lower, upper) = (-widen(lower), widen(upper));
            let Some(zeros) = self.noise.zeros else { return (lower, upper) };
            // The zeros move each end, which keeps what was added to the usual noise.
            let moved = |share| self.among_zeros(zeros, predictions[i], scale, share);
            (
                moved(0.5 - 0.5 * level) + (lower - scale * usual.0),
                moved(0.5 + 0.5 * level) + (upper - scale * usual.1),
            )
        };
        Ok(self.noise.values(x, predictions)?.into_iter().enumerate().map(offset).collect())
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        let later = |later: &Later| later.is_sound(columns);
        ensure!(
            self.quantiles.is_sound() && self.later.iter().all(later),
            "the calibration is malformed"
        );
        self.noise.root.validate(columns + 1)?;
        self.uncertainty.validate(columns)
    }
}
