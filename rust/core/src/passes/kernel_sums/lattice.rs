//! Nets on a grid, whose whole Gram matrix follows from one pass.
//!
//! The product of two Gaussians is a narrower Gaussian at their midpoint, times a function of
//! their distance; so one sum on the twice-refined grid gives every entry. The product of two
//! steps is the step at the greater corner; so cumulative counts do.

use faer::{Mat, MatMut};
use serde::{Deserialize, Serialize};

use super::Rows;
use crate::Result;
use crate::dictionary::kernel::{Dictionary, Family, Kernel};
use crate::linalg::{add_product, column};
use crate::runtime::simd::add_scaled;

/// The most cells in the table of a Gram matrix, in all and for each atom.
const MOST_CELLS: f64 = (1 << 23) as f64;
const CELLS_PER_ATOM: f64 = 64.0;
/// How far, in widths, a Gaussian's point may lie from an even grid.
const UNEVEN: f64 = 1e-12;

/// A grid that holds all the points of a net. In its tables the last axis runs fastest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lattice {
    kernel: Kernel,
    /// The rising values along each axis.
    axes: Vec<Vec<f64>>,
    /// The same for the table of the Gram matrix.
    fine: Vec<Vec<f64>>,
}

/// A Gram matrix as a table over the grid.
pub struct Table {
    sums: Vec<f64>,
    /// For each axis, each atom's share of its place in `sums`. Gaussians have the shares added.
    places: Vec<Vec<u32>>,
    /// For Gaussians, the factor for each difference of places, counted from the table's middle.
    decay: Option<Vec<f64>>,
}

fn cells(axes: &[Vec<f64>]) -> usize {
    axes.iter().map(Vec::len).product()
}

/// `count` evenly spaced values between the ends of `axis`.
fn even(axis: &[f64], count: usize) -> Vec<f64> {
    let step = (axis[axis.len() - 1] - axis[0]) / (count - 1).max(1) as f64;
    (0..count).map(|i| axis[0] + step * i as f64).collect()
}

/// For each row, a column of the separable Gaussian's values on the grid of these axes.
fn tensor(axes: &[Vec<f64>], first: usize, scales: &[f64], rows: &Rows) -> Result<Mat<f64>> {
    let mut all = Mat::ones(1, rows.count());
    for (k, axis) in (first..).zip(axes) {
        let atoms = Dictionary::new(Kernel::new(Family::Gaussian, vec![scales[k]]), column(axis));
        let mut next = Mat::zeros(all.nrows() * axis.len(), rows.count());
        atoms.each_row(rows.z.get(.., k..k + 1), |i, values| {
            let runs = next.col_as_slice_mut(i).chunks_exact_mut(axis.len());
            runs.zip(all.col_as_slice(i))
                .for_each(|(run, &factor)| add_scaled(run, factor, values));
        })?;
        all = next;
    }
    Ok(all)
}

/// Adds the sum of `pulls` times the Gaussian at each point of a grid.
fn add_gaussians(
    axes: &[Vec<f64>],
    scales: &[f64],
    (rows, pulls): (&Rows, &[f64]),
    sums: &mut [f64],
) -> Result<()> {
    if let [axis] = axes {
        let atoms = Dictionary::new(Kernel::new(Family::Gaussian, scales.to_vec()), column(axis));
        return atoms.each_row(rows.z.as_ref(), |i, values| add_scaled(sums, pulls[i], values));
    }
    let half = axes.len() / 2;
    let mut slow = tensor(&axes[..half], 0, scales, rows)?;
    let fast = tensor(&axes[half..], half, scales, rows)?;
    for (i, pull) in pulls.iter().enumerate() {
        slow.col_as_slice_mut(i).iter_mut().for_each(|value| *value *= pull);
    }
    let sums = MatMut::from_column_major_slice_mut(sums, fast.nrows(), slow.nrows());
    add_product(sums, 1.0, fast.as_ref(), slow.transpose());
    Ok(())
}

/// Replaces each cell by the sum over the cells at or beyond it on every axis.
fn accumulate(axes: &[Vec<f64>], table: &mut [f64]) {
    let mut stride = 1;
    for axis in axes.iter().rev() {
        for slab in table.chunks_exact_mut(stride * axis.len()) {
            (0..slab.len() - stride).rev().for_each(|at| slab[at] += slab[at + stride]);
        }
        stride *= axis.len();
    }
}

