//! Where the training rows were, as the centres of clusters of them.

use faer::Mat;

use crate::encode::Encoder;
use crate::linalg::product;
use crate::{Result, ensure, vectorize};

/// Distances are between features times `scales`.
#[derive(Clone, Debug)]
pub struct Coverage {
    pub encoder: Encoder,
    pub scales: Vec<f64>,
    /// One centre after another, already scaled.
    pub centres: Vec<f32>,
    /// Nearly all training rows are this close to a centre.
    pub radius: f64,
}

impl Coverage {
    /// The scaled features of `x`.
    pub fn place(&self, x: &Mat<f64>) -> Mat<f64> {
        let mut z = self.encoder.encode(x.as_ref(), None);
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

    /// Zero among the training rows, rising to one at a standard deviation beyond them.
    pub fn absence(&self, x: &Mat<f64>) -> Vec<f64> {
        let distances = self.nearest(&self.place(x)).1;
        distances.into_iter().map(|distance| (distance - self.radius).clamp(0.0, 1.0)).collect()
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        self.encoder.validate(columns)?;
        let width = self.encoder.width();
        let fits =
            width > 0 && self.scales.len() == width && self.centres.len().is_multiple_of(width);
        ensure!(fits, "the arrays of the coverage do not fit together");
        Ok(())
    }
}
