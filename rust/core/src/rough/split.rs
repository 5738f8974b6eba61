//! Which rows judge the fit, and which teach the metric.

use super::tuning::Tuning;
use crate::validate::{Folds, HeldOut};

/// The folds that stand in where none is left to the descent, as beside a lone validation set.
const SPARE_FOLDS: u32 = 5;

/// Rising lists of rows, neither empty: some to predict, and those to predict them from.
pub struct Fold {
    pub test: Vec<u32>,
    pub train: Vec<u32>,
}

pub struct Split {
    /// Folds whose test rows the descent never reads, as queries or as neighbours.
    pub scored: Vec<Fold>,
    /// The rows that all of those train on, and folds of them.
    pub rest: Vec<u32>,
    pub learning: Vec<Fold>,
}

impl Fold {
    fn new(
        rows: &[u32],
        tests: impl Fn(u32) -> bool,
        trains: impl Fn(u32) -> bool,
    ) -> Option<Self> {
        let test: Vec<u32> = rows.iter().copied().filter(|&row| tests(row)).collect();
        let train: Vec<u32> = rows.iter().copied().filter(|&row| trains(row)).collect();
        Self::checked(test, train)
    }

    /// The same within the first `count` rows.
    pub fn first(&self, count: usize) -> Option<Self> {
        let cut =
            |rows: &[u32]| rows[..rows.partition_point(|&row| (row as usize) < count)].to_vec();
        Self::checked(cut(&self.test), cut(&self.train))
    }

    fn checked(test: Vec<u32>, train: Vec<u32>) -> Option<Self> {
        (!test.is_empty() && !train.is_empty()).then_some(Self { test, train })
    }
}

impl Split {
    /// Of the first `count` rows. Only those that `rival` predicts are scored.
    pub fn new(folds: &Folds, count: usize, rival: &HeldOut, tuning: &Tuning) -> Self {
        let within = |rows: &[u32], fold: usize, wanted: &dyn Fn(usize) -> bool| {
            let tests = |row: u32| folds.tests(fold, row as usize) && wanted(row as usize);
            Fold::new(rows, tests, |row| folds.trains(fold, row as usize))
        };
        let mut rest: Vec<u32> = (0..count as u32).collect();
        let known = |fold| within(&rest, fold, &|row| rival.get(row).is_some());
        let mut candidates: Vec<Fold> = (0..folds.count()).filter_map(known).collect();
        // A splitter's folds may differ widely in what they train on.
        candidates.sort_by_key(|fold| std::cmp::Reverse(fold.train.len()));

        let (mut scored, mut tested) = (Vec::new(), 0);
        for fold in candidates {
            let trains = |row: &u32| fold.train.binary_search(row).is_ok();
            let left: Vec<u32> = rest.iter().copied().filter(trains).collect();
            if tested > 0 && (left.len() as f64) < tuning.learning_share * count as f64 {
                break;
            }
            (rest, tested) = (left, tested + fold.test.len());
            scored.push(fold);
            if tested >= tuning.scored_rows {
                break;
            }
        }

        let inner = |fold| within(&rest, fold, &|_| true);
        let mut learning: Vec<Fold> = (0..folds.count()).filter_map(inner).collect();
        if learning.is_empty() {
            let part = |row: u32| row % SPARE_FOLDS;
            let spare = |fold| Fold::new(&rest, |row| part(row) == fold, |row| part(row) != fold);
            learning = (0..SPARE_FOLDS).filter_map(spare).collect();
        }
        Self { scored, rest, learning }
    }
}
