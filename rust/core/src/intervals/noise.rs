//! A small model of the residuals' size.

use faer::Mat;

use super::tuning::{
    DITHER, GROUPS_PER_TERM, NOISE_FEATURES, NOISE_FLOOR, NOISE_LEVELS, NOISE_ROWS, NOISE_TERMS,
    ROWS_PER_TERM, TIME_SHARE,
};
use super::{by_blocks, error, zeros};
use crate::encode::{Encoder, Input, Transform, Warp};
use crate::fit::Solver;
use crate::linalg::column;
use crate::model::{Model, NoiseScale, Sum, with_column};
use crate::objective::Loss;
use crate::problem::{Bound, Limits, Problem, Task};
use crate::runtime::mix;
use crate::sample::Split;
use crate::table::{Batch, Column, Kind, Matrix, pick};
use crate::validate::HeldOut;
use crate::{Result, greedy, linear};

/// The columns that say most about `roots`, which has a value for each of `rows`.
fn columns(problem: &Problem, rows: &[usize], roots: &[f64]) -> Result<Vec<usize>> {
    let small = |input: &&Input| !matches!(&input.transform, Transform::Levels(levels) if levels.codes.len() > NOISE_LEVELS);
    let inputs = problem.encoder(Warp::WhereUneven)?.inputs.iter().filter(small);
    let mut encoder = Encoder { inputs: inputs.cloned().collect() };
    if encoder.width() > NOISE_FEATURES {
        let sample = problem.sample()?.select(rows);
        encoder = linear::screen(problem.context, &sample, &encoder, roots, None, NOISE_FEATURES)?;
    }
    let mut columns = encoder.columns();
    columns.dedup();
    Ok(columns)
}

/// Regresses the root of the residuals' size, which is nearly normal, on X and the prediction.
/// It reads the `familiar` held-out rows, and if those are few, rows that the model saw.
pub fn fit(
    problem: &Problem,
    solver: &Solver,
    model: &Model,
    held_out: &HeldOut,
    familiar: &HeldOut,
) -> Result<NoiseScale> {
    let (context, sample) = (problem.context, problem.sample()?);
    let zeros = match problem.task.loss {
        Loss::Tweedie(power) => zeros::fit(sample, held_out, power),
        _ => None,
    };
    let error = |row: usize, prediction: f64| error(problem, zeros, sample.y[row], prediction);
    let has_error = |row: usize| error(row, 0.0).is_some();
    let (mut rows, mut predictions): (Vec<usize>, Vec<f64>) =
        familiar.iter().filter(|&(row, _)| has_error(row)).take(NOISE_ROWS).unzip();
    let held = rows.len();
    let seen = (0..sample.rows()).filter(|&row| held_out.get(row).is_none() && has_error(row));
    // A pass's rounding depends on the order of the rows, and this search would magnify it.
    rows.extend(seen.take(if sample.complete { NOISE_ROWS - held } else { 0 }));
    let affordable =
        (rows.len() as f64 / ROWS_PER_TERM).min(sample.independent_rows() / GROUPS_PER_TERM);
    let terms = NOISE_TERMS.min(affordable as usize);
    if terms < 2
        || held == 0
        || solver.limits().is_some_and(|limits| problem.time_left(limits) < 0.0)
    {
        return Ok(NoiseScale::even(zeros));
    }
    predictions.extend(by_blocks(problem, &rows[held..], |x, _| model.standardised(x))?);

    let scorer = problem.scorer()?.adapted(held_out);
    let root = |(&row, &prediction): (&usize, &f64)| match problem.task.loss.is_direct() {
        // The scorer's loss is the squared error, or under Huber's loss a capped one.
        true => scorer.loss(row, prediction).sqrt().sqrt(),
        false => error(row, prediction).map_or(0.0, |error| error.abs().sqrt()),
    };
    let mut roots: Vec<f64> = rows.iter().zip(&predictions).map(root).collect();
    // A prediction that leaves one row out moves against that row's `y`, by a hair that the noise
    // model could read. Dither hides it.
    let dither = DITHER * (roots[..held].iter().sum::<f64>() / held as f64).powi(2);
    for (prediction, &row) in predictions.iter_mut().zip(&rows) {
        *prediction += dither * (mix(row as u64 + 1) as f64 / u64::MAX as f64 - 0.5);
    }
    // Residuals on rows that the model saw have the right pattern but are too small.
    let (unseen, seen) = roots.split_at_mut(held);
    for roots in [unseen, seen] {
        let mean = (roots.iter().sum::<f64>() / roots.len() as f64).max(1e-300);
        roots.iter_mut().for_each(|root| *root /= mean);
    }

    let mut columns = columns(problem, &rows, &roots)?;
    let mut schema = problem.task.schema.clone();
    schema.columns = columns.iter().map(|&k| sample.columns[k].clone()).collect();
    schema.columns.push(Column::new("prediction", Kind::Number));
    let split = if sample.folds.is_random() { Split::Random } else { Split::Groups };
    let bound = Bound::Range(0.0, f64::INFINITY);
    let task = Task { schema, split, loss: Loss::Squared, bound, ..*problem.task };
    let x = Mat::from_fn(rows.len(), columns.len(), |i, k| sample.x[(rows[i], columns[k])]);
    let (x, weights) = (with_column(&x, &predictions), pick(&sample.weights, &rows));
    let key = |&i: &usize| sample.folds.group(i).unwrap_or(sample.folds.parts()[i].into()) as f64;
    let keys: Vec<f64> = rows.iter().map(key).collect();
    let vector = |values| Matrix::Double(column(values));
    let batch = Batch {
        x: Matrix::Double(x.as_ref()),
        y: vector(&roots),
        weights: Some(vector(&weights)),
        keys: (split == Split::Groups).then(|| vector(&keys)),
    };
    let max_time = solver.limits().and_then(|limits| limits.sharing(TIME_SHARE).max_time);
    let limits = Limits { max_terms: Some(terms), max_time, ..Limits::default() };
    let settings = greedy::Settings { limits, members: Some(2), quiet: true, ..Default::default() };
    let fit = greedy::fit(&Problem::new(context, &task, &batch), &settings)?;

    let mut root = Sum { intercept: fit.units.offset, ..Sum::default() };
    root.add(fit.units.scale, fit.sum);
    root.forget_folds();
    columns.push(sample.columns.len());
    let inputs = root.parts.iter_mut().flat_map(|part| &mut part.encoder.inputs);
    inputs.for_each(|input| input.column = columns[input.column]);
    Ok(NoiseScale { root, floor: NOISE_FLOOR, zeros })
}
