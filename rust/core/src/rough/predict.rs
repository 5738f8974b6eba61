//! Two ways to predict held-out rows in a metric: a quick probe, and the sums that a model stores.

use faer::Mat;

use super::budget::Budget;
use super::cell::{Coefficients, Regression};
use super::cover::Cover;
use super::kriging::{Field, single};
use super::metric::Metric;
use super::rows::Rows;
use super::split::Fold;
use super::tuning::Tuning;
use crate::Result;
use crate::dictionary::kernel::{Cells, LocalSums, Scratch};
use crate::runtime::simd::dot;
use crate::validate::HeldOut;

/// The held-out rows in one parallel task.
const TASK: usize = 64;

pub struct Predictor<'a> {
    pub budget: Budget<'a>,
    pub tuning: &'a Tuning,
    pub rows: &'a Rows,
    /// A column for each target.
    pub targets: &'a Mat<f64>,
    pub folds: &'a [Fold],
}

/// Kernel ridge in each cell, for each target.
pub struct Solved {
    metric: Metric,
    cells: Cells,
    coefficients: Vec<Coefficients>,
    pub held_out: Vec<HeldOut>,
}

impl Predictor<'_> {
    /// Applies `work` to some of each fold's test rows, at most `most` in all. It gives their
    /// predictions of each target in turn.
    fn held_out(
        &self,
        most: usize,
        work: impl Fn(usize, &[u32]) -> Vec<Vec<f64>> + Sync,
    ) -> Result<Vec<HeldOut>> {
        let tasks = self.folds.iter().enumerate().flat_map(|(fold, Fold { test, .. })| {
            let some = &test[..test.len().min(most / self.folds.len())];
            some.chunks(TASK).map(move |rows| (fold, rows))
        });
        let found = self.budget.map(tasks, |(fold, rows)| Ok((rows, work(fold, rows))))?;
        let of_target = |target: usize| {
            let pairs = found.iter().flat_map(|(rows, values)| rows.iter().zip(&values[target]));
            pairs.map(|(&row, &value)| (row as usize, value)).collect()
        };
        Ok((0..self.targets.ncols()).map(of_target).collect())
    }

    /// Kriges some held-out rows from their neighbours. It costs a few steps of the descent.
    pub fn probe(&self, metric: &Metric) -> Result<Vec<HeldOut>> {
        let (points, weights) =
            (&self.rows.place(self.budget, &metric.map, usize::MAX)?, &self.rows.weights);
        let targets: Vec<Vec<f32>> =
            (0..self.targets.ncols()).map(|t| single(self.targets.col_as_slice(t))).collect();
        self.held_out(self.tuning.probe_rows, |fold, rows| {
            let near =
                points.neighbours(&self.folds[fold].train, rows, self.tuning.probe_neighbours);
            let krige =
                |y| Field { points, y, weights, nugget: metric.nugget }.predict(rows, &near);
            targets.iter().map(|y| krige(y).into_iter().map(f64::from).collect()).collect()
        })
    }

    /// Solves every cell, with the first `centres` rows as centres. Held-out rows are predicted
    /// as a model predicts, by the same cells solved without the rows that their fold bars.
    pub fn solve(&self, metric: &Metric, centres: usize) -> Result<Solved> {
        let Self { budget, tuning, rows, targets, folds } = *self;
        let points = &rows.place(budget, &metric.map, usize::MAX)?;
        let bar = |fold: &Fold| {
            let mut barred = vec![true; rows.count()];
            fold.train.iter().for_each(|&row| barred[row as usize] = false);
            barred
        };
        let barred: &[Vec<bool>] = &folds.iter().map(bar).collect::<Vec<_>>();
        let last: Vec<bool> =
            (0..rows.count()).map(|i| barred.iter().any(|each| each[i])).collect();
        let Cover { cells, rows: lists } = Cover::new(budget, points, centres, &last, tuning)?;

        let noise: &[f64] = &rows
            .weights
            .iter()
            .map(|&weight| f64::from(metric.nugget / weight))
            .collect::<Vec<_>>();
        let regression = Regression { budget, cells: &cells, points, noise, targets, barred };
        let coefficients =
            budget.map(lists.iter().enumerate(), |(cell, rows)| regression.fit(cell, rows))?;

        let held_out = self.held_out(usize::MAX, |fold, rows| {
            let mut values = vec![vec![0.0; rows.len()]; targets.ncols()];
            let mut scratch = Scratch::default();
            for (i, &row) in rows.iter().enumerate() {
                let point = points.wide(row as usize);
                for (cell, weight) in cells.blend(&point, &mut scratch).weights {
                    let kernel = cells.kernel::<false>(cell, 0, &point, &mut scratch);
                    for (target, values) in values.iter_mut().enumerate() {
                        let own = coefficients[cell].by_fold[fold].col_as_slice(target);
                        values[i] += weight * dot(kernel, own);
                    }
                }
            }
            values
        })?;
        Ok(Solved { metric: metric.clone(), cells, coefficients, held_out })
    }
}

impl Solved {
    /// The sum of each target's fit times its weight.
    pub fn into_terms(self, weights: &[f64]) -> LocalSums {
        let rows = self.coefficients.iter().flat_map(|each| each.all.row_iter());
        let mixed = rows.map(|row| row.iter().zip(weights).map(|(c, weight)| c * weight).sum());
        let shares = self.metric.map.row_iter().flat_map(|row| row.iter().copied());
        LocalSums {
            map: shares.map(f64::from).collect(),
            cells: self.cells,
            coefficients: mixed.collect(),
        }
    }
}