impl Lattice {
    /// The grid under these atoms, if they have one that is worth using.
    pub fn find(atoms: &Dictionary) -> Option<Self> {
        let kernel = atoms.kernel().clone();
        let (mut axes, mut fine, mut size) = (Vec::new(), Vec::new(), 1.0);
        for (values, scale) in atoms.points().col_iter().zip(&kernel.scales) {
            let mut axis: Vec<f64> = values.iter().copied().collect();
            axis.sort_unstable_by(f64::total_cmp);
            axis.dedup();
            let near = |(a, b): (&f64, f64)| (a - b).abs() * scale <= UNEVEN;
            let refined = match kernel.family {
                Family::Heaviside => axis.clone(),
                Family::Gaussian if axis.iter().zip(even(&axis, axis.len())).all(near) => {
                    even(&axis, 2 * axis.len() - 1)
                }
                _ => return None,
            };
            size *= refined.len() as f64;
            axes.push(axis);
            fine.push(refined);
        }
        let worth = size <= MOST_CELLS.min(CELLS_PER_ATOM * atoms.size() as f64);
        worth.then_some(Self { kernel, axes, fine })
    }

    pub(super) fn size(&self) -> usize {
        cells(&self.axes) + cells(&self.fine)
    }

    /// The cost of a row, in products. It also bounds the values that a block holds.
    pub(super) fn work(&self) -> usize {
        let steps = self.kernel.family == Family::Heaviside;
        if steps { 1 } else { self.size() + 256 * cells(&self.fine[self.fine.len() / 2..]) }
    }

    pub(super) fn add(&self, rows: &Rows, sums: &mut [f64]) -> Result<()> {
        let (correlations, gram) = sums.split_at_mut(cells(&self.axes));
        let pulls: Vec<f64> = rows.y.iter().zip(&rows.weights).map(|(y, w)| y * w).collect();
        if self.kernel.family == Family::Gaussian {
            add_gaussians(&self.axes, &self.kernel.scales, (rows, &pulls), correlations)?;
            let squared = self.kernel.narrowed(std::f64::consts::SQRT_2);
            return add_gaussians(&self.fine, &squared.scales, (rows, &rows.weights), gram);
        }
        for (i, pull) in pulls.into_iter().enumerate() {
            let cell = self.axes.iter().enumerate().try_fold(0, |cell, (k, axis)| {
                let passed = axis.partition_point(|&u| u <= rows.z[(i, k)]);
                Some(cell * axis.len() + passed.checked_sub(1)?)
            });
            if let Some(cell) = cell {
                correlations[cell] += pull;
                gram[cell] += rows.weights[i];
            }
        }
        Ok(())
    }

    /// For each axis, each atom's share of its place in a table over `grid`.
    fn places(&self, atoms: &Dictionary, grid: &[Vec<f64>]) -> Vec<Vec<u32>> {
        let along = |k: usize| {
            let (axis, stride) = (&self.axes[k], cells(&grid[k + 1..]));
            let place = |u: &f64| (axis.partition_point(|other| other < u) * stride) as u32;
            atoms.points().col(k).iter().map(place).collect()
        };
        (0..grid.len()).map(along).collect()
    }

    /// From the sums over all rows, the atoms' correlations with the target and their Gram matrix.
    pub fn unpack(&self, atoms: &Dictionary, mut sums: Vec<f64>) -> (Vec<f64>, Table) {
        let mut gram = sums.split_off(cells(&self.axes));
        let added = |places: &[Vec<u32>]| -> Vec<u32> {
            (0..atoms.size()).map(|j| places.iter().map(|axis| axis[j]).sum()).collect()
        };
        let (mut places, mut decay) = (self.places(atoms, &self.fine), None);
        if self.kernel.family == Family::Heaviside {
            accumulate(&self.axes, &mut sums);
            accumulate(&self.axes, &mut gram);
        } else {
            places = vec![added(&places)];
            // A fine point's distance from the middle is half that between the two atoms.
            let factors =
                self.fine.iter().zip(&self.kernel.scales).fold(vec![1.0], |all, (axis, scale)| {
                    let fall =
                        |u: &f64| (-((u - axis[axis.len() / 2]) * scale).powi(2)).max(-200.0).exp();
                    let falls: Vec<f64> = axis.iter().map(fall).collect();
                    all.iter()
                        .flat_map(|factor| falls.iter().map(move |fall| factor * fall))
                        .collect()
                });
            decay = Some(factors);
        }
        let own = added(&self.places(atoms, &self.axes));
        (own.into_iter().map(|at| sums[at as usize]).collect(), Table { sums: gram, places, decay })
    }
}

impl Table {
    /// Writes one atom's column of the Gram matrix.
    pub fn column(&self, atom: usize, out: &mut [f64]) {
        if let Some(decay) = &self.decay {
            let own = self.places[0][atom] as usize;
            let (sums, decay) = (&self.sums[own..], &decay[decay.len() / 2 - own..]);
            let pairs = out.iter_mut().zip(&self.places[0]);
            return pairs.for_each(|(out, &at)| *out = sums[at as usize] * decay[at as usize]);
        }
        let mut corners = vec![0; out.len()];
        for axis in &self.places {
            let own = axis[atom];
            crate::vectorize!(_ => for (corner, &at) in corners.iter_mut().zip(axis) {
                *corner += at.max(own);
            });
        }
        out.iter_mut().zip(corners).for_each(|(out, corner)| *out = self.sums[corner as usize]);
    }
}
