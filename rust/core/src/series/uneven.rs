//! Rows that fill their box unevenly: long tails and gaps.

use super::Axes;
use super::tuning::{ROWS, SEGMENTS};

use crate::basis::Grid;
use crate::encode::Spline;
use crate::linalg::mean_and_variance;
use crate::sample::Sample;

/// How well `map` of the sorted values correlates with their ranks.
fn evenness(sorted: &[f64], map: &Spline) -> f64 {
    let (ones, count) = (vec![1.0; sorted.len()], sorted.len() as f64);
    let mut z = ones.clone();
    map.apply(sorted, &mut z);
    let (mean, variance) = mean_and_variance(&z, &ones);
    let by_rank = z.iter().zip(0..).map(|(z, rank)| (z - mean) * f64::from(rank) / count);
    by_rank.sum::<f64>() / count / (variance / 12.0).sqrt()
}

/// The shifted logarithm that puts the median of `x` in the middle of the range of `warp`, if it
/// is nearly as even as `warp`. Unlike a spline through quantiles it has no noise of its own, so
/// a smooth function stays smooth.
pub fn logarithm(x: &[f64], warp: &Spline) -> Option<Spline> {
    let (unit, low, high) = (warp.unit, warp.knots[0], warp.knots[warp.knots.len() - 1]);
    let mut sorted: Vec<f64> = x.iter().copied().filter(|x| !x.is_nan()).take(ROWS).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let middle = (sorted.get(sorted.len() / 2)? * unit - low) / (high - low);
    // With t = (x - low) / (high - low), the map is z = log(1 + t (e^rate - 1)) / rate.
    let rate = 2.0 * (1.0 / middle - 1.0).ln();
    if !(0.5..25.0).contains(&rate.abs()) {
        return None;
    }
    let step = 1.0 / SEGMENTS as f64;
    let knot = |i: usize| low + (high - low) * (rate * step * i as f64).exp_m1() / rate.exp_m1();
    let (from, to) = ((rate * step).exp_m1() / rate, -(-rate * step).exp_m1() / rate);
    let cubic = [from, 3.0 * step - 2.0 * from - to, from + to - 2.0 * step];
    let knots: Vec<f64> = (0..=SEGMENTS).map(knot).collect();
    let log = Spline { unit, knots, start: 0.0, cubics: cubic.repeat(SEGMENTS) };
    // A power law piles its values into an end segment, which no logarithm spreads out.
    let inner = |x: &&f64| (log.knots[1]..log.knots[SEGMENTS - 1]).contains(&(*x * unit));
    let sound = log.knots.is_sorted_by(|a, b| a < b)
        && 8 * sorted.iter().filter(inner).count() >= 7 * sorted.len()
        && evenness(&sorted, &log) > evenness(&sorted, warp) - 0.02;
    sound.then_some(log)
}

/// Whether some cells of a grid's box are empty, although each should hold about eight rows.
pub fn has_gaps(sample: &Sample, axes: &Axes, grid: &Grid) -> bool {
    let (rows, shape) = (sample.rows().min(4 * ROWS), grid.shape());
    let side = if shape[1] == 1 { rows / 8 } else { (rows / 8).isqrt() };
    let [height, width] = shape.map(|orders| side.min(orders / 2).max(1));
    let (z, [along, across]) = (sample.encode(&axes.encoder, rows), grid.features());
    let mut empty = vec![true; height * width];
    for i in 0..rows {
        let cell = |k: usize, cells: usize| {
            (axes.each[k].place(z[(i, k)]).rem_euclid(1.0 + 1e-9) * cells as f64) as usize % cells
        };
        empty[cell(along, height) + height * cell(across, width)] = false;
    }
    100 * empty.iter().filter(|&&empty| empty).count() > empty.len()
}
