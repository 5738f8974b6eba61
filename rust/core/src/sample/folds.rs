//! The rule that puts any row, sampled or not, in a fold.

use serde::{Deserialize, Serialize};

use super::survey::{hashes, stir};
use crate::runtime::mix;
use crate::table::Block;

/// The most folds.
pub const FOLDS: usize = 10;

/// What keeps rows together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    /// Nothing: folds come from each row's hash.
    Random,
    /// Rows with the same key share a fold.
    Groups,
    /// Folds are ranges of the key.
    Blocks,
    /// The key is the fold. A negative key marks rows that are never held out.
    Given,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folding {
    split: Split,
    seed: u64,
    /// The position at which each fold after the first begins.
    cuts: Vec<f64>,
}

impl Folding {
    /// Reads each row's fold from its key.
    pub(crate) fn given() -> Self {
        let cuts = (1..=FOLDS).map(|fold| fold as f64).collect();
        Self { split: Split::Given, seed: 0, cuts }
    }

    /// Cuts a sample into at most [`FOLDS`] folds of about equal size.
    pub(crate) fn learn(split: Split, seed: u64, hashes: &[u64], keys: &[f64]) -> Self {
        let mut folding = Self { split, seed, cuts: Vec::new() };
        let stride = if split == Split::Given { 1 } else { hashes.len().div_ceil(1 << 16) };
        let rows = hashes.iter().zip(keys).step_by(stride);
        let mut positions: Vec<f64> =
            rows.map(|(&hash, &key)| folding.position(hash, key)).collect();
        positions.retain(|&position| position >= 0.0);
        positions.sort_unstable_by(f64::total_cmp);
        if split == Split::Given || positions.chunk_by(|a, b| a == b).count() <= FOLDS {
            positions.dedup();
        }
        if !positions.is_empty() {
            folding.cuts =
                (0..FOLDS).map(|fold| positions[fold * positions.len() / FOLDS]).collect();
            folding.cuts.dedup();
            folding.cuts.remove(0);
        }
        folding
    }

    fn position(&self, hash: u64, key: f64) -> f64 {
        match self.split {
            Split::Random => mix(hash ^ mix(self.seed + 1)) as f64,
            Split::Groups => stir(self.seed, key) as f64,
            Split::Blocks | Split::Given => key,
        }
    }

    /// The number of folds. Rows that are never held out get this as their fold.
    pub fn count(&self) -> usize {
        self.cuts.len() + 1
    }

    pub(crate) fn fold(&self, hash: u64, key: f64) -> u8 {
        let position = self.position(hash, key);
        let passed = self.cuts.iter().filter(|&&cut| cut <= position).count();
        (if position < 0.0 { self.count() } else { passed }) as u8
    }

    pub(crate) fn assign(&self, block: &Block) -> Vec<u8> {
        let hashes =
            if self.split == Split::Random { hashes(block) } else { vec![0; block.rows()] };
        hashes.into_iter().zip(&block.keys).map(|(hash, &key)| self.fold(hash, key)).collect()
    }
}
