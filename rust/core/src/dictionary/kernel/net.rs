//! Finite sets of points u, a row each, that stand in for a kernel's whole box.

use std::collections::HashSet;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::table::pick_rows;
use crate::{Result, ensure};

const MOST_ATOMS: usize = 1 << 22;
/// The most coordinates in all the points of a net.
const MOST_VALUES: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// The midpoints of `n` equal cells along each axis.
    Grid,
    /// The `2^l - 1` inner multiples of `2^-l` along each axis: each net holds the smaller ones.
    Dyadic,
    /// The start of the box, and the rows' quantiles `i / n`, along each axis.
    Quantile,
    /// Richtmyer's sequence: the fractional parts of `1/2 + i sqrt(p)`, with a prime for each axis.
    LowDiscrepancy,
    /// The first distinct rows.
    Rows,
}

/// Refuses a net that is too large to hold.
pub fn check_size(atoms: f64, dimension: usize, remedy: &str) -> Result<()> {
    let limit = MOST_ATOMS.min(MOST_VALUES / dimension.max(1));
    let size = if atoms < 1e15 { format!("{atoms:.0}") } else { format!("{atoms:.1e}") };
    ensure!(
        atoms <= limit as f64,
        "a net of {size} atoms is too large to hold (the limit is {limit}); {remedy}"
    );
    Ok(())
}

/// The first `count` distinct rows of `z`, or all of them.
pub fn distinct_rows(z: MatRef<f64>, count: usize) -> Mat<f64> {
    let mut seen = HashSet::new();
    let bits = |i: usize| z.row(i).iter().map(|v| (v + 0.0).to_bits()).collect::<Vec<_>>();
    let rows: Vec<usize> = (0..z.nrows()).filter(|&i| seen.insert(bits(i))).take(count).collect();
    pick_rows(z, &rows)
}

/// All combinations of the axes' values; the last axis runs fastest.
fn product(axes: &[Vec<f64>]) -> Mat<f64> {
    let mut run: usize = axes.iter().map(Vec::len).product();
    let mut points = Mat::zeros(run, axes.len());
    for (k, axis) in axes.iter().enumerate() {
        run /= axis.len();
        let runs = points.col_as_slice_mut(k).chunks_mut(run);
        runs.zip(axis.iter().cycle()).for_each(|(run, &value)| run.fill(value));
    }
    points
}

/// `low`, and the distinct weighted quantiles `i / count` above it.
fn quantiles(low: f64, values: Vec<f64>, weights: &[f64], count: usize) -> Vec<f64> {
    let mut rows: Vec<(f64, f64)> = values.into_iter().zip(weights.iter().copied()).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let cell = rows.iter().map(|row| row.1).sum::<f64>() / count as f64;
    let (mut knots, mut next, mut below) = (vec![low], 1, 0.0);
    for (value, weight) in rows {
        below += weight;
        while next < count && below > next as f64 * cell * (1.0 + 1e-9) {
            next += 1;
            if value > knots[knots.len() - 1] {
                knots.push(value);
            }
        }
    }
    knots
}

/// The greatest `n` with `n^dimension <= atoms`.
fn per_axis(atoms: usize, dimension: usize) -> usize {
    ((atoms as f64).powf(1.0 / dimension as f64) * (1.0 + 1e-12)).max(1.0) as usize
}

impl Layout {
    /// Whether the points come from the data.
    pub fn needs_rows(self) -> bool {
        matches!(self, Self::Quantile | Self::Rows)
    }

    /// The largest size, up to `atoms`, that nets of this layout come in.
    pub fn size(self, atoms: usize, dimension: usize) -> usize {
        let side = per_axis(atoms, dimension);
        match self {
            Self::Grid | Self::Quantile => side.pow(dimension as u32),
            Self::Dyadic => ((1usize << (side + 1).ilog2()) - 1).pow(dimension as u32),
            Self::LowDiscrepancy | Self::Rows => atoms,
        }
    }

    /// The net of at most `atoms` points in a box. Only some layouts read the weighted rows `z`.
    pub fn points(
        self,
        atoms: usize,
        bounds: &[(f64, f64)],
        (z, weights): (MatRef<f64>, &[f64]),
    ) -> Mat<f64> {
        let side = per_axis(self.size(atoms, bounds.len()), bounds.len());
        let place = |k: usize, share: f64| bounds[k].0 * (1.0 - share) + bounds[k].1 * share;
        let grid = |axis: &dyn Fn(usize) -> Vec<f64>| {
            product(&(0..bounds.len()).map(axis).collect::<Vec<_>>())
        };
        let even = |first: f64, cells: usize| {
            grid(&|k| (0..side).map(|i| place(k, (first + i as f64) / cells as f64)).collect())
        };
        match self {
            Self::Grid => even(0.5, side),
            Self::Dyadic => even(1.0, side + 1),
            Self::Quantile => {
                grid(&|k| quantiles(bounds[k].0, z.col(k).iter().copied().collect(), weights, side))
            }
            Self::LowDiscrepancy => {
                let primes = (2u32..).filter(|n| (2..=n.isqrt()).all(|factor| n % factor != 0));
                let steps: Vec<f64> =
                    primes.take(bounds.len()).map(|p| f64::from(p).sqrt().fract()).collect();
                Mat::from_fn(atoms, bounds.len(), |i, k| {
                    place(k, (0.5 + i as f64 * steps[k]).fract())
                })
            }
            Self::Rows => distinct_rows(z, atoms),
        }
    }
}
