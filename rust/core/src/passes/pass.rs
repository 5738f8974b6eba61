//! What one reading of the rows computes.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::kernel_sums::KernelSums;
use super::moments::Moments;
use super::{Distinct, EffectSums, NormalProduct, StepLosses, Totals};
use crate::dictionary::fused::BLOCK;
use crate::runtime::simd::add_scaled;
use crate::runtime::{Context, blocks};
use crate::sample::{Folding, Survey};
use crate::table::{Batch, Block, Schema};
use crate::{Result, ensure};

/// The most values in partial sums that are held at once, beyond one for each thread.
const HELD_VALUES: usize = 1 << 21;

/// A vector that is a sum over rows.
pub trait Additive: Sync {
    /// The length of the vector.
    fn size(&self) -> usize;

    /// Adds a block's share. `folds` is given if [`Self::needs_folds`].
    fn add(&self, block: &Block, folds: Option<&[u8]>, sums: &mut [f64]) -> Result<()>;

    /// The rows in a block, and in a parallel task. Neither may depend on the thread count.
    fn grain(&self) -> (usize, usize) {
        (BLOCK, 16 * BLOCK)
    }

    fn needs_folds(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Summand {
    Normal(NormalProduct),
    Steps(StepLosses),
    Effects(EffectSums),
    Kernel(KernelSums),
    Moments(Moments),
    Totals(Totals),
}

impl Summand {
    pub fn additive(&self) -> &dyn Additive {
        match self {
            Self::Normal(summand) => summand,
            Self::Steps(summand) => summand,
            Self::Effects(summand) => summand,
            Self::Kernel(summand) => summand,
            Self::Moments(summand) => summand,
            Self::Totals(summand) => summand,
        }
    }
}

/// One reading of the rows: any of a survey, lists of levels and a sum.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    pub schema: Schema,
    /// Survey the rows, and keep a sample of at most this many.
    pub survey: Option<usize>,
    /// The hashes of the rows that a survey may keep.
    pub hashes: RangeInclusive<u64>,
    /// The columns whose distinct values are listed.
    pub listed: Vec<usize>,
    pub summand: Option<Summand>,
    /// Given if the summand needs folds.
    pub folding: Option<Folding>,
}

/// The result of a pass over some rows. The default is that of no rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    pub survey: Survey,
    pub levels: Vec<Distinct>,
    pub values: Vec<f64>,
}

impl Sums {
    fn add_levels(&mut self, levels: Vec<Distinct>) {
        self.levels.resize_with(self.levels.len().max(levels.len()), Distinct::default);
        self.levels.iter_mut().zip(levels).for_each(|(ours, theirs)| ours.merge(theirs));
    }

    fn add_values(&mut self, values: Vec<f64>) {
        if self.values.is_empty() {
            self.values = values;
        } else {
            add_scaled(&mut self.values, 1.0, &values);
        }
    }
}

impl Pass {
    /// A pass that computes nothing.
    pub fn idle(schema: &Schema) -> Self {
        let (survey, listed, summand, folding) = Default::default();
        Self { schema: schema.clone(), survey, hashes: 0..=u64::MAX, listed, summand, folding }
    }

    /// Adds the rows of `batch` to `sums`.
    pub fn run(&self, context: &Context, batch: &Batch, sums: &mut Sums) -> Result<()> {
        let rows = batch.rows()?;
        if let Some(capacity) = self.survey {
            sums.survey.absorb(context, batch, &self.schema, capacity, &self.hashes)?;
        }
        if !self.listed.is_empty() {
            let list = |rows| {
                let block = batch.read(rows, &self.schema)?;
                Ok(self.listed.iter().map(|&k| Distinct::of(block.x.col_as_slice(k))).collect())
            };
            context
                .fold(blocks(0..rows, 16 * BLOCK), 64, list, |levels| sums.add_levels(levels))?;
        }
        let Some(summand) = self.summand.as_ref().map(Summand::additive) else { return Ok(()) };
        let (block_rows, task_rows) = summand.grain();
        let task = |rows| {
            let mut values = vec![0.0; summand.size()];
            for rows in blocks(rows, block_rows) {
                context.check()?;
                let block = batch.read(rows, &self.schema)?;
                if block.rows() > 0 {
                    let folds = self.folding.as_ref().map(|folding| folding.assign(&block));
                    summand.add(&block, folds.as_deref(), &mut values)?;
                }
            }
            Ok(values)
        };
        let at_once = (HELD_VALUES / summand.size().max(1)).min(256);
        context.fold(blocks(0..rows, task_rows), at_once, task, |values| sums.add_values(values))
    }

    /// Adds the sums of other rows to `sums`.
    pub fn merge(&self, sums: &mut Sums, other: Sums) -> Result<()> {
        let size = self.summand.as_ref().map_or(0, |summand| summand.additive().size());
        ensure!([0, size].contains(&other.values.len()), "these sums belong to another pass");
        sums.survey.merge(other.survey, self.survey.unwrap_or(0));
        sums.add_levels(other.levels);
        sums.add_values(other.values);
        Ok(())
    }
}
