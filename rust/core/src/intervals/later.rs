//! How far the function moves from its forecast after the last date, which folds cannot see.

use super::by_blocks;
use crate::Result;
use crate::fit::Solver;
use crate::forecast::{Backtest, Departure, REACH};
use crate::model::{Later, Model, NoiseScale, Quantiles};
use crate::problem::Problem;

/// The departures are split at these shares, in the order of their horizons. Those of one origin
/// are alike, so each group is worth at most this many independent ones.
const GROUP_ENDS: [f64; 4] = [0.15, 0.35, 0.65, 1.0];
const GROUP_DRAWS: f64 = 100.0;
/// The model in a backtest has seen the rows that it forecasts, and the rule was chosen on them.
const ALLOWANCE: f64 = 1.6;
/// In its place, where the usual residuals are from other stretches of time already.
const REMAINDER: f64 = 1.0;
/// Past the backtests, departures grow as this power of the horizon: between that of a wandering
/// level and that of a wrong slope. They are stored at these multiples of the span.
const GROWTH: f64 = 0.75;
const FAR_HORIZONS: [f64; 2] = [1.0, REACH];

/// A backtest is run here unless its `departures` are given.
pub fn measure(
    problem: &Problem,
    solver: &Solver,
    model: &Model,
    noise: &NoiseScale,
    departures: Option<Vec<Departure>>,
) -> Result<Option<Later>> {
    let Some(timeline) = problem.timeline()? else { return Ok(None) };
    let mut found = match departures {
        Some(departures) => departures,
        None => Backtest::run(problem, solver, &model.sum, timeline)?.departures,
    };
    found.sort_by(|a, b| a.horizon.total_cmp(&b.horizon));
    let (rows, forecasts): (Vec<usize>, Vec<f64>) =
        found.iter().map(|each| (each.row, model.truncate(each.forecast))).unzip();
    let scales = by_blocks(problem, &rows, |x, block| noise.values(x, &forecasts[block]))?;
    let sample = problem.sample()?;
    let factor = if timeline.is_held_out(sample) { REMAINDER } else { ALLOWANCE };
    let both_ways = |(Departure { row, size, .. }, scale): (&Departure, &f64)| {
        [-1.0, 1.0].map(|sign| (sign * factor * size / scale, sample.weights[*row]))
    };

    let (mut horizons, mut departures, mut start) = (Vec::new(), Vec::new(), 0);
    for share in GROUP_ENDS.into_iter().filter(|_| !found.is_empty()) {
        let longest = found[(share * (found.len() - 1) as f64) as usize].horizon;
        let end = found.partition_point(|each| each.horizon <= longest);
        if end > start {
            let sizes = found[start..end].iter().zip(&scales[start..end]).flat_map(both_ways);
            let draws = GROUP_DRAWS.min(2.0 * (end - start) as f64);
            horizons.push(found[(start + end) / 2].horizon);
            departures.push(Quantiles::new(sizes.collect(), draws));
        }
        start = end;
    }
    let (Some(&tested), Some(last)) = (horizons.last(), departures.last().cloned()) else {
        return Ok(None);
    };
    for horizon in FAR_HORIZONS.map(|spans| spans * timeline.span()) {
        let factor = (horizon / tested).powf(GROWTH);
        let values = last.values.iter().map(|value| factor * value).collect();
        horizons.push(horizon);
        departures.push(Quantiles { values, ..last.clone() });
    }
    let (column, after) = (timeline.column, timeline.last());
    Ok(Some(Later { column, after, residuals: None, horizons, departures }))
}
