//! Candidate gates from histograms: each node of a small, randomised regression tree gives one.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::tuning::Tuning;
use super::view::OutputView;
use crate::dictionary::fused::BLOCK;
use crate::dictionary::{Atom, Axis, Family};
use crate::runtime::Random;

/// The bins cover this many standard deviations of a feature on each side of its mean.
const SPAN: f32 = 3.2;
const BINS: usize = 64;
/// The most sigmoids in a gate.
pub const DEPTH: usize = 4;
/// A node with fewer rows is not split.
const LEAST_ROWS: usize = 16;
/// A gate is at least this steep across the gap between the bins that it parts.
const RISE: f32 = 6.0;

#[derive(Clone, Copy)]
struct Row {
    place: usize,
    weight: f32,
    residual: f32,
}

struct Split {
    gain: f32,
    feature: usize,
    threshold: f32,
    /// The empty stretch around the threshold.
    gap: f32,
    /// Whether the upper side has the larger share of the gain.
    upper: bool,
}

pub struct Tree<'a> {
    pub view: OutputView<'a>,
    pub features: &'a WeightedIndex<f32>,
    /// The penalty on a node's squared value.
    pub ridge: f32,
    pub tuning: &'a Tuning,
}

impl Tree<'_> {
    #[inline(always)]
    fn value(&self, row: &Row, feature: usize) -> f32 {
        self.view.rows[row.place / BLOCK].z[(row.place % BLOCK, feature)]
    }

    fn best_split(&self, rows: &[Row], feature: usize) -> Option<Split> {
        let width = 2.0 * SPAN / BINS as f32;
        let mut bins = [(0.0, 0.0); BINS];
        for row in rows {
            let bin = (((self.value(row, feature) + SPAN) / width) as usize).min(BINS - 1);
            bins[bin] = (bins[bin].0 + row.weight, bins[bin].1 + row.residual);
        }
        let all = bins.iter().fold((0.0, 0.0), |sum, bin| (sum.0 + bin.0, sum.1 + bin.1));
        let gain = |(weight, sum): (f32, f32)| sum * sum / (weight.max(0.0) + self.ridge);
        let (mut below, mut last, mut best) = ((0.0, 0.0), None, None::<Split>);
        for (bin, sums) in bins.iter().enumerate().filter(|(_, sums)| sums.0 > 0.0) {
            let (lower, upper) = (gain(below), gain((all.0 - below.0, all.1 - below.1)));
            if let Some(last) = last
                && best.as_ref().is_none_or(|best| lower + upper > best.gain)
            {
                best = Some(Split {
                    gain: lower + upper,
                    feature,
                    threshold: 0.5 * (last + 1 + bin) as f32 * width - SPAN,
                    gap: (bin - last - 1) as f32 * width,
                    upper: upper > lower,
                });
            }
            (below, last) = ((below.0 + sums.0, below.1 + sums.1), Some(bin));
        }
        best
    }

    fn descend(&self, rows: Vec<Row>, path: &[Axis], random: &mut Random, gates: &mut Vec<Atom>) {
        if path.len() == DEPTH || rows.len() < LEAST_ROWS {
            return;
        }
        let tried = (0..self.tuning.split_features).map(|_| random.sample(self.features));
        let unused = tried.filter(|&k| path.iter().all(|axis| axis.feature as usize != k));
        let splits = unused.filter_map(|feature| self.best_split(&rows, feature));
        let Some(split) = splits.max_by(|a, b| a.gain.total_cmp(&b.gain)) else { return };

        let (low, high) = self.tuning.gate_log_scales;
        let scale = random.random_range(low..high).exp().min(2.0 * RISE / split.gap);
        let (above, below) =
            rows.into_iter().partition(|row| self.value(row, split.feature) > split.threshold);
        for (upper, rows) in [(true, above), (false, below)] {
            let scale = if upper { scale } else { -scale };
            let axis = Axis { feature: split.feature as u32, scale, centre: split.threshold };
            let axes = [path, &[axis]].concat();
            self.descend(rows, &axes, random, gates);
            if upper == split.upper {
                gates.push(Atom { family: Family::Gate, axes });
            }
        }
    }

    /// The gates of one tree on a window of blocks.
    pub fn gates(&self, window: &[usize], random: &mut Random) -> Vec<Atom> {
        let mut rows = Vec::with_capacity(window.len() * BLOCK);
        for &b in window {
            let each = self.view.weights(b).iter().zip(self.view.residuals(b)).enumerate();
            let row = |(i, (&weight, &residual))| Row { place: b * BLOCK + i, weight, residual };
            rows.extend(each.map(row).filter(|row| row.weight > 0.0));
        }
        let mut gates = Vec::new();
        self.descend(rows, &[], random, &mut gates);
        gates
    }
}
