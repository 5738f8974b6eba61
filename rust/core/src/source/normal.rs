//! The product of the greedy model's normal matrix with a vector.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::Additive;
use crate::dictionary::{Atom, fused};
use crate::encode::Encoder;
use crate::model::Units;
use crate::runtime::simd::{add_scaled, dot};
use crate::table::Block;
use crate::{Result, vectorize};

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
        let least = if y <= self.walls.0 { 0.0 } else { -self.reach };
        let most = if y >= self.walls.1 { 0.0 } else { self.reach };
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
        let linear = fused::pad::<f32>(self.linear.encode(block.x.as_ref(), folds).as_ref());
        let z = fused::pad::<f32>(self.warped.encode(block.x.as_ref(), folds).as_ref());
        let (fixed, mut at) = (1 + linear.ncols(), 0);
        for atoms in &self.members {
            let stretch = at..at + fixed + atoms.len();
            at = stretch.end;
            let mut design = Mat::<f32>::zeros(z.nrows(), stretch.len());
            design.col_as_slice_mut(0).fill(1.0);
            design.get_mut(.., 1..fixed).copy_from(&linear);
            vectorize!(simd => for (j, atom) in atoms.iter().enumerate() {
                fused::evaluate(simd, atom, &z, design.col_as_slice_mut(fixed + j));
            });
            let mut values = vec![0f32; block.rows()];
            for (j, &factor) in self.vector[stretch.clone()].iter().enumerate() {
                add_scaled(&mut values, factor as f32, design.col_as_slice(j));
            }
            for ((value, &y), weight) in values.iter_mut().zip(&block.y).zip(&block.weights) {
                if let Some((units, loss)) = &self.target {
                    *value = loss.pull(units.standardise(y) as f32, *value);
                }
                *value *= (weight / self.weight_unit) as f32;
            }
            for (j, sum) in sums[stretch].iter_mut().enumerate() {
                *sum += dot(&values, design.col_as_slice(j));
            }
        }
        Ok(())
    }

    fn needs_folds(&self) -> bool {
        true
    }
}
