//! Ways to forecast from a model's values at earlier dates. Each is linear in those values.

use super::Timeline;
use super::tuning::{AVERAGES, LADDER, STRETCHES, TESTED, TREND_SHARES};
use crate::runtime::simd::{add_scaled, dot};

/// The dates that the clock is set back to from one origin, which is the first of them.
pub struct Ladder {
    pub dates: Vec<f64>,
    /// How long before the origin each is.
    ages: Vec<f64>,
    /// For each of [`STRETCHES`], the weights that give the least squares slope.
    slopes: [Vec<f64>; STRETCHES.len()],
}

/// The weights of values at rising `ages` in the slope of a line through the first `count`, each of
/// which stands for the time around it.
fn slope_weights(ages: &[f64], count: usize) -> Vec<f64> {
    let mass = |k: usize| {
        if k < count { ages[(k + 1).min(count - 1)] - ages[k.saturating_sub(1)] } else { 0.0 }
    };
    // Shares of the whole keep the squares within range.
    let whole = ages[count - 1];
    let masses: Vec<f64> = (0..ages.len()).map(|k| 0.5 * mass(k) / whole).collect();
    let mean = dot(&masses, ages);
    let times: Vec<f64> = ages.iter().map(|age| (mean - age) / whole).collect();
    let moments: Vec<f64> = masses.iter().zip(&times).map(|(mass, time)| mass * time).collect();
    let variance = dot(&moments, &times);
    moments.iter().map(|moment| moment / variance / whole).collect()
}

impl Ladder {
    /// `origin` is a date after the first.
    pub fn new(timeline: &Timeline, origin: f64) -> Self {
        let span = origin - timeline.first();
        let mut dates = LADDER.map(|share| timeline.nearest(origin - share * span)).to_vec();
        dates[LADDER.len() - 1] = timeline.first();
        dates.dedup();
        let ages: Vec<f64> = dates.iter().map(|date| origin - date).collect();
        let slopes = STRETCHES.map(|share| {
            let end = origin - timeline.nearest(origin - share * span);
            slope_weights(&ages, ages.partition_point(|&age| age <= end).max(2))
        });
        Self { dates, ages, slopes }
    }

    /// The weights of one of [`AVERAGES`] at a horizon.
    pub fn average(&self, average: usize, horizon: f64) -> Vec<f64> {
        let ((horizons, power), span) = (AVERAGES[average], self.ages[self.ages.len() - 1]);
        let reach = horizons * horizon.min(TESTED * span);
        let weight = |&age: &f64| match age {
            0.0 => 1.0,
            _ if age >= 2.0 * reach => 0.0,
            _ => (age / self.ages[1]).powf(power) * (2.0 - age / reach).min(1.0),
        };
        let weights: Vec<f64> = self.ages.iter().map(weight).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// One of [`AVERAGES`].
    pub average: usize,
    /// One of [`STRETCHES`].
    stretch: usize,
    /// Of the slope, that carries on.
    share: f64,
    /// Whether each row follows the slope of the model at its own values, or the mean slope.
    is_own: bool,
}

/// A forecast at one horizon: `drift + sum(weights[k] * value at the ladder's date k)`.
pub struct Step {
    pub weights: Vec<f64>,
    pub drift: f64,
}

impl Rule {
    fn flat(average: usize) -> Self {
        Self { average, stretch: 0, share: 0.0, is_own: false }
    }

    /// The rules that keep a model monotone in the columns where `monotone` is not zero, each with
    /// its weight before any evidence. Half of that goes to having no trend.
    pub fn candidates(monotone: &[f32], clock: usize) -> Vec<(Self, f64)> {
        // A row's own slope has negative weights, and an average goes back in time.
        let owners: &[bool] =
            if monotone.iter().all(|&way| way == 0.0) { &[false, true] } else { &[false] };
        let is_free = monotone.get(clock).is_none_or(|&way| way == 0.0);
        let averages = if is_free { 0..AVERAGES.len() } else { 0..1 };
        let mut rules = Vec::new();
        for average in averages {
            let trends = STRETCHES.len() * TREND_SHARES.len() * owners.len();
            rules.push((Self::flat(average), 1.0));
            for stretch in 0..STRETCHES.len() {
                for share in TREND_SHARES {
                    let rule = |&is_own: &bool| {
                        (Self { average, stretch, share, is_own }, 1.0 / trends as f64)
                    };
                    rules.extend(owners.iter().map(rule));
                }
            }
        }
        rules
    }

    /// How much its trend changes the mean value over the shortest of [`STRETCHES`].
    pub fn change(&self, ladder: &Ladder, means: &[f64]) -> f64 {
        let span = ladder.ages[ladder.ages.len() - 1];
        self.share * dot(&ladder.slopes[self.stretch], means) * STRETCHES[0] * span
    }

    /// `average` has the weights of this rule's average, and `means` the mean values on the ladder.
    pub fn at(&self, ladder: &Ladder, average: &[f64], means: &[f64], horizon: f64) -> Step {
        // The average lags the origin, which the trend makes up for.
        let run = self.share * (horizon + dot(average, &ladder.ages));
        let (slope, mut step) =
            (&ladder.slopes[self.stretch], Step { weights: average.to_vec(), drift: 0.0 });
        if self.is_own {
            add_scaled(&mut step.weights, run, slope);
        } else {
            step.drift = run * dot(slope, means);
        }
        step
    }
}

/// Rules with weights that sum to one.
pub struct Blend(pub Vec<(Rule, f64)>);

impl Blend {
    /// The widest average alone.
    pub fn settling() -> Self {
        Self(vec![(Rule::flat(AVERAGES.len() - 1), 1.0)])
    }

    pub fn at(&self, ladder: &Ladder, means: &[f64], horizon: f64) -> Step {
        let mut total = Step { weights: vec![0.0; means.len()], drift: 0.0 };
        for (rule, weight) in &self.0 {
            let step = rule.at(ladder, &ladder.average(rule.average, horizon), means, horizon);
            add_scaled(&mut total.weights, *weight, &step.weights);
            total.drift += weight * step.drift;
        }
        total
    }

    /// The share of the slope that carries on.
    pub fn trend(&self) -> f64 {
        self.0.iter().map(|(rule, weight)| rule.share * weight).sum()
    }
}
