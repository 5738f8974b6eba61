//! Forecasts from earlier origins, by the fitted model with its clock set back.
//!
//! No refit is needed, so there can be many origins. A forecast is compared with the model's value
//! at the row's own date, which leaves out the noise that no rule could foresee.

use faer::Mat;

use super::Timeline;
use super::rule::{Blend, Ladder, Rule};
use super::tuning::{
    AVERAGES, EVIDENCE, FIT_VARIANCE, LEAST_WEIGHT, MOST_DOUBT, ORIGIN_RANGE, ORIGIN_ROWS, ORIGINS,
    RESIDUAL_ROWS, RESIDUAL_STRETCHES, TESTED, UNSURE, USUAL_LEAP,
};
use crate::Result;
use crate::fit::Solver;
use crate::linalg::{mean_and_variance, mean_squared_error};
use crate::model::Sum;
use crate::problem::Problem;
use crate::runtime::simd::dot;
use crate::table::{pick, pick_rows};

/// How far the model at a row of the sample is from its forecast.
pub struct Departure {
    pub row: usize,
    pub horizon: f64,
    pub forecast: f64,
    /// Not negative.
    pub size: f64,
}

pub struct Backtest {
    pub(super) blend: Blend,
    /// From the last date, with the mean of the model at each of its dates.
    pub(super) ladder: Ladder,
    pub(super) latest: Vec<f64>,
    /// Under the blend.
    pub departures: Vec<Departure>,
}

/// The forecasts from one origin.
struct Trial {
    rows: Vec<usize>,
    horizons: Vec<f64>,
    /// The model at each row's own date.
    values: Vec<f64>,
    /// For each rule, at each row.
    forecasts: Vec<Vec<f64>>,
}

/// The weighted mean of each column. There may be more weights than rows.
fn means(values: &Mat<f64>, weights: &[f64]) -> Vec<f64> {
    let weights = &weights[..values.nrows()];
    let total: f64 = weights.iter().sum();
    (0..values.ncols()).map(|k| dot(values.col_as_slice(k), weights) / total).collect()
}

/// Dates with rows both before and after them.
fn origins(timeline: &Timeline) -> Vec<f64> {
    let (low, high) = ORIGIN_RANGE;
    let share = |k: usize| low + (high - low) * k as f64 / (ORIGINS - 1) as f64;
    let date = |k| timeline.nearest(timeline.first() + share(k) * timeline.span());
    let is_inner = |date: &f64| timeline.first() < *date && Some(date) < timeline.dates.last();
    let mut origins: Vec<f64> = (0..ORIGINS).map(date).filter(is_inner).collect();
    origins.dedup();
    origins
}

/// Rows after an origin, more of them at short horizons than at long ones.
fn rows_after(timeline: &Timeline, origin: f64) -> Vec<usize> {
    let up_to = |end: f64| timeline.dates.partition_point(|&date| date <= end);
    let start = up_to(origin);
    let count = up_to((origin + TESTED * timeline.span()).max(timeline.dates[start])) - start;
    let share = |j: usize| (j as f64 / ORIGIN_ROWS as f64).powi(2);
    let mut rows: Vec<usize> = (0..ORIGIN_ROWS)
        .map(|j| timeline.rows[start + (share(j) * count as f64) as usize])
        .collect();
    rows.dedup();
    rows
}

/// The variance of the mean residual. Where the sum leaves slow movements of `y` unfitted, stretches
/// of time tell it and single rows do not.
fn variance_of_mean(problem: &Problem, sum: &Sum, timeline: &Timeline) -> Result<f64> {
    let sample = problem.sample()?;
    if !problem.task.loss.is_direct() {
        // On the scale of a link, a row's variance is of the order of one.
        return Ok(1.0 / sample.effective_rows());
    }
    let (y, share) = (sample.winsorised_y(), RESIDUAL_ROWS as f64 / timeline.rows.len() as f64);
    let stretches = timeline.rows.chunks(timeline.rows.len().div_ceil(RESIDUAL_STRETCHES));
    let moments = problem.context.map(stretches, |rows| {
        let rows: Vec<usize> =
            rows.iter().copied().step_by(share.recip().ceil() as usize).collect();
        let values = sum.values(&pick_rows(sample.x.as_ref(), &rows))?;
        let residuals: Vec<f64> = rows.iter().zip(values).map(|(&i, value)| y[i] - value).collect();
        let (mean, variance) = mean_and_variance(&residuals, &pick(&sample.weights, &rows));
        Ok((mean * mean - variance / rows.len() as f64, variance))
    })?;
    let count = moments.len() as f64;
    let slow = moments.iter().map(|each| each.0).sum::<f64>().max(0.0) / count;
    let fast = moments.iter().map(|each| each.1).sum::<f64>() / count;
    Ok(slow / count + fast / sample.effective_rows())
}

