//! Growing the members in step, and choosing their size.

use super::Settings;
use super::member::Member;
use super::plan::Plan;
use super::rows::RowBlock;
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::passes::Loss;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::selection::{Path, Stop, size_penalty};
use crate::validate::Losses;

/// A round adds this share of the atoms so far, and at least `FIRST_BATCH`.
const GROWTH: f64 = 0.36;
const FIRST_BATCH: usize = 6;
/// A round reads at least this many rows for each atom, and at least `FIRST_ROWS`.
const ROWS_PER_ATOM: usize = 128;
const FIRST_ROWS: usize = 8192;
/// A round that lowers the held-out risk by this share has made progress.
const PROGRESS: f64 = 0.005;
/// Rounds without progress before growth stops; one fewer once they are dear.
const PATIENCE: usize = 3;
const DEAR_ATOMS: usize = 100;
/// Huber's threshold, in median absolute residuals: about two standard deviations.
const HUBER_MEDIANS: f64 = 3.0;

/// The members at the size chosen.
pub struct Grown {
    pub members: Vec<Member>,
    /// For each row that its round read, the mean of the members that hold it out, or NaN.
    pub held_out: Vec<f64>,
    pub path: Path,
    /// What the last round took for each block of rows; zero without `max_time`.
    pub seconds_per_block: f64,
}

/// The standardised target, and the range that held-out predictions are truncated to.
pub struct Target<'a> {
    pub y: &'a [f64],
    pub range: (f64, f64),
}

fn held_out(members: &[Member], sample: &Sample, (low, high): (f64, f64)) -> Vec<f64> {
    let mean = |(i, &fold): (usize, &u8)| {
        let own = members.iter().filter(|member| member.fold == Some(fold));
        let (sum, count) = own.fold((0.0, 0.0), |(sum, count), member| {
            (sum + f64::from(member.predictions[i]), count + 1.0)
        });
        (sum / count).clamp(low, high)
    };
    sample.folds.parts().iter().take(members[0].predictions.len()).enumerate().map(mean).collect()
}

/// Each held-out row's weighted loss. Under Huber's, gross errors all cost the same.
fn losses(predictions: &[f64], y: &[f64], weights: &[f64], loss: Loss) -> Vec<f64> {
    let rows = predictions.iter().zip(y).zip(weights).filter(|((p, _), _)| !p.is_nan());
    let most = 4.0 * loss.reach * loss.reach;
    rows.map(|((&p, &y), weight)| weight * f64::from(loss.value(y as f32, p as f32).min(most)))
        .collect()
}

fn median_error(predictions: &[f64], y: &[f64]) -> f64 {
    let errors = predictions.iter().zip(y).map(|(p, y)| (p - y).abs());
    let mut errors: Vec<f64> = errors.filter(|&error| error > 0.0).collect();
    errors.sort_unstable_by(f64::total_cmp);
    errors.get(errors.len() / 2).copied().unwrap_or(1.0)
}

/// Whether the held-out risk at `cap` terms would still be well above `rival`, if it fell as a
/// power of the size somewhat faster than it has lately.
fn out_of_reach(path: &Path, cap: usize, rival: f64) -> bool {
    let points = path.size.iter().zip(&path.held_out_risk).filter(|(_, risk)| !risk.is_nan());
    let points: Vec<(f64, f64)> = points.map(|(&size, &risk)| (size as f64, risk)).collect();
    let [_, _, _, (earlier_size, earlier), _, _, (size, risk)] =
        points[points.len().saturating_sub(7)..]
    else {
        return false;
    };
    let power = 1.3 * (earlier / risk).ln().max(0.0) / (size / earlier_size).ln();
    risk * (cap as f64 / size).powf(-power) > 2.0 * rival
}

