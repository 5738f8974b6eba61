//! Several outputs with the same atoms, wherever held-out rows favour that over a fit of one's own.
//!
//! One greedy fit serves all outputs. They then get fits of their own, the worst served first, until
//! the shared fit has clearly beaten those and no output is left that is unlike the rest.

use faer::Mat;

use super::components::{Components, own_variances};
use crate::fit::{self, Report, Solver};
use crate::forecast::{self, Carried};
use crate::model::Model;
use crate::passes::Source;
use crate::problem::{Bound, Fit, Problem, Task};
use crate::runtime::Context;
use crate::sample::{Extent, Sample};
use crate::table::{Column, Kind, pick};
use crate::{Result, explain, greedy, intervals};

/// An output takes the shared fit if that beats its own by this many standard errors.
const EVIDENCE: f64 = 0.5;
/// Outputs that are alike pool their evidence. The rest of them take the shared fit untried once so
/// many trials favour it by so many standard errors.
const SETTLED: (usize, f64) = (2, 1.4);
/// An output is always tried alone if this much of its variance is predicted for no other output,
/// or if the shared fit leaves this much of it.
const UNLIKE: f64 = 0.05;
const UNEXPLAINED: f64 = 0.9;
/// Beyond this many outputs, those that share atoms borrow most of one's calibration.
const CALIBRATED: usize = 8;

/// The rows of all outputs.
struct Outputs<'a> {
    context: &'a Context<'a>,
    task: &'a Task,
    /// Its last columns are the outputs.
    wide: &'a Sample,
    count: usize,
}

impl<'a> Outputs<'a> {
    fn y(&self, output: usize) -> &[f64] {
        self.wide.x.col_as_slice(self.task.schema.columns.len() + output)
    }

