//! From a base model to its mixture with the kernel: descend, probe, solve and weigh.

use std::ops::Range;
use std::time::Instant;

use faer::Mat;

use super::budget::Budget;
use super::features;
use super::kriging::single;
use super::metric::{Descent, Metric};
use super::mixture::{Mixture, RESIDUALS, Y};
use super::predict::{Predictor, Solved};
use super::rows::Rows;
use super::split::Split;
use super::tuning::Tuning;
use crate::dictionary::fused::BLOCK;
use crate::encode::{Encoder, Warp};
use crate::forecast::SlowCycles;
use crate::model::{Part, Sum, Terms};
use crate::problem::Problem;
use crate::runtime::blocks;
use crate::table::pick;
use crate::validate::{Difference, HeldOut, Scorer};
use crate::{Error, Result};

/// Seasons matter from this share of the held-out risk.
const SEASON_SHARE: f64 = 0.1;

/// An attempt to improve on a model, in the sample's units.
pub struct Attempt<'a> {
    pub base: &'a Sum,
    pub held_out: &'a HeldOut,
    /// Each column's share in what is known of `y`.
    pub importances: &'a [f64],
    /// The most centres, in all parts together.
    pub centres: usize,
    /// The share of the risk that is worth removing. A probe that falls far short ends the attempt.
    pub least_gain: Option<f64>,
    pub deadline: Option<Instant>,
    pub tuning: Tuning,
}

/// The result of an attempt that ran to its end: `base_factor * base + parts`.
pub struct Improvement {
    pub parts: Vec<Part>,
    pub base_factor: f64,
    /// The weight of the models that hold the kernel.
    pub weight: f64,
    pub held_out: HeldOut,
    pub gain: Difference,
    /// The held-out risk of the best of those models alone.
    pub risk: f64,
    /// The last metric's nugget over the rows: the lambda of Smale and Zhou (2007).
    pub alpha: f64,
}

pub enum Outcome {
    /// No column varies.
    Featureless,
    /// A probe gained too little; it had this risk alone.
    Unpromising(f64),
    OutOfTime,
    Finished(Improvement),
}

