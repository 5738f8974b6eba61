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
use crate::runtime::Random;

/// A categorical column of the sample.
pub struct Category {
    pub column: usize,
    /// Rising.
    pub codes: Vec<f64>,
    /// Each row's place in `codes`; one past the last for a missing value.
    pub levels: Vec<u32>,
}

impl Category {
    pub fn new(column: usize, x: &[f64]) -> Self {
        let mut codes: Vec<f64> = x.iter().copied().filter(|code| !code.is_nan()).collect();
        codes.sort_unstable_by(f64::total_cmp);
        codes.dedup();
        let level = |code: &f64| match code.is_nan() {
            true => codes.len() as u32,
            false => codes.partition_point(|other| other < code) as u32,
        };
        Self { column, levels: x.iter().map(level).collect(), codes }
    }

    /// With one for missing values.
    pub fn count(&self) -> usize {
        self.codes.len() + 1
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
