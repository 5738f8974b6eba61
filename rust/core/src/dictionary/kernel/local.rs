//! Sums of the kernel `exp(-distance)` in a linear metric, one for each cell, blended.

use faer::Mat;

use super::{Cells, Scratch};
use crate::runtime::simd::{add_scaled, dot};
use crate::terms::Expansion;
use crate::{Result, ensure, vectorize};

/// With `u = z * map`: the sum over cells of the cell's weight at `u` times
/// `sum(coefficients[j] * exp(-|u - centre j|))` over its members.
#[derive(Clone, Debug)]
pub struct LocalSums {
    /// For each feature in turn, its share in each coordinate.
    pub map: Vec<f64>,
    pub cells: Cells,
    /// One for each member of each cell.
    pub coefficients: Vec<f64>,
}

impl LocalSums {
    /// The `u` of a row. Rows are mapped one by one, so that no bit depends on the batch.
    fn place(&self, z: &Mat<f64>, row: usize, point: &mut [f64]) {
        point.fill(0.0);
        vectorize!(_ => for (k, shares) in self.map.chunks_exact(point.len()).enumerate() {
            let feature = z[(row, k)];
            point.iter_mut().zip(shares).for_each(|(u, share)| *u += feature * share);
        });
    }

    fn cell_value(&self, cell: usize, point: &[f64], scratch: &mut Scratch) -> f64 {
        let kernel = self.cells.kernel::<false>(cell, 0, point, scratch);
        dot(kernel, &self.coefficients[self.cells.places(cell)])
    }

    /// The derivative in `u`.
    fn slope(&self, point: &[f64], scratch: &mut Scratch) -> Vec<f64> {
        let (cells, mut slope) = (&self.cells, vec![0.0; point.len()]);
        let blend = cells.blend(point, scratch);
        let values: Vec<f64> =
            blend.weights.iter().map(|&(cell, _)| self.cell_value(cell, point, scratch)).collect();
        let mean: f64 = blend.weights.iter().zip(&values).map(|(pair, value)| pair.1 * value).sum();
        for (&(cell, weight), value) in blend.weights.iter().zip(values) {
            let rates = cells.kernel::<true>(cell, 0, point, scratch);
            vectorize!(_ => for (place, rate) in cells.places(cell).zip(rates) {
                let pull = 2.0 * weight * rate * self.coefficients[place];
                for ((slope, u), &centre) in slope.iter_mut().zip(point).zip(cells.centre(place)) {
                    *slope += pull * (u - f64::from(centre));
                }
            });
            if let Some((edge, total)) = blend.edge {
                let anchors = cells.anchor(cell).iter().zip(cells.anchor(edge));
                let apart: Vec<f64> = anchors.map(|(&a, &b)| f64::from(a) - f64::from(b)).collect();
                add_scaled(&mut slope, 2.0 * (value - mean) / total, &apart);
            }
        }
        slope
    }
}

impl Expansion for LocalSums {
    fn size(&self) -> usize {
        let layout = self.cells.layout();
        layout.centres.len() / layout.rank
    }

    fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) -> Result<()> {
        let (mut point, mut scratch) = (vec![0.0; self.cells.layout().rank], Scratch::default());
        for (row, value) in values.iter_mut().enumerate() {
            self.place(z, row, &mut point);
            for (cell, weight) in self.cells.blend(&point, &mut scratch).weights {
                *value += weight * self.cell_value(cell, &point, &mut scratch);
            }
        }
        Ok(())
    }

    fn add_gradient(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()> {
        let (mut point, mut scratch) = (vec![0.0; self.cells.layout().rank], Scratch::default());
        for row in 0..z.nrows() {
            self.place(z, row, &mut point);
            let slope = self.slope(&point, &mut scratch);
            for (k, shares) in self.map.chunks_exact(point.len()).enumerate() {
                gradient[(row, k)] += dot(shares, &slope);
            }
        }
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
    }

    fn validate(&self, features: usize) -> Result<()> {
        let layout = self.cells.layout();
        ensure!(
            Some(self.map.len()) == features.checked_mul(layout.rank)
                && self.coefficients.len() == layout.members.len(),
            "the arrays of the local sums do not fit together"
        );
        Ok(())
    }
}
