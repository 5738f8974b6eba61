//! Sums of fixed kernels over the rows.

mod inputs;
mod lattice;

use std::ops::Range;

use faer::{Mat, MatMut};
use serde::{Deserialize, Serialize};

pub use inputs::{KernelInputs, Rows};
pub use lattice::{Lattice, Table};

use super::Additive;
use crate::Result;
use crate::dictionary::kernel::Dictionary;
use crate::linalg::{add_product, apply, column};
use crate::runtime::blocks;
use crate::runtime::simd::{add_scaled, dot};
use crate::table::Block;

/// The most rows in a block, and the atoms whose values on them fit in the second-level cache.
const BLOCK_ROWS: usize = 256;
const TILE_ATOMS: usize = 256;
/// The most sums times rows in a block: a few hundredths of a second of work.
const BLOCK_WORK: usize = 1 << 28;

/// With weights `w`, the inputs' target `y` and atoms `g`, each job sums the following, and last
/// `w y^2`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// `w h g` for each chosen atom `h`, and then `w y g`. The atoms `g` come in tiles.
    Columns { tiles: Vec<Dictionary>, chosen: Dictionary },
    /// What [`Lattice::unpack`] reads.
    Lattice(Lattice),
    /// `w y d`, for the design `d` of the atoms and then the trend's basis. Here `y` is the
    /// residual of `d . vector` against the target, or against zero.
    Residual { atoms: Dictionary, vector: Vec<f64>, against_target: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelSums {
    pub inputs: KernelInputs,
    pub job: Job,
}

impl Job {
    /// [`Self::Columns`] for some of a net's atoms.
    pub fn columns(atoms: &Dictionary, chosen: &[usize]) -> Self {
        let tile = |range: Range<usize>| atoms.select(&range.collect::<Vec<_>>());
        let tiles = blocks(0..atoms.size(), TILE_ATOMS).map(tile).collect();
        Self::Columns { tiles, chosen: atoms.select(chosen) }
    }
}

fn add_columns(
    tiles: &[Dictionary],
    chosen: &Dictionary,
    rows: &Rows,
    sums: &mut [f64],
) -> Result<()> {
    let mut right = Mat::zeros(chosen.size() + 1, rows.count());
    chosen.each_row(rows.z.as_ref(), |i, values| {
        add_scaled(right.col_as_slice_mut(i), rows.weights[i], values);
        right[(values.len(), i)] = rows.weights[i] * rows.y[i];
    })?;
    let size = sums.len() / right.nrows();
    let mut sums = MatMut::from_column_major_slice_mut(sums, size, right.nrows());
    let mut design = Mat::zeros(size.min(TILE_ATOMS), rows.count());
    for (tile, range) in tiles.iter().zip(blocks(0..size, TILE_ATOMS)) {
        tile.fill(rows.z.as_ref(), design.as_mut())?;
        let design = design.get(..range.len(), ..);
        add_product(sums.as_mut().get_mut(range, ..), 1.0, design, right.transpose());
    }
    Ok(())
}

/// Leaves the residuals in `rows.y`.
fn add_residual(
    atoms: &Dictionary,
    vector: &[f64],
    rows: &mut Rows,
    sums: &mut [f64],
) -> Result<()> {
    let (by_atom, by_basis) = sums.split_at_mut(atoms.size());
    add_scaled(&mut rows.y, -1.0, &apply(rows.basis.as_ref(), &vector[atoms.size()..]));
    let mut pulls = vec![0.0; rows.count()];
    atoms.each_row(rows.z.as_ref(), |i, values| {
        rows.y[i] -= dot(values, vector);
        pulls[i] = rows.weights[i] * rows.y[i];
        add_scaled(by_atom, pulls[i], values);
    })?;
    add_product(crate::linalg::column_mut(by_basis), 1.0, rows.basis.transpose(), column(&pulls));
    Ok(())
}

impl Additive for KernelSums {
    fn size(&self) -> usize {
        1 + match &self.job {
            Job::Columns { tiles, chosen } => {
                tiles.iter().map(Dictionary::size).sum::<usize>() * (chosen.size() + 1)
            }
            Job::Lattice(lattice) => lattice.size(),
            Job::Residual { vector, .. } => vector.len(),
        }
    }

    fn add(&self, block: &Block, folds: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let mut rows = self.inputs.read(block.x.as_ref(), &block.y, &block.weights, folds);
        let (square, sums) = sums.split_last_mut().expect("the size is at least one");
        match &self.job {
            Job::Columns { tiles, chosen } => add_columns(tiles, chosen, &rows, sums)?,
            Job::Lattice(lattice) => lattice.add(&rows, sums)?,
            Job::Residual { atoms, vector, against_target } => {
                if !against_target {
                    rows.y.fill(0.0);
                }
                add_residual(atoms, vector, &mut rows, sums)?;
            }
        }
        *square += rows.y.iter().zip(&rows.weights).map(|(y, w)| w * y * y).sum::<f64>();
        Ok(())
    }

    fn grain(&self) -> (usize, usize) {
        let work = match &self.job {
            // Evaluating an atom costs about as much as 32 products.
            Job::Columns { tiles, .. } => self.size() + 32 * TILE_ATOMS * tiles.len(),
            Job::Lattice(lattice) => lattice.work(),
            Job::Residual { .. } => 32 * self.size(),
        };
        let block = (BLOCK_WORK / work).clamp(1, BLOCK_ROWS);
        (block, 16 * BLOCK_ROWS)
    }

    fn needs_folds(&self) -> bool {
        self.inputs.needs_folds()
    }
}
