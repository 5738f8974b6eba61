//! The front door: small probes decide which solvers run, and held-out risk averages their fits.

mod rough;
mod stack;
mod tuning;

use serde_json::json;

use self::stack::{Stack, stack};
use self::tuning::{
    MANY_ROWS, PROBE_COST, PROBE_ROWS, PROBE_TERMS, PROBE_VALUES, RIDGE_ROWS, RIDGE_VALUES,
    SERIES_LEAD,
};
use crate::encode::{Transform, Warp};
use crate::model::Sum;
use crate::problem::{Fit, Limits, Problem};
use crate::selection::Stop;
use crate::table::Kind;
use crate::validate::HeldOut;
use crate::{Result, greedy, ridge, series};

pub fn fit(problem: &Problem, limits: &Limits) -> Result<Fit> {
    let (sample, scorer) = (problem.sample()?, problem.scorer()?);
    // A table that is too wide is refused here, before any probe.
    problem.encoder(Warp::Linear)?;
    let (rows, max_terms) = (sample.rows(), limits.max_terms);
    let cap = max_terms.unwrap_or(usize::MAX);
    let greedy = |problem: &Problem, limits, members, rival| {
        greedy::fit(problem, &greedy::Settings { limits, members, rival, ..Default::default() })
    };
    let series = |problem: &Problem, max_terms| {
        series::fit(problem, &series::Settings { max_terms, ..Default::default() })
    };
    let mut fits: Vec<(&str, Fit)> = Vec::new();
    let mut tried = Vec::new();

    // The probes cost a multiple of what reading and encoding the rows has, if those are few.
    let probe_rows = rows.min(PROBE_ROWS).min(PROBE_VALUES / sample.columns.len());
    let spent = || problem.started.elapsed().as_secs_f64() * probe_rows as f64 / rows as f64;
    let leisure = limits.max_time.is_none() || problem.time_left(limits) > PROBE_COST * spent();
    // Only the greedy solver fits these effects on all rows, and the sample cannot show that gain.
    let is_alone = greedy::effects::outrun_the_sample(problem)?;
    // Only the greedy solver has Huber's loss, and a series needs a term for its constant.
    if problem.task.loss == crate::objective::Loss::Squared
        && cap > 1
        && sample.folds.count() > 0
        && leisure
        && !is_alone
    {
        let left = problem.time_left(limits);
        let probe = problem.on(sample.select(&(0..probe_rows).collect::<Vec<_>>()));
        let terms = Some(PROBE_TERMS.min(cap));
        let probes = [
            series(&probe, terms)?,
            greedy(&probe, Limits { max_terms: terms, ..*limits }, Some(1), None)?,
        ];
        let risks = stack(&probe.scorer()?, &probes.each_ref(), usize::MAX).risks;
        // Neither other solver can stop part way, so each needs room for a multiple of the probes.
        let affords = |multiple: f64| {
            let now = problem.time_left(limits);
            now.is_infinite() || now > multiple * (left - now)
        };
        // In one or two columns a series can have as many terms as rows, which no probe shows.
        let numeric = sample.columns.iter().all(|column| column.kind != Kind::Category);
        let mut inputs = problem.encoder(Warp::Linear)?.inputs.iter();
        let cyclic = inputs.any(|input| matches!(input.transform, Transform::Cycle(_)));
        let plane = numeric && !cyclic && sample.columns.len() <= 2 && cap >= rows / 16;
        let lead = if rows < MANY_ROWS { SERIES_LEAD } else { 1.0 / SERIES_LEAD };
        let promising = plane || risks[0] <= lead * risks[1];
        let all_rows = problem.extent()?.rows as f64;
        if promising && affords(5.0 + 0.5 * all_rows / probe_rows as f64) {
            fits.push(("series", series(problem, max_terms)?));
        } else {
            let why = if promising {
                "no time for more than a probe"
            } else {
                "its probe lost to the greedy probe"
            };
            tried.push(json!({ "solver": "series", "rmse": risks[0].sqrt() * sample.units.scale, "weight": 0.0, "why": why }));
        }
        if rows <= RIDGE_ROWS.min(cap)
            && rows * sample.columns.len() <= RIDGE_VALUES
            && affords(30.0)
        {
            fits.push((
                "ridge",
                ridge::fit(problem, &ridge::Settings { max_terms, ..Default::default() })?,
            ));
        }
    }
    let rival = fits.iter().map(|(_, fit)| scorer.risk(&fit.held_out)).reduce(f64::min);
    fits.push(("greedy", greedy(problem, *limits, None, rival)?));

    let Stack { weights, risks } =
        stack(&scorer, &fits.iter().map(|(_, fit)| fit).collect::<Vec<_>>(), cap);
    let lead = (0..fits.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
    let (_, last) = &fits[fits.len() - 1];
    let linear_rmse = last.path.held_out_risk[0].sqrt() * sample.units.scale;
    let used = weights.iter().zip(&fits).filter(|(weight, _)| **weight > 0.0);
    let terms: Vec<_> = used.map(|(&weight, (_, fit))| (weight, &fit.held_out)).collect();
    let (mut sum, held_out) = (Sum::default(), HeldOut::average(&terms));
    let path = fits[lead].1.path.clone();
    for (j, (solver, fit)) in fits.into_iter().enumerate() {
        let why = match weights[j] {
            1.0 => "best alone",
            0.0 if fit.path.stop == Stop::Rival => "stopped early, far behind",
            0.0 => "adds too little to the average",
            _ => "the average is better than any alone",
        };
        tried.push(json!({ "solver": solver, "rmse": risks[j].sqrt() * sample.units.scale, "weight": weights[j], "why": why }));
        if weights[j] > 0.0 {
            sum.add(weights[j], fit.sum);
        }
    }
    let details = json!({ "tried": tried, "linear_rmse": linear_rmse });
    let smooth = Fit { sum, units: sample.units, held_out, path, details };
    if is_alone { Ok(smooth) } else { rough::improve(problem, limits, smooth) }
}
