//! The way from any solver's fit to a finished model.

use serde::Deserialize;

use crate::model::Model;
use crate::problem::{Bound, Fit, Limits, Problem};
use crate::sample::Extent;
use crate::selection::Path;
use crate::table::Schema;
use crate::{Result, explain, front_door, greedy, intervals, relaxed, ridge, series};

/// An estimator with its own settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solver {
    Greedy(greedy::Settings),
    Relaxed(relaxed::Settings),
    Ridge(ridge::Settings),
    Series(series::Settings),
    Sieve(Limits),
}

/// What a fit says of itself.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub rows: u64,
    pub weight: f64,
    pub path: Path,
    /// In the units of `y`.
    pub held_out_rmse: Option<f64>,
    /// Each column's share; empty if nothing was held out.
    pub importances: Vec<f64>,
    pub details: serde_json::Value,
}

impl Solver {
    pub(crate) fn fit(&self, problem: &Problem) -> Result<Fit> {
        match self {
            Self::Greedy(settings) => greedy::fit(problem, settings),
            Self::Relaxed(settings) => relaxed::fit(problem, settings),
            Self::Ridge(settings) => ridge::fit(problem, settings),
            Self::Series(settings) => series::fit(problem, settings),
            Self::Sieve(limits) => front_door::fit(problem, limits),
        }
    }
}

/// The range of `y`, widened. Few clean rows say least about its ends, and get the widest margin.
fn automatic_bound(problem: &Problem, held_out_risk: Option<f64>) -> Result<(f64, f64)> {
    let extent = problem.extent()?;
    let (low, high) = extent.y_range();
    let (rows, clean, walls) = match held_out_risk {
        Some(risk) => (problem.sample()?.rows() as f64, (1.0 - risk).max(0.0), problem.walls()?),
        None => (extent.weight.max(3.0), 1.0, (f64::MIN, f64::MAX)),
    };
    let margin = if rows > 2.0 { (high - low) * (0.1 + 6.0 * clean / rows.sqrt()) } else { 0.0 };
    Ok(((low - margin).max(walls.0).max(f64::MIN), (high + margin).min(walls.1).min(f64::MAX)))
}

/// Fits one output.
pub fn fit(problem: &Problem, solver: &Solver) -> Result<(Model, Report)> {
    let Fit { mut sum, units, mut held_out, mut path, details } = solver.fit(problem)?;
    sum.forget_folds();
    path.rescale(units.scale);
    let risk = if held_out.is_empty() { None } else { Some(problem.sample()?.risk(&held_out)) };
    let bound = match problem.task.bound {
        Bound::Auto => automatic_bound(problem, risk)?,
        Bound::Range(low, high) => (low, high),
    };
    let Schema { columns, missing, .. } = problem.task.schema.clone();
    let mut model = Model { columns, missing, sum, units, bound, calibration: None };
    let Extent { rows, weight, .. } = *problem.extent()?;
    let mut report = Report { rows, weight, path, details, ..Report::default() };
    if risk.is_some() {
        let sample = problem.sample()?;
        held_out.iter_mut().for_each(|value| *value = model.truncate(*value));
        report.held_out_rmse = Some(sample.risk(&held_out).sqrt() * units.scale);
        report.importances = explain::importances(problem.context, sample, &model)?;
        let calibration =
            intervals::calibrate(problem, solver, &model, &held_out, &report.importances);
        model.calibration = Some(calibration?);
    }
    Ok((model, report))
}
