//! Calibrating intervals, from predictions for rows that the search did not see.
//!
//! An interval is noise plus the uncertainty of the function. The noise is a quantile of held-out
//! residuals times a local scale ([`noise`]), widened after the last date ([`later`]).
//! The uncertainty grows with the distance to the rows ([`support`]) and with values that training
//! never showed ([`unseen`]). Under a log link all of that is on the link's scale and of a `y` above
//! zero, and the chance of a zero is fitted apart ([`zeros`]).

mod estimation;
mod later;
mod noise;
mod support;
mod tuning;
mod unseen;
mod zeros;

use faer::Mat;

use self::tuning::{RESIDUALS, SKEW_ROWS};
use crate::Result;
use crate::fit::Solver;
use crate::forecast::{self, Departure};
use crate::model::{Calibration, Link, Model, NoiseScale, Quantiles, Uncertainty, Zeros};
use crate::problem::Problem;
use crate::runtime::blocks;
use crate::table::pick_rows;
use crate::validate::{HeldOut, Losses};

/// A held-out residual over the noise's scale.
#[derive(Clone, Copy)]
struct Residual {
    row: usize,
    value: f64,
}

/// Applies `work` to blocks of some rows of the sample, each with its place among them.
fn by_blocks(
    problem: &Problem,
    rows: &[usize],
    work: impl Fn(&Mat<f64>, std::ops::Range<usize>) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    let x = problem.sample()?.x.as_ref();
    let block = |block: std::ops::Range<usize>| work(&pick_rows(x, &rows[block.clone()]), block);
    Ok(problem.context.map(blocks(0..rows.len(), 256), block)?.concat())
}

/// A row's standardised `y` minus its prediction; `None` for a zero under a log link.
fn error(problem: &Problem, zeros: Option<Zeros>, y: f64, prediction: f64) -> Option<f64> {
    let link = problem.task.loss.link();
    let lift = zeros.map_or(0.0, |zeros| zeros.lift(prediction));
    (link == Link::Identity || y > 0.0).then(|| link.apply(y) - prediction - lift)
}

fn residuals(problem: &Problem, noise: &NoiseScale, held_out: &HeldOut) -> Result<Vec<Residual>> {
    let y = &problem.sample()?.y;
    let erring =
        |(row, at): (usize, f64)| Some((row, (at, error(problem, noise.zeros, y[row], at)?)));
    let (rows, (predictions, errors)): (Vec<usize>, (Vec<f64>, Vec<f64>)) =
        held_out.iter().filter_map(erring).take(RESIDUALS).unzip();
    let scales = by_blocks(problem, &rows, |x, block| noise.values(x, &predictions[block]))?;
    let residual = |(at, &row): (usize, &usize)| Residual { row, value: errors[at] / scales[at] };
    Ok(rows.iter().enumerate().map(residual).collect())
}

/// The quantiles of some residuals, each multiplied by `factor`.
fn quantiles(problem: &Problem, residuals: &[Residual], factor: f64) -> Result<Quantiles> {
    let sample = problem.sample()?;
    // The root of a residual's size is nearly normal, so no one row decides how alike a group is.
    let sizes = residuals.iter().map(|each| (each.row, each.value.abs().sqrt()));
    let draws = Losses::new(sample, sizes).independent_draws();
    let signs: &[f64] = if draws < SKEW_ROWS { &[-1.0, 1.0] } else { &[1.0] };
    let weighted = |each: &Residual| {
        let (value, weight) = (factor * each.value, sample.weights[each.row]);
        signs.iter().map(move |sign| (sign * value, weight))
    };
    Ok(Quantiles::new(residuals.iter().flat_map(weighted).collect(), signs.len() as f64 * draws))
}

/// `held_out` is truncated as the model's predictions are, and its errors are too small by the
/// factor `optimism`. Any `departures` are from a backtest of the model's sum.
pub fn calibrate(
    problem: &Problem,
    solver: &Solver,
    model: &Model,
    held_out: &HeldOut,
    optimism: f64,
    importances: &[f64],
    departures: Option<Vec<Departure>>,
) -> Result<Calibration> {
    let columns = support::placing_columns(importances);
    let (unseen, familiar) = unseen::measure(problem, model, held_out, &columns)?;
    let mut noise = noise::fit(problem, solver, model, held_out, &familiar)?;
    noise.root.forecast = forecast::settling(problem)?;
    let support = support::learn(problem, model, importances, &columns)?;
    let mut found = residuals(problem, &noise, &familiar)?;
    if found.is_empty() {
        // Only zeros were held out, so a factor of e is the best guess at the rest.
        found.push(Residual { row: 0, value: 1.0 });
    }
    let estimation = Some(estimation::measure(problem, model, &familiar, &noise, optimism)?);
    Ok(Calibration {
        quantiles: quantiles(problem, &found, optimism)?,
        later: later::measure(problem, solver, model, &noise, departures)?,
        uncertainty: Uncertainty { estimation, support, unseen },
        noise,
    })
}

/// As [`calibrate`], at little cost, from the calibration of a similar output. The quantiles are this
/// output's own, and the other's noise is taken only if it makes the residuals likelier.
pub fn borrow(
    problem: &Problem,
    model: &Model,
    lent: &Calibration,
    held_out: &HeldOut,
    optimism: f64,
) -> Result<Calibration> {
    let even = NoiseScale::even(None);
    let (errors, scaled) =
        (residuals(problem, &even, held_out)?, residuals(problem, &lent.noise, held_out)?);
    // Under Laplace's distribution, by the mean of the sizes over their geometric mean.
    let spread = |found: &[Residual]| {
        let sizes = || found.iter().map(|each| each.value.abs().max(1e-300));
        (sizes().sum::<f64>()).ln() - sizes().map(f64::ln).sum::<f64>() / found.len() as f64
    };
    let (noise, found) = if spread(&scaled) < spread(&errors) {
        (lent.noise.clone(), scaled)
    } else {
        (even, errors)
    };
    let estimation = Some(estimation::measure(problem, model, held_out, &noise, optimism)?);
    let uncertainty = Uncertainty { estimation, ..lent.uncertainty.clone() };
    let quantiles = quantiles(problem, &found, optimism)?;
    Ok(Calibration { noise, quantiles, later: None, uncertainty })
}
