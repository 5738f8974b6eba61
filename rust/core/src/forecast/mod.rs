//! Tables with a clock: what a model does after the last date.
//!
//! The solver interpolates as it does on any table. Its fit is then carried on by a [`rule`]: an
//! average of the model at recent dates, so that short-lived effects fade, plus a share of a trend.
//! A [`backtest`] runs each rule from earlier origins, and blends those that did well.

mod backtest;
mod clock;
mod forward;
mod kernels;
mod rule;
mod tuning;

pub use self::backtest::{Backtest, Departure};
pub use self::clock::Timeline;
pub use self::kernels::SlowCycles;
pub use self::tuning::REACH;

use self::rule::{Blend, Ladder};
use self::tuning::{HORIZONS, TREND_ROWS};
use crate::Result;
use crate::fit::Solver;
use crate::model::{Forecast, Model};
use crate::problem::{Bound, Fit, Problem};
use crate::sample::Sample;

/// A solver's fit, carried on after the last date.
pub struct Carried {
    pub fit: Fit,
    /// From a backtest of the fit's sum as it now stands, if one was run.
    pub departures: Option<Vec<Departure>>,
}

pub fn fit(problem: &Problem, solver: &Solver) -> Result<Carried> {
    let mut fit = match forward::is_forward(problem)? {
        true => forward::fit(problem, solver)?,
        false => solver.fit(problem)?,
    };
    let departures = carry_on(problem, solver, &mut fit)?;
    Ok(Carried { fit, departures })
}

/// Whether the user gave the function's form along a column, which then holds at later dates too.
fn is_stated(problem: &Problem, solver: &Solver, column: usize) -> bool {
    !problem.task.schema.missing
        || matches!(solver, Solver::Series(series) if series.states(column))
}

fn first_rows(sample: &Sample) -> faer::Mat<f64> {
    sample.x.get(..TREND_ROWS.min(sample.rows()), ..).to_owned()
}

/// `means` has the mean of the model at each date of the ladder.
fn tabulate(timeline: &Timeline, ladder: &Ladder, blend: &Blend, means: &[f64]) -> Forecast {
    let horizons = HORIZONS.map(|share| share * timeline.span()).to_vec();
    let steps: Vec<_> = horizons.iter().map(|&horizon| blend.at(ladder, means, horizon)).collect();
    let used = (0..ladder.dates.len()).filter(|&k| steps.iter().any(|step| step.weights[k] != 0.0));
    Forecast {
        column: timeline.column,
        after: timeline.last(),
        references: used.clone().map(|k| ladder.dates[k]).collect(),
        weights: used.flat_map(|k| steps.iter().map(move |step| step.weights[k])).collect(),
        drifts: steps.iter().map(|step| step.drift).collect(),
        horizons,
    }
}

/// The forecast for the size of the noise: its recent average, with no trend.
pub fn settling(problem: &Problem) -> Result<Option<Forecast>> {
    Ok(problem.timeline()?.map(|timeline| {
        let ladder = Ladder::new(timeline, timeline.last());
        tabulate(timeline, &ladder, &Blend::settling(), &vec![0.0; ladder.dates.len()])
    }))
}

/// Gives a fit by `solver` its forecast, if it reads a clock, and returns the departures from it.
pub fn carry_on(
    problem: &Problem,
    solver: &Solver,
    fit: &mut Fit,
) -> Result<Option<Vec<Departure>>> {
    if fit.held_out.is_empty() {
        return Ok(None);
    }
    let Some(timeline) = problem.timeline()? else { return Ok(None) };
    let (sample, column) = (problem.sample()?, timeline.column);
    if is_stated(problem, solver, column) {
        return Ok(None);
    }
    let Backtest { blend, ladder, latest, departures } =
        Backtest::run(problem, solver, &fit.sum, timeline)?;
    fit.sum.forecast = Some(tabulate(timeline, &ladder, &blend, &latest));
    let (name, percent) = (&sample.columns[column].name, 100.0 * blend.trend());
    fit.details["forecast"] =
        format!("after the last {name}, with {percent:.0}% of its trend").into();
    Ok(Some(departures))
}

/// The model's bound, widened if it is automatic so that it does not clip a trend that carries on.
/// An end at which `y` piles up stays.
pub fn bound(problem: &Problem, model: &Model) -> Result<(f64, f64)> {
    let Some(forecast) = model.sum.forecast.as_ref().filter(|_| problem.task.bound == Bound::Auto)
    else {
        return Ok(model.bound);
    };
    let mut x = first_rows(problem.sample()?);
    x.col_as_slice_mut(forecast.column)
        .fill(forecast.after + forecast.horizons[HORIZONS.len() - 1]);
    let (floor, ceiling) = problem.censoring()?;
    let furthest = model
        .sum
        .values(&x)?
        .into_iter()
        .map(|value| model.link.invert(model.units.restore(value)));
    let widen = |(low, high): (f64, f64), y: f64| (low.min(y.max(floor)), high.max(y.min(ceiling)));
    Ok(furthest.filter(|y| y.is_finite()).fold(model.bound, widen))
}
