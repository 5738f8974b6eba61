//! The way from any solver's fit to a finished model.

use serde::Deserialize;

use crate::model::Model;
use crate::problem::{Fit, Limits, Problem};
use crate::sample::Extent;
use crate::selection::Path;
use crate::validate::Losses;
use crate::{
    Result, explain, forecast, front_door, greedy, intervals, relaxed, ridge, rough, series,
};

/// An estimator with its own settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solver {
    Greedy(greedy::Settings),
    Relaxed(relaxed::Settings),
    Ridge(ridge::Settings),
    Rough(rough::Settings),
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

/// The share of `max_time` that the solver gets. Importances and intervals take the rest.
const SOLVER_TIME: f64 = 0.85;
/// Choosing among models on the held-out rows uses up about this many of them.
const SPENT_ROWS: f64 = 2.0;

impl Solver {
    pub(crate) fn limits(&self) -> Option<&Limits> {
        match self {
            Self::Greedy(greedy::Settings { limits, .. }) | Self::Sieve(limits) => Some(limits),
            _ => None,
        }
    }

    /// The same with a share of `max_time`.
    pub(crate) fn sharing(&self, share: f64) -> Self {
        let mut solver = self.clone();
        if let Self::Greedy(greedy::Settings { limits, .. }) | Self::Sieve(limits) = &mut solver {
            *limits = limits.sharing(share);
        }
        solver
    }

    pub(crate) fn fit(&self, problem: &Problem) -> Result<Fit> {
        match self {
            Self::Greedy(settings) => greedy::fit(problem, settings),
            Self::Relaxed(settings) => relaxed::fit(problem, settings),
            Self::Ridge(settings) => ridge::fit(problem, settings),
            Self::Rough(settings) => rough::fit(problem, settings),
            Self::Series(settings) => series::fit(problem, settings),
            Self::Sieve(limits) => front_door::fit(problem, limits),
        }
    }
}

/// The factor by which a standardised held-out error is too small. A few rows can be fitted exactly
/// by luck, so the logarithm of the risk is shrunk towards that of the constant.
fn optimism(risk: f64, rows: f64) -> f64 {
    risk.clamp(1e-30, 1.0).powf(-0.5 * (SPENT_ROWS / (rows - 1.0)).clamp(0.0, 1.0))
}

/// Fits one output.
pub fn fit(problem: &Problem, solver: &Solver) -> Result<(Model, Report)> {
    let Fit { mut sum, units, held_out, mut path, details } =
        forecast::fit(problem, &solver.sharing(SOLVER_TIME))?;
    sum.forget_folds();
    path.rescale(units.scale);
    let mut model = problem.model(sum, units, held_out.is_empty())?;
    let Extent { rows, weight, .. } = *problem.extent()?;
    let mut report = Report { rows, weight, path, details, ..Report::default() };
    if !held_out.is_empty() {
        let sample = problem.sample()?;
        let held_out = held_out.map(|value| model.truncate(value));
        let squares = held_out.iter().map(|(i, value)| (i, (value - sample.y[i]).powi(2)));
        let risk = Losses::new(sample, squares).risk();
        let optimism = optimism(risk, sample.independent_rows());
        report.held_out_rmse = Some(optimism * risk.sqrt() * units.scale);
        report.importances = explain::importances(problem.context, sample, &model)?;
        let calibration =
            intervals::calibrate(problem, solver, &model, &held_out, optimism, &report.importances);
        model.calibration = Some(calibration?);
    }
    Ok((model, report))
}
