//! Starting a coordinate from what the levels still explain of the residuals.
//!
//! The model is `residual = size * coordinate[level] * (direction . probes) + noise`. The probes
//! are constants for an effect, and features for an interaction. The rows are cut in two halves, so
//! that products of a level's two sums estimate the signal without the noise.

use faer::Mat;

use super::{Category, Coordinate};
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::greedy::rows::RowBlock;
use crate::greedy::view::View;
use crate::linalg::eigen;
use crate::runtime::simd::dot;

/// Levels count in proportion to their rows up to about this many, and equally beyond.
const RELIABLE_ROWS: f64 = 20.0;
/// The blocks that standardise the probes.
const SCALING_BLOCKS: usize = 8;

/// One output's residual times a feature, or times one.
#[derive(Clone, Copy)]
pub struct Probe {
    pub output: usize,
    pub feature: Option<usize>,
}

pub struct Start<'a> {
    pub category: &'a Category,
    pub rows: &'a [RowBlock],
    pub view: &'a View,
    pub probes: &'a [Probe],
    /// The standard errors by which the signal must pass what noise would show.
    pub evidence: f64,
}

impl Start<'_> {
    /// The values of a probe's feature on the first blocks.
    fn some_values(&self, feature: usize) -> impl Iterator<Item = f64> {
        let blocks = self.rows.iter().take(SCALING_BLOCKS);
        let values = blocks.flat_map(move |block| block.z.col_as_slice(feature));
        values.take(self.category.levels.len()).map(|&value| f64::from(value))
    }

    /// Each probe's mean and inverse standard deviation.
    fn scalings(&self) -> Vec<(f32, f32)> {
        let scaling = |feature| {
            let values: Vec<f64> = self.some_values(feature).collect();
            let (mean, variance) =
                crate::linalg::mean_and_variance(&values, &vec![1.0; values.len()]);
            (mean as f32, 1.0 / variance.sqrt().max(0.1) as f32)
        };
        self.probes.iter().map(|probe| probe.feature.map_or((0.0, 1.0), scaling)).collect()
    }

    /// The variance of a combination of the standardised probes, which may be correlated.
    fn variance(&self, direction: &[f64], scalings: &[(f32, f32)]) -> f64 {
        let mut sums = Vec::new();
        for ((probe, along), &(mean, scale)) in self.probes.iter().zip(direction).zip(scalings) {
            let Some(feature) = probe.feature else { return 1.0 };
            for (i, value) in self.some_values(feature).enumerate() {
                sums.resize(sums.len().max(i + 1), 0.0);
                sums[i] += along * (value - f64::from(mean)) * f64::from(scale);
            }
        }
        (dot(&sums, &sums) / sums.len() as f64).max(0.01)
    }

    /// A column for each half of each level: its sum for each probe, and last its weight.
    fn sums(&self, scalings: &[(f32, f32)]) -> Mat<f64> {
        let mut sums = Mat::zeros(self.probes.len() + 1, 2 * self.category.count());
        let blocks = self.rows.iter().zip(&self.view.blocks);
        for ((rows, view), levels) in blocks.zip(self.category.levels.chunks(BLOCK)) {
            let mut terms = Mat::zeros(rows.rows(), sums.nrows());
            for (k, (probe, (mean, scale))) in self.probes.iter().zip(scalings).enumerate() {
                let terms = terms.col_as_slice_mut(k);
                terms.copy_from_slice(view.residuals.col_as_slice(probe.output));
                if let Some(feature) = probe.feature {
                    let each = terms.iter_mut().zip(rows.z.col_as_slice(feature));
                    each.for_each(|(term, z)| *term *= (z - mean) * scale);
                }
            }
            terms.col_as_slice_mut(self.probes.len()).copy_from_slice(&view.weights);
            for (i, &level) in levels.iter().enumerate() {
                let sums = sums.col_as_slice_mut(2 * level as usize + i % 2).iter_mut();
                sums.zip(terms.row(i).iter()).for_each(|(sum, &term)| *sum += f64::from(term));
            }
        }
        sums
    }

    /// The coordinate, and its direction among the probes; `None` if noise could explain it.
    pub fn run(&self) -> Result<Option<(Coordinate, Vec<f64>)>> {
        let (width, scalings) = (self.probes.len(), self.scalings());
        let (sums, dispersion) = (self.sums(&scalings), self.view.dispersion);
        let halves =
            |level: usize| (sums.col_as_slice(2 * level), sums.col_as_slice(2 * level + 1));
        let reliable = RELIABLE_ROWS * self.view.curvature / self.view.total;

        let mut products = Mat::zeros(width, width);
        let (mut pairs, mut noise) = (0.0, 0.0);
        for (first, second) in (0..self.category.count()).map(halves) {
            let weight = 1.0 / (first[width] + second[width] + reliable);
            pairs += weight * first[width] * second[width];
            noise += weight * weight * first[width] * second[width];
            for k in (0..width).filter(|_| first[width] * second[width] > 0.0) {
                for j in k..width {
                    products[(j, k)] +=
                        0.5 * weight * (first[j] * second[k] + first[k] * second[j]);
                }
            }
        }
        if !(pairs > 0.0 && products.is_all_finite()) {
            return Ok(None);
        }
        let (values, vectors) = eigen(products.as_ref())?;
        let direction = vectors.col_as_slice(width - 1).to_vec();
        let variance = self.variance(&direction, &scalings);
        let signal = values[width - 1] / variance;
        // The greatest eigenvalue of noise grows as the root of the number of probes.
        let errors = self.evidence + (2.0 * (width - 1) as f64).sqrt();
        if signal <= errors * dispersion * noise.sqrt() {
            return Ok(None);
        }

        let size = (signal / pairs).sqrt();
        let posterior = |(first, second): (&[f64], &[f64])| {
            let sum = (dot(&direction, first) + dot(&direction, second)) / variance.sqrt();
            let precision = size * size * (first[width] + second[width]) + dispersion;
            ((size * sum / precision) as f32, (dispersion / precision).sqrt() as f32)
        };
        let (means, deviations) = (0..self.category.count()).map(halves).map(posterior).unzip();
        Ok(Some((Coordinate { means, deviations }, direction)))
    }
}
