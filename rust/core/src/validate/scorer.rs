//! From held-out predictions to losses.

use faer::Mat;

use super::{Difference, HeldOut, Losses};
use crate::linalg::weighted_quantiles;
use crate::objective::Objective;
use crate::sample::{FOLDS, Sample};

/// The losses of several outputs together, which are all held out on the same rows. `targets` gives
/// their `y` on some rows.
pub fn joint_losses(
    sample: &Sample,
    objective: &Objective,
    held_out: &[HeldOut],
    targets: impl FnOnce(&[usize]) -> Mat<f64>,
) -> Losses {
    let rows: Vec<usize> = held_out[0].iter().map(|(row, _)| row).collect();
    let prediction = |i: usize, k: usize| held_out[k].get(rows[i]).unwrap_or(0.0) as f32;
    let predictions = Mat::from_fn(rows.len(), held_out.len(), prediction);
    let mut losses = vec![0.0; rows.len()];
    objective.values(targets(&rows).as_ref(), &predictions, &mut losses);
    Losses::new(sample, rows.into_iter().zip(losses))
}

/// Scores predictions as the model will make them: truncated to its bound.
#[derive(Clone, Copy)]
pub struct Scorer<'a> {
    pub sample: &'a Sample,
    pub objective: Objective,
    /// The model's bound, standardised.
    pub bound: (f64, f64),
}

impl Scorer<'_> {
    #[inline]
    pub fn truncate(&self, prediction: f64) -> f64 {
        prediction.max(self.bound.0).min(self.bound.1)
    }

    /// The loss of a prediction for one row. Under Huber's loss, gross errors all cost the same.
    #[inline]
    pub fn loss(&self, row: usize, prediction: f64) -> f64 {
        let most = 4.0 * self.objective.delta * self.objective.delta;
        self.objective.value(self.sample.y[row], self.truncate(prediction)).min(most)
    }

    pub fn losses(&self, held_out: &HeldOut) -> Losses {
        Losses::new(self.sample, held_out.iter().map(|(row, value)| (row, self.loss(row, value))))
    }

    /// The weighted mean loss; NaN if nothing is held out.
    pub fn risk(&self, held_out: &HeldOut) -> f64 {
        self.losses(held_out).risk()
    }

    /// The gain of `ours` over `rival`.
    pub fn compare(&self, ours: &HeldOut, rival: &HeldOut) -> Difference {
        self.losses(ours).gain_over(&self.losses(rival))
    }

    /// The same with Huber's threshold set from these predictions' errors. Losses from before and
    /// after do not compare.
    pub fn adapted(self, held_out: &HeldOut) -> Self {
        let Sample { y, weights, .. } = self.sample;
        let errors =
            held_out.iter().map(|(i, value)| ((self.truncate(value) - y[i]).abs(), weights[i]));
        let median = weighted_quantiles(errors.filter(|pair| pair.0 > 0.0).collect(), [0.5]);
        Self { objective: self.objective.adapted(median.map_or(1.0, |[error]| error)), ..self }
    }

    /// The constant, which every fit must beat: for each fold, the mean of its training rows.
    pub fn constant(&self) -> HeldOut {
        let (sample, y) = (self.sample, self.sample.winsorised_y());
        let holdouts = sample.folds.holdouts(sample.rows(), FOLDS);
        let predictions = holdouts.flat_map(|holdout| {
            let weight: f64 = holdout.train.iter().map(|&i| sample.weights[i]).sum();
            let sum: f64 = holdout.train.iter().map(|&i| sample.weights[i] * y[i]).sum();
            holdout.test.into_iter().map(move |row| (row, sum / weight))
        });
        predictions.collect()
    }
}
