//! What an unseen level, or a first missing value, adds to the error.

use std::collections::HashMap;

use super::tuning::{LEAST_OF_A_KIND, UNSEEN_ROWS, UPPER_SIZE};
use crate::Result;
use crate::linalg::{mean_squared_error, weighted_quantiles};
use crate::model::{Model, Unseen, is_known, known_levels};
use crate::problem::Problem;
use crate::sample::Sample;
use crate::validate::{HeldOut, Scorer};

/// For each row, whether its level is one that the model lacks, or that its own fold's fit lacked.
fn new_levels(sample: &Sample, column: usize, levels: &[f64]) -> Vec<bool> {
    let (codes, folds) = (sample.x.col_as_slice(column), &sample.folds);
    let mut trained = HashMap::<u64, u16>::new();
    for (code, barred) in codes.iter().zip(folds.barred()) {
        *trained.entry(code.to_bits()).or_default() |= !barred;
    }
    let is_new = |(&code, part): (&f64, &u8)| {
        !code.is_nan() && (!is_known(levels, code) || trained[&code.to_bits()] >> part & 1 == 0)
    };
    codes.iter().zip(folds.parts()).map(is_new).collect()
}

/// The held-out rows that `keep` marks.
fn kept(held_out: &HeldOut, keep: impl Fn(usize) -> bool) -> HeldOut {
    held_out.iter().filter(|&(row, _)| keep(row)).collect()
}

/// Where held-out rows had new levels, they measure the cost: it is returned, and `familiar` loses
/// those rows. If nearly all had, the usual residuals already hold it.
fn held_out_cost(scorer: &Scorer, is_new: &[bool], familiar: &mut HeldOut) -> Option<f64> {
    let (new, old) = (kept(familiar, |row| is_new[row]), kept(familiar, |row| !is_new[row]));
    if old.count() < LEAST_OF_A_KIND && new.count() > old.count() {
        return Some(0.0);
    }
    (new.count() >= LEAST_OF_A_KIND).then(|| {
        let cost = (scorer.risk(&new) - scorer.risk(&old)).max(0.0);
        *familiar = old;
        cost
    })
}

/// The cost for each of `columns`, and the held-out rows whose residuals do not include it.
pub fn measure(
    problem: &Problem,
    model: &Model,
    held_out: &HeldOut,
    columns: &[usize],
) -> Result<(Vec<Unseen>, HeldOut)> {
    let (sample, scorer) = (problem.sample()?, problem.scorer()?.adapted(held_out));
    let (mut unseen, mut familiar) = (Vec::new(), held_out.clone());
    if !model.missing {
        return Ok((unseen, familiar));
    }
    let x = sample.x.get(..UNSEEN_ROWS.min(sample.rows()), ..).to_owned();
    let predictions = model.standardised(&x)?;
    // A value that cannot be used costs what it added to the prediction.
    let changes = problem.context.map(columns, |&column| {
        let mut blanked = x.clone();
        blanked.col_as_slice_mut(column).fill(f64::NAN);
        let blind = model.standardised(&blanked)?;
        let sizes = blind.iter().zip(&predictions).map(|(a, b)| (a - b).abs());
        let upper =
            weighted_quantiles(sizes.zip(sample.weights.iter().copied()).collect(), [UPPER_SIZE.0]);
        let least = upper.map_or(0.0, |[size]| (size / UPPER_SIZE.1).powi(2));
        Ok(mean_squared_error(&blind, &predictions, &sample.weights).max(least))
    })?;
    for (&column, change) in columns.iter().zip(changes) {
        let missing = !sample.x.col_as_slice(column).iter().any(|value| value.is_nan());
        let variance = match known_levels(&model.sum, column) {
            Some(levels) => {
                // A new level is a fresh draw, and the mean of a few known ones is itself a guess.
                let count = levels.len().max(2) as f64;
                let drawn = change * (count + 1.0) / (count - 1.0);
                let is_new = new_levels(sample, column, levels);
                held_out_cost(&scorer, &is_new, &mut familiar).unwrap_or(drawn)
            }
            None if missing => change,
            None => 0.0,
        };
        if variance > 0.0 {
            unseen.push(Unseen { column, missing, variance });
        }
    }
    Ok((unseen, familiar))
}
