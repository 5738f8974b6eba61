//! Calibrating intervals on the final model, from rows that its search did not see.

use faer::Mat;

use crate::encode::{Encoder, Warp};
use crate::fit::Solver;
use crate::linalg::{column, mean_and_variance};
use crate::model::{Calibration, Coverage, Later, Model, Quantiles, Spread, Sum, with_column};
use crate::problem::{Bound, Limits, Problem, Task};
use crate::runtime::{Context, blocks};
use crate::sample::{Sample, Split};
use crate::table::{Batch, Column, Kind, Matrix, pick, pick_rows};
use crate::validate::HeldOut;
use crate::{Result, greedy};

/// The rows that the spread is fitted to, and those that the clusters are.
const SPREAD_ROWS: usize = 8192;
const CLUSTERED_ROWS: usize = 4096;
/// The held-out rows behind the quantiles.
const RESIDUALS: usize = 20_000;
/// The rows for each term of the spread, so that it barely adapts to the rows that calibrate it.
const ROWS_PER_TERM: usize = 100;
/// The rows in the trials on later dates, and the share of them that each trains on.
const DATED_ROWS: usize = 4096;
const EARLY_SHARES: [f64; 2] = [0.6, 0.8];
/// Two trials are a small sample of how a series drifts.
const DRIFT_ALLOWANCE: f64 = 1.25;

/// Applies `work` to blocks of some rows of the sample.
fn by_blocks(
    context: &Context,
    sample: &Sample,
    rows: &[usize],
    work: impl Fn(&Mat<f64>, &[usize]) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    let block = |rows: &[usize]| work(&pick_rows(sample.x.as_ref(), rows), rows);
    Ok(context.map(rows.chunks(256), block)?.concat())
}

/// Regresses the root of the residuals' size, which is nearly normal, on X and the prediction.
fn fit_spread(problem: &Problem, model: &Model, held_out: &HeldOut) -> Result<Spread> {
    let (context, sample) = (problem.context, problem.sample()?);
    let rows: Vec<usize> = (0..sample.rows().min(SPREAD_ROWS)).collect();
    let terms = (rows.len() / ROWS_PER_TERM).min(32);
    if terms < 2 {
        return Ok(Spread { root: Sum { intercept: 1.0, parts: Vec::new() }, floor: 1.0 });
    }
    let held = |i: usize| held_out.get(i);
    let mut predictions: Vec<f64> = rows.iter().map(|&i| held(i).unwrap_or(0.0)).collect();
    let seen: Vec<usize> = rows.iter().copied().filter(|&i| held(i).is_none()).collect();
    let fitted = by_blocks(context, sample, &seen, |x, _| model.standardised(x))?;
    seen.iter().zip(fitted).for_each(|(&i, value)| predictions[i] = value);

    // Residuals on rows that the model saw have the right pattern but are too small.
    let mut roots: Vec<f64> =
        predictions.iter().zip(&sample.y).map(|(p, y)| (p - y).abs().sqrt()).collect();
    let mut totals = [(0.0, 1e-300); 2];
    for (i, root) in roots.iter().enumerate() {
        let total = &mut totals[usize::from(held(i).is_some())];
        *total = (total.0 + 1.0, total.1 + root);
    }
    for (i, root) in roots.iter_mut().enumerate() {
        let (count, sum) = totals[usize::from(held(i).is_some())];
        *root *= count / sum;
    }

    let mut schema = problem.task.schema.clone();
    schema.columns.push(Column { name: "prediction".into(), kind: Kind::Number });
    let task = Task {
        schema,
        split: Split::Random,
        loss: crate::objective::Loss::Squared,
        bound: Bound::Range(0.0, f64::INFINITY),
        ..*problem.task
    };
    let x = with_column(&pick_rows(sample.x.as_ref(), &rows), &predictions);
    let batch = Batch {
        x: Matrix::Double(x.as_ref()),
        y: Matrix::Double(column(&roots)),
        weights: Some(Matrix::Double(column(&sample.weights[..rows.len()]))),
        keys: None,
    };
    let limits = Limits { max_terms: Some(terms), ..Limits::default() };
    let settings = greedy::Settings { limits, members: Some(2), ..Default::default() };
    let fit = greedy::fit(&Problem::new(context, &task, &batch), &settings)?;
    let mut root = Sum { intercept: fit.units.offset, parts: Vec::new() };
    root.add(fit.units.scale, fit.sum);
    root.forget_folds();
    Ok(Spread { root, floor: 0.35 })
}

/// The residuals of `predictions`, which is indexed by row of the sample, over the spread; and their weights.
fn residuals(
    problem: &Problem,
    spread: &Spread,
    rows: &[usize],
    predictions: &[f64],
) -> Result<Vec<(f64, f64)>> {
    let sample = problem.sample()?;
    let spreads = by_blocks(problem.context, sample, rows, |x, rows| {
        spread.values(x, &pick(predictions, rows))
    })?;
    let scaled =
        |(&i, spread): (&usize, f64)| ((sample.y[i] - predictions[i]) / spread, sample.weights[i]);
    Ok(rows.iter().zip(spreads).map(scaled).collect())
}

