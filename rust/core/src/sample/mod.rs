//! The working sample: bounded, in memory, in hash order, with the copies of a row merged.
//!
//! Any prefix is a uniform sample too. All searching, tuning and calibration use it.

mod draw;
mod folding;
mod folds;
mod repeats;
mod survey;
mod twins;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use faer::Mat;

pub use draw::Draw;
pub use folding::{FOLDS, Folding, Split};
pub use folds::{Folds, Holdout};
pub use survey::{Extent, Survey};

use crate::Result;
use crate::encode::{Encoder, unit_for};
use crate::linalg::{
    column, effective_rows, mean_and_variance, mean_squared_error, weighted_quantiles,
};
use crate::model::{Sum, Units};
use crate::objective::Loss;
use crate::problem::Task;
use crate::runtime::{Context, blocks};
use crate::table::{Batch, Column, Matrix, pick, pick_rows};

/// What a search holds for each value of the sample: the value, and its features in several forms.
const BYTES_PER_VALUE: usize = 32;
/// The least and the greatest capacity. Further rows are cheaper to draw when they are needed.
const ROWS: (usize, usize) = (1 << 13, 1 << 20);
/// The rows behind robust units.
const ROBUST_ROWS: usize = 1 << 16;
/// Under Huber's loss, least squares steps read `y` clipped at this many robust deviations.
const WINSOR: f64 = 4.0;

pub struct Sample {
    pub columns: Vec<Column>,
    pub x: Mat<f64>,
    /// As given.
    pub raw_y: Vec<f64>,
    /// As given, and summed over copies.
    pub raw_weights: Vec<f64>,
    /// As the loss reads it.
    pub y: Vec<f64>,
    /// `raw_weights / weight_unit`, of mean one.
    pub weights: Vec<f64>,
    /// Those of the predictions, on the link's scale.
    pub units: Units,
    pub weight_unit: f64,
    pub folds: Folds,
    /// Whether it stands for every row of the source.
    pub complete: bool,
    /// The rows that it stands for have hashes up to this.
    pub reach: u64,
    loss: Loss,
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

/// The median and a spread from quantiles, which gross errors in `y` do not move.
fn robust_units(y: &[f64], weights: &[f64]) -> Units {
    let pairs = y.iter().copied().zip(weights.iter().copied()).take(ROBUST_ROWS).collect();
    let [low, offset, high] = weighted_quantiles(pairs, [0.2, 0.5, 0.8]).expect("there is a row");
    // Those quantiles of a normal distribution are 1.7 standard deviations apart.
    let scale = high / 1.7 - low / 1.7;
    Units { offset, scale: if scale > 0.0 { scale } else { units_of(y, weights).scale } }
}

/// The units of predictions under `loss`.
fn units_under(loss: Loss, y: &[f64], weights: &[f64]) -> Units {
    match loss {
        Loss::Squared => units_of(y, weights),
        Loss::Huber => robust_units(y, weights),
        Loss::Tweedie(_) => {
            let mean = units_of(y, weights).offset;
            Units { offset: if mean > 0.0 { mean.ln() } else { 0.0 }, scale: 1.0 }
        }
        Loss::Logistic | Loss::Softmax(_) => Units::RAW,
    }
}

impl Sample {
    /// The most rows of `columns` columns in a working sample, for a search within `memory` bytes.
    pub fn capacity(columns: usize, memory: usize) -> usize {
        (memory / BYTES_PER_VALUE / (columns + 4)).clamp(ROWS.0, ROWS.1)
    }

