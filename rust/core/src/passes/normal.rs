//! The product of the greedy model's normal matrix with a vector.

use serde::{Deserialize, Serialize};

use super::Additive;
use crate::Result;
use crate::dictionary::{Atom, Design, fused};
use crate::encode::Encoder;
use crate::model::Units;
use crate::table::Block;

/// Squared loss with two amendments, in standardised units.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Loss {
    /// Predictions are truncated here, so passing a wall costs nothing on a row that lies on it.
    pub walls: (f32, f32),
    /// Huber's threshold: no residual pulls harder than this.
    pub reach: f32,
}

impl Loss {
    pub const SQUARED: Self =
        Self { walls: (f32::NEG_INFINITY, f32::INFINITY), reach: f32::INFINITY };

    /// Half the loss's derivative, negated: `y - prediction` for plain squared loss.
    #[inline(always)]
    pub fn pull(&self, y: f32, prediction: f32) -> f32 {
        let least = if y >= self.walls.1 { 0.0 } else { -self.reach };
        let most = if y <= self.walls.0 { 0.0 } else { self.reach };
        (y - prediction).max(least).min(most)
    }

    /// The loss of the truncated prediction.
    #[inline(always)]
    pub fn value(&self, y: f32, prediction: f32) -> f32 {
        let error = (y - prediction.max(self.walls.0).min(self.walls.1)).abs();
        let pull = error.min(self.reach);
        pull * (2.0 * error - pull)
    }
}

/// For each member, with design `D = [1, linear features, atoms]` and its stretch `v` of
/// `vector`: `D' W D v`, or with a target, `D' W pull(y, D v)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NormalProduct {
    pub linear: Encoder,
    pub warped: Encoder,
    pub members: Vec<Vec<Atom>>,
    pub vector: Vec<f64>,
    pub target: Option<(Units, Loss)>,
    pub weight_unit: f64,
}

impl Additive for NormalProduct {
    fn size(&self) -> usize {
        self.vector.len()
    }

    fn add(&self, block: &Block, folds: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let linear = fused::pad::<f32>(&self.linear.encode(block.x.as_ref(), folds));
        let z = fused::pad::<f32>(&self.warped.encode(block.x.as_ref(), folds));
        let (fixed, mut at) = (1 + linear.ncols(), 0);
        for atoms in &self.members {
            let stretch = at..at + fixed + atoms.len();
            at = stretch.end;
            let weigh = |values: &mut [f32]| {
                for ((value, &y), weight) in values.iter_mut().zip(&block.y).zip(&block.weights) {
                    if let Some((units, loss)) = &self.target {
                        *value = loss.pull(units.standardise(y) as f32, *value);
                    }
                    *value *= (weight / self.weight_unit) as f32;
                }
                values[block.rows()..].fill(0.0);
            };
            let design = Design { linear: &linear, z: &z, atoms };
            design.round_trip(&self.vector[stretch.clone()], weigh, &mut sums[stretch]);
        }
        Ok(())
    }

    fn needs_folds(&self) -> bool {
        true
    }
}
