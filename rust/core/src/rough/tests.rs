//! Each fast path beside a slow, obvious twin.

use faer::Mat;

use super::budget::Budget;
use super::cover::Cover;
use super::kriging::{Field, single};
use super::metric::Metric;
use super::neighbours::Points;
use super::predict::Predictor;
use super::rows::Rows;
use super::split::Fold;
use super::tuning::Tuning;
use crate::linalg::{Cholesky, apply, product};
use crate::runtime::{Context, mix};
use crate::terms::Expansion;

fn uniform(seed: u64, count: usize) -> Vec<f32> {
    let draw = |i: u64| (mix(mix(seed + 1) ^ i) >> 40) as f32 / (1 << 24) as f32;
    (0..count as u64).map(draw).collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// Rows with uneven weights, in a metric that changes nothing. Every fifth row is held out.
struct Table {
    rows: Rows,
    points: Points,
    targets: Mat<f64>,
    metric: Metric,
    folds: Vec<Fold>,
}

impl Table {
    fn new(count: usize, rank: usize) -> Self {
        let features = uniform(0, count * rank);
        let (points, noise) = (Points::new(rank, features.clone()), uniform(1, count));
        let weights = uniform(2, count).into_iter().map(|weight| 0.3 + 2.0 * weight).collect();
        let y = |i: usize| (6.0 * points.at(i)[0]).sin() + points.at(i)[rank - 1] + 0.2 * noise[i];
        let fold = |k: u32| {
            let (test, train) = (0..count as u32).partition(|row| row % 10 == k);
            Fold { test, train }
        };
        Self {
            rows: Rows { features, weights },
            targets: Mat::from_fn(count, 1, |i, _| f64::from(y(i))),
            points,
            metric: Metric { map: Mat::identity(rank, rank), nugget: 0.05 },
            folds: vec![fold(0), fold(3)],
        }
    }

    fn predictor<'a>(&'a self, context: &'a Context, tuning: &'a Tuning) -> Predictor<'a> {
        let (budget, Self { rows, targets, folds, .. }) =
            (Budget { context, deadline: None }, self);
        Predictor { budget, tuning, rows, targets, folds }
    }

    fn z(&self, rows: &[u32]) -> Mat<f64> {
        Mat::from_fn(rows.len(), self.points.rank, |i, k| {
            self.points.at(rows[i] as usize)[k].into()
        })
    }

    /// Kernel ridge on `rows` in the span of `centres`, by its normal equations, at each of `at`.
    fn ridge(&self, centres: &[u32], rows: &[u32], at: &[u32]) -> Vec<f64> {
        let point = |row: u32| self.points.wide(row as usize);
        let kernel = |left: &[u32]| {
            let entry = |i: usize, j: usize| (-distance(&point(left[i]), &point(centres[j]))).exp();
            Mat::from_fn(left.len(), centres.len(), entry)
        };
        let design = kernel(rows);
        let weighted = Mat::from_fn(centres.len(), rows.len(), |j, i| {
            design[(i, j)] * f64::from(self.rows.weights[rows[i] as usize] / self.metric.nugget)
        });
        let y: Vec<f64> = rows.iter().map(|&row| self.targets[(row as usize, 0)]).collect();
        let gram = product(weighted.as_ref(), design.as_ref()) + kernel(centres);
        let coefficients = Cholesky::new(gram).unwrap().solve(&apply(weighted.as_ref(), &y));
        apply(kernel(at).as_ref(), &coefficients)
    }
}

#[test]
fn neighbours_match_a_sort() {
    for (count, rank, wanted) in [(1, 1, 1), (7, 3, 16), (203, 2, 5), (501, 37, 16)] {
        let points = Points::new(rank, uniform(3, 2 * count * rank));
        let (candidates, queries): (Vec<u32>, Vec<u32>) =
            (0..2 * count as u32).partition(|row| row % 2 == 0);
        let found = points.neighbours(&candidates, &queries, wanted);
        for (&query, found) in queries.iter().zip(found.chunks(wanted.min(count))) {
            let apart =
                |&row: &u32| distance(&points.wide(query as usize), &points.wide(row as usize));
            let mut sorted: Vec<f64> = candidates.iter().map(apart).collect();
            sorted.sort_by(f64::total_cmp);
            assert!(found.iter().map(apart).zip(sorted).all(|(a, b)| (a * a - b * b).abs() < 1e-5));
        }
    }
}

