//! Chooses the kernel, its widths, the warp of its features and the noise by marginal likelihood.

use faer::Mat;

use super::evidence::{Free, Prior};
use super::trend;
use crate::Result;
use crate::dictionary::kernel::{Dictionary, Family, Kernel, Spec};
use crate::encode::{Encoder, Warp};
use crate::linalg::mean_and_variance;
use crate::passes::kernel_sums::{Frame, Rows};
use crate::problem::Problem;
use crate::runtime::Context;
use crate::runtime::simd::dot;

/// For smooth targets, and for rough ones.
const FAMILIES: [Family; 2] = [Family::Gaussian, Family::Matern32];
/// All candidates climb on this many rows, or on a few for each feature if that is more.
const FIRST_ROWS: usize = 192;
const ROWS_PER_FEATURE: usize = 6;
/// The best climb on at most this many.
const LAST_ROWS: usize = 1024;
/// A candidate that trails by this many nats for each row is dropped.
const BEHIND: f64 = 0.1;
/// [`scales`] fades inverse widths below this share of the greatest: most are fitted to noise.
const FAINT: f64 = 0.1;

/// Rows with less noise than this, in standard deviations of `y`, need the widest kernels.
const CLEAN: f64 = 0.005;
/// The typical coefficient that any other rows may get.
const LARGEST_COEFFICIENT: f64 = 3e3;
/// The nats for each row that a digit of the predictions is worth: about a hundredth in error.
const TAMING_COST: f64 = 0.015;

struct Candidate {
    frame: Frame,
    prior: Prior,
    cost: f64,
}

/// A climb on this many rows ends when a step gains fewer nats than this.
fn tolerance(rows: usize) -> f64 {
    0.025 + 5e-4 * rows as f64
}

/// A start from which the climb does not mistake the signal for noise: wide, and fairly clean. The
/// Gaussian starts cleaner and with next to no trend, which would hide weak columns' curvature.
fn start(mut kernel: Kernel, rows: &Rows, free: Free, noise: Option<f64>) -> Result<Prior> {
    if free.widths {
        kernel.scales.fill(0.2 / (rows.z.ncols() as f64).sqrt());
    }
    let (some, mut size) = (rows.z.get(..rows.count().min(16), ..), 0.0);
    let atoms = Dictionary::new(kernel.clone(), some);
    atoms.each_row(some, |i, values| size = values[i].abs().max(size))?;
    let size = if size > 0.0 { size } else { 1.0 };
    let clean = free.widths && kernel.family == Family::Gaussian;
    let (share, trend) = if clean { (1e-6, 1e-7) } else { (1e-3, 1e-2) };
    let trend = trend * size / rows.basis.ncols().max(1) as f64;
    Ok(Prior { kernel, noise: noise.unwrap_or(share * size), trend })
}

/// The likelihood can favour a very wide kernel of huge amplitude, which imitates a polynomial. Its
/// coefficients are residuals over `noise`, and cancel to leave little but rounding. Rows with real
/// noise mostly do as well without that, so this tries again with `noise` held at a floor.
fn tame(context: &Context, prior: &mut Prior, rows: &Rows, free: Free) -> Result<()> {
    let Some(posterior) = prior.condition(context, rows)? else { return Ok(()) };
    let deviation = (prior.noise * dot(&rows.y, &posterior.dual) / rows.count() as f64).sqrt();
    let floor = deviation / LARGEST_COEFFICIENT;
    if deviation > CLEAN && prior.noise < floor {
        let trend = (prior.trend * floor / prior.noise).min(1.0);
        let (mut tamed, held) =
            (Prior { noise: floor, trend, ..prior.clone() }, Free { noise: false, ..free });
        tamed.revive(context, rows, held)?;
        let cost = tamed.climb(context, rows, held, tolerance(rows.count()))?;
        if cost
            < prior.cost(&posterior, rows, free)
                + TAMING_COST * (floor / prior.noise).log10() * rows.count() as f64
        {
            *prior = tamed;
        }
    }
    Ok(())
}

