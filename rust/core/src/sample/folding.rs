//! The rule that puts any row, sampled or not, in a part.
//!
//! The first [`FOLDS`] parts are folds. Rows that a splitter never tests are dealt among a few
//! more, so that their level means can be cross-fitted too.

use serde::{Deserialize, Serialize};

use super::survey::{hashes, stir};
use crate::runtime::mix;
use crate::table::Block;

/// The most folds.
pub const FOLDS: usize = 10;
/// In a given key, the fold of a row that is never tested. Every part is below it.
const UNTESTED: u8 = 15;
/// The most rows that place the cuts.
const CUT_ROWS: usize = 1 << 16;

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
    /// The key's low four bits are the fold that tests the row, or 15 for none. Bit `4 + f` is set
    /// if fold `f` may not train on it.
    Given,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folding {
    pub(super) split: Split,
    seed: u64,
    /// The position at which each fold after the first begins.
    cuts: Vec<f64>,
}

impl Folding {
    /// Reads each row's part from its key.
    pub(crate) fn given() -> Self {
        Self { split: Split::Given, seed: 0, cuts: Vec::new() }
    }

    /// Cuts a sample into at most [`FOLDS`] folds of about equal size.
    pub(super) fn learn(split: Split, seed: u64, hashes: &[u64], keys: &[f64]) -> Self {
        let mut folding = Self { split, seed, cuts: Vec::new() };
        if split == Split::Given {
            return folding;
        }
        let rows = hashes.iter().zip(keys).step_by(hashes.len().div_ceil(CUT_ROWS));
        let mut positions: Vec<f64> =
            rows.map(|(&hash, &key)| folding.position(hash, key)).collect();
        positions.sort_unstable_by(f64::total_cmp);
        if positions.chunk_by(|a, b| a == b).count() <= FOLDS {
            positions.dedup();
        }
        folding.cuts = (0..FOLDS).map(|fold| positions[fold * positions.len() / FOLDS]).collect();
        folding.cuts.dedup();
        folding.cuts.remove(0);
        if folding.cuts.is_empty() && split != Split::Random {
            // Within one group, single rows are all that can be held out.
            return Self::learn(Split::Random, seed, hashes, keys);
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

    pub(super) fn part(&self, hash: u64, key: f64) -> u8 {
        if self.split != Split::Given {
            let position = self.position(hash, key);
            return self.cuts.iter().filter(|&&cut| cut <= position).count() as u8;
        }
        match key as u64 as u8 & 15 {
            UNTESTED => FOLDS as u8 + (mix(hash) % (u64::from(UNTESTED) - FOLDS as u64)) as u8,
            part => part,
        }
    }

    /// A bit for each part whose fit may not read this row, which is in `part`.
    pub(super) fn barred(&self, part: u8, key: f64) -> u16 {
        let given = if self.split == Split::Given { (key as u64 >> 4) as u16 } else { 0 };
        let untested_parts = if usize::from(part) < FOLDS { u16::MAX << FOLDS } else { 0 };
        1 << part | given | untested_parts
    }

    pub(crate) fn assign(&self, block: &Block) -> Vec<u8> {
        let hashed = matches!(self.split, Split::Random | Split::Given);
        let hashes = if hashed { hashes(block) } else { vec![0; block.rows()] };
        hashes.into_iter().zip(&block.keys).map(|(hash, &key)| self.part(hash, key)).collect()
    }
}
