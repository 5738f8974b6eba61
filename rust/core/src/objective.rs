//! What a fit minimises: each loss's link, starting point, value, gradient and curvature.
//!
//! Every value is a deviance, scaled as the squared error is. So a row's *residual*, half the
//! negative gradient, is `y` minus its mean for squared, Poisson and logistic loss.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::dictionary::fused::{TILE, load, store};
use crate::linalg::mean_and_variance;
use crate::model::{Link, Units};
use crate::runtime::simd::{Simd, SimdBase, add_scaled, dot, exp};
use crate::vectorize;

/// Huber's threshold, in median absolute residuals: about two standard deviations of normal noise.
const HUBER_MEDIANS: f64 = 3.0;
/// No logarithm of a mean, or of the odds, is larger in size. It keeps the losses finite.
pub const LARGEST_LOGARITHM: f64 = 30.0;
/// Beyond this, more rows in the first rounds cost more time than they repay.
const MOST_DILUTION: f64 = 8.0;
/// No standardised `y` is larger, so that its square fits in single precision.
const LARGEST_Y: f64 = 1e15;

/// The loss that the user asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    #[default]
    Squared,
    Huber,
    /// With a log link, and a variance that grows as this power of the mean: 1 is Poisson's and 2
    /// the Gamma's.
    Tweedie(f64),
    /// `y` is 0 or 1, and the prediction is the logarithm of the odds.
    Logistic,
    /// `y` numbers one of this many classes, each of which has a prediction.
    Softmax(usize),
}

impl Loss {
    /// The predictions for each row.
    pub fn outputs(self) -> usize {
        if let Self::Softmax(classes) = self { classes } else { 1 }
    }

    /// Whether the prediction is `y` itself.
    pub fn is_direct(self) -> bool {
        matches!(self, Self::Squared | Self::Huber)
    }

    /// The link of the model. That of a class predicts its logit.
    pub fn link(self) -> Link {
        if let Self::Tweedie(_) = self { Link::Log } else { Link::Identity }
    }

    pub fn is_of_classes(self) -> bool {
        matches!(self, Self::Logistic | Self::Softmax(_))
    }

    /// `y` as the loss reads it, where `units` are those of the prediction.
    #[inline]
    pub fn standardise(self, units: Units, y: f64) -> f64 {
        match self {
            Self::Squared | Self::Huber => units.standardise(y).clamp(-LARGEST_Y, LARGEST_Y),
            Self::Tweedie(_) => (y / units.offset.exp()).min(LARGEST_Y),
            Self::Logistic | Self::Softmax(_) => y,
        }
    }

    /// Standardised `y` with a column for each prediction.
    pub fn targets(self, y: &[f64]) -> Mat<f64> {
        match self {
            Self::Softmax(classes) => {
                Mat::from_fn(y.len(), classes, |i, k| f64::from(y[i] == k as f64))
            }
            _ => Mat::from_fn(y.len(), 1, |i, _| y[i]),
        }
    }

    /// The constant prediction for one column of targets, whose weights have a mean of about one.
    pub fn start(self, y: &[f64], weights: &[f64]) -> f64 {
        let total: f64 = weights.iter().sum();
        // What never happens counts as half a row.
        let (mean, least) = (dot(y, weights) / total, 0.5 / (total + 1.0));
        match self {
            Self::Squared => mean,
            // Standardised `y` has its median there.
            Self::Huber => 0.0,
            Self::Tweedie(_) | Self::Softmax(_) => mean.max(least).ln(),
            Self::Logistic => (mean.max(least) / (1.0 - mean).max(least)).ln(),
        }
    }

    /// About how many rows say as much as one row of a plain regression. Rare events need many.
    pub fn dilution(self, y: &[f64], weights: &[f64]) -> f64 {
        let variance = || mean_and_variance(y, weights).1;
        let dilution = match self {
            Self::Squared | Self::Huber | Self::Softmax(_) => 1.0,
            Self::Tweedie(_) => 0.25 * variance(),
            Self::Logistic => 0.125 / variance(),
        };
        dilution.clamp(1.0, MOST_DILUTION)
    }

    /// The variance to expect of the predictions, which scales the coefficients' priors.
    pub fn signal(self) -> f64 {
        match self {
            Self::Squared | Self::Huber => 1.0,
            Self::Tweedie(_) => 2.0,
            Self::Logistic | Self::Softmax(_) => 96.0,
        }
    }
}

/// A loss with its parameters, in standardised units.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Objective {
    pub loss: Loss,
    /// `y` is censored here and predictions are truncated here, so passing an end costs nothing
    /// on a row that lies on it. Only for a loss that predicts `y` itself.
    pub censoring: (f64, f64),
    /// Huber's threshold, beyond which the loss grows linearly. Infinite for other losses.
    pub delta: f64,
}

