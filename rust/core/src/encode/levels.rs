//! Features for a categorical column: indicators of its common levels, and a shrunken mean of the
//! target that is cross-fitted on training rows.

use faer::MatMut;
use serde::{Deserialize, Serialize};

use super::{Examples, Warp};
use crate::linalg::mean_and_variance;

/// The most levels that get an indicator each.
const INDICATORS: usize = 16;
/// The same for a linear part, which affords more.
const LINEAR_INDICATORS: usize = 64;
/// A level with fewer rows is pooled with the missing values.
const LEAST_ROWS: usize = 2;
/// The standard errors by which the levels must differ to get means.
const EVIDENCE: f64 = 2.0;

/// A table from levels to features. Missing, rare and unseen levels share its last row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Levels {
    /// Rising.
    pub codes: Vec<f64>,
    pub width: usize,
    /// `codes.len() + 1` rows of `width`.
    pub table: Vec<f64>,
    /// For each feature, the row of the table that it indicates. A last feature without an entry
    /// here is the target mean.
    pub indicated: Vec<usize>,
    /// While training: for each fold, each row's target mean over the other folds.
    #[serde(default)]
    pub cross_fitted: Vec<f64>,
}

/// Whether a column has too many levels for indicators alone.
pub(super) fn is_large(x: &[f64]) -> bool {
    let mut seen = Vec::new();
    x.iter().filter(|code| !code.is_nan()).any(|code| {
        if !seen.contains(code) {
            seen.push(*code);
        }
        seen.len() > INDICATORS
    })
}

fn row_of(codes: &[f64], code: f64) -> usize {
    let at = codes.partition_point(|&other| other < code);
    if codes.get(at) == Some(&code) { at } else { codes.len() }
}

/// Each level's mean target, shrunk by the ratio of the variances within and between levels:
/// first over all rows, then over those that each part may read.
fn target_means(rows: &[usize], levels: usize, examples: Examples) -> Vec<f64> {
    let parts = 1 + usize::from(examples.parts.iter().copied().max().unwrap_or(0));
    // Over all rows, and then for each part over the rows that it may not read.
    let mut sums = vec![(0.0, 0.0); (1 + parts) * levels];
    for (i, &level) in rows.iter().enumerate() {
        let mut slots = (u32::from(examples.barred[i]) << 1 | 1) & ((2 << parts) - 1);
        while slots != 0 {
            let sum = &mut sums[slots.trailing_zeros() as usize * levels + level];
            *sum = (sum.0 + examples.weights[i], sum.1 + examples.weights[i] * examples.y[i]);
            slots &= slots - 1;
        }
    }
    let count = rows.len() as f64;
    let squares: f64 =
        examples.y.iter().zip(examples.weights).map(|(y, weight)| weight * y * y).sum();
    let explained: f64 = sums[..levels].iter().map(|(w, sum)| sum * sum / w.max(1e-300)).sum();
    let within = ((squares - explained) / (count - levels as f64).max(1.0)).max(1e-9);
    let between = ((explained - within * levels as f64) / count).max(1e-3 * within);
    // Means of noise would show a flexible fit nothing but each fold's own sum.
    if explained < within * (levels as f64 + EVIDENCE * (2.0 * levels as f64).sqrt()) {
        return vec![0.0; sums.len()];
    }
    let mean = |at: usize| {
        let (all, own) = (sums[at % levels], if at < levels { (0.0, 0.0) } else { sums[at] });
        (all.1 - own.1) / (all.0 - own.0 + within / between)
    };
    (0..sums.len()).map(mean).collect()
}

impl Levels {
    /// `None` if no level is common enough to tell rows apart.
    pub(super) fn learn(column: usize, examples: Examples, warp: Warp) -> Option<Self> {
        let x = examples.x.col_as_slice(column);
        let mut sorted: Vec<f64> = x.iter().copied().filter(|v| !v.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs = || sorted.chunk_by(|a, b| a == b);
        let least = if is_large(x) { LEAST_ROWS } else { 1 };
        let codes: Vec<f64> = runs().filter(|run| run.len() >= least).map(|run| run[0]).collect();
        let levels = codes.len() + 1;
        let rows: Vec<usize> = x.iter().map(|&code| row_of(&codes, code)).collect();
        let mut shares = vec![0.0; levels];
        for (&level, weight) in rows.iter().zip(examples.weights) {
            shares[level] += weight / rows.len() as f64;
        }
        let mut indicated: Vec<usize> = (0..levels).filter(|&level| shares[level] > 0.0).collect();
        let present = indicated.len();
        if present < 2 {
            // A rare flag may be off in every sampled row.
            let (low, high) = examples.ranges[column];
            let rare = usize::from(codes.first() == Some(&low));
            let mut table = vec![0.0; 3];
            table[rare] = 1.0;
            let (codes, indicated, cross_fitted) = (vec![low, high], vec![rare], Vec::new());
            return (low < high && !is_large(x)).then_some(Self {
                codes,
                width: 1,
                table,
                indicated,
                cross_fitted,
            });
        }
        if present == 2 {
            indicated.pop();
        } else if present > INDICATORS
            && (warp != Warp::Linear || present > LINEAR_INDICATORS.min(rows.len() / 8))
        {
            indicated.retain(|&level| shares[level] >= 1.0 / INDICATORS as f64);
        }

        let mut means = Vec::new();
        if present > INDICATORS && indicated.len() < present {
            means = target_means(&rows, levels, examples);
            // Beside its indicator, a level's cross-fitted mean would give away the fold's own sum.
            for means in means.chunks_mut(levels) {
                indicated.iter().for_each(|&level| means[level] = 0.0);
            }
            let scale = mean_and_variance(&means[..levels], &shares).1.sqrt().max(0.02);
            means.iter_mut().for_each(|mean| *mean /= scale);
        }
        let mut table = Vec::new();
        for level in 0..levels {
            // A level that training never saw sits at the mean of every feature.
            let seen = f64::from(shares[level] > 0.0);
            table.extend(indicated.iter().map(|&j| seen * (f64::from(j == level) - shares[j])));
            table.extend(means.get(level));
        }
        let cross_fitted = means.into_iter().skip(levels).collect();
        Some(Self { codes, width: table.len() / levels, table, indicated, cross_fitted })
    }

    pub(super) fn apply(&self, x: &[f64], folds: Option<&[u8]>, z: MatMut<f64>) {
        let levels: Vec<usize> = x.iter().map(|&code| row_of(&self.codes, code)).collect();
        for (k, feature) in z.col_iter_mut().enumerate() {
            let own_folds = folds.filter(|_| k == self.indicated.len());
            for (i, (z, level)) in feature.iter_mut().zip(&levels).enumerate() {
                let at =
                    own_folds.map(|folds| usize::from(folds[i]) * (self.codes.len() + 1) + level);
                *z = *at
                    .and_then(|at| self.cross_fitted.get(at))
                    .unwrap_or(&self.table[level * self.width + k]);
            }
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.width > 0 && Some(self.table.len()) == self.width.checked_mul(self.codes.len() + 1)
    }
}
