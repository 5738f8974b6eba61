//! The way from any solver's fit to a finished model.

use serde::Deserialize;

use crate::forecast::{self, Carried};
use crate::model::{Link, Model};
use crate::passes::{Summand, Totals};
use crate::problem::{Fit, Limits, Problem};
use crate::sample::Extent;
use crate::selection::Path;
use crate::validate::{HeldOut, Losses};
use crate::{
    Result, ensure, explain, front_door, greedy, intervals, relaxed, ridge, rough, series,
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
pub(crate) const SOLVER_TIME: f64 = 0.85;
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

/// Shifts a fit under a log link, so that its predictions have the weighted total of `y`.
fn match_total(problem: &Problem, fit: &mut Fit) -> Result<()> {
    let summand = Summand::Totals(Totals::new(&fit.sum, fit.units));
    let totals = match fit.details["rows_in_time"].as_u64() {
        Some(rows) => {
            let rows: Vec<usize> = (0..rows as usize).collect();
            problem.on(problem.sample()?.select(&rows)).reduce(summand)?
        }
        None => problem.reduce(summand)?,
    };
    let shift = (totals[0] / totals[1]).ln();
    if shift.is_finite() {
        fit.sum.intercept += shift;
        // Rounded, since the order of a pass's rows moves its last digits.
        let rounded = (shift * 1024.0).round() / 1024.0;
        fit.held_out = fit.held_out.map(|value| value + rounded);
    }
    Ok(())
}

/// The bare model and report of a fit, and its held-out predictions as the model truncates them.
pub(crate) fn assemble(problem: &Problem, fit: Fit) -> Result<(Model, Report, HeldOut)> {
    let Fit { mut sum, units, held_out, mut path, details } = fit;
    sum.forget_folds();
    path.rescale(units.scale);
    let model = problem.model(sum, units, held_out.is_empty())?;
    let Extent { rows, weight, .. } = *problem.extent()?;
    let held_out = held_out.map(|value| model.truncate(value));
    Ok((model, Report { rows, weight, path, details, ..Report::default() }, held_out))
}

/// Reports the held-out error, and returns the factor by which `held_out` understates it.
pub(crate) fn judge(problem: &Problem, held_out: &HeldOut, report: &mut Report) -> Result<f64> {
    let (sample, link) = (problem.sample()?, problem.task.loss.link());
    let errors = || held_out.iter().map(|(i, value)| (i, link.invert(value) - sample.y[i]));
    let squares = Losses::new(sample, errors().map(|(i, error)| (i, error * error)));
    let risk = squares.risk();
    let (unexplained, unit) = match link {
        Link::Identity => {
            let of = |each: &dyn Fn(f64) -> f64| {
                Losses::new(sample, held_out.iter().map(|(i, _)| (i, each(sample.y[i])))).risk()
            };
            let mean = of(&|y| y);
            let deviation = of(&|y| (y - mean).powi(2)).sqrt() * sample.units.scale;
            report.details["held_out_deviation"] = deviation.into();
            (risk, sample.units.scale)
        }
        Link::Log => {
            let scorer = problem.scorer()?;
            let constant = scorer.risk(&held_out.map(|_| 0.0));
            let share = if constant > 0.0 { scorer.risk(held_out) / constant } else { 1.0 };
            report.details["deviance_explained"] = (1.0 - share).into();
            (share, sample.units.offset.exp())
        }
    };
    // Rows of a group count as one so far as their errors are alike, in sign or in size.
    let draws = squares.independent_draws().min(Losses::new(sample, errors()).independent_draws());
    let optimism = optimism(unexplained, draws);
    report.held_out_rmse = Some(optimism * risk.sqrt() * unit);
    Ok(optimism)
}

/// Gives a fit by `solver` its importances and intervals.
pub(crate) fn finish(
    problem: &Problem,
    solver: &Solver,
    Carried { fit, departures }: Carried,
) -> Result<(Model, Report)> {
    let (mut model, mut report, held_out) = assemble(problem, fit)?;
    if !held_out.is_empty() {
        let optimism = judge(problem, &held_out, &mut report)?;
        report.importances = explain::importances(problem.context, problem.sample()?, &model)?;
        let importances = &report.importances;
        model.calibration = Some(intervals::calibrate(
            problem,
            solver,
            &model,
            &held_out,
            optimism,
            importances,
            departures,
        )?);
    }
    Ok((model, report))
}

/// Fits one output.
pub fn fit(problem: &Problem, solver: &Solver) -> Result<(Model, Report)> {
    let is_linked = problem.task.loss.link() == Link::Log;
    if is_linked {
        // The sample comes first, since its pass also yields the extent.
        problem.sample()?;
        let (name, (_, high)) = (&problem.task.schema.target, problem.extent()?.y_range());
        ensure!(
            high > 0.0,
            "column '{name}' of y is zero on every row, so no positive mean fits it"
        );
    }
    let mut carried = forecast::fit(problem, &solver.sharing(SOLVER_TIME))?;
    if is_linked {
        match_total(problem, &mut carried.fit)?;
        // The backtest was of the sum before this shift.
        carried.departures = None;
    }
    finish(problem, solver, carried)
}
