//! The gradient of the greedy model's loss, and the product of its normal matrix with a vector.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::Additive;
use crate::Result;
use crate::dictionary::{Atom, Design, fused};
use crate::encode::Encoder;
use crate::model::Units;
use crate::objective::Objective;
use crate::table::Block;

/// A model with the design `D = [1, linear features, atoms]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NormalModel {
    pub linear: Encoder,
    pub warped: Encoder,
    pub atoms: Vec<Atom>,
    /// Each output's coefficients; and then, for a product, each output's part of the vector.
    pub vectors: Vec<f64>,
}

impl NormalModel {
    fn terms(&self) -> usize {
        1 + self.linear.width() + self.atoms.len()
    }
}

/// For each model and output in turn: `D' W r` with the residuals `r`, or `D' W H D v` with the
/// curvatures `H` and the vector `v`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NormalProduct {
    pub models: Vec<NormalModel>,
    pub units: Units,
    pub objective: Objective,
    pub weight_unit: f64,
}

impl Additive for NormalProduct {
    fn size(&self) -> usize {
        self.objective.loss.outputs() * self.models.iter().map(NormalModel::terms).sum::<usize>()
    }

    fn add(&self, block: &Block, _: Option<&[u8]>, mut sums: &mut [f64]) -> Result<()> {
        let (loss, x) = (self.objective.loss, block.x.as_ref());
        let y: Vec<f64> = block.y.iter().map(|&y| loss.standardise(self.units, y)).collect();
        let (y, outputs) = (loss.targets(&y), loss.outputs());
        let weights: Vec<f32> =
            block.weights.iter().map(|w| (w / self.weight_unit) as f32).collect();
        let weigh = |values: Mat<f32>| {
            let mut residuals = values.subcols(0, outputs).to_owned();
            let mut curvatures = vec![0.0; values.nrows()];
            self.objective.differentiate(y.as_ref(), &weights, &mut residuals, &mut curvatures);
            if values.ncols() == outputs {
                return residuals;
            }
            Mat::from_fn(values.nrows(), outputs, |i, k| curvatures[i] * values[(i, outputs + k)])
        };
        for model in &self.models {
            let linear = fused::pad::<f32>(&model.linear.encode(x, None));
            let z = fused::pad::<f32>(&model.warped.encode(x, None));
            let design = Design { linear: &linear, first_slope: 0, z: &z, atoms: &model.atoms };
            let (terms, count) = (design.size(), model.vectors.len() / design.size());
            let vectors = MatRef::from_column_major_slice(&model.vectors, terms, count);
            let own = sums.split_off_mut(..terms * outputs).expect("each model has its sums");
            design.round_trip(vectors, weigh, own);
        }
        Ok(())
    }
}
