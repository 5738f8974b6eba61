//! Moments as a staircase of inner products.
//!
//! The axes are split in two halves, so a moment is the weighted inner product, over the rows, of
//! a left term and a right term. Right terms are sorted by degree, and each left term needs a
//! prefix of them.

use faer::MatRef;
use serde::{Deserialize, Serialize};

use crate::basis::{Table, Tree};
use crate::runtime::blocks;
use crate::runtime::simd::{Simd, SimdBase, SimdFloat, Vector, splat};
use crate::vectorize;

/// The rows in a table: enough to repay the sums across lanes.
const ROWS: usize = 256;
/// The side of a tile of inner products, which is held in registers.
pub(super) const TILE: usize = 4;

/// Up to [`TILE`] left terms against the first `reach` right terms, a multiple of [`TILE`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    /// Each left term, and whether it is weighted by `y` too.
    pub lefts: Vec<(usize, bool)>,
    pub reach: usize,
}

/// Its sums are those of each left term of each step in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stairs {
    pub(super) halves: [Tree; 2],
    pub(super) steps: Vec<Step>,
}

/// Adds the inner products of `M` columns with all of `rights` to `M` runs of `sums`.
#[inline(always)]
fn sweep<S: Simd, const M: usize>(simd: S, lefts: &[f64], rights: &[f64], sums: &mut [f64]) {
    let (lanes, reach) = (Vector::<f64, S>::LEN, rights.len() / ROWS);
    let lefts = &lefts[..M * ROWS];
    for (tile, rights) in rights.chunks_exact(TILE * ROWS).enumerate() {
        let mut totals = [[splat::<f64, S>(simd, 0.0); TILE]; M];
        for vector in 0..ROWS / lanes {
            let at = vector * lanes;
            for j in 0..TILE {
                let right = Vector::<f64, S>::from_slice(simd, &rights[j * ROWS + at..][..lanes]);
                for (i, totals) in totals.iter_mut().enumerate() {
                    let left = Vector::<f64, S>::from_slice(simd, &lefts[i * ROWS + at..][..lanes]);
                    totals[j] = left.mul_add(right, totals[j]);
                }
            }
        }
        for (i, totals) in totals.into_iter().enumerate() {
            for (sum, total) in sums[i * reach + tile * TILE..][..TILE].iter_mut().zip(totals) {
                *sum += total.reduce_sum();
            }
        }
    }
}

impl Stairs {
    pub fn size(&self) -> usize {
        self.steps.iter().map(|step| step.lefts.len() * step.reach).sum()
    }

    /// `strengths` are the weights, and the weights times `y`.
    pub(super) fn add(&self, z: MatRef<f64>, strengths: [&[f64]; 2], sums: &mut [f64]) {
        let mut tables = self.halves.each_ref().map(|tree| Table::new(ROWS, tree.slots() + TILE));
        let mut weighted = Table::new(ROWS, TILE);
        for rows in blocks(0..z.nrows(), ROWS) {
            for (tree, table) in self.halves.iter().zip(&mut tables) {
                tree.fill(z.get(rows.clone(), ..), table);
            }
            let mut rest = &mut *sums;
            vectorize!(simd => for Step { lefts, reach } in &self.steps {
                for (i, &(left, by_y)) in lefts.iter().enumerate() {
                    let (to, padding) = weighted.column_mut(i).split_at_mut(rows.len());
                    let strengths = &strengths[usize::from(by_y)][rows.clone()];
                    for ((to, a), b) in to.iter_mut().zip(tables[0].columns(left, 1)).zip(strengths) {
                        *to = a * b;
                    }
                    padding.fill(0.0);
                }
                let sums = rest.split_off_mut(..lefts.len() * reach).expect("each step has room");
                let (weighted, rights) = (weighted.columns(0, TILE), tables[1].columns(0, *reach));
                match lefts.len() {
                    1 => sweep::<_, 1>(simd, weighted, rights, sums),
                    2 => sweep::<_, 2>(simd, weighted, rights, sums),
                    3 => sweep::<_, 3>(simd, weighted, rights, sums),
                    _ => sweep::<_, TILE>(simd, weighted, rights, sums),
                }
            })
        }
    }
}
