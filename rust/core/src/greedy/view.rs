//! A model in the making, and the rows as they look from it.

use super::rows::RowBlock;
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK};
use crate::passes::Loss;
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;
use crate::{Result, vectorize};

/// The constant, the linear part and the atoms, with their coefficients in that order.
#[derive(Clone)]
pub struct Draft {
    pub atoms: Vec<Atom>,
    pub coefficients: Vec<f64>,
}

impl Draft {
    /// The number of coefficients before the atoms'.
    pub fn fixed(&self) -> usize {
        self.coefficients.len() - self.atoms.len()
    }

    pub fn slopes(&self) -> &[f64] {
        &self.coefficients[1..self.fixed()]
    }

    pub fn atom_coefficients(&self) -> &[f64] {
        &self.coefficients[self.fixed()..]
    }

    pub fn linear_values(&self, block: &RowBlock) -> Vec<f32> {
        let mut values = vec![self.coefficients[0] as f32; block.rows()];
        for (k, &slope) in self.slopes().iter().enumerate() {
            add_scaled(&mut values, slope as f32, block.linear.col_as_slice(k));
        }
        values
    }

    pub fn predict(&self, context: &Context, blocks: &[RowBlock]) -> Result<Vec<f32>> {
        let predict = |block: &RowBlock| {
            let mut values = self.linear_values(block);
            vectorize!(simd => for (atom, &factor) in self.atoms.iter().zip(self.atom_coefficients()) {
                fused::accumulate(simd, atom, factor as f32, &block.z, &mut values);
            });
            values
        };
        let run = |blocks: &[RowBlock]| Ok(blocks.iter().map(predict).collect::<Vec<_>>().concat());
        Ok(context.map(blocks.chunks(32), run)?.concat())
    }
}

/// The rows as one member sees them.
pub struct View<'a> {
    pub blocks: &'a [RowBlock],
    /// Zero on the member's own fold.
    pub weights: Vec<f32>,
    pub predictions: Vec<f32>,
    /// The weight times the loss's pull.
    pub pulls: Vec<f32>,
    /// The weighted sum of squared pulls.
    pub squares: f64,
    /// The sum of the weights.
    pub total: f64,
}

impl<'a> View<'a> {
    pub fn new(
        blocks: &'a [RowBlock],
        fold: Option<u8>,
        loss: Loss,
        predictions: Vec<f32>,
    ) -> Self {
        let zeros = || vec![0.0; predictions.len()];
        let (mut weights, mut pulls, mut squares, mut total) = (zeros(), zeros(), 0.0, 0.0);
        for (b, block) in blocks.iter().enumerate() {
            let rows = b * BLOCK..b * BLOCK + block.rows();
            let (weights, pulls) = (&mut weights[rows.clone()], &mut pulls[rows.clone()]);
            for (i, &prediction) in predictions[rows].iter().enumerate() {
                let pull = loss.pull(block.y[i], prediction);
                weights[i] = if Some(block.folds[i]) == fold { 0.0 } else { block.weights[i] };
                pulls[i] = weights[i] * pull;
                squares += f64::from(pulls[i] * pull);
                total += f64::from(weights[i]);
            }
        }
        Self { blocks, weights, predictions, pulls, squares, total }
    }

    #[inline(always)]
    pub fn weights_of(&self, block: usize) -> &[f32] {
        &self.weights[block * BLOCK..][..self.blocks[block].rows()]
    }

    #[inline(always)]
    pub fn pulls_of(&self, block: usize) -> &[f32] {
        &self.pulls[block * BLOCK..][..self.blocks[block].rows()]
    }

    /// The residual variance, no lower than single precision can resolve.
    pub fn variance(&self) -> f64 {
        (self.squares / self.total.max(1e-30)).max(1e-13)
    }
}