impl Attempt<'_> {
    pub fn run(&self, problem: &Problem) -> Result<Outcome> {
        let (context, tuning) = (problem.context, &self.tuning);
        let count = problem.sample()?.rows().min(tuning.rows);
        let width = (tuning.step_values / count).clamp(tuning.features.0, tuning.features.1);
        let slow = SlowCycles::of(problem)?;
        let all = &slow.removed(problem.encoder(Warp::WhereUneven)?);
        let encoder = features::choose(all, self.importances, width, problem.task.seed);
        if encoder.width() == 0 {
            return Ok(Outcome::Featureless);
        }
        let count = count.min(tuning.values / encoder.width());
        let (budget, scorer) = (Budget { context, deadline: self.deadline }, problem.scorer()?);
        // A fit to `y` would take the place of the base's seasons, and could not forecast them.
        let seasons = slow.variance(problem, self.base)?;
        let keeps_base = seasons > 0.0 && seasons > SEASON_SHARE * scorer.risk(self.held_out);
        match context.install(|| self.learn(budget, &scorer, encoder, count, keeps_base)) {
            Err(Error::Cancelled) if budget.is_spent() => {
                context.check().map(|()| Outcome::OutOfTime)
            }
            outcome => outcome,
        }
    }

    /// `y`, and unless the base is a constant its residuals, a column each.
    fn targets(&self, budget: Budget, scorer: &Scorer, count: usize) -> Result<Mat<f64>> {
        let sample = scorer.sample;
        if self.base.parts.is_empty() {
            return Ok(Mat::from_fn(count, 1, |row, _| sample.y[row]));
        }
        let block = |rows: Range<usize>| self.base.values(&sample.x.get(rows, ..).to_owned());
        let fitted = budget.map(blocks(0..count, BLOCK), block)?.concat();
        Ok(Mat::from_fn(count, 2, |row, target| match target {
            Y => sample.y[row],
            _ => scorer.objective.derivatives(sample.y[row], fitted[row]).0,
        }))
    }

    /// The least held-out risk of any one model that holds the kernel.
    fn risk_alone(&self, scorer: &Scorer, fits: &[&[HeldOut]]) -> f64 {
        let risk = |(target, fit): (usize, &HeldOut)| {
            let base = if target == Y { 0.0 } else { 1.0 };
            scorer.risk(&HeldOut::average(&[(1.0, fit), (base, self.held_out)]))
        };
        fits.iter().flat_map(|fits| fits.iter().enumerate().map(risk)).fold(f64::NAN, f64::min)
    }

    fn learn(
        &self,
        budget: Budget,
        scorer: &Scorer,
        mut encoder: Encoder,
        count: usize,
        keeps_base: bool,
    ) -> Result<Outcome> {
        let (sample, tuning) = (scorer.sample, &self.tuning);
        let split = Split::new(&sample.folds, count, self.held_out, tuning);
        features::learn_means(&mut encoder, sample, &split.rest);
        let rows = &Rows::new(budget, sample, &encoder, count)?;
        let targets = &self.targets(budget, scorer, count)?;
        let y = &single(&sample.y[..count]);
        let descent = Descent { budget, tuning, rows, y, folds: &split.learning };
        let predictor = Predictor { budget, tuning, rows, targets, folds: &split.scored };
        let centres = count.min(self.centres).min(tuning.centres);
        let several = 2 * centres <= self.centres.min(tuning.centres);
        let mix = |fits: &[&[HeldOut]]| match split.scored.is_empty() {
            true => Mixture::unchecked(fits.len()),
            false => Mixture::best(scorer, self.held_out, fits, several, keeps_base, tuning),
        };

        let mut metric = Metric::start(&pick(self.importances, &encoder.columns()), tuning);
        let (mut metrics, mut probes, mut chosen) = (Vec::new(), Vec::new(), Vec::new());
        let patient = self.base.size() >= tuning.large_base;
        for stage in &tuning.stages {
            descent.run(&mut metric, stage)?;
            probes.push(predictor.probe(&metric)?);
            metrics.push(metric.clone());
            let fits: Vec<&[HeldOut]> = probes.iter().map(Vec::as_slice).collect();
            let mixture = mix(&fits);
            let short =
                self.least_gain.is_some_and(|least| mixture.gain.gain < stage.promise * least);
            if short && (stage.full || !patient) {
                return Ok(Outcome::Unpromising(self.risk_alone(scorer, &fits)));
            }
            chosen = (0..metrics.len()).filter(|&metric| mixture.uses(metric)).collect();
        }
        if chosen.is_empty() {
            chosen.push(0);
        }

        let solve = |&metric: &usize| predictor.solve(&metrics[metric], centres);
        let solved: Vec<Solved> = chosen.iter().map(solve).collect::<Result<_>>()?;
        let fits: Vec<&[HeldOut]> = solved.iter().map(|each| &each.held_out[..]).collect();
        let (mixture, risk) = (mix(&fits), self.risk_alone(scorer, &fits));
        let used = solved.into_iter().enumerate().filter(|(metric, _)| mixture.uses(*metric));
        let part = |(metric, solved): (usize, Solved)| Part {
            encoder: encoder.clone(),
            terms: Terms::Local(solved.into_terms(&mixture.weights[metric])),
        };
        Ok(Outcome::Finished(Improvement {
            parts: used.map(part).collect(),
            base_factor: 1.0 - mixture.total(Y),
            weight: mixture.total(Y) + mixture.total(RESIDUALS),
            alpha: f64::from(metrics[chosen[chosen.len() - 1]].nugget) / count as f64,
            held_out: mixture.held_out,
            gain: mixture.gain,
            risk,
        }))
    }
}
