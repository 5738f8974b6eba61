//! Passes over all rows.
//!
//! A [`Pass`] and its [`Sums`] are plain data. Running one on a batch and merging two sums are
//! written once, here, so a solver is the same on arrays, files and clusters.

mod effects;
pub mod kernel_sums;
pub mod moments;
mod normal;
mod pass;
mod totals;

pub use effects::{Distinct, EffectSums, Listed};
pub use normal::{NormalModel, NormalProduct, StepLosses};
pub use pass::{Additive, Pass, Summand, Sums};
pub use totals::Totals;

use crate::Result;
use crate::runtime::Context;
use crate::table::Batch;

/// All the training rows, wherever they are. It is called on the thread that began the fit.
pub trait Source: Sync {
    fn reduce(&self, context: &Context, pass: &Pass) -> Result<Sums>;
}

impl Source for Batch<'_> {
    fn reduce(&self, context: &Context, pass: &Pass) -> Result<Sums> {
        let mut sums = Sums::default();
        pass.run(context, self, &mut sums)?;
        Ok(sums)
    }
}
