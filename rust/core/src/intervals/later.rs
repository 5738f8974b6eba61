//! The residuals to expect after the last date, which folds cannot see.

use std::time::Instant;

use super::tuning::{DATED_ROWS, DRIFT_ALLOWANCE, EARLY_SHARES, TIME_SHARE};
use super::{by_blocks, quantiles, residuals};
use crate::Result;
use crate::fit::Solver;
use crate::model::{Later, Model, NoiseScale};
use crate::problem::Problem;
use crate::sample::{FOLDS, Sample};
use crate::table::Kind;

/// A trial needs this many rows on each side of its cut.
const LEAST_ROWS: usize = 10;

/// The column that tells time: a date, or one that rises with the blocks of `cv="blocks"`.
fn clock(sample: &Sample) -> Option<usize> {
    let rises = |&k: &usize| {
        let mut ranges = [(f64::INFINITY, f64::NEG_INFINITY); FOLDS];
        for (&value, &part) in sample.x.col_as_slice(k).iter().zip(sample.folds.parts()) {
            let (low, high) = &mut ranges[usize::from(part)];
            (*low, *high) = (low.min(value), high.max(value));
        }
        sample.columns[k].kind == Kind::Number
            && ranges[0].0 < ranges[1].1
            && ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0)
    };
    let dated = sample.columns.iter().position(|column| column.kind == Kind::Time);
    dated.or_else(|| (0..sample.columns.len()).filter(|_| sample.folds.is_blocked()).find(rises))
}

/// Refits on early dates and tests on the rest.
pub fn backtest(
    problem: &Problem,
    solver: &Solver,
    model: &Model,
    noise: &NoiseScale,
) -> Result<Option<Later>> {
    let sample = problem.sample()?;
    let Some(column) = clock(sample) else { return Ok(None) };
    let dates = &sample.x.col_as_slice(column)[..sample.rows().min(DATED_ROWS)];
    let mut sorted: Vec<f64> = dates.iter().copied().filter(|date| !date.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let cut = |share: &f64| sorted.get((share * sorted.len() as f64) as usize);
    let (solver, mut found) = (solver.sharing(TIME_SHARE), Vec::new());
    for cut in EARLY_SHARES.iter().filter_map(cut) {
        let (late, early): (Vec<usize>, Vec<usize>) =
            (0..dates.len()).partition(|&i| dates[i] >= *cut);
        if early.len().min(late.len()) < LEAST_ROWS {
            continue;
        }
        let mut trial = problem.on(sample.select(&early));
        trial.started = Instant::now();
        let sum = solver.fit(&trial)?.sum;
        let values = by_blocks(problem, &late, |x, _| sum.values(x))?;
        let predictions = late.into_iter().zip(values).map(|(i, value)| (i, model.truncate(value)));
        found.extend(residuals(problem, noise, &predictions.collect())?);
    }
    if found.is_empty() {
        return Ok(None);
    }
    let after = problem.extent()?.ranges[column].1;
    Ok(Some(Later { column, after, quantiles: quantiles(problem, &found, DRIFT_ALLOWANCE)? }))
}
