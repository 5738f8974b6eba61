//! A short vector for each level of a large category, which the linear part and the atoms read.
//!
//! Every coordinate has a standard normal prior, and a normal posterior that is updated by
//! Gauss-Newton steps ([`update`]). The first coordinates have slopes, and so are the levels' joint,
//! shrunken effects. The others serve interactions. A coordinate starts when the residuals call for
//! it ([`start`]).
//!
//! Training rows see a draw from the posterior, and all other rows its mean. A mean that was fitted
//! to few rows would tempt the atoms to undo its shrinkage. On average the draws cancel that
//! exactly, and they make the fit of the slopes an EM step for each column's variance.

mod propose;
mod start;
pub mod update;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::rows::{RowBlock, Target};
use crate::dictionary::fused::BLOCK;
use crate::encode::{Input, Levels, Transform};
use crate::linalg::mean_and_variance;
use crate::runtime::Random;

/// A level with fewer rows is pooled with the missing values. Those rows then teach the model what
/// to predict for a level that it has not seen.
const LEAST_ROWS: usize = 2;
/// Levels are unevenly common if the logarithms of their weights have this standard deviation,
/// which is more than chance gives equally likely ones.
const UNEVEN: f64 = 0.6;

/// A categorical column of the sample.
pub struct Category {
    pub column: usize,
    /// Rising.
    pub codes: Vec<f64>,
    /// Each row's place in `codes`; one past the last for a missing value or a rare level.
    pub levels: Vec<u32>,
}

impl Category {
    pub fn new(column: usize, x: &[f64]) -> Self {
        let mut codes: Vec<f64> = x.iter().copied().filter(|code| !code.is_nan()).collect();
        codes.sort_unstable_by(f64::total_cmp);
        let runs = codes.chunk_by(|a, b| a == b).filter(|run| run.len() >= LEAST_ROWS);
        let codes: Vec<f64> = runs.map(|run| run[0]).collect();
        let level = |code: &f64| {
            let at = codes.partition_point(|other| other < code);
            (if codes.get(at) == Some(code) { at } else { codes.len() }) as u32
        };
        Self { column, levels: x.iter().map(level).collect(), codes }
    }

    /// With one for missing values.
    pub fn count(&self) -> usize {
        self.codes.len() + 1
    }

    /// The standardised logarithm of each level's weight, which tells rare levels from common ones.
    /// The pooled levels count as the rarest. `None` if all are about as common as each other.
    pub fn frequency(&self, weights: &[f64]) -> Option<Input> {
        let mut totals = vec![0.0; self.count()];
        self.levels.iter().zip(weights).for_each(|(&level, w)| totals[level as usize] += w);
        let mut logarithms: Vec<f64> = totals.iter().map(|total| total.max(1.0).ln()).collect();
        logarithms[self.codes.len()] = 0.0;
        let (mean, variance) = mean_and_variance(&logarithms, &totals);
        let feature = |logarithm: &f64| ((logarithm - mean) / variance.sqrt()) as f32;
        let features: Vec<f32> = logarithms.iter().map(feature).collect();
        (variance.sqrt() > UNEVEN).then(|| self.input(&[&features]))
    }

    /// A transform with a feature for each list of the levels' values.
    pub fn input(&self, features: &[&[f32]]) -> Input {
        let row = |level: usize| features.iter().map(move |values| f64::from(values[level]));
        let table = (0..self.count()).flat_map(row).collect();
        let levels = Levels::learned(self.codes.clone(), table);
        Input { column: self.column, transform: Transform::Levels(levels) }
    }
}

/// Where one coordinate of one category's vectors stands among the features.
#[derive(Clone, Copy)]
pub struct Slot {
    pub category: usize,
    /// Among the features of the atoms.
    pub feature: usize,
    /// Among those of the linear part, if it is an effect.
    pub slope: Option<usize>,
}

/// The categories that have vectors, and their coordinates.
#[derive(Default)]
pub struct Categories {
    pub each: Vec<Category>,
    pub slots: Vec<Slot>,
}

/// One coordinate's posterior for each level.
#[derive(Clone)]
pub struct Coordinate {
    pub means: Vec<f32>,
    deviations: Vec<f32>,
}

/// A member's coordinate for each slot; `None` until it starts.
#[derive(Clone)]
pub struct Vectors(pub Vec<Option<Coordinate>>);

impl Vectors {
    pub fn new(categories: &Categories) -> Self {
        Self(vec![None; categories.slots.len()])
    }

    /// Fills in the coordinates' features on `rows`.
    pub fn write(
        &self,
        categories: &Categories,
        target: &Target,
        rows: &mut [RowBlock],
        random: &mut Random,
    ) {
        for (slot, coordinate) in categories.slots.iter().zip(&self.0) {
            let levels = categories.each[slot.category].levels.chunks(BLOCK);
            for ((block, levels), weights) in
                rows.iter_mut().zip(levels).zip(target.weights.chunks(BLOCK))
            {
                let values = block.z.col_as_slice_mut(slot.feature);
                values.fill(0.0);
                if let Some(Coordinate { means, deviations }) = coordinate {
                    for ((value, &level), &weight) in values.iter_mut().zip(levels).zip(weights) {
                        let draw = if weight > 0.0 { random.sample(StandardNormal) } else { 0.0 };
                        *value = means[level as usize] + draw * deviations[level as usize];
                    }
                }
                if let Some(slope) = slot.slope {
                    block.linear.col_as_slice_mut(slope).copy_from_slice(values);
                }
            }
        }
    }
}
