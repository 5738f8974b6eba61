//! The fitted thing: plain arrays that predict and differentiate.

mod calibration;
mod distribution;
mod forecast;
mod joint;
mod later;
mod link;
mod occupancy;
mod part;
mod process;
mod quantiles;
mod support;
mod uncertainty;
mod zeros;

use faer::Mat;
use serde::{Deserialize, Serialize};

pub use calibration::{Calibration, NoiseScale, with_column};
pub use forecast::Forecast;
pub use joint::Joint;
pub use later::Later;
pub use link::Link;
pub use occupancy::{Cells, MOST_CELLS, Occupancy};
pub use part::{Part, Sum, Terms};
pub use process::Process;
pub use quantiles::Quantiles;
pub use support::{Hole, Support, Variogram};
pub use uncertainty::{Estimation, Uncertainty, Unseen, is_known, known_levels};
pub use zeros::Zeros;

use crate::dictionary::fused::BLOCK;
use crate::runtime::{Context, blocks};
use crate::table::{Column, Kind, Matrix};
use crate::{Result, ensure};

/// The rows in one parallel task.
const TASK: usize = 8 * BLOCK;

/// The units of `y` on the link's scale: `y = offset + scale * standardised`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Units {
    pub offset: f64,
    pub scale: f64,
}

impl Units {
    /// For literal fits, which work on `y` as it is.
    pub const RAW: Self = Self { offset: 0.0, scale: 1.0 };

    /// Halving first keeps the difference of two huge values finite.
    #[inline(always)]
    pub fn standardise(self, y: f64) -> f64 {
        (0.5 * y - 0.5 * self.offset) / self.scale * 2.0
    }

    #[inline(always)]
    pub fn restore(self, standardised: f64) -> f64 {
        (0.5 * self.offset + 0.5 * standardised * self.scale) * 2.0
    }
}

/// Predicts `clip(link.invert(units.restore(sum(x))), bound)` for one output.
#[derive(Clone, Debug)]
pub struct Model {
    pub columns: Vec<Column>,
    /// Whether X may hold NaN.
    pub missing: bool,
    pub sum: Sum,
    pub units: Units,
    pub link: Link,
    /// In the units of `y`.
    pub bound: (f64, f64),
    /// Absent from a fit that held nothing out.
    pub calibration: Option<Calibration>,
}

impl Model {
    /// Fills `out`, which has `width` values for each row of `x`, block by block.
    fn fill(
        &self,
        context: &Context,
        x: Matrix,
        (out, width): (&mut [f64], usize),
        work: impl Fn(&Mat<f64>, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let tasks = blocks(0..x.shape().0, TASK).zip(out.chunks_mut(TASK * width.max(1)));
        let run = |(rows, out): (_, &mut [f64])| {
            for (rows, out) in blocks(rows, BLOCK).zip(out.chunks_mut(BLOCK * width)) {
                work(&x.read(rows, &self.columns, self.missing)?, out)?;
            }
            Ok(())
        };
        context.map(tasks, run).map(drop)
    }

    fn restore(&self, standardised: f64) -> f64 {
        self.link.invert(self.units.restore(standardised))
    }

    /// The prediction that a standardised value makes.
    pub fn clip(&self, standardised: f64) -> f64 {
        self.restore(standardised).clamp(self.bound.0, self.bound.1)
    }

    /// A standardised value, truncated as predictions are.
    pub fn truncate(&self, standardised: f64) -> f64 {
        let standardise = |end| self.units.standardise(self.link.apply(end));
        let (low, high) = (standardise(self.bound.0), standardise(self.bound.1));
        if standardised < low {
            low
        } else if standardised > high {
            high
        } else {
            standardised
        }
    }

    /// The truncated predictions on a block, in standardised units.
    pub fn standardised(&self, x: &Mat<f64>) -> Result<Vec<f64>> {
        Ok(self.sum.values(x)?.into_iter().map(|value| self.truncate(value)).collect())
    }

    /// Writes one prediction a row.
    pub fn predict(&self, context: &Context, x: Matrix, out: &mut [f64]) -> Result<()> {
        self.fill(context, x, (out, 1), |block, out| {
            let values = self.sum.values(block)?;
            out.iter_mut().zip(values).for_each(|(out, value)| *out = self.clip(value));
            Ok(())
        })
    }

    /// Writes each row's derivatives in the user's units: zero where the prediction is truncated
    /// or the value missing, and NaN for a category.
    pub fn gradient(&self, context: &Context, x: Matrix, out: &mut [f64]) -> Result<()> {
        let width = self.columns.len();
        self.fill(context, x, (out, width), |block, out| {
            let (values, gradient) = (self.sum.values(block)?, self.sum.gradient(block)?);
            for (i, out) in out.chunks_mut(width).enumerate() {
                let prediction = self.restore(values[i]);
                let truncated = self.clip(values[i]) != prediction;
                let slope = self.units.scale * self.link.slope(prediction);
                for (k, out) in out.iter_mut().enumerate() {
                    *out = match self.columns[k].kind {
                        Kind::Category => f64::NAN,
                        _ if truncated => 0.0,
                        _ => gradient[(i, k)] * slope,
                    };
                }
            }
            Ok(())
        })
    }

    /// Checks a model that was read from outside.
    pub fn validate(&self) -> Result<()> {
        ensure!(!self.columns.is_empty(), "the model has no columns");
        ensure!(self.bound.0 <= self.bound.1, "the bound is not an interval");
        ensure!(
            self.link == Link::Identity || self.bound.1 > 0.0,
            "predictions under this loss are positive, so the bound's upper end must be too"
        );
        self.calibration.iter().try_for_each(|each| each.validate(self.columns.len()))?;
        self.sum.validate(self.columns.len())
    }
}
