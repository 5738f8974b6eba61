//! Sums over the rows of each level.

use std::collections::BTreeSet;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::{Additive, NormalProduct};
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::runtime::mix;
use crate::table::Block;

/// The most levels of a column that are listed.
const MOST_LEVELS: usize = 1 << 20;

/// The distinct values of a column. Of too many, those with the smallest hashes are kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Distinct(BTreeSet<(u64, u64)>);

impl Distinct {
    pub fn of(values: &[f64]) -> Self {
        let bits =
            values.iter().filter(|value| !value.is_nan()).map(|value| (value + 0.0).to_bits());
        Self(bits.map(|bits| (mix(bits), bits)).collect())
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
        while self.0.len() > MOST_LEVELS {
            self.0.pop_last();
        }
    }

    pub fn rising(&self) -> Vec<f64> {
        let mut values: Vec<f64> = self.0.iter().map(|&(_, bits)| f64::from_bits(bits)).collect();
        values.sort_unstable_by(f64::total_cmp);
        values
    }
}

/// A column and its rising levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub column: usize,
    pub codes: Vec<f64>,
}

/// With `Z` the indicators of all listed levels, and the mean of the models as the prediction: for
/// each output in turn `Z' W r`, then the diagonal of `Z' W H Z`, and last `r' W r`. Or, given a
/// vector with an effect for each output and level, `Z' W H Z v`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EffectSums {
    pub model: NormalProduct,
    pub columns: Vec<Listed>,
    pub vector: Option<Vec<f64>>,
}

impl EffectSums {
    pub fn levels(&self) -> usize {
        self.columns.iter().map(|listed| listed.codes.len()).sum()
    }

    /// The places of a row's levels among all that are listed.
    fn places(&self, x: &Mat<f64>, row: usize) -> impl Iterator<Item = usize> {
        let mut first = 0;
        self.columns.iter().filter_map(move |Listed { column, codes }| {
            let (value, start) = (x[(row, *column)], first);
            first += codes.len();
            let at = codes.partition_point(|&code| code < value);
            (codes.get(at) == Some(&value)).then_some(start + at)
        })
    }
}

impl Additive for EffectSums {
    fn size(&self) -> usize {
        let extra = if self.vector.is_none() { self.levels() + 1 } else { 0 };
        self.levels() * self.model.objective.loss.outputs() + extra
    }

    fn add(&self, block: &Block, _: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let (residuals, curvatures) = self.model.mean_derivatives(block);
        let (levels, mut places) = (self.levels(), Vec::new());
        let whole = sums.len() - usize::from(self.vector.is_none());
        if let Some(squares) = sums.get_mut(whole) {
            let each = residuals.col_as_slice(0).iter().zip(&block.weights);
            *squares +=
                each.map(|(&r, w)| f64::from(r * r) / w * self.model.weight_unit).sum::<f64>();
        }
        for (row, &curvature) in curvatures[..block.rows()].iter().enumerate() {
            places.clear();
            places.extend(self.places(&block.x, row));
            for (output, sums) in sums[..whole].chunks_mut(levels).enumerate() {
                let term = match &self.vector {
                    Some(vector) => {
                        let effects = places.iter().map(|place| vector[output * levels + place]);
                        f64::from(curvature) * effects.sum::<f64>()
                    }
                    None if output < residuals.ncols() => residuals[(row, output)].into(),
                    None => curvature.into(),
                };
                places.iter().for_each(|&place| sums[place] += term);
            }
        }
        Ok(())
    }

    fn grain(&self) -> (usize, usize) {
        // A task must repay the clearing and merging of its own sums.
        (BLOCK, (self.size() / 8).max(16 * BLOCK))
    }
}
