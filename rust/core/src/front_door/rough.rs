//! The front door's last step: a rough kernel on the rows themselves, where it clearly helps.

use std::time::Duration;

use serde_json::json;

use crate::model::Sum;
use crate::objective::Loss;
use crate::problem::{Fit, Limits, Problem};
use crate::rough::{Attempt, Improvement, Outcome, Tuning};
use crate::sample::Sample;
use crate::{Result, explain};

/// The kernel makes a model larger and slower, and stores rows. It must remove this share of the
/// held-out risk, and this many standard errors of it.
const LEAST_GAIN: f64 = 0.025;
const EVIDENCE: f64 = 1.25;
/// The best of a few averages gains a small multiple of one over the held-out rows by chance, and
/// a standard error from few rows is itself unsure. The gain must pass this multiple.
const CHANCE: f64 = 16.0;
/// Fewer rows, or room for fewer centres, could not show such a gain.
const LEAST_CENTRES: usize = 400;
/// The kernel gives up at this share of `max_time`, which leaves some for the intervals.
const TIME_SHARE: f64 = 0.9;

/// `smooth` is the average of the other solvers.
pub fn improve(problem: &Problem, limits: &Limits, mut smooth: Fit) -> Result<Fit> {
    let sample = problem.sample()?;
    let centres =
        limits.max_terms.map_or(usize::MAX, |most| most.saturating_sub(smooth.sum.size()));
    let allowed =
        limits.max_time.and_then(|limit| Duration::try_from_secs_f64(TIME_SHARE * limit).ok());
    if problem.task.loss != Loss::Squared
        || smooth.held_out.is_empty()
        || centres.min(sample.rows()) < LEAST_CENTRES
        || allowed.is_some_and(|allowed| problem.started.elapsed() > allowed)
    {
        return Ok(smooth);
    }
    let attempt = Attempt {
        base: &smooth.sum,
        held_out: &smooth.held_out,
        importances: &importances(problem, &smooth)?,
        centres,
        least_gain: Some(LEAST_GAIN),
        deadline: allowed.and_then(|allowed| problem.started.checked_add(allowed)),
        tuning: Tuning::new(limits.effort),
    };
    let (risk, weight, why) = match attempt.run(problem)? {
        Outcome::Featureless | Outcome::OutOfTime => return Ok(smooth),
        Outcome::Unpromising(risk) => (risk, 0.0, "added too little to the average in a trial"),
        Outcome::Finished(found) if !is_clear(&found, sample) => {
            (found.risk, 0.0, "adds too little to repay its size")
        }
        Outcome::Finished(found) => {
            let (risk, weight) = (found.risk, found.weight);
            adopt(&mut smooth, found);
            (risk, weight, "clearly lowers the error of the average")
        }
    };
    let rmse = risk.sqrt() * sample.units.scale;
    if let Some(tried) = smooth.details["tried"].as_array_mut() {
        for each in tried.iter_mut() {
            let share = each["weight"].as_f64().unwrap_or(0.0);
            each["weight"] = json!(share * (1.0 - weight));
            if share > 0.0 && weight >= 1.0 - 1e-9 {
                each["why"] = json!("the rough kernel takes its place");
            }
        }
        tried.push(json!({ "solver": "rough", "rmse": rmse, "weight": weight, "why": why }));
    }
    Ok(smooth)
}

fn is_clear(found: &Improvement, sample: &Sample) -> bool {
    let rows = found.held_out.count() as f64 * sample.independent_rows() / sample.rows() as f64;
    found.gain.gain >= LEAST_GAIN.max(CHANCE / rows) && found.gain.exceeds(EVIDENCE)
}

fn importances(problem: &Problem, smooth: &Fit) -> Result<Vec<f64>> {
    let model = problem.model(smooth.sum.clone(), smooth.units, false)?;
    explain::importances(problem.context, problem.sample()?, &model)
}

fn adopt(fit: &mut Fit, found: Improvement) {
    let mut sum = Sum::default();
    if found.base_factor > 0.0 {
        sum.add(found.base_factor, std::mem::take(&mut fit.sum));
    }
    let rows = found.parts.iter().map(|part| part.terms.expansion().size()).max().unwrap_or(0);
    sum.parts.extend(found.parts);
    (fit.sum, fit.held_out) = (sum, found.held_out);
    fit.details["stores"] = json!(format!("{rows} training rows, as centres of the rough kernel"));
}
