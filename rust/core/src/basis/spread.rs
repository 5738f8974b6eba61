//! The non-uniform FFT in one or two variables (Dutt and Rokhlin, 1993).
//!
//! Rows are spread onto, or read from, a grid of twice as many cells as functions, through a
//! Kaiser-Bessel window whose transform is then divided out. The error is about 1e-11. Each tap
//! of the window is a polynomial in the row's offset (Barnett, Magland and af Klinteberg, 2019),
//! so vectors run along the taps. Grids overhang both ends, and the transforms fold them back.

use std::f64::consts::PI;
use std::sync::LazyLock;

use faer::{Mat, MatRef};
use fearless_simd::f64x8;
use serde::{Deserialize, Serialize};

use super::fourier::{Line, fast_length};
use super::{Axis, Family, Plane, Term};
use crate::runtime::Context;
use crate::runtime::simd::{Simd, SimdBase, SimdFloat};
use crate::{Result, vectorize};

const TAPS: usize = 12;
const HALF: f64 = TAPS as f64 / 2.0;
const SHARPNESS: f64 = 2.33 * TAPS as f64;
/// The coefficients in each tap's polynomial.
const POWERS: usize = 13;
/// Points beyond the cells: room for two whole vectors of taps from the last place.
const OVERHANG: usize = 20;

/// The window at `cells` from its centre.
fn window(cells: f64) -> f64 {
    let quarter = SHARPNESS * SHARPNESS * (1.0 - (cells / HALF).powi(2)) / 4.0;
    (1..70).rev().fold(1.0, |sum, k| 1.0 + sum * quarter / f64::from(k * k)) / SHARPNESS.exp()
}

/// The window's Fourier transform at an angle per cell.
fn window_transform(angle: f64) -> f64 {
    let root = (SHARPNESS * SHARPNESS - (HALF * angle).powi(2)).sqrt();
    HALF * (root - SHARPNESS).exp() / root
}

/// Each tap as a polynomial in an offset in [-1, 1], by Chebyshev interpolation; highest power
/// first, with zeros after the last tap.
static POLYNOMIALS: LazyLock<[[f64; 16]; POWERS]> = LazyLock::new(|| {
    let nodes: [f64; POWERS] =
        std::array::from_fn(|i| (PI * (i as f64 + 0.5) / POWERS as f64).cos());
    let mut table = [[0.0; 16]; POWERS];
    for tap in 0..TAPS {
        // Newton's divided differences, then their expansion in powers.
        let mut c = nodes.map(|offset| window(tap as f64 + 0.5 - HALF - 0.5 * offset));
        for k in 1..POWERS {
            (k..POWERS).rev().for_each(|i| c[i] = (c[i] - c[i - 1]) / (nodes[i] - nodes[i - k]));
        }
        for k in (0..POWERS - 1).rev() {
            (k..POWERS - 1).for_each(|i| c[i] -= nodes[k] * c[i + 1]);
        }
        table.iter_mut().rev().zip(c).for_each(|(row, c)| row[tap] = c);
    }
    table
});

/// The taps at an offset, or with `SLOPE` their derivatives per cell.
#[inline(always)]
fn taps<S: Simd, const SLOPE: bool>(
    simd: S,
    table: &[[f64; 16]; POWERS],
    offset: f64,
) -> [f64x8<S>; 2] {
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (i, row) in table[..POWERS - usize::from(SLOPE)].iter().enumerate() {
        for (half, sum) in sums.iter_mut().enumerate() {
            let row = f64x8::from_slice(simd, &row[8 * half..][..8]);
            let row = if SLOPE { row * (2 * (POWERS - 1 - i)) as f64 } else { row };
            *sum = sum.mul_add(f64x8::splat(simd, offset), row);
        }
    }
    sums
}

#[inline(always)]
fn flatten<S: Simd>(taps: [f64x8<S>; 2]) -> [f64; 16] {
    let mut flat = [0.0; 16];
    taps[0].store_slice(&mut flat[..8]);
    taps[1].store_slice(&mut flat[8..]);
    flat
}

