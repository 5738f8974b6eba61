//! The metric and the nugget, by stochastic descent on the error of kriging rows from their
//! neighbours in other folds.

use faer::Mat;

use super::budget::Budget;
use super::kriging::{Field, Gradient};
use super::neighbours::Points;
use super::rows::Rows;
use super::split::Fold;
use super::tuning::{Stage, Tuning};
use crate::Result;
use crate::linalg::{add_product, eigen, product};

/// The queries in one parallel task.
const TASK: usize = 64;
/// The decay of Adam's two moments (Kingma and Ba, 2015): quick, since the steps are few.
const DECAY: (f32, f32) = (0.8, 0.95);
/// The rows that measure the spread along each coordinate, and the distance between neighbours.
const SPREAD_ROWS: usize = 2048;
const SPACING_ROWS: usize = 32;

#[derive(Clone)]
pub struct Metric {
    /// From features to coordinates.
    pub map: Mat<f32>,
    /// The variance of the noise on a row of unit weight, as a share of the kernel's.
    pub nugget: f32,
}

#[derive(Clone, Default)]
struct Adam {
    mean: f32,
    square: f32,
}

impl Adam {
    fn direction(&mut self, gradient: f32) -> f32 {
        self.mean += (1.0 - DECAY.0) * (gradient - self.mean);
        self.square += (1.0 - DECAY.1) * (gradient * gradient - self.square);
        -self.mean / (self.square.sqrt() + 1e-12)
    }
}

/// The rate of step `done`, from one: level for half the steps, and then falling.
fn rate(stage: &Stage, done: usize) -> f32 {
    let unbias = (1.0 - DECAY.1.powi(done as i32)).sqrt() / (1.0 - DECAY.0.powi(done as i32));
    stage.rate * (2.05 - 2.0 * done as f32 / stage.steps as f32).min(1.0) * unbias
}

/// What the descent reads.
pub struct Descent<'a> {
    pub budget: Budget<'a>,
    pub tuning: &'a Tuning,
    pub rows: &'a Rows,
    pub y: &'a [f32],
    pub folds: &'a [Fold],
}

impl Metric {
    /// A diagonal metric that leans mildly towards the features of important columns.
    pub fn start(importances: &[f64], tuning: &Tuning) -> Self {
        let width = importances.len();
        let scales: Vec<f32> = importances
            .iter()
            .map(|share| (share + 0.01 / width as f64).powf(0.25) as f32)
            .collect();
        let unit = tuning.start_distance / scales.iter().map(|s| s * s).sum::<f32>().sqrt();
        let map = Mat::from_fn(width, width, |i, j| if i == j { unit * scales[i] } else { 0.0 });
        Self { map, nugget: tuning.start_nugget }
    }

    /// Moves each point `u` to `u * change`.
    fn apply(&mut self, change: &Mat<f32>) {
        let mut map = Mat::zeros(self.map.nrows(), change.ncols());
        add_product(map.as_mut(), 1.0, self.map.as_ref(), change.as_ref());
        self.map = map;
    }
}