fn bounded(logarithm: f64) -> f64 {
    logarithm.clamp(-LARGEST_LOGARITHM, LARGEST_LOGARITHM)
}

/// Tweedie's unit deviance at the mean `exp(logarithm)`.
fn tweedie_deviance(power: f64, y: f64, logarithm: f64) -> f64 {
    // (y^a - mean^a) / a, and its limit at a = 0.
    let difference = |a: f64| match a == 0.0 {
        true => y.ln() - logarithm,
        false => (y.powf(a) - (a * logarithm).exp()) / a,
    };
    let first = if y > 0.0 { y * difference(1.0 - power) } else { 0.0 };
    2.0 * (first - difference(2.0 - power))
}

/// `factor` is the mean to the power `1 - power`.
#[inline(always)]
fn tweedie_derivatives(power: f64, y: f64, mean: f32, factor: f32) -> (f32, f32) {
    let error = y as f32 - mean;
    // Halfway from the expected curvature to the observed, which may vanish.
    (error * factor, (mean + 0.5 * (power as f32 - 1.0) * error) * factor)
}

/// The exponentials of `values`, none of which is above 88.
fn exponentials(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<f32> = values.collect();
    let count = values.len();
    values.resize(count.next_multiple_of(TILE), 0.0);
    vectorize!(simd => exponentiate(simd, &mut values));
    values.truncate(count);
    values
}

#[inline(always)]
fn exponentiate<S: Simd>(simd: S, values: &mut [f32]) {
    for vector in 0..values.len() / S::f32s::LEN {
        store::<f32, S>(exp::<f32, S>(simd, load(simd, values, vector)), values, vector);
    }
}

/// For each row, the logarithm of the sum of the exponentials of its predictions.
fn log_sums(predictions: &Mat<f32>) -> Vec<f32> {
    let columns = || (0..predictions.ncols()).map(|k| predictions.col_as_slice(k));
    let (mut most, mut sums) =
        (vec![f32::MIN; predictions.nrows()], vec![0.0; predictions.nrows()]);
    for logits in columns() {
        most.iter_mut().zip(logits).for_each(|(most, logit)| *most = most.max(*logit));
    }
    for logits in columns() {
        add_scaled(&mut sums, 1.0, &exponentials(logits.iter().zip(&most).map(|(a, b)| a - b)));
    }
    most.into_iter().zip(sums).map(|(most, sum)| most + sum.ln()).collect()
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

    /// The loss of one prediction: for squared loss, the squared error once it is truncated.
    #[inline(always)]
    pub fn value(&self, y: f64, prediction: f64) -> f64 {
        match self.loss {
            Loss::Squared | Loss::Huber => {
                let error = (y - prediction.max(self.censoring.0).min(self.censoring.1)).abs();
                let capped = error.min(self.delta);
                capped * (2.0 * error - capped)
            }
            Loss::Tweedie(power) => tweedie_deviance(power, y, bounded(prediction)),
            Loss::Logistic => 2.0 * (bounded(prediction) * (1.0 - 2.0 * y)).exp().ln_1p(),
            Loss::Softmax(_) => unreachable!("the softmax loss reads all of a row's predictions"),
        }
    }

    /// A prediction's residual, and half the loss's second derivative or a safer stand-in for it.
    /// Classes have no such pair, since they may have several predictions.
    pub fn derivatives(&self, y: f64, prediction: f64) -> (f64, f64) {
        let Loss::Tweedie(power) = self.loss else { return self.direct_derivatives(y, prediction) };
        let raised = |power: f64| (power * bounded(prediction)).exp() as f32;
        let (residual, curvature) = tweedie_derivatives(power, y, raised(1.0), raised(1.0 - power));
        (residual.into(), curvature.into())
    }

    /// The stand-in is the weight of reweighted least squares, which bounds the curvature.
    #[inline(always)]
    fn direct_derivatives(&self, y: f64, prediction: f64) -> (f64, f64) {
        let least = if y >= self.censoring.1 { 0.0 } else { -self.delta };
        let most = if y <= self.censoring.0 { 0.0 } else { self.delta };
        let error = y - prediction;
        (error.max(least).min(most), (self.delta / error.abs()).min(1.0))
    }

    /// Adds each row's loss, summed over its predictions, to `losses`.
    pub fn values(&self, y: MatRef<f64>, predictions: &Mat<f32>, losses: &mut [f64]) {
        let losses = &mut losses[..y.nrows()];
        let is_softmax = matches!(self.loss, Loss::Softmax(_));
        if is_softmax {
            let sums = log_sums(predictions);
            losses.iter_mut().zip(sums).for_each(|(loss, sum)| *loss += 2.0 * f64::from(sum));
        }
        for (k, y) in y.col_iter().enumerate() {
            let rows = losses.iter_mut().zip(y.iter().zip(predictions.col_as_slice(k)));
            for (loss, (&y, &prediction)) in rows {
                let prediction = f64::from(prediction);
                *loss += if is_softmax { -2.0 * y * prediction } else { self.value(y, prediction) };
            }
        }
    }

    /// Replaces `predictions` with the weighted residuals, and writes each row's weighted
    /// curvature, which bounds that in every direction of its predictions. Padding gets zeros.
    #[inline(always)]
    pub fn differentiate(
        &self,
        y: MatRef<f64>,
        weights: &[f32],
        predictions: &mut Mat<f32>,
        curvatures: &mut [f32],
    ) {
        const LARGEST: f32 = LARGEST_LOGARITHM as f32;
        curvatures.fill(0.0);
        let sums = if let Loss::Softmax(_) = self.loss { log_sums(predictions) } else { vec![] };
        for (k, y) in y.col_iter().enumerate() {
            let y = y.try_as_col_major().expect("y is stored by columns").as_slice();
            let (values, padding) = predictions.col_as_slice_mut(k).split_at_mut(y.len());
            padding.fill(0.0);
            let raised = |power: f32| {
                exponentials(values.iter().map(|value| power * value.clamp(-LARGEST, LARGEST)))
            };
            let mut rows = Rows { y, weights, curvatures };
            match self.loss {
                Loss::Squared | Loss::Huber => {
                    rows.write(values, 0..y.len(), |y, prediction, _| {
                        let (residual, curvature) = self.direct_derivatives(y, prediction.into());
                        (residual as f32, curvature as f32)
                    })
                }
                Loss::Tweedie(power) => {
                    let given = raised(1.0).into_iter().zip(raised(1.0 - power as f32));
                    rows.write(values, given, |y, _, (mean, factor)| {
                        tweedie_derivatives(power, y, mean, factor)
                    });
                }
                Loss::Logistic => {
                    let given = raised(1.0).into_iter();
                    rows.write(values, given, |y, _, odds| {
                        let (no, yes) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
                        (y as f32 * no - (1.0 - y as f32) * yes, no * yes)
                    });
                }
                Loss::Softmax(_) => {
                    let logs = values.iter().zip(&sums).map(|(a, b)| (a - b).max(-LARGEST));
                    let given = exponentials(logs).into_iter();
                    rows.write(values, given, |y, _, p| (y as f32 - p, 2.0 * p * (1.0 - p)));
                }
            }
        }
    }
}

