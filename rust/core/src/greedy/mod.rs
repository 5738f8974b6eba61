//! The greedy estimator: a constant, a linear part and a sparse sum of atoms, averaged over members.
//!
//! It keeps the frame of Temlyakov's (2005) estimator: atoms K(x, u), the best correlation over a
//! net, and a size picked from the risk path. A round refines the net where it matters
//! ([`search`]), takes orthogonal steps ([`select`]) and then moves all atoms at once ([`polish`]).

mod climb;
mod growth;
mod member;
mod normal;
mod plan;
mod polish;
mod propose;
mod refit;
mod rows;
mod search;
mod select;
mod view;

use serde::Deserialize;

use self::growth::{Grown, Target};
use self::member::Member;
use self::plan::Plan;
use crate::dictionary::Atoms;
use crate::dictionary::fused::BLOCK;
use crate::encode::{Encoder, Warp};
use crate::linear::LinearFit;
use crate::model::{Part, Sum, Terms};
use crate::passes::Loss;
use crate::problem::{Fit, Limits, Problem};
use crate::runtime::random;
use crate::selection::Stop;
use crate::terms::Linear;
use crate::{Result, ensure};

/// The linear part's Gram matrix is held whole.
const MOST_FEATURES: usize = 8192;
/// Members with more atoms than this take turns to solve, so that one Gram matrix is held at a time.
const LARGE_MEMBER: usize = 1500;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Settings {
    pub limits: Limits,
    pub members: Option<usize>,
    /// A, in the units of `y` squared. It picks the size in place of held-out risk.
    pub penalty: Option<f64>,
    /// The standardised held-out risk of another model. Growth stops if it is out of reach.
    #[serde(skip)]
    pub rival: Option<f64>,
}

/// The linear part's encoder and starting fit. Under `max_terms` it keeps its strongest inputs.
fn linear_start(problem: &Problem, limits: &Limits) -> Result<(Encoder, LinearFit)> {
    let sample = problem.sample()?;
    let mut encoder = problem.encoder(Warp::Linear)?.clone();
    let width = encoder.width();
    ensure!(
        width <= MOST_FEATURES,
        "X encodes to {width} features, and the limit is {MOST_FEATURES}; select or project columns first"
    );
    let mut fit = LinearFit::new(problem.context, sample, &encoder)?;
    if let Some(room) = limits.max_terms.map(|terms| terms.div_ceil(3)).filter(|&room| room < width)
    {
        encoder = fit.strongest(encoder, room);
        fit = LinearFit::new(problem.context, sample, &encoder)?;
    }
    if problem.task.loss == crate::objective::Loss::Huber {
        let slopes = vec![0.0; fit.slopes.len()];
        fit = LinearFit { ridge: width as f64, intercept: 0.0, slopes, risk: 1.0, ..fit };
    }
    Ok((encoder, fit))
}

/// The mean of the members.
fn average(members: &[Member], linear: Encoder, warped: Encoder) -> Sum {
    let drafts = || members.iter().map(|member| &member.draft);
    let count = members.len() as f64;
    let mean = |term: usize| drafts().map(|draft| draft.coefficients[term]).sum::<f64>() / count;
    let slopes = (1..=linear.width()).map(mean).collect();
    let atoms = drafts().flat_map(|draft| draft.atoms.clone()).collect();
    let coefficients = drafts().flat_map(|draft| draft.atom_coefficients()).map(|c| c / count);
    let mut parts = vec![
        Part { encoder: linear, terms: Terms::Linear(Linear { slopes }) },
        Part { encoder: warped, terms: Terms::Atoms(Atoms::new(atoms, coefficients.collect())) },
    ];
    parts.retain(|part| part.terms.expansion().size() > 0);
    Sum { intercept: mean(0), parts }
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let (context, sample, limits) = (problem.context, problem.sample()?, &settings.limits);
    let (linear, start) = linear_start(problem, limits)?;
    let warped = problem.encoder(Warp::WhereUneven)?.clone();
    let units = sample.units;
    let standardise = |y: f64| units.standardise(y).clamp(-1e15, 1e15);
    let y: Vec<f64> = sample.raw_y.iter().map(|&y| standardise(y)).collect();
    let blocks = rows::encode(context, sample, &y, &warped, &linear)?;
    let (walls, (low, high)) = (problem.censoring()?, problem.extent()?.y_range());
    let loss = Loss {
        walls: (units.standardise(walls.0) as f32, units.standardise(walls.1) as f32),
        reach: if problem.task.loss == crate::objective::Loss::Huber { 2.0 } else { f32::INFINITY },
    };

    let mut plan = Plan::new(sample, settings, linear.width());
    if warped.width() == 0 || low == high {
        plan.cap = 0;
    }
    let member = |(k, &fold)| Member::new(&start, fold, loss, random(problem.task.seed, k as u64));
    let members = plan.folds.iter().enumerate().map(member).collect();
    let margin = 0.25 * (standardise(high) - standardise(low));
    let range = (
        (standardise(low) - margin).max(loss.walls.0.into()),
        (standardise(high) + margin).min(loss.walls.1.into()),
    );
    let penalty = settings.penalty.map(|a| a / units.scale / units.scale);
    let rows = (&blocks[..], Target { y: &y, range });
    let Grown { mut members, held_out, mut path, seconds_per_block } =
        context.install(|| growth::grow(problem, settings, &plan, rows, members, penalty))?;

    // A model held small by `max_terms` gains most from polishing, which is cheap at its size.
    let pinched = path.stop == Stop::MaxTerms && path.chosen + 1 == path.size.len();
    let effort = if pinched && limits.max_time.is_none() { 8 } else { 1 };
    let affordable = || (problem.time_left(limits) / seconds_per_block).max(0.0) as usize;
    let blocks = &blocks[..affordable().max(held_out.len().div_ceil(BLOCK)).min(blocks.len())];
    context.map(&mut members, |member| member.reclaim(context, blocks, effort))?;
    let together = if members[0].draft.atoms.len() > LARGE_MEMBER { 1 } else { members.len() };
    let mut factors = Vec::new();
    for members in members.chunks_mut(together) {
        let found = context.map(members, |member| member.solve(context, blocks))?;
        factors.extend(found.into_iter().filter(|_| !sample.complete));
    }
    let (read, all) = (sample.rows().min(blocks.len() * BLOCK), problem.extent()?);
    // The passes cost about a third of a round on as many rows.
    if !sample.complete && affordable() >= all.rows as usize / BLOCK / 3 {
        let share = read as f64 * sample.weight_unit / all.weight;
        refit::refit(problem, (&linear, &warped, units), &mut members, &factors, share)?;
    }

    let factor = units.scale / sample.units.scale;
    let shift = sample.units.standardise(units.offset);
    let mut sum = Sum { intercept: shift, parts: Vec::new() };
    sum.add(factor, average(&members, linear, warped));
    path.rescale(factor);
    Ok(Fit {
        sum,
        units: sample.units,
        held_out: held_out.into_iter().enumerate().collect(),
        path,
        details: serde_json::json!({ "members": members.len() }),
    })
}