    /// Builds the sample from a survey of at least one row.
    pub fn new(
        context: &Context,
        mut survey: Survey,
        capacity: usize,
        task: &Task,
    ) -> Result<Self> {
        survey.settle(capacity);
        let (columns, mut draw, mut linked) =
            (&task.schema.columns, Draw::new(context, &survey)?, false);
        let complete = survey.threshold.is_none();
        let reach = survey.threshold.unwrap_or(u64::MAX);
        drop(survey);
        // A fit that reads X as it is gets the rows as they are.
        if task.schema.missing {
            let distinct = draw.y.len();
            draw = draw.parted(columns, capacity);
            let copies_are_chance = draw.y.len() > distinct;
            draw = draw.thinned();
            linked = task.split == Split::Random && !copies_are_chance && draw.link_twins(columns);
        }
        let Draw { x, y: raw_y, weights: raw_weights, keys, hashes, .. } = draw;
        let folding = Folding::learn(task.split, task.seed, &hashes, &keys);
        let weight_unit = raw_weights.iter().map(|weight| weight / raw_y.len() as f64).sum();
        // Rounding to single precision hides the last-bit effects of rescaling all weights.
        let scaled = |weight: &f64| f64::from((weight / weight_unit) as f32).max(1e-30);
        let weights: Vec<f64> = raw_weights.iter().map(scaled).collect();
        let units = units_under(task.loss, &raw_y, &weights);
        Ok(Self {
            columns: columns.clone(),
            x,
            y: raw_y.iter().map(|&y| task.loss.standardise(units, y)).collect(),
            raw_y,
            raw_weights,
            weights,
            units,
            weight_unit,
            folds: Folds::new(&folding, &hashes, &keys, linked),
            complete,
            reach,
            loss: task.loss,
            folding,
        })
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    /// The number of equally weighted rows that would say as much.
    pub fn effective_rows(&self) -> f64 {
        effective_rows(self.weights.iter().copied())
    }

    /// As [`Self::effective_rows`], with each group as one row.
    pub fn independent_rows(&self) -> f64 {
        let mut groups = BTreeMap::<u64, f64>::new();
        for (row, weight) in self.weights.iter().enumerate() {
            let Some(group) = self.folds.group(row) else { return self.effective_rows() };
            *groups.entry(group).or_default() += weight;
        }
        effective_rows(groups.into_values())
    }

    /// `y` for a least squares step, centred and of unit scale. Under Huber's loss gross errors are
    /// clipped, and under a link its root is taken, which tames skew.
    pub fn winsorised_y(&self) -> Cow<'_, [f64]> {
        match self.loss {
            Loss::Squared => Cow::Borrowed(&self.y),
            Loss::Huber => self.y.iter().map(|y| y.clamp(-WINSOR, WINSOR)).collect(),
            Loss::Tweedie(_) | Loss::Logistic | Loss::Softmax(_) => {
                let roots: Vec<f64> = self.y.iter().map(|y| y.sqrt()).collect();
                let units = units_of(&roots, &self.weights);
                roots.into_iter().map(|root| units.standardise(root)).collect()
            }
        }
    }

    /// The units that another `y` would have on these rows.
    pub fn units_for(&self, y: &[f64]) -> Units {
        units_under(self.loss, y, &self.weights)
    }

    /// The same rows and folds, with the first `columns` columns and another `y`.
    pub fn with_target(&self, columns: usize, y: &[f64]) -> Self {
        let units = self.units_for(y);
        Self {
            columns: self.columns[..columns].to_vec(),
            x: self.x.get(.., ..columns).to_owned(),
            raw_y: y.to_vec(),
            raw_weights: self.raw_weights.clone(),
            y: y.iter().map(|&y| self.loss.standardise(units, y)).collect(),
            weights: self.weights.clone(),
            units,
            folds: self.folds.select(&Vec::from_iter(0..self.rows())),
            folding: self.folding.clone(),
            ..*self
        }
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
            folds: self.folds.select(rows),
            complete: true,
            folding: self.folding.clone(),
            ..*self
        }
    }

    /// Calls `read` with the rows as a batch whose keys are their parts.
    pub(crate) fn as_batch<T>(&self, read: impl FnOnce(&Batch, Folding) -> T) -> T {
        let keys: Vec<f64> = self.folds.parts().iter().copied().map(f64::from).collect();
        let vector = |values| Matrix::Double(column(values));
        let batch = Batch {
            x: Matrix::Double(self.x.as_ref()),
            y: vector(&self.raw_y),
            weights: Some(vector(&self.raw_weights)),
            keys: Some(vector(&keys)),
        };
        read(&batch, Folding::given())
    }

    /// The cross-fitted features of the first `rows` rows.
    pub fn encode(&self, encoder: &Encoder, rows: usize) -> Mat<f64> {
        encoder.encode(self.x.get(..rows, ..), Some(&self.folds.parts()[..rows]))
    }

    /// As [`Self::encode`], for many features.
    pub fn encode_in_parallel(
        &self,
        context: &Context,
        encoder: &Encoder,
        rows: usize,
    ) -> Result<Mat<f64>> {
        encoder.encode_in_parallel(
            context,
            self.x.get(..rows, ..),
            Some(&self.folds.parts()[..rows]),
        )
    }

    /// The standardised predictions of `sum` on the first `rows` rows.
    pub fn predict(&self, context: &Context, sum: &Sum, rows: usize) -> Result<Vec<f64>> {
        let block = |block: Range<usize>| sum.values(&self.x.get(block, ..).to_owned());
        Ok(context.map(blocks(0..rows, 256), block)?.concat())
    }

    /// The weighted mean squared error of standardised predictions on the first rows.
    pub fn squared_error(&self, predictions: &[f64]) -> f64 {
        mean_squared_error(predictions, &self.y, &self.weights)
    }
}
