//! The first look at the rows: their extent, and the distinct ones with the smallest hashes.
//!
//! Such a sample is uniform, does not depend on the order of the rows, and merges exactly.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::runtime::{Context, blocks, mix};
use crate::table::{Batch, Block, Schema};
use crate::{Result, vectorize};

const BLOCK_ROWS: usize = 1024;
const TASK_ROWS: usize = 16 * BLOCK_ROWS;
/// The rows read between two updates of the sample's threshold.
const WAVE_ROWS: usize = 64 * TASK_ROWS;

/// Totals over the rows of positive weight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    pub rows: u64,
    pub weight: f64,
    /// The least and greatest value of each column, and last of `y`. NaN is passed over.
    pub ranges: Vec<(f64, f64)>,
}

impl Extent {
    fn of(block: &Block) -> Self {
        let range = |values: &[f64]| {
            vectorize!(_ => values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| {
                (low.min(v), high.max(v))
            }))
        };
        let columns = (0..block.x.ncols()).map(|k| block.x.col_as_slice(k));
        Self {
            rows: block.rows() as u64,
            weight: block.weights.iter().sum(),
            ranges: columns.chain([&block.y[..]]).map(range).collect(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        if self.ranges.is_empty() {
            self.ranges = other.ranges;
            return;
        }
        for (ours, theirs) in self.ranges.iter_mut().zip(other.ranges) {
            *ours = (ours.0.min(theirs.0), ours.1.max(theirs.1));
        }
    }

    pub fn y_range(&self) -> (f64, f64) {
        self.ranges[self.ranges.len() - 1]
    }
}

/// Folds `value` into `hash`. The two zeros are one value, and so are all NaNs.
#[inline(always)]
pub(crate) fn stir(hash: u64, value: f64) -> u64 {
    let bits = if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
    mix(hash.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ bits)
}

/// The hash of each row's x, y and key.
pub(crate) fn hashes(block: &Block) -> Vec<u64> {
    let mut hashes = vec![0; block.rows()];
    let columns = (0..block.x.ncols()).map(|k| block.x.col_as_slice(k));
    vectorize!(_ => for values in columns.chain([&block.y[..], &block.keys[..]]) {
        for (hash, &value) in hashes.iter_mut().zip(values) {
            *hash = stir(*hash, value);
        }
    });
    hashes
}

/// A distinct row of the sample.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub hash: u64,
    /// The sum over its copies.
    pub weight: f64,
    pub copies: u32,
    /// Which row of `Survey::values` it is.
    pub place: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub extent: Extent,
    /// In any order and with repeats, until settled.
    pub(crate) entries: Vec<Entry>,
    /// Row by row: x, y and the key.
    pub(crate) values: Vec<f64>,
    /// Once rows have been left out: the greatest hash that can still get in.
    pub(crate) threshold: Option<u64>,
}

impl Survey {
    pub(crate) fn stride(&self) -> usize {
        self.extent.ranges.len() + 1
    }

    fn keep(&mut self, block: &Block, wanted: RangeInclusive<u64>) {
        for (i, hash) in hashes(block).into_iter().enumerate().filter(|row| wanted.contains(&row.1))
        {
            let place = self.entries.len() as u32;
            self.entries.push(Entry { hash, weight: block.weights[i], copies: 1, place });
            self.values.extend(block.x.row(i).iter().chain([&block.y[i], &block.keys[i]]));
        }
    }

    pub(crate) fn absorb(
        &mut self,
        context: &Context,
        batch: &Batch,
        schema: &Schema,
        capacity: usize,
        wanted: &RangeInclusive<u64>,
    ) -> Result<()> {
        let rows = batch.rows()?;
        // Wide rows come in shorter waves, so that no wave dwarfs the sample.
        let wave =
            if capacity == 0 { WAVE_ROWS } else { (capacity / 2).clamp(TASK_ROWS, WAVE_ROWS) };
        for rows in blocks(0..rows, wave) {
            let last = self.threshold.unwrap_or(u64::MAX).min(*wanted.end());
            let found = context.map(blocks(rows, TASK_ROWS), |rows| {
                let mut found = Self::default();
                for rows in blocks(rows, BLOCK_ROWS) {
                    let block = batch.read(rows, schema)?;
                    found.extent.merge(Extent::of(&block));
                    if capacity > 0 {
                        found.keep(&block, *wanted.start()..=last);
                    }
                }
                Ok(found)
            })?;
            found.into_iter().for_each(|found| self.merge(found, capacity));
        }
        Ok(())
    }

    pub(crate) fn merge(&mut self, other: Self, capacity: usize) {
        self.extent.merge(other.extent);
        self.threshold = self.threshold.into_iter().chain(other.threshold).min();
        let before = self.entries.len() as u32;
        let moved = |entry: &Entry| Entry { place: entry.place + before, ..*entry };
        self.entries.extend(other.entries.iter().map(moved));
        self.values.extend(other.values);
        if self.entries.len() > capacity + capacity / 2 {
            self.settle(capacity);
            self.compact();
        }
    }

    /// Sorts the entries by hash, merges equal rows, and keeps the first `capacity`.
    pub(crate) fn settle(&mut self, capacity: usize) {
        // Copies are summed in the order of their weights, whatever order they came in.
        self.entries.sort_unstable_by_key(|entry| (entry.hash, entry.weight.to_bits()));
        self.entries.dedup_by(|later, first| {
            let same = later.hash == first.hash;
            if same {
                first.weight += later.weight;
                first.copies = first.copies.saturating_add(later.copies);
            }
            same
        });
        let threshold = self.threshold.unwrap_or(u64::MAX);
        let kept = self.entries.partition_point(|entry| entry.hash <= threshold).min(capacity);
        if kept < self.entries.len() {
            self.threshold = Some(self.entries[kept].hash.saturating_sub(1).min(threshold));
            self.entries.truncate(kept);
        }
    }

    /// Frees the values of rows that have no entry, in place.
    fn compact(&mut self) {
        let stride = self.stride();
        let mut owner = vec![u32::MAX; self.values.len() / stride];
        for (index, entry) in self.entries.iter().enumerate() {
            owner[entry.place as usize] = index as u32;
        }
        let kept = owner.into_iter().enumerate().filter(|&(_, index)| index != u32::MAX);
        for (to, (from, index)) in kept.enumerate() {
            self.values.copy_within(from * stride..(from + 1) * stride, to * stride);
            self.entries[index as usize].place = to as u32;
        }
        self.values.truncate(self.entries.len() * stride);
    }
}