impl Descent<'_> {
    /// Runs one stage. Steps multiply the map, so that they suit features of any scale.
    pub fn run(&self, metric: &mut Metric, stage: &Stage) -> Result<()> {
        let folds: Vec<Fold> =
            self.folds.iter().filter_map(|fold| fold.first(stage.rows)).collect();
        if folds.is_empty() {
            return Ok(());
        }
        if metric.map.ncols() > stage.rank {
            self.narrow(metric, stage)?;
        }
        let rank = metric.map.ncols();
        let (mut stretch, mut nugget) = (vec![Adam::default(); rank * rank], Adam::default());
        let mixing = self.tuning.mixing / (rank as f32).sqrt();
        for step in 0..stage.steps {
            self.budget.context.report("rough kernel", step, stage.steps);
            let (gradient, rate) =
                (self.gradient(metric, stage, &folds, step)?, rate(stage, step + 1));
            metric.apply(&Mat::from_fn(rank, rank, |i, j| {
                let mut size = || rate * stretch[i * rank + j].direction(gradient.stretch[(i, j)]);
                match (i == j, stage.full) {
                    (true, _) => size().exp(),
                    (false, true) => mixing * size(),
                    (false, false) => 0.0,
                }
            }));
            metric.nugget *= (rate * nugget.direction(gradient.nugget)).exp();
            metric.nugget = metric.nugget.max(self.tuning.least_nugget);
        }
        self.narrow(metric, stage)
    }

    /// Each task takes the next queries of the next fold. Stages start at different turns.
    fn gradient(
        &self,
        metric: &Metric,
        stage: &Stage,
        folds: &[Fold],
        step: usize,
    ) -> Result<Gradient> {
        let Self { budget, tuning, rows, y, .. } = *self;
        let points = rows.place(budget, &metric.map, stage.rows)?;
        let field = Field { points: &points, y, weights: &rows.weights, nugget: metric.nugget };
        let tasks = tuning.queries.div_ceil(TASK);
        let first = (step + if stage.full { tuning.stages[0].steps } else { 0 }) * tasks;
        let gradients = budget.map(first..first + tasks, |turn| {
            let Fold { test, train } = &folds[turn % folds.len()];
            let query = |k: usize| test[(turn / folds.len() * TASK + k) % test.len()];
            let queries: Vec<u32> = (0..TASK.min(test.len())).map(query).collect();
            let neighbours = points.neighbours(train, &queries, tuning.neighbours);
            Ok(field.gradient(&queries, &neighbours, tuning.error_limit, stage.full))
        })?;
        let sum = |a: Gradient, b: Gradient| Gradient {
            stretch: a.stretch + b.stretch,
            nugget: a.nugget + b.nugget,
        };
        Ok(gradients.into_iter().reduce(sum).expect("a step has queries"))
    }

    /// The median distance from a row to the last of its neighbours.
    fn spacing(&self, points: &Points) -> f64 {
        let Fold { test, train } = &self.folds[0];
        let queries = &test[..test.len().min(SPACING_ROWS)];
        let neighbours = points.neighbours(train, queries, self.tuning.neighbours);
        let distance = |(&query, near): (&u32, &[u32])| {
            let pairs =
                points.at(query as usize).iter().zip(points.at(near[near.len() - 1] as usize));
            pairs.map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
        };
        let lists = neighbours.chunks(neighbours.len() / queries.len());
        let mut distances: Vec<f64> = queries.iter().zip(lists).map(distance).collect();
        *distances.select_nth_unstable_by(queries.len() / 2, f64::total_cmp).1
    }

    /// Drops the coordinates along which the rows barely spread. A full stage first turns to the
    /// principal axes.
    fn narrow(&self, metric: &mut Metric, stage: &Stage) -> Result<()> {
        let points = self.rows.place(self.budget, &metric.map, usize::MAX)?;
        let (count, rank) = (points.count().min(SPREAD_ROWS), points.rank);
        let mut u = Mat::from_fn(count, rank, |i, k| f64::from(points.at(i)[k]));
        for k in 0..rank {
            let mean = u.col_as_slice(k).iter().sum::<f64>() / count as f64;
            u.col_as_slice_mut(k).iter_mut().for_each(|u| *u -= mean);
        }
        let gram = product(u.transpose(), u.as_ref());
        let (squares, axes) = match stage.full {
            true => eigen(gram.as_ref())?,
            false => ((0..rank).map(|k| gram[(k, k)]).collect(), Mat::identity(rank, rank)),
        };
        let mut order: Vec<usize> = (0..rank).collect();
        order.sort_by(|&a, &b| squares[b].total_cmp(&squares[a]));
        let least = (self.tuning.negligible * self.spacing(&points)).powi(2) * count as f64;
        let kept = squares.iter().filter(|&&square| square > least).count().clamp(1, stage.rank);
        metric.apply(&Mat::from_fn(rank, kept, |i, j| axes[(i, order[j])] as f32));
        Ok(())
    }
}