/// The column that tells time: a date, or one that rises with the blocks of `cv="blocks"`.
fn clock(sample: &Sample) -> Option<usize> {
    let rises = |&k: &usize| {
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); crate::sample::FOLDS];
        for (&value, &fold) in sample.x.col_as_slice(k).iter().zip(sample.folds.parts()) {
            let (low, high) = &mut ranges[usize::from(fold)];
            (*low, *high) = (low.min(value), high.max(value));
        }
        sample.columns[k].kind == Kind::Number
            && ranges[0].0 < ranges[1].1
            && ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0)
    };
    let dated = sample.columns.iter().position(|column| column.kind == Kind::Time);
    dated.or_else(|| (0..sample.columns.len()).filter(|_| sample.folds.is_blocked()).find(rises))
}

/// Folds cannot see drift past the last date. This refits on early dates and tests on the rest.
fn later(
    problem: &Problem,
    solver: &Solver,
    model: &Model,
    spread: &Spread,
) -> Result<Option<Later>> {
    let sample = problem.sample()?;
    let Some(column) = clock(sample) else { return Ok(None) };
    let dates = &sample.x.col_as_slice(column)[..sample.rows().min(DATED_ROWS)];
    let mut sorted: Vec<f64> = dates.iter().copied().filter(|date| !date.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let mut found = Vec::new();
    for cut in
        EARLY_SHARES.iter().filter_map(|share| sorted.get((share * sorted.len() as f64) as usize))
    {
        let (late, early): (Vec<usize>, Vec<usize>) =
            (0..dates.len()).partition(|&i| dates[i] >= *cut);
        if early.len().min(late.len()) < 10 {
            continue;
        }
        let trial =
            Model { sum: solver.fit(&problem.on(sample.select(&early)))?.sum, ..model.clone() };
        let values = by_blocks(problem.context, sample, &late, |x, _| trial.standardised(x))?;
        let mut predictions = vec![f64::NAN; dates.len()];
        late.iter().zip(values).for_each(|(&i, value)| predictions[i] = value);
        found.extend(residuals(problem, spread, &late, &predictions)?);
    }
    found.iter_mut().for_each(|residual| residual.0 *= DRIFT_ALLOWANCE);
    let after = problem.extent()?.ranges[column].1;
    Ok((!found.is_empty()).then(|| Later { column, after, quantiles: Quantiles::new(found) }))
}

/// Clusters the rows by Lloyd's algorithm, in the columns that matter, weighted by importance.
fn coverage(problem: &Problem, importances: &[f64]) -> Result<Option<Coverage>> {
    let (context, sample) = (problem.context, problem.sample()?);
    let inputs = problem.encoder(Warp::WhereUneven)?.inputs.iter().cloned();
    let mut encoder =
        Encoder { inputs: inputs.filter(|input| importances[input.column] > 0.01).collect() };
    encoder.forget_folds();
    let (rows, width) = (sample.rows().min(CLUSTERED_ROWS), encoder.width());
    if width == 0 || rows < 16 {
        return Ok(None);
    }
    let scales = encoder.columns().into_iter().map(|k| importances[k].sqrt()).collect();
    let mut coverage = Coverage { encoder, scales, centres: Vec::new(), radius: 0.0 };
    let block = |rows: std::ops::Range<usize>| coverage.place(&sample.x.get(rows, ..).to_owned());
    let z: Vec<Mat<f64>> = blocks(0..rows, 256).map(block).collect();
    let row = |i: usize| z[i / 256].row(i % 256);
    let count = (rows / 8).min(256).min(2048usize.div_ceil(width));
    coverage.centres = (0..count).flat_map(|i| row(i).iter()).map(|&z| z as f32).collect();
    for _ in 0..2 {
        let nearest = context.map(&z, |z| Ok(coverage.nearest(z).0))?.concat();
        let mut sums = vec![(0.0, vec![0.0; width]); count];
        for (i, j) in nearest.into_iter().enumerate() {
            let (size, sum) = &mut sums[j as usize];
            *size += 1.0;
            sum.iter_mut().zip(row(i).iter()).for_each(|(sum, z)| *sum += z);
        }
        // A cluster of one would store a row.
        let clusters = sums.iter().filter(|(size, _)| *size > 1.0);
        coverage.centres =
            clusters.flat_map(|(size, sum)| sum.iter().map(move |z| (z / size) as f32)).collect();
    }
    let mut distances = context.map(&z, |z| Ok(coverage.nearest(z).1))?.concat();
    coverage.radius = *distances.select_nth_unstable_by(rows * 99 / 100, f64::total_cmp).1;
    Ok(Some(coverage))
}

/// `held_out` is truncated as the model's predictions are.
pub fn calibrate(
    problem: &Problem,
    solver: &Solver,
    model: &Model,
    held_out: &HeldOut,
    importances: &[f64],
) -> Result<Calibration> {
    let sample = problem.sample()?;
    let spread = fit_spread(problem, model, held_out)?;
    let held: Vec<usize> = held_out.iter().map(|pair| pair.0).take(RESIDUALS).collect();
    let dense: Vec<f64> = (0..sample.rows()).map(|i| held_out.get(i).unwrap_or(0.0)).collect();
    Ok(Calibration {
        quantiles: Quantiles::new(residuals(problem, &spread, &held, &dense)?),
        later: later(problem, solver, model, &spread)?,
        coverage: coverage(problem, importances)?,
        ignorance: mean_and_variance(&sample.y, &sample.weights).1.sqrt(),
        spread,
    })
}
