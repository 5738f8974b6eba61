//! Sums of fixed kernels over the rows.

mod frame;
mod lattice;

use faer::{Mat, MatMut};
use serde::{Deserialize, Serialize};

pub use frame::{Frame, Rows};
pub use lattice::{Lattice, Table};

use super::Additive;
use crate::Result;
use crate::dictionary::kernel::Dictionary;
use crate::linalg::{add_product, apply, column};
use crate::runtime::simd::{add_scaled, dot};
use crate::table::{Block, pick};

/// The most values of a design that a block holds.
const DESIGN_VALUES: usize = 1 << 19;

/// With weights `w`, the frame's target `y` and atoms `g`, each job sums the following, and last
/// `w y^2`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// `w g[i] g` for each chosen `i`, and then `w y g`.
    Columns { atoms: Dictionary, chosen: Vec<usize> },
    /// What [`Lattice::unpack`] reads.
    Lattice(Lattice),
    /// `w y d`, for the design `d` of the atoms and then the trend's basis. Here `y` is the
    /// residual of `d . vector` against the target, or against zero.
    Residual { atoms: Dictionary, vector: Vec<f64>, against_target: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelSums {
    pub frame: Frame,
    pub job: Job,
}

fn add_columns(atoms: &Dictionary, chosen: &[usize], rows: &Rows, sums: &mut [f64]) -> Result<()> {
    if chosen.is_empty() {
        let add = |i: usize, values: &[f64]| add_scaled(sums, rows.weights[i] * rows.y[i], values);
        return atoms.each_row(rows.z.as_ref(), add);
    }
    let mut design = Mat::zeros(atoms.size(), rows.count());
    let mut right = Mat::zeros(chosen.len() + 1, rows.count());
    atoms.each_row(rows.z.as_ref(), |i, values| {
        design.col_as_slice_mut(i).copy_from_slice(values);
        let mut factors = pick(values, chosen);
        factors.push(rows.y[i]);
        add_scaled(right.col_as_slice_mut(i), rows.weights[i], &factors);
    })?;
    let sums = MatMut::from_column_major_slice_mut(sums, atoms.size(), right.nrows());
    add_product(sums, 1.0, design.as_ref(), right.transpose());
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
            Job::Columns { atoms, chosen } => atoms.size() * (chosen.len() + 1),
            Job::Lattice(lattice) => lattice.size(),
            Job::Residual { vector, .. } => vector.len(),
        }
    }

    fn add(&self, block: &Block, folds: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let mut rows = self.frame.read(block.x.as_ref(), &block.y, &block.weights, folds);
        let (square, sums) = sums.split_last_mut().expect("the size is at least one");
        match &self.job {
            Job::Columns { atoms, chosen } => add_columns(atoms, chosen, &rows, sums)?,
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
        let held = match &self.job {
            Job::Columns { atoms, .. } => atoms.size(),
            Job::Lattice(lattice) => lattice.held(),
            Job::Residual { .. } => 1,
        };
        let block = (DESIGN_VALUES / held.max(1)).clamp(1, 512);
        (block, (8 * block).max(4096.min(64 * block)))
    }

    fn needs_folds(&self) -> bool {
        self.frame.needs_folds()
    }
}