/// The fine grid for a rectangle of functions. Its values are stored with the first axis fastest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grid {
    /// Each axis's feature, its functions, and their number. A second axis of one function is no
    /// axis.
    axes: [(usize, Axis, usize); 2],
    cells: [usize; 2],
}

impl Grid {
    /// The grid for orders up to `tops`, if at most two axes have any and neither is Legendre.
    pub fn new(axes: &[Axis], tops: &[u32]) -> Option<Self> {
        let mut used = (0..axes.len()).filter(|&k| tops[k] > 0);
        let side = |k: usize| (k, axes[k], tops[k] as usize + 1);
        let first = side(used.next()?);
        let axes = [first, used.next().map_or((first.0, first.1, 1), side)];
        let fourier = axes.iter().all(|axis| axis.1.family != Family::Legendre);
        (fourier && used.next().is_none()).then(|| Self::of(axes))
    }

    fn of(axes: [(usize, Axis, usize); 2]) -> Self {
        Self { axes, cells: axes.map(|(.., n)| if n == 1 { 1 } else { fast_length(2 * n.max(8)) }) }
    }

    /// The grid for all products of two of this grid's functions.
    pub fn doubled(&self) -> Self {
        Self::of(self.axes.map(|(feature, axis, orders)| {
            let degree = axis.family.degree(orders as u32 - 1);
            (feature, axis, axis.family.last_order(2 * degree) as usize + 1)
        }))
    }

    /// Each axis's family and number of functions.
    pub fn functions(&self) -> [(Family, usize); 2] {
        self.axes.map(|(_, axis, orders)| (axis.family, orders))
    }

    /// The number of functions along each axis.
    pub fn shape(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.2)
    }

    /// The feature that each axis reads.
    pub fn features(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.0)
    }

    /// Where a term lies in the rectangle, with the first axis fastest.
    pub fn position(&self, term: &[(u32, u32)]) -> usize {
        let stride = |axis: u32| if axis as usize == self.axes[0].0 { 1 } else { self.axes[0].2 };
        term.iter().map(|&(axis, order)| order as usize * stride(axis)).sum()
    }

    /// Every term of the rectangle, in that order.
    pub fn terms(&self) -> Vec<Term> {
        let ([along, across], [height, width]) = (self.features(), self.shape());
        let term = |at: usize| {
            let factors = [(along, at % height), (across, at / height)].into_iter();
            factors
                .filter(|factor| factor.1 > 0)
                .map(|(k, order)| (k as u32, order as u32))
                .collect()
        };
        (0..height * width).map(term).collect()
    }

    pub fn points(&self) -> [usize; 2] {
        self.cells.map(|cells| if cells == 1 { 1 } else { cells + OVERHANG })
    }

    /// The transform between the functions and the points, with the window divided out.
    pub fn plane(&self) -> Plane {
        Plane([0, 1].map(|k| {
            let points = -(HALF as isize)..self.points()[k] as isize - HALF as isize;
            Line::new(self.functions()[k], self.cells[k], points, |angle| {
                1.0 / window_transform(angle)
            })
        }))
    }

    /// A value's first point along axis `k`, its offset, and the cells per unit of the value.
    #[inline(always)]
    fn locate(&self, k: usize, z: f64) -> (usize, f64, f64) {
        let (axis, cells) = (&self.axes[k].1, self.cells[k] as f64);
        let (t, rate) = (axis.place(z), 0.5 * cells / axis.radius());
        let (place, rate) = if axis.family == Family::Trig {
            ((t - t.floor()) * cells, rate)
        } else {
            let t = t - 2.0 * (0.5 * t).round_ties_even();
            (t.abs() * cells - 0.5, rate.copysign(t))
        };
        let cell = place.floor();
        ((cell as i32 + 1) as usize, 2.0 * (place - cell) - 1.0, rate)
    }

    /// Spreads two strengths for each row of `z` onto `pairs`, which has two values a point.
    pub fn spread(&self, z: &Mat<f64>, strengths: [&[f64]; 2], pairs: &mut [f64]) {
        let (table, stride, flat) = (&*POLYNOMIALS, 2 * self.points()[0], self.cells[1] == 1);
        let [along, across] = self.features().map(|feature| z.col_as_slice(feature));
        vectorize!(simd => for i in 0..z.nrows() {
            let (first, offset, _) = self.locate(0, along[i]);
            let [low, high] = taps::<_, false>(simd, table, offset);
            let (a, b) = (strengths[0][i], strengths[1][i]);
            let (head, middle) = (low * a).interleave(low * b);
            let line = [head, middle, (high * a).zip_low(high * b)];
            let (top, factors, count) = if flat {
                (0, [1.0; 16], 1)
            } else {
                let (top, offset, _) = self.locate(1, across[i]);
                (top, flatten(taps::<_, false>(simd, table, offset)), TAPS)
            };
            for (j, &factor) in factors[..count].iter().enumerate() {
                let run = &mut pairs[(top + j) * stride + 2 * first..][..2 * TAPS];
                for (run, taps) in run.chunks_exact_mut(8).zip(line) {
                    let before = f64x8::from_slice(simd, run);
                    taps.mul_add(f64x8::splat(simd, factor), before).store_slice(run);
                }
            }
        })
    }

    /// Each function's sums against the two strengths that were spread onto `pairs`.
    pub fn sums(&self, context: &Context, pairs: &[f64]) -> Result<[Mat<f64>; 2]> {
        let ([height, width], plane) = (self.points(), self.plane());
        let half = MatRef::from_column_major_slice(pairs, 2 * height, width);
        let half = plane.0[1].apply(context, false, half)?;
        let part = |which: usize| {
            let own = Mat::from_fn(half.nrows(), height, |j, i| half[(j, 2 * i + which)]);
            plane.0[0].apply(context, false, own.as_ref())
        };
        Ok([part(0)?, part(1)?])
    }
}

