//! Fitting the chance of a zero to held-out predictions.

use crate::model::Zeros;
use crate::sample::Sample;
use crate::validate::HeldOut;

/// The steps of Fisher scoring, and the longest.
const STEPS: (usize, f64) = (12, 1.0);
/// The precision of the slope's prior, which is centred on the slope that the loss implies.
const SLOPE_PRECISION: f64 = 10.0;

/// For a Tweedie loss of this `power`; `None` if no `y` is zero.
pub fn fit(sample: &Sample, held_out: &HeldOut, power: f64) -> Option<Zeros> {
    let is_zero = |row: &usize| sample.y[*row] == 0.0;
    let weight: f64 = (0..sample.rows()).filter(is_zero).map(|row| sample.weights[row]).sum();
    if weight == 0.0 {
        return None;
    }
    let share = (weight + 0.5) / (sample.rows() as f64 + 1.0);
    let prior = Zeros { intercept: (-share.min(1.0 - 1e-12).ln()).ln(), slope: 2.0 - power };
    let mut zeros = prior;
    for _ in 0..STEPS.0 {
        let mut score =
            [prior.intercept - zeros.intercept, SLOPE_PRECISION * (prior.slope - zeros.slope)];
        let mut information = [1.0, 0.0, SLOPE_PRECISION];
        for (row, prediction) in held_out.iter().take(super::tuning::RESIDUALS) {
            let (hazard, positive) = (zeros.hazard(prediction), zeros.positive(prediction));
            let factor = sample.weights[row] * hazard / positive;
            let residual = factor * (f64::from(!is_zero(&row)) - positive);
            let curvature = factor * hazard * (1.0 - positive);
            score = [score[0] + residual, score[1] + residual * prediction];
            for (order, sum) in (0..).zip(&mut information) {
                *sum += curvature * prediction.powi(order);
            }
        }
        let [first, mixed, second] = information;
        let step = [second * score[0] - mixed * score[1], first * score[1] - mixed * score[0]];
        let length = step[0].hypot(step[1]) / STEPS.1;
        let divisor = (first * second - mixed * mixed).max(length);
        zeros.intercept += step[0] / divisor;
        zeros.slope += step[1] / divisor;
    }
    Some(zeros)
}
