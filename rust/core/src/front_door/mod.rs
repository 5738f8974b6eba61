//! The front door: small probes decide which solvers run, and held-out risk averages their fits.

mod probes;
mod rough;
mod stack;
mod tuning;

use serde_json::json;

use self::probes::{Probes, Turn};
use self::stack::{Stack, stack};
use crate::encode::Warp;
use crate::model::Sum;
use crate::problem::{Fit, Limits, Problem};
use crate::selection::Stop;
use crate::validate::HeldOut;
use crate::{Result, greedy, ridge, series};

pub fn fit(problem: &Problem, limits: &Limits) -> Result<Fit> {
    let (sample, scorer) = (problem.sample()?, problem.scorer()?);
    // A table that is too wide is refused here, before any probe.
    problem.encoder(Warp::Linear)?;
    let max_terms = limits.max_terms;
    // Only the greedy solver fits these effects on all rows, and the sample cannot show that gain.
    let is_alone = greedy::effects::outrun_the_sample(problem)?;
    let probes = if is_alone { None } else { Probes::run(problem, limits)? };
    let mut turn = probes.as_ref().map(Probes::series_turn).transpose()?;

    let mut fits: Vec<(&str, Fit)> = Vec::new();
    if turn == Some(Turn::First) {
        let settings = series::Settings { max_terms, ..Default::default() };
        fits.push(("series", series::fit(problem, &settings)?));
    }
    if probes.as_ref().map_or(Ok(false), Probes::affords_ridge)? {
        let settings = ridge::Settings { max_terms, ..Default::default() };
        fits.push(("ridge", ridge::fit(problem, &settings)?));
    }
    let rival = fits.iter().map(|(_, fit)| scorer.risk(&fit.held_out)).reduce(f64::min);
    let (settings, mut stacked) =
        (greedy::Settings { limits: *limits, rival, ..Default::default() }, None);
    let last = greedy::fit_weighed(problem, &settings, &mut |grown| {
        if turn == Some(Turn::Later)
            && !probes.as_ref().map_or(Ok(false), Probes::affords_series)?
        {
            turn = Some(Turn::NoTime);
        } else if turn == Some(Turn::Later) {
            fits.extend(
                series::challenge(problem, max_terms, &grown.held_out)?.map(|fit| ("series", fit)),
            );
        }
        let all = Vec::from_iter(fits.iter().map(|(_, fit)| fit).chain([grown]));
        let found = stacked.insert(stack(&scorer, &all, max_terms.unwrap_or(usize::MAX)));
        Ok(found.weights[fits.len()])
    })?;
    let Stack { weights, risks } = stacked.expect("the greedy solver asks once");

    let mut tried = Vec::new();
    if let Some(probes) = probes.filter(|_| fits.iter().all(|(solver, _)| *solver != "series")) {
        let why = match turn {
            Some(Turn::NoTime) => "no time for more than a trial on a few rows",
            _ => "behind the greedy solver in a trial on fewer rows",
        };
        let rmse = probes.series_risk.sqrt() * sample.units.scale;
        tried.push(json!({ "solver": "series", "rmse": rmse, "weight": 0.0, "why": why }));
    }
    fits.push(("greedy", last));
    let lead = (0..fits.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
    let (_, last) = &fits[fits.len() - 1];
    let rows_in_time = last.details.get("rows_in_time").cloned();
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
    let mut details = json!({ "tried": tried, "linear_rmse": linear_rmse });
    if let Some(rows) = rows_in_time {
        details["rows_in_time"] = rows;
    }
    let smooth = Fit { sum, units: sample.units, held_out, path, details };
    if is_alone { Ok(smooth) } else { rough::improve(problem, limits, smooth) }
}