/// A series laid on its fine grid, to be read at any row.
#[derive(Clone, Debug)]
pub struct Surface {
    grid: Grid,
    values: Mat<f64>,
}

impl Surface {
    /// `coefficients` fill the grid's rectangle.
    pub fn new(context: &Context, grid: Grid, coefficients: &[f64]) -> Result<Self> {
        let [height, width] = grid.shape();
        let coefficients = MatRef::from_column_major_slice(coefficients, height, width);
        Ok(Self { values: grid.plane().synthesise(context, coefficients)?, grid })
    }

    /// Adds the value at each row to `out`, or the derivative along the axis whose flag is set.
    fn add<const ALONG: bool, const ACROSS: bool>(&self, z: &Mat<f64>, out: &mut [f64]) {
        let (grid, table) = (&self.grid, &*POLYNOMIALS);
        let [along, across] = grid.features().map(|feature| z.col_as_slice(feature));
        vectorize!(simd => for (i, out) in out.iter_mut().enumerate() {
            let (first, offset, rate) = grid.locate(0, along[i]);
            let line = taps::<_, ALONG>(simd, table, offset);
            let mut scale = if ALONG { rate } else { 1.0 };
            let (top, factors, count) = if grid.cells[1] == 1 {
                (0, [1.0; 16], 1)
            } else {
                let (top, offset, rate) = grid.locate(1, across[i]);
                scale *= if ACROSS { rate } else { 1.0 };
                (top, flatten(taps::<_, ACROSS>(simd, table, offset)), TAPS)
            };
            let mut sums = [f64x8::splat(simd, 0.0); 2];
            for (j, &factor) in factors[..count].iter().enumerate() {
                let run = &self.values.col_as_slice(top + j)[first..][..16];
                for (sum, run) in sums.iter_mut().zip(run.chunks_exact(8)) {
                    *sum = f64x8::from_slice(simd, run).mul_add(f64x8::splat(simd, factor), *sum);
                }
            }
            *out += scale * sums[0].mul_add(line[0], sums[1] * line[1]).reduce_sum();
        })
    }

    pub fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) {
        self.add::<false, false>(z, values);
    }

    pub fn add_gradient(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) {
        let [along, across] = self.grid.features();
        self.add::<true, false>(z, gradient.col_as_slice_mut(along));
        if self.grid.cells[1] > 1 {
            self.add::<false, true>(z, gradient.col_as_slice_mut(across));
        }
    }
}
