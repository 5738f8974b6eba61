//! Chooses the kernel, its widths, the warp of its features and the noise by marginal likelihood.

use faer::Mat;

use super::evidence::{Free, Prior};
use super::trend;
use super::tuning::{
    BEHIND, CLEAN, DIGIT_WORTH, FAINT, FIRST_ROWS, LARGEST_COEFFICIENT, LAST_ROWS, ROWS_PER_FEATURE,
};
use crate::Result;
use crate::dictionary::kernel::{Dictionary, Family, Kernel, Spec};
use crate::encode::{Encoder, Warp};
use crate::linalg::mean_and_variance;
use crate::passes::kernel_sums::{KernelInputs, Rows};
use crate::problem::Problem;
use crate::runtime::Context;
use crate::runtime::simd::dot;

/// For smooth targets, and for rough ones.
const FAMILIES: [Family; 2] = [Family::Gaussian, Family::Matern32];

struct Candidate {
    inputs: KernelInputs,
    prior: Prior,
    cost: f64,
}

/// A search on this many rows ends when a step gains fewer nats than this.
fn tolerance(rows: usize) -> f64 {
    0.025 + 5e-4 * rows as f64
}

/// A start from which the search does not mistake the signal for noise: wide, and fairly clean. The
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
fn floor_noise(context: &Context, prior: &mut Prior, rows: &Rows, free: Free) -> Result<()> {
    let Some(posterior) = prior.condition(context, rows)? else { return Ok(()) };
    let deviation = (prior.noise * dot(&rows.y, &posterior.dual) / rows.count() as f64).sqrt();
    let floor = deviation / LARGEST_COEFFICIENT;
    if deviation > CLEAN && prior.noise < floor {
        let trend = (prior.trend * floor / prior.noise).min(1.0);
        let (mut floored, held) =
            (Prior { noise: floor, trend, ..prior.clone() }, Free { noise: false, ..free });
        floored.revive(context, rows, held)?;
        let cost = floored.maximise(context, rows, held, tolerance(rows.count()))?;
        if cost
            < prior.cost(&posterior, rows, free)
                + DIGIT_WORTH * (floor / prior.noise).log10() * rows.count() as f64
        {
            *prior = floored;
        }
    }
    Ok(())
}

/// The best inputs and prior. `spec` and `noise` fix what they state.
pub(crate) fn choose(
    problem: &Problem,
    spec: Option<&Spec>,
    noise: Option<f64>,
    max_terms: Option<usize>,
) -> Result<(KernelInputs, Prior)> {
    let (context, sample) = (problem.context, problem.sample()?);
    let free = Free { widths: spec.is_none_or(Spec::is_open), noise: noise.is_none() };
    let mut encodings = vec![trend::inputs(problem, Warp::Never)?];
    if free.widths {
        let warped = trend::inputs(problem, Warp::WhereUneven)?;
        let [ours, theirs] =
            [&warped, &encodings[0]].map(|inputs| inputs.sampled(sample, FIRST_ROWS).z);
        if ours.shape() != theirs.shape() || ours != theirs {
            encodings.push(warped);
        }
    }
    let features = encodings[0].encoder.width();
    let specs = spec.map_or(FAMILIES.map(Spec::new).to_vec(), |spec| vec![spec.clone()]);
    let mut candidates = Vec::new();
    for mut inputs in encodings {
        if max_terms.is_some_and(|most| most < 2 * features) {
            inputs.linear = Some(Encoder::default());
        }
        for spec in &specs {
            let kernel = spec.on(&inputs.encoder, sample.columns.len())?;
            let prior = start(kernel, &inputs.sampled(sample, FIRST_ROWS), free, noise)?;
            candidates.push(Candidate { inputs: inputs.clone(), prior, cost: 0.0 });
        }
    }

    let last = sample.rows().min(LAST_ROWS);
    let mut stages = vec![last];
    while stages[0] / 2 >= FIRST_ROWS.max(ROWS_PER_FEATURE * features) {
        stages.insert(0, stages[0] / 2);
    }
    for (stage, &count) in stages.iter().enumerate() {
        context.report("widths", stage, stages.len());
        candidates = context.map(candidates, |Candidate { inputs, mut prior, .. }| {
            let rows = inputs.sampled(sample, count);
            let cost = context.install(|| {
                if stage > 0 {
                    prior.revive(context, &rows, free)?;
                }
                prior.maximise(context, &rows, free, tolerance(count))
            })?;
            Ok(Candidate { inputs, prior, cost })
        })?;
        candidates.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let reach = candidates[0].cost + BEHIND * count as f64;
        candidates.retain(|candidate| candidate.cost <= reach);
        candidates.truncate(if stage + 2 < stages.len() { 3 } else { 2 });
    }
    let Candidate { inputs, mut prior, .. } = candidates.swap_remove(0);
    if free.noise {
        let rows = inputs.sampled(sample, last);
        context.install(|| floor_noise(context, &mut prior, &rows, free))?;
    }
    Ok((inputs, prior))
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
    context.install(|| prior.maximise(context, &rows, free, tolerance(count)))?;
    let least = FAINT * prior.kernel.scales.iter().copied().fold(0.0, f64::max);
    let faded = |scale: f64| scale * (scale / least).min(1.0).powi(2);
    Ok(prior.kernel.scales.iter().zip(factors).map(|(&s, factor)| faded(s) * factor).collect())
}
