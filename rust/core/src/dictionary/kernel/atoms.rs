//! A kernel on a net, evaluated one row at a time.
//!
//! Vectors run along the atoms, so no bit of a row's values depends on the other rows.

use std::sync::OnceLock;

use faer::{Mat, MatMut, MatRef};
use serde::{Deserialize, Serialize};

use super::profile::{TILE, line};
use super::{Family, Kernel, UserKernel};
use crate::runtime::{Context, blocks};
use crate::{Error, Result, ensure};

/// The most values that one call of a user's kernel returns, unless one row has more.
const USER_VALUES: usize = 1 << 19;
/// Scaled coordinates stop here, so that their squares and products stay finite.
const FAR: f64 = 1e150;

/// The atoms K(., u) for each point u of a net.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dictionary {
    kernel: Kernel,
    /// The coordinates of each point.
    dimension: usize,
    /// Point after point.
    points: Vec<f64>,
    #[serde(skip)]
    tiles: OnceLock<Mat<f64>>,
}

impl Dictionary {
    /// `points` has a row for each atom.
    pub fn new(kernel: Kernel, points: MatRef<f64>) -> Self {
        let dimension = points.ncols();
        let points = points.row_iter().flat_map(|point| point.iter().copied()).collect();
        Self { kernel, dimension, points, tiles: OnceLock::new() }
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Where a user's kernel is attached.
    pub fn user_mut(&mut self) -> &mut Option<std::sync::Arc<dyn UserKernel>> {
        &mut self.kernel.user
    }

    pub fn size(&self) -> usize {
        self.points.len() / self.dimension
    }

    /// A row for each atom.
    pub fn points(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.points, self.size(), self.dimension)
    }

    /// Some of the atoms.
    pub fn select(&self, atoms: &[usize]) -> Self {
        Self::new(self.kernel.clone(), crate::table::pick_rows(self.points(), atoms).as_ref())
    }

    /// Coordinate `k` of a row, or of a radial kernel's point, as the profile reads it. Distances
    /// are measured from the first point, so that a large offset costs no digits.
    fn scaled(&self, k: usize, value: f64) -> f64 {
        let family = self.kernel.family;
        let origin = if family.is_radial() { self.points[k] } else { 0.0 };
        let reach = if family.has_width() { FAR } else { f64::INFINITY };
        ((value - origin) * self.kernel.scales[k]).clamp(-reach, reach)
    }

    fn tiles(&self) -> &[f64] {
        let build = || {
            let (points, radial) = (self.points(), self.kernel.family.is_radial());
            let mut tiles = Mat::zeros(self.size().next_multiple_of(TILE) * self.dimension, 1);
            for (j, point) in points.row_iter().enumerate() {
                for (k, &u) in point.iter().enumerate() {
                    let at = (j / TILE * self.dimension + k) * TILE + j % TILE;
                    tiles[(at, 0)] = if radial { self.scaled(k, u) } else { u };
                }
            }
            tiles
        };
        self.tiles.get_or_init(build).col_as_slice(0)
    }

    fn sweep<const SLOPE: bool>(&self, z: MatRef<f64>, mut visit: impl FnMut(usize, &[f64])) {
        if self.points.is_empty() {
            return (0..z.nrows()).for_each(|i| visit(i, &[]));
        }
        let (tiles, size) = (self.tiles(), self.size());
        let mut out = Mat::zeros(size.next_multiple_of(TILE), 1);
        // A ridge's first coordinate, its offset, meets a constant one.
        let mut x = vec![1.0; self.dimension];
        for i in 0..z.nrows() {
            for (k, x) in x[self.dimension - z.ncols()..].iter_mut().enumerate() {
                *x = self.scaled(k, z[(i, k)]);
            }
            line::<SLOPE>(self.kernel.family, &x, tiles, out.col_as_slice_mut(0));
            visit(i, &out.col_as_slice(0)[..size]);
        }
    }

    fn user(&self) -> Result<&dyn UserKernel> {
        let advice = "this model uses a Python kernel, which is not stored with it, so the kernel \
                      must be passed: sievefit.load(path, kernel=...)";
        self.kernel.user.as_deref().ok_or_else(|| Error::Invalid(advice.into()))
    }

    /// Hands `visit` the number of each row of `z` and the atoms' values there.
    pub fn each_row(&self, z: MatRef<f64>, mut visit: impl FnMut(usize, &[f64])) -> Result<()> {
        if self.kernel.family != Family::Custom || self.points.is_empty() {
            self.sweep::<false>(z, visit);
            return Ok(());
        }
        for rows in blocks(0..z.nrows(), (USER_VALUES / self.size()).max(1)) {
            let values = self.user()?.evaluate(z.get(rows.clone(), ..), self.points())?;
            rows.enumerate().for_each(|(at, i)| visit(i, values.col_as_slice(at)));
        }
        Ok(())
    }

    /// As [`Self::each_row`] for a built-in kernel's derivative in its argument: `r^2` for a
    /// radial kernel, and the sum inside a ridge.
    pub fn each_slope(&self, z: MatRef<f64>, visit: impl FnMut(usize, &[f64])) {
        self.sweep::<true>(z, visit);
    }

    /// Writes the atoms' values at each row of `z` to the top of a column of `out`.
    pub fn fill(&self, z: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        self.each_row(z, |i, values| {
            let column = out.as_mut().col_mut(i).try_as_col_major_mut().expect("stored by columns");
            column.as_slice_mut()[..values.len()].copy_from_slice(values);
        })
    }

    /// As [`Self::fill`], in parallel.
    pub fn fill_all(&self, context: &Context, z: MatRef<f64>, out: MatMut<f64>) -> Result<()> {
        let task =
            |(start, out): (usize, MatMut<f64>)| self.fill(z.subrows(start, out.ncols()), out);
        context.map(crate::linalg::panels(out), task).map(drop)
    }

    /// A row for each atom and a column for each row of `z`.
    pub fn matrix(&self, context: &Context, z: MatRef<f64>) -> Result<Mat<f64>> {
        let mut out = Mat::zeros(self.size(), z.nrows());
        self.fill_all(context, z, out.as_mut())?;
        Ok(out)
    }

    /// Checks atoms that were read from outside.
    pub fn validate(&self, features: usize) -> Result<()> {
        let Kernel { family, scales, .. } = &self.kernel;
        let expected = family.dimension(features).unwrap_or(self.dimension);
        ensure!(
            self.dimension == expected,
            "the kernel's points need {expected} coordinates each, not {}",
            self.dimension
        );
        ensure!(
            expected > 0 && self.points.len().is_multiple_of(expected) && scales.len() == features,
            "the kernel has the wrong number of coordinates or widths"
        );
        ensure!(
            self.points.iter().chain(scales).all(|value| value.is_finite()),
            "the kernel's points and inverse widths must be finite"
        );
        if *family == Family::Custom {
            self.user()?;
        }
        Ok(())
    }
}
