//! The working sample: bounded, in memory, in hash order, with equal rows merged.
//!
//! Any prefix is a uniform sample too. All searching, tuning and calibration use it.

mod folds;
mod survey;

use std::collections::HashSet;
use std::ops::Range;

use faer::Mat;

pub use folds::{FOLDS, Folding, Split};
pub use survey::{Extent, Survey};

use self::survey::{Entry, stir};
use crate::Result;
use crate::encode::{Encoder, Examples, Warp, unit_for};
use crate::linalg::{column, mean_and_variance, mean_squared_error};
use crate::model::{Sum, Units};
use crate::runtime::{Context, blocks};
use crate::table::{Batch, Column, Matrix, pick, pick_rows};

/// A row with this many copies is no single observation: it is shared among all folds.
const MANY_COPIES: u32 = 16;
/// Up to this many rows, a table that repeats its x is shared among all folds.
const TINY: usize = 64;

/// A smaller table is shared out into about this many rows, lest solvers shrink it as if it were few.
const SHARED_ROWS: usize = 800;

pub struct Sample {
    pub columns: Vec<Column>,
    pub x: Mat<f64>,
    /// As given.
    pub raw_y: Vec<f64>,
    /// As given, and summed over equal rows.
    pub raw_weights: Vec<f64>,
    /// Standardised by `units`.
    pub y: Vec<f64>,
    /// `raw_weights / weight_unit`, of mean one.
    pub weights: Vec<f64>,
    pub units: Units,
    pub weight_unit: f64,
    /// Each below `fold_count`, or equal to it for a row that is never held out.
    pub folds: Vec<u8>,
    /// One if nothing can be held out.
    pub fold_count: usize,
    pub split: Split,
    /// Whether it holds every row of the source.
    pub complete: bool,
    /// Whether most rows stand for so many copies that each fold has its share. Their means are
    /// then all but exact, however much `y` varies among them.
    pub repeats: bool,
    pub(crate) folding: Folding,
}

/// The units that give `y` mean zero and variance one, or a scale of one if it is constant.
fn units_of(y: &[f64], weights: &[f64]) -> Units {
    let unit = unit_for(y.iter().fold(0.0, |size, y| y.abs().max(size)));
    let shifted: Vec<f64> = y.iter().map(|value| value * unit - y[0] * unit).collect();
    let (mean, variance) = mean_and_variance(&shifted, weights);
    let scale = variance.sqrt() / unit;
    Units { offset: (y[0] * unit + mean) / unit, scale: if scale > 0.0 { scale } else { 1.0 } }
}

impl Sample {
    /// The most rows of `columns` columns in a working sample: about 64 MB.
    pub fn capacity(columns: usize) -> usize {
        ((1 << 23) / (columns + 4)).max(1 << 13)
    }