#[test]
fn small_krigings_match_exact_solves() {
    let table = Table::new(210, 3);
    let (Fold { test, train }, y) = (&table.folds[0], &single(table.targets.col_as_slice(0)));
    let field = Field { points: &table.points, y, weights: &table.rows.weights, nugget: 0.05 };
    for near in [1, 13] {
        let neighbours = table.points.neighbours(train, test, near);
        let found = field.predict(test, &neighbours);
        for ((&row, own), found) in test.iter().zip(neighbours.chunks(near)).zip(found) {
            assert!((table.ridge(own, own, &[row])[0] - f64::from(found)).abs() < 1e-4);
        }
    }
}

#[test]
fn the_metrics_gradient_matches_differences() {
    let (table, rank, step) = (Table::new(210, 5), 5, 0.01);
    let (Fold { test, train }, y) = (&table.folds[0], &single(table.targets.col_as_slice(0)));
    let (weights, neighbours) = (&table.rows.weights[..], table.points.neighbours(train, test, 11));
    let loss = |(i, j): (usize, usize), stretch: f32, nugget: f32| -> f32 {
        let mut values = table.points.values.clone();
        values.chunks_mut(rank).for_each(|u| u[j] += stretch * u[i]);
        let field = Field { points: &Points::new(rank, values), y, weights, nugget };
        let pairs = test.iter().map(|&row| row as usize).zip(field.predict(test, &neighbours));
        pairs.map(|(row, value)| 0.5 * weights[row] * (value - y[row]).powi(2)).sum()
    };
    let field = Field { points: &table.points, y, weights, nugget: 0.05 };
    let [diagonal, full] = [false, true].map(|full| field.gradient(test, &neighbours, 9.0, full));
    let close = |found: f32, up: f32, down: f32| (found - (up - down) / (2.0 * step)).abs() < 2e-3;
    assert!(full.stretch[(0, 0)].abs() > 0.1 && full.nugget.abs() > 0.02);
    for at in (0..rank * rank).map(|k| (k / rank, k % rank)) {
        assert!(close(full.stretch[at], loss(at, step, 0.05), loss(at, -step, 0.05)), "{at:?}");
        let expected = if at.0 == at.1 { full.stretch[at] } else { 0.0 };
        assert!((diagonal.stretch[at] - expected).abs() < 1e-5);
    }
    let with_nugget = |change: f32| loss((0, 0), 0.0, 0.05 * change.exp());
    assert!(close(full.nugget, with_nugget(step), with_nugget(-step)));
}

#[test]
fn one_cell_is_kernel_ridge_and_its_folds_are_refits() {
    let (table, context, tuning) = (Table::new(150, 3), Context::new(2), Tuning::new(1.0));
    let all: Vec<u32> = (0..150).collect();
    for centres in [150, 149, 40] {
        let solved = table.predictor(&context, &tuning).solve(&table.metric, centres).unwrap();
        for Fold { test, train } in &table.folds {
            let span = if centres == 150 { train } else { &all[..centres] };
            for (&row, expected) in test.iter().zip(table.ridge(span, train, test)) {
                assert!((solved.held_out[0].get(row as usize).unwrap() - expected).abs() < 1e-5);
            }
        }
        let mut values = vec![0.0; 150];
        solved.into_terms(&[1.0]).add_values(&table.z(&all), &mut values).unwrap();
        assert!(distance(&values, &table.ridge(&all[..centres], &all, &all)) < 1e-4);
    }
}

