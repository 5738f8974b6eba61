//! The weights of the kernel's fits beside a base model.
//!
//! Each metric offers two models: kernel ridge on `y`, and the base plus kernel ridge on its
//! residuals. The first errs elsewhere than the base does, and the second keeps what the base knows.

use super::tuning::Tuning;
use crate::validate::{Difference, HeldOut, Scorer};

/// The targets: `y`, and the base's residuals.
pub const Y: usize = 0;
pub const RESIDUALS: usize = 1;

#[derive(Clone)]
pub struct Mixture {
    /// For each metric, the weight of each target's model. The base has the rest of one.
    pub weights: Vec<[f64; 2]>,
    pub held_out: HeldOut,
    /// Over the base.
    pub gain: Difference,
}

impl Mixture {
    /// Moves weight from the base, a step at a time, to whichever model of the `allowed` metrics
    /// lowers the risk most (Caruana et al., 2004).
    fn grow(
        scorer: &Scorer,
        base: &HeldOut,
        fits: &[&[HeldOut]],
        allowed: std::ops::Range<usize>,
        keeps_base: bool,
        tuning: &Tuning,
    ) -> Self {
        let mut moves = Vec::new();
        for metric in allowed {
            for (target, fit) in
                fits[metric].iter().enumerate().filter(|each| !keeps_base || each.0 != Y)
            {
                let leaves = if target == Y { -1.0 } else { 0.0 };
                moves.push((metric, target, HeldOut::average(&[(1.0, fit), (leaves, base)])));
            }
        }
        let size = 1.0 / tuning.weight_steps as f64;
        let mut steps = vec![[0; 2]; fits.len()];
        let mut held_out = HeldOut::average(&[(1.0, base), (0.0, &fits[0][Y])]);
        let mut risk = scorer.risk(&held_out);
        for _ in 0..tuning.weight_steps {
            let trials = moves.iter().map(|(metric, target, change)| {
                let trial = HeldOut::average(&[(1.0, &held_out), (size, change)]);
                (scorer.risk(&trial), *metric, *target, trial)
            });
            match trials.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((lower, metric, target, trial)) if lower < (1.0 - tuning.step_gain) * risk => {
                    steps[metric][target] += 1;
                    (risk, held_out) = (lower, trial);
                }
                _ => break,
            }
        }
        let share = |count: i32| f64::from(count) / tuning.weight_steps as f64;
        let weights = steps.into_iter().map(|counts| counts.map(share)).collect();
        Self { weights, gain: scorer.compare(&held_out, base), held_out }
    }

    /// The best with one metric, or if `several` and it pays, with more. `fits` has each metric's
    /// predictions of each target, all on the same rows. With `keeps_base`, only fits to the
    /// residuals get weight.
    pub fn best(
        scorer: &Scorer,
        base: &HeldOut,
        fits: &[&[HeldOut]],
        several: bool,
        keeps_base: bool,
        tuning: &Tuning,
    ) -> Self {
        let grow = |allowed| Self::grow(scorer, base, fits, allowed, keeps_base, tuning);
        let risk = |mixture: &Self| scorer.risk(&mixture.held_out);
        let alone = (0..fits.len()).map(|metric| grow(metric..metric + 1));
        let alone = alone.min_by(|a, b| risk(a).total_cmp(&risk(b))).expect("there is a metric");
        let together = (several && fits.len() > 1).then(|| grow(0..fits.len()));
        together
            .filter(|all| risk(all) < (1.0 - tuning.second_metric) * risk(&alone))
            .unwrap_or(alone)
    }

    /// Where nothing can be held out: the first metric's fit to `y`.
    pub fn unchecked(metrics: usize) -> Self {
        let mut weights = vec![[0.0; 2]; metrics];
        weights[0][Y] = 1.0;
        Self { weights, held_out: HeldOut::default(), gain: Difference::default() }
    }

    pub fn uses(&self, metric: usize) -> bool {
        self.weights[metric] != [0.0; 2]
    }

    /// The weight of one target's models.
    pub fn total(&self, target: usize) -> f64 {
        self.weights.iter().map(|weights| weights[target]).sum()
    }
}
