//! The chance that a count or an amount is exactly zero.

/// Outside this range of logarithms of the hazard, the chance is as good as one or zero.
const LOG_HAZARDS: (f64, f64) = (-30.0, 5.0);

/// The chance is `exp(-hazard)`, with `ln hazard = intercept + slope * prediction` for a prediction
/// on the link's scale. Poisson's and Tweedie's distributions have this form.
#[derive(Clone, Copy, Debug)]
pub struct Zeros {
    pub intercept: f64,
    pub slope: f64,
}

impl Zeros {
    pub fn hazard(self, prediction: f64) -> f64 {
        (self.intercept + self.slope * prediction).clamp(LOG_HAZARDS.0, LOG_HAZARDS.1).exp()
    }

    /// The chance of a `y` above zero.
    pub fn positive(self, prediction: f64) -> f64 {
        -(-self.hazard(prediction)).exp_m1()
    }

    /// How far the mean of such a `y` lies above the prediction, on the link's scale.
    pub fn lift(self, prediction: f64) -> f64 {
        -self.positive(prediction).ln()
    }
}
