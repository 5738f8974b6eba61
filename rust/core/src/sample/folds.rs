//! Which rows of the sample each fold tests, and which it trains on.

use super::folding::{FOLDS, Folding, Split};
use crate::table::pick;

/// Every fold has rows to test and rows to train on. No row is tested twice.
#[derive(Clone, Debug)]
pub struct Folds {
    split: Split,
    /// The part behind each fold.
    usable: Vec<u8>,
    parts: Vec<u8>,
    /// For each row, a bit for each part that may not train on it.
    barred: Vec<u16>,
    /// Empty if the rows are independent.
    groups: Vec<u64>,
}

/// Rows to fit, and rows to score that fit on.
#[derive(Clone, Debug)]
pub struct Holdout {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

impl Folds {
    /// `linked` tells that some rows share a hash, which makes them a group.
    pub(super) fn new(folding: &Folding, hashes: &[u64], keys: &[f64], linked: bool) -> Self {
        let rows = hashes.iter().zip(keys);
        let parts: Vec<u8> = rows.map(|(&hash, &key)| folding.part(hash, key)).collect();
        let barred = parts.iter().zip(keys).map(|(&part, &key)| folding.barred(part, key));
        let (split, groups) = match folding.split {
            Split::Random if linked => (Split::Groups, hashes.to_vec()),
            Split::Groups => (Split::Groups, keys.iter().map(|key| key.to_bits()).collect()),
            split => (split, Vec::new()),
        };
        Self { split, usable: Vec::new(), barred: barred.collect(), parts, groups }.counted()
    }

    fn counted(mut self) -> Self {
        let tested = self.parts.iter().fold(0u16, |bits, part| bits | 1 << part);
        let trained = self.barred.iter().fold(0, |bits, barred| bits | !barred);
        self.usable = (0..FOLDS as u8).filter(|part| (tested & trained) >> part & 1 == 1).collect();
        self
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let groups = if self.groups.is_empty() { Vec::new() } else { pick(&self.groups, rows) };
        let (parts, barred) = (pick(&self.parts, rows), pick(&self.barred, rows));
        Self { split: self.split, usable: Vec::new(), parts, barred, groups }.counted()
    }

    /// At most [`FOLDS`], and zero if nothing can be held out. One is a validation set.
    pub fn count(&self) -> usize {
        self.usable.len()
    }

    #[inline]
    pub fn tests(&self, fold: usize, row: usize) -> bool {
        self.parts[row] == self.usable[fold]
    }

    /// A splitter may leave a row neither tested nor trained on.
    #[inline]
    pub fn trains(&self, fold: usize, row: usize) -> bool {
        self.barred[row] >> self.usable[fold] & 1 == 0
    }

    /// Whether the rows are independent, so that any one of them may be left out alone.
    pub fn is_random(&self) -> bool {
        self.split == Split::Random
    }

    /// Whether the folds are consecutive stretches of the rows as they were given.
    pub fn is_blocked(&self) -> bool {
        self.split == Split::Blocks
    }

    /// A label shared by rows whose errors may be alike; `None` if no rows are grouped.
    pub fn group(&self, row: usize) -> Option<u64> {
        self.groups.get(row).copied()
    }

    /// Each row's part, by which level means are cross-fitted.
    pub fn parts(&self) -> &[u8] {
        &self.parts
    }

    pub(crate) fn barred(&self) -> &[u16] {
        &self.barred
    }

    /// Up to `count` holdouts among the first `rows` rows, the first of which tests fold 0. Folds
    /// are joined so that together they test every row, but a splitter's stay as they are.
    pub fn holdouts(&self, rows: usize, count: usize) -> impl Iterator<Item = Holdout> {
        let step = if self.split == Split::Given { FOLDS } else { count };
        let holdout = move |first: usize| {
            let joined = self.usable[first..].iter().step_by(step);
            let bits = joined.fold(0u16, |bits, part| bits | 1 << part);
            Holdout {
                train: (0..rows).filter(|&i| self.barred[i] & bits == 0).collect(),
                test: (0..rows).filter(|&i| bits >> self.parts[i] & 1 == 1).collect(),
            }
        };
        let all = (0..count.min(self.count())).map(holdout);
        all.filter(|holdout| !holdout.train.is_empty() && !holdout.test.is_empty())
    }
}