/// The best frame and prior. `spec` and `noise` fix what they state.
pub(crate) fn choose(
    problem: &Problem,
    spec: Option<&Spec>,
    noise: Option<f64>,
    max_terms: Option<usize>,
) -> Result<(Frame, Prior)> {
    let (context, sample) = (problem.context, problem.sample()?);
    let free = Free { widths: spec.is_none_or(Spec::is_open), noise: noise.is_none() };
    let mut frames = vec![trend::frame(problem, Warp::Never)?];
    if free.widths {
        let warped = trend::frame(problem, Warp::WhereUneven)?;
        let [ours, theirs] = [&warped, &frames[0]].map(|frame| frame.sampled(sample, FIRST_ROWS).z);
        if ours.shape() != theirs.shape() || ours != theirs {
            frames.push(warped);
        }
    }
    let features = frames[0].encoder.width();
    let specs = spec.map_or(FAMILIES.map(Spec::new).to_vec(), |spec| vec![spec.clone()]);
    let mut candidates = Vec::new();
    for mut frame in frames {
        if max_terms.is_some_and(|most| most < 2 * features) {
            frame.linear = Some(Encoder::default());
        }
        for spec in &specs {
            let kernel = spec.on(&frame.encoder, sample.columns.len())?;
            let prior = start(kernel, &frame.sampled(sample, FIRST_ROWS), free, noise)?;
            candidates.push(Candidate { frame: frame.clone(), prior, cost: 0.0 });
        }
    }

    let last = sample.rows().min(LAST_ROWS);
    let mut stages = vec![last];
    while stages[0] / 2 >= FIRST_ROWS.max(ROWS_PER_FEATURE * features) {
        stages.insert(0, stages[0] / 2);
    }
    for (stage, &count) in stages.iter().enumerate() {
        context.report("widths", stage, stages.len());
        candidates = context.map(candidates, |Candidate { frame, mut prior, .. }| {
            let rows = frame.sampled(sample, count);
            let cost = context.install(|| {
                if stage > 0 {
                    prior.revive(context, &rows, free)?;
                }
                prior.climb(context, &rows, free, tolerance(count))
            })?;
            Ok(Candidate { frame, prior, cost })
        })?;
        candidates.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let reach = candidates[0].cost + BEHIND * count as f64;
        candidates.retain(|candidate| candidate.cost <= reach);
        candidates.truncate(if stage + 2 < stages.len() { 3 } else { 2 });
    }
    let Candidate { frame, mut prior, .. } = candidates.swap_remove(0);
    if free.noise {
        let rows = frame.sampled(sample, last);
        context.install(|| tame(context, &mut prior, &rows, free))?;
    }
    Ok((frame, prior))
}

/// The inverse widths of a Gaussian that make these rows likeliest, whatever their units.
pub fn scales(context: &Context, rows: &Rows) -> Result<Vec<f64>> {
    let count =
        rows.count().min((2 * FIRST_ROWS).max(ROWS_PER_FEATURE * rows.z.ncols())).min(LAST_ROWS);
    let mut rows = rows.select(&(0..count).collect::<Vec<_>>());
    let weights = rows.weights.clone();
    let standardise = |values: &mut [f64]| {
        let unit = crate::encode::unit_for(values.iter().fold(0.0, |size, v| v.abs().max(size)));
        values.iter_mut().for_each(|value| *value *= unit);
        let (mean, variance) = mean_and_variance(values, &weights);
        let spread = if variance > 1e-28 { variance.sqrt() } else { 1.0 };
        values.iter_mut().for_each(|value| *value = (*value - mean) / spread);
        if variance > 1e-28 { unit / spread } else { 1.0 }
    };
    standardise(&mut rows.y);
    let factors: Vec<f64> =
        (0..rows.z.ncols()).map(|k| standardise(rows.z.col_as_slice_mut(k))).collect();
    let unit = weights.iter().sum::<f64>() / count as f64;
    rows.weights.iter_mut().for_each(|weight| *weight /= unit);
    rows.basis = Mat::zeros(count, 0);

    let free = Free { widths: true, noise: true };
    let mut prior = start(Kernel::new(Family::Gaussian, factors.clone()), &rows, free, None)?;
    context.install(|| prior.climb(context, &rows, free, tolerance(count)))?;
    let least = FAINT * prior.kernel.scales.iter().copied().fold(0.0, f64::max);
    let faded = |scale: f64| scale * (scale / least).min(1.0).powi(2);
    Ok(prior.kernel.scales.iter().zip(factors).map(|(&s, factor)| faded(s) * factor).collect())
}
