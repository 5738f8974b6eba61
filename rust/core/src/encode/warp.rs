//! Monotone maps that even a column out, as points with slopes.

use crate::linalg::mean_and_variance;

/// A column whose values correlate this well with their ranks is even.
const EVEN: f64 = 0.95;
/// The values that measure that correlation.
const PROBES: usize = 128;
/// The segments of a map by ranks, and the most of a logarithm.
const RANK_SEGMENTS: usize = 12;
const LOG_SEGMENTS: f64 = 24.0;

/// Rising points, with the slope at each.
pub struct Curve {
    pub knots: Vec<f64>,
    pub heights: Vec<f64>,
    pub slopes: Vec<f64>,
}

/// The correlation of rising values with their ranks.
fn evenness(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let (mean, variance) = mean_and_variance(values, &[1.0; PROBES]);
    let covariance =
        values.iter().enumerate().map(|(i, v)| i as f64 * (v - mean)).sum::<f64>() / count;
    covariance / (variance * (count * count - 1.0) / 12.0).sqrt()
}

impl Curve {
    pub fn line(low: f64, high: f64) -> Self {
        Self {
            knots: vec![low, high],
            heights: vec![0.0, 1.0],
            slopes: vec![1.0 / (high - low); 2],
        }
    }

    /// The line if the column is even, or else a logarithm that makes it so, or else a map halfway
    /// to the ranks. `sorted` holds distinct values, so that a pile of ties makes no step.
    pub fn evening(sorted: &[f64], low: f64, high: f64) -> Self {
        let probes: Vec<f64> =
            sorted.iter().step_by(sorted.len().div_ceil(PROBES)).copied().collect();
        // A tail too thin for the probes to see must not squeeze them.
        let squeezed = high - low > super::range::FENCE * (probes[probes.len() - 1] - probes[0]);
        if probes.len() < 3 || (evenness(&probes) >= EVEN && !squeezed) {
            return Self::line(low, high);
        }
        Self::logarithm(&probes, low, high)
            .filter(|_| evenness(&probes) < EVEN)
            .unwrap_or_else(|| Self::ranks(sorted, low, high))
    }

    /// `ln(u - low + gap)` for the gap that evens the column best. It has none of the wiggles that
    /// sample quantiles would print on a smooth target.
    fn logarithm(probes: &[f64], low: f64, high: f64) -> Option<Self> {
        let gaps = (0..48).map(|step| (high - low) * 0.5f64.powi(step));
        let score =
            |gap: f64| evenness(&probes.iter().map(|u| (u - low + gap).ln()).collect::<Vec<_>>());
        let scores = gaps.take_while(|&gap| gap > 1e-9 * low.abs()).map(|gap| (gap, score(gap)));
        let (gap, _) =
            scores.filter(|pair| pair.1 >= EVEN).reduce(|a, b| if b.1 > a.1 { b } else { a })?;
        let span = ((high - low) / gap).ln_1p();
        let segments = (span / 0.6).ceil().min(LOG_SEGMENTS);
        let heights: Vec<f64> = (0..=segments as usize).map(|i| i as f64 / segments).collect();
        Some(Self {
            knots: heights.iter().map(|height| low + gap * (height * span).exp_m1()).collect(),
            slopes: heights.iter().map(|height| (-height * span).exp() / (gap * span)).collect(),
            heights,
        })
    }

    /// Knots at quantiles, with slopes that keep it monotone (Fritsch and Butland, 1984).
    fn ranks(sorted: &[f64], low: f64, high: f64) -> Self {
        let mut knots = vec![low];
        for step in 1..RANK_SEGMENTS {
            let knot = sorted[step * sorted.len() / RANK_SEGMENTS];
            // A knot within rounding of its neighbour would magnify that rounding.
            let apart = |other: f64| (knot - other).abs() > 1e-9 * knot.abs() + 1e-200;
            if apart(knots[knots.len() - 1]) && apart(high) {
                knots.push(knot);
            }
        }
        knots.push(high);
        let rank = |u: f64| sorted.partition_point(|&v| v < u) as f64 / sorted.len() as f64;
        let heights: Vec<f64> = knots.iter().map(|&u| (u - low) / (high - low) + rank(u)).collect();
        let chord = |i: usize| (heights[i + 1] - heights[i]) / (knots[i + 1] - knots[i]);
        let slope = |i: usize| {
            2.0 / (1.0 / chord(i.saturating_sub(1)) + 1.0 / chord(i.min(knots.len() - 2)))
        };
        let slopes = (0..knots.len()).map(slope).collect();
        Self { knots, heights, slopes }
    }
}