impl Trial {
    fn run(
        problem: &Problem,
        sum: &Sum,
        timeline: &Timeline,
        rules: &[(Rule, f64)],
        origin: f64,
    ) -> Result<Self> {
        let (sample, column) = (problem.sample()?, timeline.column);
        let (rows, ladder) = (rows_after(timeline, origin), Ladder::new(timeline, origin));
        let x = pick_rows(sample.x.as_ref(), &rows);
        let earlier = sum.set_back(&x, column, &ladder.dates)?;
        let means = means(&earlier, &pick(&sample.weights, &rows));
        let horizons: Vec<f64> = x.col_as_slice(column).iter().map(|date| date - origin).collect();
        let mut forecasts = vec![Vec::new(); rules.len()];
        for (i, &horizon) in horizons.iter().enumerate() {
            let own: Vec<f64> = earlier.row(i).iter().copied().collect();
            let averages: [_; AVERAGES.len()] = std::array::from_fn(|k| ladder.average(k, horizon));
            for ((rule, _), forecasts) in rules.iter().zip(&mut forecasts) {
                let step = rule.at(&ladder, &averages[rule.average], &means, horizon);
                forecasts.push(step.drift + dot(&step.weights, &own));
            }
        }
        Ok(Self { values: sum.values(&x)?, rows, horizons, forecasts })
    }
}

impl Backtest {
    pub fn run(problem: &Problem, solver: &Solver, sum: &Sum, timeline: &Timeline) -> Result<Self> {
        let monotone =
            if let Solver::Greedy(settings) = solver { &settings.monotone[..] } else { &[] };
        let (sample, rules) = (problem.sample()?, Rule::candidates(monotone, timeline.column));
        let trials = problem
            .context
            .map(origins(timeline), |origin| Trial::run(problem, sum, timeline, &rules, origin))?;

        let floor = (FIT_VARIANCE * variance_of_mean(problem, sum, timeline)?).max(1e-12);
        let log_error = |trial: &Trial, rule: usize| {
            let weights = pick(&sample.weights, &trial.rows);
            (mean_squared_error(&trial.forecasts[rule], &trial.values, &weights) + floor).ln()
        };
        // A few origins are no more than a few trials, and each counts by its rank in time.
        let count = trials.len() as f64;
        let power = EVIDENCE.min(count) / (0.5 * count * (count + 1.0)).max(1.0);
        let ladder = Ladder::new(timeline, timeline.last());
        let x = super::first_rows(sample);
        let mean_at = |&date: &f64| {
            Ok(means(&sum.set_back(&x, timeline.column, &[date])?, &sample.weights)[0])
        };
        let latest = problem.context.map(&ladder.dates, mean_at)?;
        let score = |(k, (rule, prior)): (usize, &(Rule, f64))| {
            // On a link's scale, a start from nothing looks like a huge rate of growth.
            let leap =
                if problem.task.loss.is_direct() { 0.0 } else { rule.change(&ladder, &latest) };
            let ranked =
                trials.iter().zip(1..).map(|(trial, rank)| f64::from(rank) * log_error(trial, k));
            prior.ln() - (leap / USUAL_LEAP).powi(2).min(MOST_DOUBT) - power * ranked.sum::<f64>()
        };
        let scores: Vec<f64> = rules.iter().enumerate().map(score).collect();
        let best = scores.iter().copied().fold(f64::MIN, f64::max);
        let weights: Vec<f64> =
            scores.iter().map(|score| ((score - best).exp() - LEAST_WEIGHT).max(0.0)).collect();
        let total: f64 = weights.iter().sum();
        let kept: Vec<(usize, f64)> = weights
            .iter()
            .map(|weight| weight / total)
            .enumerate()
            .filter(|each| each.1 > 0.0)
            .collect();

        let mut departures = Vec::new();
        for Trial { rows, horizons, values, forecasts } in &trials {
            departures.extend((0..rows.len()).map(|i| {
                let forecast: f64 = kept.iter().map(|&(k, weight)| weight * forecasts[k][i]).sum();
                // The model is its own judge, so its error as an estimate is added.
                let unsure = (floor * horizons[i] / timeline.span()).sqrt() * UNSURE;
                let size = (values[i] - forecast).hypot(unsure);
                Departure { row: rows[i], horizon: horizons[i], forecast, size }
            }));
        }
        let blend = Blend(kept.into_iter().map(|(k, weight)| (rules[k].0, weight)).collect());
        Ok(Self { blend, ladder, latest, departures })
    }
}