#[test]
fn many_cells_come_close_to_one() {
    let (table, context) = (Table::new(1200, 3), Context::new(2));
    let test = &table.folds[0].test;
    let held_out = |one_cell, cell_limit| -> Vec<f64> {
        let tuning = Tuning { one_cell, cell_limit, ..Tuning::new(1.0) };
        let solved = table.predictor(&context, &tuning).solve(&table.metric, 1200).unwrap();
        test.iter().map(|&row| solved.held_out[0].get(row as usize).unwrap()).collect()
    };
    let exact = held_out(1200, 640);
    for cell_limit in [640, 200] {
        let apart = distance(&held_out(1199, cell_limit), &exact) / (test.len() as f64).sqrt();
        assert!(apart > 0.0 && apart < 0.02, "{apart}");
    }
}

#[test]
fn no_held_out_prediction_reads_its_own_fold() {
    let (mut table, context) = (Table::new(1200, 2), Context::new(2));
    let tuning = Tuning { cell_limit: 280, ..Tuning::new(1.0) };
    let held_out = |table: &Table| -> Vec<f64> {
        let solved = table.predictor(&context, &tuning).solve(&table.metric, 1200).unwrap();
        table.folds[0]
            .test
            .iter()
            .map(|&row| solved.held_out[0].get(row as usize).unwrap())
            .collect()
    };
    let before = held_out(&table);
    table.folds[0].test.iter().for_each(|&row| table.targets[(row as usize, 0)] += 100.0);
    assert!(distance(&held_out(&table), &before) < 1e-6);
}

#[test]
fn the_blend_is_continuous_and_has_the_stated_gradient() {
    let (mut table, context, tuning) = (Table::new(1200, 3), Context::new(2), Tuning::new(1.0));
    table.metric.map[(0, 1)] = 0.7;
    let sums =
        table.predictor(&context, &tuning).solve(&table.metric, 1200).unwrap().into_terms(&[1.0]);
    let direction = [1.5, 0.4, -1.0];
    let along = |t: f64| {
        let z = Mat::from_fn(1, 3, |_, k| 0.5 + (t - 0.5) * direction[k]);
        let (mut value, mut gradient) = ([0.0], Mat::zeros(1, 3));
        sums.add_values(&z, &mut value).unwrap();
        sums.add_gradient(&z, &mut gradient).unwrap();
        (value[0], (0..3).map(|k| direction[k] * gradient[(0, k)]).sum::<f64>())
    };
    // Halving a stretch mends the trapezoid rule's error at a kink, but never at a jump.
    let mut stretches: Vec<(f64, f64)> = (0..1000).map(|i| (f64::from(i) * 1e-3, 1e-3)).collect();
    while let Some((start, length)) = stretches.pop() {
        let (first, last) = (along(start), along(start + length));
        let error = (last.0 - first.0 - 0.5 * (first.1 + last.1) * length).abs();
        if error > 1e-4 * length + 1e-9 {
            assert!(length > 1e-6 || error < 10.0 * length, "a jump of {error} at {start}");
            stretches.extend([start, start + 0.5 * length].map(|start| (start, 0.5 * length)));
        }
        assert!((along(start + 1e-9).0 - first.0 - 1e-9 * first.1).abs() < 1e-12 || length < 1e-3);
    }
}

#[test]
fn cells_stay_bounded_and_drop_no_row_when_points_coincide() {
    let (context, tuning) = (Context::new(1), Tuning::new(1.0));
    for distinct in [1, 4, 5, 9] {
        let points = Points::new(1, (0..5000).map(|i| (i % distinct) as f32).collect());
        let budget = Budget { context: &context, deadline: None };
        let Cover { cells, rows } =
            Cover::new(budget, &points, 5000, &[false; 5000], &tuning).unwrap();
        assert_eq!(cells.count(), if distinct > tuning.overlap { distinct } else { 1 });
        assert!((0..cells.count()).all(|cell| cells.places(cell).len() <= tuning.one_cell));
        assert_eq!(rows.concat().len(), 5000 * cells.layout().blended);
    }
}