    fn problem(&self, y: &[f64], task: &'a Task) -> Problem<'a> {
        Problem::of(self.context, task, self.wide.with_target(self.task.schema.columns.len(), y))
    }

    /// Each output's part of the shared fit, if the outputs have something in common.
    fn shared(&self, settings: &greedy::Settings) -> Result<Option<Vec<Fit>>> {
        let (wide, weights) = (self.wide, &self.wide.weights);
        let units: Vec<_> = (0..self.count).map(|k| wide.units_for(self.y(k))).collect();
        let y = Mat::from_fn(wide.rows(), self.count, |i, k| units[k].standardise(self.y(k)[i]));
        let Some(Components { scores, mixing }) = Components::of(y.as_ref(), weights)? else {
            return Ok(None);
        };
        let task =
            Task { bound: Bound::Range(f64::NEG_INFINITY, f64::INFINITY), ..self.task.clone() };
        let sample = wide.with_target(task.schema.columns.len(), scores.col_as_slice(0));
        let settings = greedy::Settings { mixing: Some(mixing), quiet: true, ..settings.clone() };
        let problem = Problem::of(self.context, &task, sample);
        let mut fits = greedy::fit_outputs(&problem, &settings, scores.as_ref())?;
        for (fit, units) in fits.iter_mut().zip(units) {
            (fit.units, fit.details["components"]) = (units, scores.ncols().into());
        }
        Ok(Some(fits))
    }

    /// The outputs in the order of their trials, each with whether it needs one in any case.
    fn order(&self, fits: &[Fit]) -> Result<Vec<(usize, bool)>> {
        let rows: Vec<usize> = fits[0].held_out.iter().map(|(row, _)| row).collect();
        let weights = pick(&self.wide.weights, &rows);
        let predicted = |i: usize, k: usize| fits[k].held_out.get(rows[i]).unwrap_or(0.0);
        let own =
            own_variances(Mat::from_fn(rows.len(), self.count, predicted).as_ref(), &weights)?;
        let risk = |k: usize| {
            let error = |i: usize| predicted(i, k) - fits[k].units.standardise(self.y(k)[rows[i]]);
            let squares = weights.iter().enumerate().map(|(i, weight)| weight * error(i).powi(2));
            squares.sum::<f64>() / weights.iter().sum::<f64>()
        };
        let mut order: Vec<(usize, f64)> = (0..self.count).map(|k| (k, risk(k))).collect();
        order.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(order.into_iter().map(|(k, risk)| (k, own[k] > UNLIKE || risk > UNEXPLAINED)).collect())
    }
}

/// The standard errors of the mean of gains, each of which is given in its own standard errors.
fn pooled(gains: &[f64]) -> f64 {
    gains.iter().sum::<f64>() / (gains.len() as f64).sqrt()
}

/// As [`fit::finish`], with the calibration of `lender` wherever that can stand in.
fn finish_like(problem: &Problem, fit: Fit, lender: &Model) -> Result<(Model, Report)> {
    let (mut model, mut report, held_out) = fit::assemble(problem, fit)?;
    let optimism = fit::judge(problem, &held_out, &mut report)?;
    report.importances = explain::importances(problem.context, problem.sample()?, &model)?;
    let borrow = |lent| intervals::borrow(problem, &model, lent, &held_out, optimism);
    model.calibration = lender.calibration.as_ref().map(borrow).transpose()?;
    Ok((model, report))
}

/// Fits `count` outputs under squared loss, and hands each one's problem, model and report to
/// `keep`. The last columns of the source's X are the outputs, and `task` describes the others.
///
/// Returns `None` if the outputs are to be fitted apart: they have nothing in common, or their rows
/// are too many for the working sample, too few to hold out, or not all numbers.
pub fn fit_together<T>(
    context: &Context,
    (task, count): (&Task, usize),
    source: &dyn Source,
    (solver, settings): (&Solver, &greedy::Settings),
    keep: impl Fn(&Problem, Model, Report) -> Result<T>,
) -> Result<Option<Vec<T>>> {
    let mut widened = task.clone();
    widened.schema.columns.extend(vec![Column::new("y", Kind::Number); count]);
    let all = Problem::new(context, &widened, source);
    let (wide, Extent { rows, weight, .. }) = (all.sample()?, all.extent()?);
    let outputs = Outputs { context, task, wide, count };
    let has_gaps = (0..count).any(|k| outputs.y(k).iter().any(|y| y.is_nan()));
    if has_gaps || !wide.complete || wide.folds.count() == 0 {
        return Ok(None);
    }
    let Some(shared) = outputs.shared(settings)? else { return Ok(None) };

    let order = outputs.order(&shared)?;
    let (mut alike, mut lender, mut kept) = (Vec::new(), None, Vec::new());
    for (k, needs_trial) in order {
        let problem = outputs.problem(outputs.y(k), task);
        let mut chosen = Carried { fit: shared[k].clone(), departures: None };
        let is_settled = alike.len() >= SETTLED.0 && pooled(&alike) >= SETTLED.1;
        let mut is_shared = true;
        if needs_trial || !is_settled {
            let own = forecast::fit(&problem, solver)?;
            let difference = problem.scorer()?.compare(&chosen.fit.held_out, &own.fit.held_out);
            let errors = difference.gain / difference.error.max(1e-12);
            alike.extend((!needs_trial).then_some(errors));
            let is_backed = !needs_trial && errors > -EVIDENCE && pooled(&alike) > EVIDENCE;
            is_shared = errors > EVIDENCE || is_backed;
            if !is_shared {
                chosen = own;
            }
        }
        let (model, report) = match lender.as_ref().filter(|_| is_shared) {
            Some(lender) => finish_like(&problem, chosen.fit, lender)?,
            None => fit::finish(&problem, solver, chosen)?,
        };
        if is_shared && count > CALIBRATED && !needs_trial {
            lender.get_or_insert_with(|| model.clone());
        }
        kept.push((k, keep(&problem, model, Report { rows: *rows, weight: *weight, ..report })?));
        context.report("outputs", kept.len(), count);
    }
    kept.sort_by_key(|each| each.0);
    Ok(Some(kept.into_iter().map(|each| each.1).collect()))
}
