//! What a fit minimises: each loss's value, gradient and curvature.

use serde::{Deserialize, Serialize};

/// Huber's threshold, in median absolute residuals: about two standard deviations of normal noise.
const HUBER_MEDIANS: f64 = 3.0;

/// The loss that the user asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    #[default]
    Squared,
    Huber,
}

/// A loss with its parameters, in standardised units.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Objective {
    pub loss: Loss,
    /// `y` is censored here and predictions are truncated here, so passing an end costs nothing
    /// on a row that lies on it.
    pub censoring: (f64, f64),
    /// Huber's threshold, beyond which the loss grows linearly. Infinite for other losses.
    pub delta: f64,
}

impl Objective {
    /// Huber's threshold starts at two, which suits a constant fit to standardised `y`.
    pub fn new(loss: Loss, censoring: (f64, f64)) -> Self {
        let delta = if loss == Loss::Huber { 2.0 } else { f64::INFINITY };
        Self { loss, censoring, delta }
    }

    /// The same with Huber's threshold set from a fit's median absolute residual.
    pub fn adapted(self, median_residual: f64) -> Self {
        let delta =
            if self.loss == Loss::Huber { HUBER_MEDIANS * median_residual } else { self.delta };
        Self { delta, ..self }
    }

    /// The loss of one row: for squared loss, the squared error of the truncated prediction.
    #[inline(always)]
    pub fn value(&self, y: f64, prediction: f64) -> f64 {
        let error = (y - prediction.max(self.censoring.0).min(self.censoring.1)).abs();
        let capped = error.min(self.delta);
        capped * (2.0 * error - capped)
    }

    /// Half the loss's derivative, negated: `y - prediction` for plain squared loss.
    #[inline(always)]
    pub fn residual(&self, y: f64, prediction: f64) -> f64 {
        let least = if y >= self.censoring.1 { 0.0 } else { -self.delta };
        let most = if y <= self.censoring.0 { 0.0 } else { self.delta };
        (y - prediction).max(least).min(most)
    }

    /// Half the loss's second derivative, or for Huber's loss the weight of reweighted least
    /// squares, which bounds it.
    #[inline(always)]
    pub fn curvature(&self, y: f64, prediction: f64) -> f64 {
        (self.delta / (y - prediction).abs()).min(1.0)
    }
}
