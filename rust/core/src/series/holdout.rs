//! Splits of the working sample into rows to fit and rows to score.

use faer::Mat;

use super::tuning::FITTED_ROWS;
use crate::sample::{FOLDS, Sample};
use crate::table::{pick, pick_rows};
use crate::validate::{HeldOut, Holdout, Scorer};

pub const MOST_SPLITS: usize = 5;

/// Encoded rows of the sample.
pub struct Rows {
    pub z: Mat<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Rows {
    pub fn new(sample: &Sample, z: &Mat<f64>, rows: &[usize]) -> Self {
        let (y, weights) = (pick(&sample.y, rows), pick(&sample.weights, rows));
        Self { z: pick_rows(z.as_ref(), rows), y, weights }
    }
}

/// Holdouts among the first `rows` rows, and their judge.
pub struct Splits<'a> {
    pub sample: &'a Sample,
    pub scorer: Scorer<'a>,
    pub holdouts: Vec<Holdout>,
    pub rows: usize,
}

impl<'a> Splits<'a> {
    /// Few rows are all tested. Of many, one fold is enough.
    pub fn new(scorer: Scorer<'a>, rows: usize) -> Self {
        let all = scorer
            .sample
            .folds
            .holdouts(rows, if rows > FITTED_ROWS { FOLDS } else { MOST_SPLITS });
        let holdouts = all.take((FITTED_ROWS / rows).max(1)).collect();
        Self { sample: scorer.sample, scorer, holdouts, rows }
    }

    /// The least share of the risk that a change must save to count: `most`, or less where many rows
    /// are scored.
    pub fn least_gain(&self, most: f64) -> f64 {
        let scored: usize = self.holdouts.iter().map(|holdout| holdout.test.len()).sum();
        most * (2000.0 / scored as f64).min(1.0)
    }

    /// Joins the predictions for each test set.
    pub fn gather<'b>(&self, each: impl IntoIterator<Item = &'b Vec<f64>>) -> HeldOut {
        let sets = self.holdouts.iter().zip(each);
        sets.flat_map(|(holdout, values)| holdout.test.iter().copied().zip(values.iter().copied()))
            .collect()
    }
}
