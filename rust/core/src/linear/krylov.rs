//! Every ridge at once on a wide table, by Lanczos's method on the rows' Gram matrix.
//!
//! That matrix is never formed. A step reads the design once, for all holdouts together, and the
//! same few steps solve every ridge, since a shift leaves a Krylov space as it is.

use faer::Mat;

use super::{RidgePath, Table, stacked};
use crate::Result;
use crate::linalg::{add_product, eigen, product};
use crate::runtime::simd::{add_scaled, dot};
use crate::runtime::{Context, blocks};
use crate::sample::Holdout;

/// Enough for six digits with a third as many features as rows; fewer only shrink a little more.
const STEPS: usize = 24;
/// The features of a panel, which stays in cache for its two products, and of a parallel task.
const PANEL: usize = 32;
const TASK: usize = 8 * PANEL;

/// The recurrence of one set of training rows. Its vectors have an entry for every row.
struct Lanczos {
    /// The roots of the weights, and zero outside the training rows.
    roots: Vec<f64>,
    total: f64,
    level: f64,
    /// The length of the centred target.
    length: f64,
    /// Orthonormal, and orthogonal to `roots`. It has one more than `images` until it runs out.
    basis: Vec<Vec<f64>>,
    /// For each vector, its centred fit at every row.
    images: Vec<Vec<f64>>,
}

impl Lanczos {
    fn new(table: &Table, train: &[usize]) -> Self {
        let mut roots = vec![0.0; table.y.len()];
        train.iter().for_each(|&i| roots[i] = table.weights[i].sqrt());
        let total = dot(&roots, &roots);
        let level = train.iter().map(|&i| table.weights[i] * table.y[i]).sum::<f64>() / total;
        let target: Vec<f64> = table.y.iter().map(|y| y - level).collect();
        let mut this = Self { roots, total, level, length: 0.0, basis: vec![], images: vec![] };
        this.length = this.extend(this.weighed(&target));
        this
    }

    fn weighed(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.roots).map(|(value, root)| value * root).collect()
    }

    /// Adds what is new in `vector` to the basis, unless that is only rounding. Returns its length.
    fn extend(&mut self, mut vector: Vec<f64>) -> f64 {
        let before = dot(&vector, &vector).sqrt();
        for known in self.basis.iter().chain(&self.basis) {
            let along = dot(&vector, known);
            add_scaled(&mut vector, -along, known);
        }
        let along = dot(&vector, &self.roots) / self.total;
        add_scaled(&mut vector, -along, &self.roots);
        let length = dot(&vector, &vector).sqrt();
        if length > 1e-10 * before {
            self.basis.push(vector.into_iter().map(|value| value / length).collect());
        }
        length
    }

    /// The rows' coefficients whose image is wanted next.
    fn pending(&self) -> Option<Vec<f64>> {
        self.basis.get(self.images.len()).map(|vector| self.weighed(vector))
    }

    fn step(&mut self, image: &[f64]) {
        let mean = dot(&self.weighed(image), &self.roots) / self.total;
        let image: Vec<f64> = image.iter().map(|value| value - mean).collect();
        self.extend(self.weighed(&image));
        self.images.push(image);
    }

    /// The solution in the basis, a column for each ridge.
    fn solve(&self, ridges: &[f64]) -> Result<Mat<f64>> {
        let size = self.images.len();
        if size == 0 {
            return Ok(Mat::zeros(0, ridges.len()));
        }
        let images: Vec<Vec<f64>> = self.images.iter().map(|image| self.weighed(image)).collect();
        let projected = Mat::from_fn(size, size, |i, j| dot(&self.basis[i], &images[j]));
        let (squares, vectors) = eigen(projected.as_ref())?;
        let shrunk =
            |j: usize, r: usize| self.length * vectors[(0, j)] / (squares[j].max(0.0) + ridges[r]);
        Ok(product(vectors.as_ref(), Mat::from_fn(size, ridges.len(), shrunk).as_ref()))
    }
}

/// `design * design' * vectors`.
fn images(context: &Context, design: &Mat<f64>, vectors: &Mat<f64>) -> Result<Mat<f64>> {
    let task = |features| {
        let mut sum = Mat::zeros(vectors.nrows(), vectors.ncols());
        for panel in blocks(features, PANEL).map(|features| design.get(.., features)) {
            let slopes = product(panel.transpose(), vectors.as_ref());
            add_product(sum.as_mut(), 1.0, panel, slopes.as_ref());
        }
        Ok(sum)
    };
    let mut sum = Mat::zeros(vectors.nrows(), vectors.ncols());
    context.fold(blocks(0..design.ncols(), TASK), 64, task, |part| sum += part)?;
    Ok(sum)
}

pub fn by_folds(
    context: &Context,
    table: &Table,
    holdouts: &[Holdout],
    out_of_time: &(dyn Fn() -> bool + Sync),
) -> Result<RidgePath> {
    let (rows, ridges) = (table.y.len(), &table.ridges);
    let mut runs: Vec<Lanczos> =
        holdouts.iter().map(|each| Lanczos::new(table, &each.train)).collect();
    runs.push(Lanczos::new(table, &Vec::from_iter(0..rows)));
    for step in 0..STEPS {
        let (mut active, pending): (Vec<_>, Vec<_>) =
            runs.iter_mut().filter_map(|run| run.pending().map(|vector| (run, vector))).unzip();
        if active.is_empty() || (step > 0 && out_of_time()) {
            break;
        }
        let vectors = Mat::from_fn(rows, pending.len(), |i, j| pending[j][i]);
        let found = images(context, &table.design, &vectors)?;
        active.iter_mut().enumerate().for_each(|(j, run)| run.step(found.col_as_slice(j)));
    }

    let each = context.map(runs.iter().zip(holdouts), |(run, Holdout { test, .. })| {
        let images = Mat::from_fn(test.len(), run.images.len(), |i, j| run.images[j][test[i]]);
        let values = product(images.as_ref(), run.solve(ridges)?.as_ref());
        Ok(Mat::from_fn(test.len(), ridges.len(), |i, r| run.level + values[(i, r)]))
    })?;
    let (tested, predictions) = stacked(holdouts, &each, ridges.len());
    let all = &runs[holdouts.len()];
    let basis = Mat::from_fn(rows, all.images.len(), |i, j| all.roots[i] * all.basis[j][i]);
    let directions = product(table.design.transpose(), basis.as_ref());
    let slopes = product(directions.as_ref(), all.solve(ridges)?.as_ref());
    Ok(RidgePath { slopes, tested, predictions })
}
