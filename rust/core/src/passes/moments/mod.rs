//! The sums over rows that give the normal equations of a series.

mod layout;
mod stairs;

use serde::{Deserialize, Serialize};

pub use layout::Layout;
pub use stairs::Stairs;

use faer::{Mat, MatRef};

use super::Additive;
use crate::Result;
use crate::basis::{Grid, Tree};
use crate::encode::{Encoder, Transform};
use crate::linalg::{add_gram, add_product, column, column_mut, scale_rows};
use crate::model::Units;
use crate::runtime::simd::{add_scaled, dot};
use crate::table::Block;
use crate::vectorize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Method {
    /// Moments up to twice the degree, as a [`Layout`] arranges them.
    Stairs(Stairs),
    /// The lower triangle of the Gram matrix by columns, and then the correlations with `y`.
    Design(Tree),
    /// The weights and the weighted `y`, spread on a grid.
    Spread(Grid),
}

/// The sums of a method, and last the weighted sum of squares of `y`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    pub encoder: Encoder,
    pub units: Units,
    pub method: Method,
}

fn add_design(tree: &Tree, z: MatRef<f64>, weights: &[f64], y: &[f64], sums: &mut [f64]) {
    let size = tree.terms();
    let (mut packed, right) = sums.split_at_mut(size * (size + 1) / 2);
    let (mut gram, mut scaled) = (Mat::zeros(size, size), Mat::zeros(256, size));
    tree.each_block(z, 256, |at, design| {
        let rows = design.nrows();
        add_product(column_mut(right), 1.0, design.transpose(), column(&y[at..at + rows]));
        scaled.subrows_mut(0, rows).copy_from(design);
        scale_rows(scaled.subrows_mut(0, rows), &weights[at..at + rows]);
        add_gram(gram.as_mut(), 1.0, scaled.subrows(0, rows));
    });
    for j in 0..size {
        let run = packed.split_off_mut(..size - j).expect("the triangle has room");
        add_scaled(run, 1.0, &gram.col_as_slice(j)[j..]);
    }
}

impl Additive for Moments {
    fn size(&self) -> usize {
        1 + match &self.method {
            Method::Stairs(stairs) => stairs.size(),
            Method::Design(tree) => tree.terms() * (tree.terms() + 3) / 2,
            Method::Spread(grid) => 2 * grid.points()[0] * grid.points()[1],
        }
    }

    fn add(&self, block: &Block, folds: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let (z, weights) = (self.encoder.encode(block.x.as_ref(), folds), &block.weights[..]);
        let (mut y, units) = (block.y.clone(), self.units);
        let mut weighted = block.weights.clone();
        vectorize!(_ => for (y, weighted) in y.iter_mut().zip(&mut weighted) {
            *y = units.standardise(*y);
            *weighted *= *y;
        });
        let (squares, sums) = sums.split_last_mut().expect("there is a sum of squares");
        *squares += dot(&weighted, &y);
        match &self.method {
            Method::Stairs(stairs) => stairs.add(z.as_ref(), [weights, &weighted], sums),
            Method::Design(tree) => add_design(tree, z.as_ref(), weights, &weighted, sums),
            Method::Spread(grid) => grid.spread(&z, [weights, &weighted], sums),
        }
        Ok(())
    }

    fn grain(&self) -> (usize, usize) {
        match self.method {
            // A task must repay the clearing and merging of its own grid.
            Method::Spread(_) => (2048, (self.size() / 4).max(1 << 15)),
            // A block takes a tenth of a second at most.
            _ if self.size() > 1 << 20 => (512, 2048),
            Method::Design(_) => (2048, 4096),
            Method::Stairs(_) => (4096, 1 << 14),
        }
    }

    fn needs_folds(&self) -> bool {
        let mut transforms = self.encoder.inputs.iter().map(|input| &input.transform);
        transforms.any(|each| matches!(each, Transform::Levels(l) if !l.cross_fitted.is_empty()))
    }
}