    /// Builds the sample from a survey of at least one row.
    pub fn new(
        mut survey: Survey,
        capacity: usize,
        columns: &[Column],
        split: Split,
        seed: u64,
    ) -> Self {
        survey.settle(capacity);
        let (width, stride) = (columns.len(), survey.stride());
        let row = |entry: &Entry| &survey.values[entry.place as usize * stride..][..stride];
        let hashes: Vec<u64> = survey.entries.iter().map(|entry| entry.hash).collect();
        let keys: Vec<f64> = survey.entries.iter().map(|entry| row(entry)[width + 1]).collect();
        let folding = Folding::learn(split, seed, &hashes, &keys);

        let cell = |entry| row(entry)[..width].iter().fold(0, |hash, &value| stir(hash, value));
        let crowded = hashes.len() <= TINY
            && 2 * survey.entries.iter().map(cell).collect::<HashSet<_>>().len() <= hashes.len();
        let shared =
            |entry: &Entry| split == Split::Random && (crowded || entry.copies >= MANY_COPIES);
        // Sharing multiplies rows, so it is for tables that leave room for that.
        let pieces = FOLDS * (SHARED_ROWS / FOLDS / hashes.len()).max(1);
        let shares = survey.entries.iter().filter(|entry| shared(entry)).count() * pieces;
        let sharing = shares > 0 && hashes.len() + shares <= capacity;
        let fold_count = if sharing { FOLDS } else { folding.count() };
        let mut rows: Vec<(&Entry, f64, u8, u64)> = Vec::with_capacity(hashes.len());
        for (entry, key) in survey.entries.iter().zip(keys) {
            if sharing && shared(entry) {
                rows.extend((0..pieces).map(|i| {
                    (
                        entry,
                        entry.weight / pieces as f64,
                        (i % FOLDS) as u8,
                        stir(entry.hash, i as f64),
                    )
                }));
            } else {
                rows.push((entry, entry.weight, folding.fold(entry.hash, key), entry.hash));
            }
        }

        if sharing {
            // Pieces get hashes of their own, so that any prefix is still uniform.
            rows.sort_by_key(|row| row.3);
        }

        let mut x = Mat::zeros(rows.len(), width);
        for (i, (entry, ..)) in rows.iter().enumerate() {
            row(entry)[..width].iter().enumerate().for_each(|(k, &value)| x[(i, k)] = value);
        }
        let raw_y: Vec<f64> = rows.iter().map(|(entry, ..)| row(entry)[width]).collect();
        let raw_weights: Vec<f64> = rows.iter().map(|row| row.1).collect();
        let weight_unit = raw_weights.iter().map(|weight| weight / rows.len() as f64).sum();
        // Rounding to single precision hides the last-bit effects of rescaling all weights.
        let scaled = |weight: &f64| f64::from((weight / weight_unit) as f32).max(1e-30);
        let weights: Vec<f64> = raw_weights.iter().map(scaled).collect();
        let units = units_of(&raw_y, &weights);
        Self {
            columns: columns.to_vec(),
            x,
            y: raw_y.iter().map(|&y| units.standardise(y)).collect(),
            raw_y,
            raw_weights,
            weights,
            units,
            weight_unit,
            folds: rows.iter().map(|row| row.2).collect(),
            fold_count,
            split,
            complete: survey.threshold.is_none(),
            repeats: sharing && 2 * shares > pieces * hashes.len(),
            folding,
        }
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    /// Some rows as a complete sample of their own, with the same units and folds.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            columns: self.columns.clone(),
            x: pick_rows(self.x.as_ref(), rows),
            raw_y: pick(&self.raw_y, rows),
            raw_weights: pick(&self.raw_weights, rows),
            y: pick(&self.y, rows),
            weights: pick(&self.weights, rows),
            folds: pick(&self.folds, rows),
            complete: true,
            folding: self.folding.clone(),
            ..*self
        }
    }

    /// Calls `read` with the rows as a batch whose keys are the folds.
    pub(crate) fn as_batch<T>(&self, read: impl FnOnce(&Batch, Folding) -> T) -> T {
        let keys: Vec<f64> = self.folds.iter().copied().map(f64::from).collect();
        let vector = |values| Matrix::Double(column(values));
        let batch = Batch {
            x: Matrix::Double(self.x.as_ref()),
            y: vector(&self.raw_y),
            weights: Some(vector(&self.raw_weights)),
            keys: Some(vector(&keys)),
        };
        read(&batch, Folding::given())
    }

    /// Learns an encoder for these rows.
    pub fn encoder(&self, context: &Context, warp: Warp) -> Result<Encoder> {
        let Self { columns, x, y, weights, folds, .. } = self;
        Encoder::learn(context, Examples { columns, x, y, weights, folds }, warp)
    }

    /// The cross-fitted features of the first `rows` rows.
    pub fn encode(&self, encoder: &Encoder, rows: usize) -> Mat<f64> {
        encoder.encode(self.x.get(..rows, ..), Some(&self.folds[..rows]))
    }

    /// The standardised predictions of `sum` on the first `rows` rows.
    pub fn predict(&self, context: &Context, sum: &Sum, rows: usize) -> Result<Vec<f64>> {
        let block = |block: Range<usize>| sum.values(&self.x.get(block, ..).to_owned());
        Ok(context.map(blocks(0..rows, 256), block)?.concat())
    }

    /// The weighted mean squared error of standardised predictions, over those that are not NaN.
    pub fn risk(&self, predictions: &[f64]) -> f64 {
        mean_squared_error(predictions, &self.y, &self.weights)
    }
}
