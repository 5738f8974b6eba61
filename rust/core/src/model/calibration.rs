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
    /// The same size on every row.
    pub fn even(zeros: Option<Zeros>) -> Self {
        Self { root: Sum { intercept: 1.0, ..Sum::default() }, floor: 1.0, zeros }
    }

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
    /// The errors to expect of `sum` on some rows.
    pub fn spread<'a>(
        &'a self,
        sum: &Sum,
        x: &'a Mat<f64>,
        predictions: &'a [f64],
    ) -> Result<Spread<'a>> {
        let scales = self.noise.values(x, predictions)?;
        let unseen = self.uncertainty.of_unseen(sum, x);
        let variances = self.uncertainty.variances(x, &unseen);
        Ok(Spread { calibration: self, x, predictions, scales, variances, unseen })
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

/// The distribution of the error at each of some rows.
pub struct Spread<'a> {
    calibration: &'a Calibration,
    x: &'a Mat<f64>,
    predictions: &'a [f64],
    /// Of the noise.
    pub scales: Vec<f64>,
    /// Of the function, beyond what held-out rows showed.
    pub variances: Vec<f64>,
    /// The part of those that unseen values cause.
    pub unseen: Vec<f64>,
}

impl Spread<'_> {
    /// Each row's central range of probability `level`, in units of its noise.
    pub fn tails(&self, level: f64) -> Vec<(f64, f64)> {
        let usual = self.calibration.quantiles.tails(level);
        match &self.calibration.later {
            Some(later) => later.tails(self.x, level, usual),
            None => vec![usual; self.scales.len()],
        }
    }

    /// The usual error of row `i` that leaves `share` below it: minus infinity among the zeros.
    fn usual(&self, i: usize, share: f64) -> f64 {
        let Calibration { noise, quantiles, .. } = self.calibration;
        let Some(zeros) = noise.zeros else { return self.scales[i] * quantiles.below(share) };
        match 1.0 - (1.0 - share) / zeros.positive(self.predictions[i]) {
            ..=0.0 => f64::NEG_INFINITY,
            share => zeros.lift(self.predictions[i]) + self.scales[i] * quantiles.below(share),
        }
    }

    /// Each row's error that leaves `share` below it: the usual one, moved outwards by as much as
    /// a later date and the function's variance widen that side.
    pub fn quantiles(&self, share: f64) -> Vec<f64> {
        let level = (2.0 * share - 1.0).abs();
        let side = |tails: (f64, f64)| if share < 0.5 { -tails.0 } else { tails.1 };
        let outwards = if share == 0.5 { 0.0 } else { (share - 0.5).signum() };
        let usual = side(self.calibration.quantiles.tails(level));
        // The quantile of a logistic distribution of variance one.
        let logistic = (share / (1.0 - share)).ln() / 1.814;
        let quantile = |(i, tails): (usize, (f64, f64))| {
            let widened = (side(tails) * self.scales[i]).hypot(logistic * self.variances[i].sqrt());
            self.usual(i, share) + outwards * (widened - usual * self.scales[i])
        };
        self.tails(level).into_iter().enumerate().map(quantile).collect()
    }
}
