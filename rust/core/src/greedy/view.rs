//! The rows as they look from one member's predictions: the quadratic model of its loss.

use faer::Mat;

use super::rows::{RowBlock, Target};
use crate::dictionary::fused::BLOCK;

/// One block's share of a [`View`].
#[derive(Clone)]
pub struct ViewBlock {
    /// A column for each output.
    pub predictions: Mat<f32>,
    /// Each row's weight times its residuals.
    pub residuals: Mat<f32>,
    /// Each row's weight times the loss's curvature.
    pub weights: Vec<f32>,
}

#[derive(Clone, Default)]
pub struct View {
    pub blocks: Vec<ViewBlock>,
    /// The weighted sum of the rows' losses.
    pub loss: f64,
    /// The sum of the rows' weights.
    pub total: f64,
    /// The sum of the weights times the curvatures.
    pub curvature: f64,
    /// The variance of the noise, in the sense that a coefficient's posterior variance is this over
    /// its curvature. It is no lower than single precision can resolve.
    pub dispersion: f64,
}

impl View {
    pub fn new(target: &Target, predictions: Vec<Mat<f32>>) -> Self {
        let (mut view, mut squares) = (Self::default(), 0.0);
        for (b, predictions) in predictions.into_iter().enumerate() {
            let (y, row_weights) = target.block(b);
            let mut residuals = predictions.clone();
            let mut weights = vec![0.0; predictions.nrows()];
            let mut losses = [0.0; BLOCK];
            target.objective.values(y, &predictions, &mut losses);
            target.objective.differentiate(y, row_weights, &mut residuals, &mut weights);
            for (i, &weight) in row_weights.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let square: f32 = residuals.row(i).iter().map(|r| r / weight * r).sum();
                squares += f64::from(square);
                view.loss += f64::from(weight) * losses[i];
                view.total += f64::from(weight);
                view.curvature += f64::from(weights[i]);
            }
            view.blocks.push(ViewBlock { predictions, residuals, weights });
        }
        let observed = squares / target.y.ncols() as f64 / view.curvature.max(1e-30);
        view.dispersion = target.dispersion.unwrap_or(observed).max(1e-13);
        view
    }

    /// The mean loss of a row.
    pub fn risk(&self) -> f64 {
        self.loss / self.total.max(1e-30)
    }

    /// The predictions, for a later view.
    pub fn predictions(&self) -> Vec<Mat<f32>> {
        self.blocks.iter().map(|block| block.predictions.clone()).collect()
    }
}

/// What a search for one output's atoms reads.
#[derive(Clone, Copy)]
pub struct OutputView<'a> {
    pub rows: &'a [RowBlock],
    pub view: &'a View,
    pub output: usize,
}

impl<'a> OutputView<'a> {
    #[inline(always)]
    pub fn weights(&self, block: usize) -> &'a [f32] {
        &self.view.blocks[block].weights
    }

    #[inline(always)]
    pub fn residuals(&self, block: usize) -> &'a [f32] {
        self.view.blocks[block].residuals.col_as_slice(self.output)
    }
}
