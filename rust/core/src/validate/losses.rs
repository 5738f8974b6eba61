//! Held-out losses, and the comparison of two fits.

use std::collections::BTreeMap;

use crate::linalg::effective_rows;
use crate::sample::Sample;

#[derive(Clone, Copy, Debug)]
struct Entry {
    row: usize,
    weight: f64,
    /// Times the weight.
    loss: f64,
    group: Option<u64>,
}

/// Each held-out row's weighted loss.
#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// By rising row.
    entries: Vec<Entry>,
}

/// How much better one fit is than another, as a share of the other's risk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Difference {
    pub gain: f64,
    /// The standard error of `gain`.
    pub error: f64,
}

impl Difference {
    /// Whether the gain is more than this many standard errors.
    pub fn exceeds(self, errors: f64) -> bool {
        self.gain > errors * self.error
    }
}

impl Losses {
    /// From rows of `sample` with their losses, in any order. The weights are applied here.
    pub fn new(sample: &Sample, losses: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let entry = |(row, loss): (usize, f64)| {
            let weight = sample.weights[row];
            Entry { row, weight, loss: weight * loss, group: sample.folds.group(row) }
        };
        let mut entries: Vec<Entry> = losses.into_iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.row);
        Self { entries }
    }

    /// The weighted mean loss; NaN if there are no rows.
    pub fn risk(&self) -> f64 {
        let loss: f64 = self.entries.iter().map(|entry| entry.loss).sum();
        loss / self.entries.iter().map(|entry| entry.weight).sum::<f64>()
    }

    /// The number of independent, equally weighted rows whose mean loss would be as certain.
    pub fn independent_draws(&self) -> f64 {
        let (risk, entries) = (self.risk(), || self.entries.iter());
        let deviations = || entries().map(|entry| (entry.group, entry.loss - risk * entry.weight));
        let apart = variance(deviations().map(|(_, deviation)| (None, deviation)));
        let design_effect = (variance(deviations()) / apart).max(1.0);
        (effective_rows(entries().map(|entry| entry.weight)) / design_effect).max(1.0)
    }

    /// The gain of this fit over `rival`, paired on the rows that both have; zero if there are none.
    ///
    /// Rows' differences are truncated at a level that grows as the root of their number (Catoni,
    /// 2012), so that no single wild row decides. A group counts as one draw in the standard error.
    pub fn gain_over(&self, rival: &Self) -> Difference {
        let mut theirs = rival.entries.iter().peekable();
        let paired = |ours| {
            let &Entry { row, .. } = ours;
            while theirs.next_if(|entry| entry.row < row).is_some() {}
            theirs.next_if(|entry| entry.row == row).map(|entry| (ours, entry.loss))
        };
        let pairs: Vec<(&Entry, f64)> = self.entries.iter().filter_map(paired).collect();
        if pairs.is_empty() {
            return Difference::default();
        }
        let weight: f64 = pairs.iter().map(|(ours, _)| ours.weight).sum();
        let rows = effective_rows(pairs.iter().map(|(ours, _)| ours.weight));
        let total = pairs.iter().map(|(_, theirs)| theirs).sum::<f64>() + 1e-300;
        let most = (0.3 * rows.sqrt()).max(3.0) / rows;
        let share = |ours: &Entry, theirs: f64| ((theirs - ours.loss) / total).clamp(-most, most);
        let gain: f64 = pairs.iter().map(|&(ours, theirs)| share(ours, theirs)).sum();

        let deviation = |&(ours, theirs): &(&Entry, f64)| {
            (ours.group, share(ours, theirs) - gain * ours.weight / weight)
        };
        Difference { gain, error: variance(pairs.iter().map(deviation)).sqrt() }
    }
}

/// The variance of a sum, from its terms' deviations, which are independent but within a group.
fn variance(deviations: impl Iterator<Item = (Option<u64>, f64)>) -> f64 {
    let (mut variance, mut groups) = (0.0, BTreeMap::<u64, f64>::new());
    for (group, deviation) in deviations {
        match group {
            Some(group) => *groups.entry(group).or_default() += deviation,
            None => variance += deviation * deviation,
        }
    }
    variance + groups.values().map(|deviation| deviation * deviation).sum::<f64>()
}
