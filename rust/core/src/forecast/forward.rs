//! Splits that only ever train on the past, such as scikit-learn's `TimeSeriesSplit`.
//!
//! They measure the error honestly, but none of their fits sees the latest rows, which a forecast
//! needs most. So the held-out predictions are theirs, and the model is fitted again on all rows.

use crate::Result;
use crate::fit::Solver;
use crate::linalg::column;
use crate::model::Sum;
use crate::problem::{Fit, Problem, Task};
use crate::sample::Split;
use crate::table::{Batch, Matrix};

/// The share of `max_time` for the fit on the splits.
const SPLIT_TIME: f64 = 0.3;

/// Whether there are several splits, and none trains on the last date.
pub fn is_forward(problem: &Problem) -> Result<bool> {
    if problem.task.split != Split::Given {
        return Ok(false);
    }
    let sample = problem.sample()?;
    let folds = &sample.folds;
    let is_unseen = |row: usize| (0..folds.count()).all(|fold| !folds.trains(fold, row));
    let latest = problem.timeline()?.and_then(|timeline| timeline.rows.last().copied());
    Ok(sample.complete && folds.count() > 1 && latest.is_some_and(is_unseen))
}

pub fn fit(problem: &Problem, solver: &Solver) -> Result<Fit> {
    let Fit { held_out, units, .. } = solver.sharing(SPLIT_TIME).fit(problem)?;
    let sample = problem.sample()?;
    let rows = Batch {
        x: Matrix::Double(sample.x.as_ref()),
        y: Matrix::Double(column(&sample.raw_y)),
        weights: Some(Matrix::Double(column(&sample.raw_weights))),
        keys: None,
    };
    let task = Task { split: Split::Random, ..problem.task.clone() };
    let mut whole = Problem::new(problem.context, &task, &rows);
    whole.started = problem.started;
    let fit = solver.fit(&whole)?;
    let mut sum = Sum { intercept: units.standardise(fit.units.offset), ..Sum::default() };
    sum.add(fit.units.scale / units.scale, fit.sum);
    Ok(Fit { sum, units, held_out, ..fit })
}
