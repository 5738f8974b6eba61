//! The greedy estimator: a constant, a linear part and a sparse sum of atoms, averaged over members.
//!
//! It follows Temlyakov's (2005) estimator: atoms K(x, u), the best correlation over a net, and a
//! size picked from the risk path. A round refines the net where it matters ([`search`]), takes
//! orthogonal steps ([`select`]), moves all atoms at once ([`polish`]), and then moves the vectors of
//! the categories' levels ([`levels`]). Several outputs share the atoms.

mod average;
mod climb;
mod distil;
mod draft;
pub(crate) mod effects;
mod features;
mod finish;
mod growth;
mod judge;
mod levels;
mod member;
mod monotone;
mod normal;
mod plan;
mod polish;
mod propose;
mod refit;
mod reshape;
mod rows;
mod search;
mod select;
mod stretch;
mod trees;
mod tuning;
mod view;

use faer::{ColRef, Mat, MatRef};
use serde::Deserialize;
use serde_json::json;

pub use self::tuning::Tuning;

use self::features::Features;
use self::finish::{Finish, Finished};
use self::growth::Growth;
use self::judge::Judge;
use self::member::{Member, Shared};
use self::plan::{EFFORT_IN_MEMBERS, Plan};
use self::rows::Target;
use crate::Result;
use crate::problem::{Fit, Limits, Problem};
use crate::selection::Stop;
use crate::validate::{HeldOut, Rule, Stopping};

/// With rows beyond the sample, the first rounds read this many times more. The intervals then have
/// enough held-out rows, however small the model stays.
const LARGE_FIRST_ROWS: f64 = 5.0;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub limits: Limits,
    pub members: Option<usize>,
    /// A, in the units of `y` squared. It picks the size in place of held-out risk.
    pub penalty: Option<f64>,
    /// For each column: 1 if the model must rise with it, -1 if it must fall, and otherwise 0.
    pub monotone: Vec<f32>,
    /// The standardised held-out risk of another model. Growth stops if it is out of reach.
    #[serde(skip)]
    pub rival: Option<f64>,
    /// Keeps the held-out error out of the progress reports, for a target that is not the user's.
    #[serde(skip)]
    pub quiet: bool,
    /// If the targets are components of the outputs: a row for each, and a column for each output.
    #[serde(skip)]
    pub mixing: Option<Mat<f64>>,
    pub tuning: Tuning,
}

/// Fits the columns of `y`, which are standardised targets for the sample's rows, with shared atoms.
pub fn fit_outputs(problem: &Problem, settings: &Settings, y: MatRef<f64>) -> Result<Vec<Fit>> {
    grow_and_finish(problem, settings, y, &mut |_| Ok(1.0))
}

fn grow_and_finish(
    problem: &Problem,
    settings: &Settings,
    y: MatRef<f64>,
    weigh: &mut dyn FnMut(&Fit) -> Result<f64>,
) -> Result<Vec<Fit>> {
    let mut settings = settings.clone();
    settings.tuning.epochs *= settings.limits.effort.powf(0.5 * (1.0 - EFFORT_IN_MEMBERS));
    let (context, sample) = (problem.context, problem.sample()?);
    let reading = settings.limits.max_time.map_or(0.0, |_| problem.started.elapsed().as_secs_f64());
    let dilution = problem.task.loss.dilution(&sample.y, &sample.weights);
    let dilution = if sample.complete { dilution } else { dilution.max(LARGE_FIRST_ROWS) };
    settings.tuning.first_rows = (settings.tuning.first_rows as f64 * dilution) as usize;
    let mut rule = Rule::default();
    if !problem.task.loss.is_direct() {
        settings.tuning.smoothing *= settings.tuning.linked_smoothing;
        // Under a link a row says little, so one round or one step is too little to judge by.
        rule.setback = 1;
        settings.tuning.survivors = 1.0;
    }
    let settings = &settings;
    let features = &Features::new(problem, settings, y.ncols())?;
    let rows =
        &rows::encode(context, sample.x.as_ref(), features, (&features.linear, &features.warped))?;
    let shared = Shared { context, features, rows, tuning: &settings.tuning };
    let slopes = y.ncols() * (features.linear.width() + features.categories.each.len());
    let (mut plan, scorer) =
        (Plan::new(sample, settings, slopes, problem.unsampled()?), problem.scorer()?);
    let (low, high) = problem.extent()?.y_range();
    if features.width() == 0 || low == high {
        plan.cap = 0;
    }

    let member = |(k, &fold): (usize, &Option<usize>)| {
        let trains = |row: usize| fold.is_none_or(|fold| sample.folds.trains(fold, row));
        let weight = |row: usize| if trains(row) { sample.weights[row] as f32 } else { 0.0 };
        let weights = (0..sample.rows()).map(weight).collect();
        let dispersion = scorer.objective.loss.is_of_classes().then_some(1.0);
        let target = Target { y, weights, objective: scorer.objective, dispersion };
        Member::new(&shared, fold, target, (problem.task.seed, k))
    };
    let mut members: Vec<Member> = plan.folds.iter().enumerate().map(member).collect();
    let stopping = Stopping::new(rule, sample.effective_rows(), problem.unsampled()?);
    let penalty = settings.penalty.map(|a| a / sample.units.scale / sample.units.scale);
    let mut judge = Judge::new(scorer, y, stopping, penalty);
    let growth = Growth { problem, settings, plan: &plan, blocks: rows.len(), slopes };
    let pace = context.install(|| growth.run(&mut members, &mut judge))?;

    let Judge { path, best, .. } = judge;
    let capped = path.stop == Stop::MaxTerms && path.chosen + 1 == path.size.len();
    let mixed = |shares: ColRef<f64>| {
        HeldOut::average(&Vec::from_iter(shares.iter().copied().zip(&best.held_out)))
    };
    let held_out = match &settings.mixing {
        Some(mixing) => mixing.col_iter().map(mixed).collect(),
        None => best.held_out.clone(),
    };
    let finish = Finish { problem, features, settings, pace, reading, capped };
    let (units, details) = (sample.units, json!({ "members": members.len() }));
    let fit = |(sum, held_out)| Fit {
        sum,
        units,
        held_out,
        path: path.clone(),
        details: details.clone(),
    };
    let mut fits: Vec<Fit> =
        finish.average(&best.states).into_iter().zip(held_out).map(fit).collect();
    let weight = weigh(&fits[0])?;
    if weight > 0.0 {
        let many = members.len() >= settings.tuning.distilled_members;
        let Finished { mut sums, rows_in_time } = finish.run(members, &best)?;
        if let (true, [sum]) = (many, &mut sums[..]) {
            finish.distil(sum, path.held_out_risk[path.chosen], weight)?;
        }
        for (fit, sum) in fits.iter_mut().zip(sums) {
            fit.sum = sum;
            if let Some(rows) = rows_in_time {
                fit.details["rows_in_time"] = rows.into();
            }
        }
    }
    Ok(fits)
}

/// Fits the sample's `y`, under a loss with one prediction a row.
pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    fit_weighed(problem, settings, &mut |_| Ok(1.0))
}

/// As [`fit`], for a share in an average. `weigh` sees the fit as growth left it, and gives that
/// share. At zero the fit stays as it is, and no further rows are read.
pub fn fit_weighed(
    problem: &Problem,
    settings: &Settings,
    weigh: &mut dyn FnMut(&Fit) -> Result<f64>,
) -> Result<Fit> {
    let y = crate::linalg::column(&problem.sample()?.y);
    Ok(grow_and_finish(problem, settings, y, weigh)?.swap_remove(0))
}

#[cfg(test)]
mod twins;
