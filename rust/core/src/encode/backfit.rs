//! A crude additive fit, which takes the other columns' effects out of a category's target means.

use super::Examples;
use crate::table::Kind;

/// The rows that place a column's bins.
const ROWS: usize = 2048;
const SWEEPS: usize = 3;

/// Each row's bin in a column: by quantiles, with one more for NaN.
fn bins(x: &[f64], count: usize) -> Vec<u8> {
    let mut sorted: Vec<f64> = x.iter().copied().filter(|v| !v.is_nan()).take(ROWS).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let cuts: Vec<f64> =
        (1..count).filter_map(|i| sorted.get(i * sorted.len() / count).copied()).collect();
    x.iter()
        .map(|&v| if v.is_nan() { count } else { cuts.partition_point(|&cut| cut <= v) } as u8)
        .collect()
}

/// `y`, less step functions of every column but the categories that are large.
pub fn residuals(examples: Examples, is_large: impl Fn(usize) -> bool) -> Vec<f64> {
    let Examples { columns, x, y, weights, .. } = examples;
    let count = (y.len() / (8 * columns.len())).min(32);
    let usable = |&k: &usize| count > 1 && (columns[k].kind != Kind::Category || !is_large(k));
    let binned: Vec<Vec<u8>> =
        (0..columns.len()).filter(usable).map(|k| bins(x.col_as_slice(k), count)).collect();
    let mut residuals = y.to_vec();
    for bins in binned.iter().cycle().take(SWEEPS * binned.len()) {
        let mut sums = vec![(1.0, 0.0); count + 1];
        for ((&bin, residual), weight) in bins.iter().zip(&residuals).zip(weights) {
            let (total, sum) = &mut sums[usize::from(bin)];
            (*total, *sum) = (*total + weight, *sum + weight * residual);
        }
        for (&bin, residual) in bins.iter().zip(&mut residuals) {
            *residual -= sums[usize::from(bin)].1 / sums[usize::from(bin)].0;
        }
    }
    residuals
}