pub fn grow(
    problem: &Problem,
    settings: &Settings,
    plan: &Plan,
    (blocks, target): (&[RowBlock], Target),
    mut members: Vec<Member>,
    penalty: Option<f64>,
) -> Result<Grown> {
    let (context, sample) = (problem.context, problem.sample()?);
    let (rows, count) = (sample.rows(), members.len());
    let charge = |size: usize| {
        penalty.map_or(f64::NAN, |a| size_penalty(a, size, rows as f64) / count as f64)
    };
    let least_gain = if penalty.is_some() { charge(count) } else { 0.0 };
    let mut best = Grown {
        members: Vec::new(),
        held_out: Vec::new(),
        path: Path::default(),
        seconds_per_block: 0.0,
    };
    // The share of all rows that only the last refit will read.
    let unseen = (1.0 - rows as f64 * sample.weight_unit / problem.extent()?.weight).max(0.0);
    let mut path = Path::default();
    let (mut atoms, mut batch, mut stale) = (0, 0, 0);
    let mut active = (FIRST_ROWS / BLOCK).min(blocks.len());
    path.stop = loop {
        let time = problem.time_left(&settings.limits);
        context.map(&mut members, |member| {
            member.grow(context, &blocks[..active], batch, least_gain)
        })?;
        let mean =
            |risk: &dyn Fn(&Member) -> f64| members.iter().map(risk).sum::<f64>() / count as f64;
        let steps = members.iter().map(|member| member.step_risks.len()).min().unwrap_or(0);
        let (chosen, before) = (path.chosen, path.size.last().copied().unwrap_or(0));
        for step in 1..steps {
            let size = before + step * count;
            path.push(size, mean(&|member| member.step_risks[step - 1]), f64::NAN, charge(size));
        }
        let size = members[0].draft.slopes().len()
            + members.iter().map(|m| m.draft.atoms.len()).sum::<usize>();
        let predictions = held_out(&members, sample, target.range);
        let held =
            |predictions: &[f64]| losses(predictions, target.y, &sample.weights, members[0].loss);
        let weight: f64 = predictions
            .iter()
            .zip(&sample.weights)
            .filter(|(p, _)| !p.is_nan())
            .map(|(_, w)| w)
            .sum();
        let now = held(&predictions);
        path.push(
            size,
            mean(&|member| member.risk),
            now.iter().sum::<f64>() / weight,
            charge(size),
        );

        let last = path.size.len() - 1;
        let (better, progress) = if batch == 0 {
            (true, true)
        } else if penalty.is_some() {
            let better = path.score(last) < path.score(chosen);
            (better, better)
        } else {
            let change = {
                let paired = |predictions: &[f64]| {
                    let rows = (0..predictions.len()).filter(|&i| !predictions[i].is_nan());
                    Losses::new(
                        sample,
                        rows.zip(held(predictions)).map(|(i, loss)| (i, loss / sample.weights[i])),
                    )
                };
                paired(&predictions).gain_over(&paired(&best.held_out))
            };
            // The first atoms must beat the linear part by more than chance.
            let doubt = if best.members[0].draft.atoms.is_empty() { change.error } else { 0.0 };
            // More rows resolve smaller gains, and make them worth their terms.
            let worth = (4.0 * batch as f64 / rows as f64).min(PROGRESS);
            let added = (atoms + batch).saturating_sub(best.members[0].draft.atoms.len());
            // The refit on all rows will take back the variance that these atoms have on the sample.
            let credit = 3.0 * unseen * added as f64 / rows as f64;
            (change.gain + credit > doubt.max(worth * 0.4), change.gain > worth)
        };
        path.chosen = if better { last } else { chosen };
        if problem.task.loss == crate::objective::Loss::Huber {
            let reach = (HUBER_MEDIANS * median_error(&predictions, target.y)) as f32;
            members.iter_mut().for_each(|member| member.loss.reach = reach);
        }
        if better {
            (best.members, best.held_out) = (members.clone(), predictions);
        }

        atoms += batch;
        context.report("atoms", atoms * count, plan.cap * count);
        stale = if progress { 0 } else { stale + usize::from(active == blocks.len()) };
        if atoms >= plan.cap {
            break plan.limit;
        } else if penalty.is_some() && batch > 0 && size == before && active == blocks.len() {
            break Stop::Penalty;
        } else if settings.rival.is_some_and(|rival| out_of_reach(&path, plan.cap * count, rival)) {
            break Stop::Rival;
        } else if stale >= PATIENCE - usize::from(atoms > DEAR_ATOMS) && 16 * atoms * atoms > rows {
            break if penalty.is_some() { Stop::Penalty } else { Stop::HeldOutRisk };
        }
        batch = ((atoms as f64 * GROWTH) as usize).max(FIRST_BATCH);
        batch = if atoms + batch + batch / 2 > plan.cap { plan.cap - atoms } else { batch };
        // A round without progress may only lack rows.
        let wanted = ((atoms + batch) * ROWS_PER_ATOM / BLOCK).max(if progress {
            active
        } else {
            3 * active
        });
        let left = problem.time_left(&settings.limits);
        if left.is_finite() {
            best.seconds_per_block = (time - left) / active as f64;
            // The next round is larger than this one, and the final refit costs most of another.
            if 2.6 * best.seconds_per_block * wanted.min(blocks.len()) as f64 > left {
                break Stop::MaxTime;
            }
        }
        active = wanted.min(blocks.len());
    };
    Ok(Grown { path, ..best })
}
