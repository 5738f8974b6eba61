//! The fast ridge paths against one plain solve for each holdout.

use faer::Mat;

use super::{Table, exact, krylov};
use crate::linalg::Cholesky;
use crate::runtime::{Context, mix};
use crate::sample::Holdout;

fn uniform(index: usize) -> f64 {
    mix(index as u64 + 1) as f64 / u64::MAX as f64 - 0.5
}

/// The prediction at `row` of a ridge fit to `train`, whose intercept is free.
fn plain(table: &Table, train: &[usize], row: usize, ridge: f64) -> f64 {
    let size = 1 + table.design.ncols();
    let value = |i: usize, k: usize| if k == 0 { 1.0 } else { table.design[(i, k - 1)] };
    let sum = |term: &dyn Fn(usize) -> f64| {
        train.iter().map(|&i| table.weights[i] * term(i)).sum::<f64>()
    };
    let gram = Mat::from_fn(size, size, |j, k| sum(&|i| value(i, j) * value(i, k)));
    let right: Vec<f64> = (0..size).map(|k| sum(&|i| value(i, k) * table.y[i])).collect();
    let factor = Cholesky::ridged(gram.as_ref(), |k| if k == 0 { 0.0 } else { ridge }).unwrap();
    factor.solve(&right).iter().enumerate().map(|(k, slope)| slope * value(row, k)).sum()
}

#[test]
fn every_path_agrees_with_a_plain_solve() {
    for (rows, width) in [(30, 4), (20, 35)] {
        let weights: Vec<f64> = (0..rows).map(|i| 1.0 + uniform(9000 + i)).collect();
        let y: Vec<f64> = (0..rows).map(|i| 3.0 + uniform(i * width) + uniform(5000 + i)).collect();
        let mut design = Mat::from_fn(rows, width, |i, k| uniform(i * width + k));
        for k in 0..width {
            let mean = crate::linalg::mean_and_variance(design.col_as_slice(k), &weights).0;
            design.col_as_slice_mut(k).iter_mut().for_each(|value| *value -= mean);
        }
        let table = Table { design, y: &y, weights: &weights, ridges: vec![10.0, 0.01] };
        let context = Context::new(1);
        let holdout = Holdout { train: (0..rows / 2).collect(), test: (rows - 5..rows).collect() };
        let single = exact::leaving_one_out(&context, &table).unwrap();
        let folded = exact::by_folds(&context, &table, vec![holdout.clone()]).unwrap();
        let wide =
            krylov::by_folds(&context, &table, std::slice::from_ref(&holdout), &|| false).unwrap();
        assert!((&wide.slopes - &single.slopes).norm_max() < 1e-8);
        for (r, &ridge) in table.ridges.iter().enumerate() {
            for (at, &row) in holdout.test.iter().enumerate() {
                let others: Vec<usize> = (0..rows).filter(|&i| i != row).collect();
                assert!(
                    (single.predictions[(row, r)] - plain(&table, &others, row, ridge)).abs()
                        < 1e-8
                );
                let expected = plain(&table, &holdout.train, row, ridge);
                assert!((folded.predictions[(at, r)] - expected).abs() < 1e-8);
                assert!((wide.predictions[(at, r)] - expected).abs() < 1e-8);
            }
        }
    }
}
