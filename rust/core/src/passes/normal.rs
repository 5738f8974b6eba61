//! The gradient of the greedy model's loss, the product of its normal matrix with a vector, and the
//! loss along that vector.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::Additive;
use crate::Result;
use crate::dictionary::{Atom, Design, fused};
use crate::encode::Encoder;
use crate::model::Units;
use crate::objective::Objective;
use crate::runtime::simd::dot;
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

    /// Calls `read` with the design on some rows, and the vectors as columns.
    fn on<T>(&self, x: MatRef<f64>, read: impl FnOnce(Design, MatRef<f64>) -> T) -> T {
        let linear = fused::pad::<f32>(&self.linear.encode(x, None));
        let z = fused::pad::<f32>(&self.warped.encode(x, None));
        let count = self.vectors.len() / self.terms();
        let vectors = MatRef::from_column_major_slice(&self.vectors, self.terms(), count);
        read(Design { linear: &linear, first_slope: 0, z: &z, atoms: &self.atoms }, vectors)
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

impl NormalProduct {
    fn targets(&self, block: &Block) -> Mat<f64> {
        let loss = self.objective.loss;
        loss.targets(&Vec::from_iter(block.y.iter().map(|&y| loss.standardise(self.units, y))))
    }

    /// The weighted residuals and curvatures of padded predictions on a block.
    fn derivatives(&self, block: &Block, mut predictions: Mat<f32>) -> (Mat<f32>, Vec<f32>) {
        let weights: Vec<f32> =
            block.weights.iter().map(|w| (w / self.weight_unit) as f32).collect();
        let (y, mut curvatures) = (self.targets(block), vec![0.0; predictions.nrows()]);
        self.objective.differentiate(y.as_ref(), &weights, &mut predictions, &mut curvatures);
        (predictions, curvatures)
    }

    /// The same for the mean of the models.
    pub(super) fn mean_derivatives(&self, block: &Block) -> (Mat<f32>, Vec<f32>) {
        let rows = block.rows().next_multiple_of(fused::TILE);
        let mut mean = Mat::<f32>::zeros(rows, self.objective.loss.outputs());
        for model in &self.models {
            let values = model.on(block.x.as_ref(), |design, vectors| design.apply(vectors));
            mean += values / self.models.len() as f64;
        }
        self.derivatives(block, mean)
    }
}

impl Additive for NormalProduct {
    fn size(&self) -> usize {
        self.objective.loss.outputs() * self.models.iter().map(NormalModel::terms).sum::<usize>()
    }

    fn add(&self, block: &Block, _: Option<&[u8]>, mut sums: &mut [f64]) -> Result<()> {
        let outputs = self.objective.loss.outputs();
        let weigh = |values: Mat<f32>| {
            let (residuals, curvatures) =
                self.derivatives(block, values.subcols(0, outputs).to_owned());
            if values.ncols() == outputs {
                return residuals;
            }
            Mat::from_fn(values.nrows(), outputs, |i, k| curvatures[i] * values[(i, outputs + k)])
        };
        for model in &self.models {
            let own = sums.split_off_mut(..model.terms() * outputs).expect("each has its sums");
            model.on(block.x.as_ref(), |design, vectors| design.round_trip(vectors, weigh, own));
        }
        Ok(())
    }
}

/// For each model in turn, its loss after each of these shares of a step by its vector.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepLosses(pub NormalProduct);

impl StepLosses {
    pub const SHARES: [f64; 7] = [1.0, 0.7, 0.5, 0.3, 0.15, 0.05, 0.0];
}

impl Additive for StepLosses {
    fn size(&self) -> usize {
        self.0.models.len() * Self::SHARES.len()
    }

    fn add(&self, block: &Block, _: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let (Self(product), y) = (self, self.0.targets(block));
        for (model, sums) in product.models.iter().zip(sums.chunks_mut(Self::SHARES.len())) {
            let values = model.on(block.x.as_ref(), |design, vectors| design.apply(vectors));
            let (start, step) = values.as_ref().split_at_col(y.ncols());
            for (sum, share) in sums.iter_mut().zip(Self::SHARES) {
                let mut losses = vec![0.0; block.rows()];
                product.objective.values(y.as_ref(), &(start + step * share), &mut losses);
                *sum += dot(&losses, &block.weights) / product.weight_unit;
            }
        }
        Ok(())
    }
}