/// One output's targets on a block, and the rows' greatest curvatures so far.
struct Rows<'a> {
    y: &'a [f64],
    weights: &'a [f32],
    curvatures: &'a mut [f32],
}

impl Rows<'_> {
    /// `derivatives` gets each row's target, prediction and item of `given`.
    #[inline(always)]
    fn write<T>(
        &mut self,
        predictions: &mut [f32],
        given: impl Iterator<Item = T>,
        derivatives: impl Fn(f64, f32, T) -> (f32, f32),
    ) {
        let rows = predictions.iter_mut().zip(&mut *self.curvatures).zip(self.y).zip(self.weights);
        for ((((value, most), &y), weight), given) in rows.zip(given) {
            let (residual, curvature) = derivatives(y, *value, given);
            (*value, *most) = (weight * residual, most.max(weight * curvature));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn residuals_are_half_the_negative_gradient() {
        let open = (f64::NEG_INFINITY, f64::INFINITY);
        let losses = [1.0, 1.3, 2.0].map(Loss::Tweedie).into_iter();
        for loss in losses.chain([Loss::Squared, Loss::Huber, Loss::Logistic, Loss::Softmax(3)]) {
            let raw = if loss == Loss::Tweedie(2.0) { [0.2, 1.0, 1.0] } else { [0.0, 1.0, 1.0] };
            let (objective, y) = (Objective::new(loss, open), loss.targets(&raw));
            let at = Mat::from_fn(3, y.ncols(), |i, k| 2.5 * (2.0 + (i + 4 * k) as f32).sin());
            let (mut residuals, mut curvatures) = (at.clone(), [0.0; 3]);
            objective.differentiate(y.as_ref(), &[1.0; 3], &mut residuals, &mut curvatures);
            for (i, k) in (0..3).flat_map(|i| (0..y.ncols()).map(move |k| (i, k))) {
                let moved = |step: f32| {
                    let (mut moved, mut values) = (at.clone(), [0.0; 3]);
                    moved[(i, k)] += step;
                    objective.values(y.as_ref(), &moved, &mut values);
                    values[i]
                };
                let numeric = (moved(-0.01) - moved(0.01)) / 0.04;
                assert!((f64::from(residuals[(i, k)]) - numeric).abs() < 1e-3, "{loss:?}");
                assert!(moved(0.0) >= 0.0 && curvatures[i] > 0.0, "{loss:?}");
            }
        }
    }
}
