//! Where the training rows were, and what it costs to be far from them.

use faer::{Mat, MatRef};

use super::Occupancy;
use super::quantiles::interpolate;
use crate::encode::Encoder;
use crate::linalg::product;
use crate::{Result, ensure, vectorize};

/// The standard deviation of the function's change over a distance: linear between these points,
/// which start from zero, and flat after the last.
#[derive(Clone, Debug, Default)]
pub struct Variogram {
    pub distances: Vec<f64>,
    pub deviations: Vec<f64>,
}

/// A stretch of one scaled feature that holds no training row.
#[derive(Clone, Copy, Debug)]
pub struct Hole {
    pub feature: usize,
    pub low: f64,
    pub high: f64,
}

/// Clusters of the rows. Distances are between features times `scales`.
#[derive(Clone, Debug, Default)]
pub struct Support {
    pub encoder: Encoder,
    pub scales: Vec<f64>,
    /// One centre after another, already scaled.
    pub centres: Vec<f32>,
    /// Nearly all training rows are this close to a centre.
    pub radius: f64,
    /// Gaps too small for the clusters to show.
    pub gaps: Option<Occupancy>,
    pub holes: Vec<Hole>,
    pub variogram: Variogram,
}

impl Support {
    /// The scaled features of `x`.
    pub fn place(&self, x: MatRef<f64>) -> Mat<f64> {
        let mut z = self.encoder.encode(x, None);
        for (k, scale) in self.scales.iter().enumerate() {
            z.col_as_slice_mut(k).iter_mut().for_each(|z| *z *= scale);
        }
        z
    }

    /// For each row of scaled features, the nearest centre and the distance to it.
    pub fn nearest(&self, z: &Mat<f64>) -> (Vec<u64>, Vec<f64>) {
        let width = z.ncols();
        let count = self.centres.len() / width;
        let centres = Mat::from_fn(width, count, |k, j| f64::from(self.centres[j * width + k]));
        let inner = product(z.as_ref(), centres.as_ref());
        let (mut nearest, mut least) = (vec![0; z.nrows()], vec![f64::INFINITY; z.nrows()]);
        vectorize!(_ => for j in 0..count {
            let square: f64 = centres.col_as_slice(j).iter().map(|c| c * c).sum();
            for ((nearest, least), inner) in nearest.iter_mut().zip(&mut least).zip(inner.col_as_slice(j)) {
                let excess = square - 2.0 * inner;
                *nearest = if excess < *least { j as u64 } else { *nearest };
                *least = least.min(excess);
            }
        });
        for k in 0..width {
            least.iter_mut().zip(z.col_as_slice(k)).for_each(|(square, z)| *square += z * z);
        }
        (nearest, least.into_iter().map(|square| square.max(0.0).sqrt()).collect())
    }

    /// The variogram at each row's distance beyond the training rows, so zero among them.
    pub fn deviations(&self, x: &Mat<f64>) -> Vec<f64> {
        let (z, Variogram { distances, deviations }) = (self.place(x.as_ref()), &self.variogram);
        let deviation = |(row, distance): (usize, f64)| {
            let in_gap = self.gaps.as_ref().map_or(0.0, |gaps| gaps.depth(&z, row));
            let in_hole = |&Hole { feature, low, high }: &Hole| {
                (z[(row, feature)] - low).min(high - z[(row, feature)])
            };
            let in_gap = self.holes.iter().map(in_hole).fold(in_gap, f64::max);
            let depth = (distance - self.radius).max(in_gap).min(distances[distances.len() - 1]);
            interpolate(distances, deviations, depth)
        };
        self.nearest(&z).1.into_iter().enumerate().map(deviation).collect()
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        self.encoder.validate(columns)?;
        let width = self.encoder.width();
        let fits = width > 0
            && self.scales.len() == width
            && self.centres.len().is_multiple_of(width)
            && self.gaps.iter().all(|gaps| gaps.cells.features.iter().all(|&k| k < width))
            && self.holes.iter().all(|hole| hole.feature < width)
            && self.variogram.distances.len() >= 2
            && self.variogram.distances.len() == self.variogram.deviations.len();
        ensure!(fits, "the arrays of the support do not fit together");
        Ok(())
    }
}
