//! The map from a numeric column to its feature: a monotone cubic spline.
//!
//! It is linear where the column is already even, and evens it out where it is not.
//! Outside the data it keeps its slope for a margin, and then bends to flat over a second one.

use serde::{Deserialize, Serialize};

use super::range::FENCE;
use super::warp::Curve;
use crate::linalg::mean_and_variance;
use crate::vectorize;

/// Outside its range, a feature keeps its slope for this share of the range, plus this over the root
/// of the rows.
const MARGIN: (f64, f64) = (0.1, 2.0);
/// The segments in the margins at each end.
const MARGIN_SEGMENTS: usize = 2;

/// Whether uneven columns are evened out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warp {
    /// For a linear part: never, and categories get more indicators.
    Linear,
    Never,
    WhereUneven,
}

/// With `u = x * unit` and `t[i] = clip((u - knots[i]) / (knots[i + 1] - knots[i]), 0, 1)`, the
/// feature is `start + sum(t[i] * (c[3i] + t[i] * (c[3i + 1] + t[i] * c[3i + 2])))`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spline {
    /// A power of two that keeps differences of knots within the range of `f64`.
    pub unit: f64,
    pub knots: Vec<f64>,
    pub start: f64,
    pub cubics: Vec<f64>,
}

/// The power of two that brings `size` close to one.
pub fn unit_for(size: f64) -> f64 {
    2f64.powi(-(size.log2().clamp(-1020.0, 1020.0) as i32))
}

impl Spline {
    /// The spline that standardises a column of `rows` values over a range, or `None` if that is a
    /// point. `sorted` holds some of the values.
    pub(super) fn learn(
        sorted: &[f64],
        rows: usize,
        (low, high): (f64, f64),
        warp: Warp,
    ) -> Option<Self> {
        let unit = unit_for(low.abs().max(high.abs()));
        let (low, high) = (low * unit, high * unit);
        if high - low <= 8.0 * f64::EPSILON * low.abs().max(high.abs()) {
            return None;
        }
        let mut scaled: Vec<f64> = sorted.iter().map(|v| (v * unit).clamp(low, high)).collect();
        scaled.dedup();
        let curve = match warp {
            Warp::Linear | Warp::Never => Curve::line(low, high),
            Warp::WhereUneven => Curve::evening(&scaled, low, high),
        };
        let margin = (high - low) * (MARGIN.0 + MARGIN.1 / (rows as f64).sqrt());
        let mut spline = Self::through(unit, curve, margin);

        let mut z = vec![0.0; sorted.len()];
        spline.apply(sorted, &mut z);
        let (mean, variance) = mean_and_variance(&z, &vec![1.0; z.len()]);
        // The floor keeps the feature of a nearly constant column within about ten.
        let scale = variance.sqrt().max(0.1);
        spline.start = (spline.start - mean) / scale;
        spline.cubics.iter_mut().for_each(|c| *c /= scale);
        Some(spline)
    }

    /// An indicator for each side on which `x` has values beyond this spline's margins: a smooth step
    /// from zero to one between the margin and the nearest of them.
    pub(super) fn indicators(&self, x: &[f64]) -> Vec<Self> {
        let (unit, first, last) = (self.unit, self.knots[0], self.knots[self.knots.len() - 1]);
        let (scaled, widest) = (|| x.iter().map(|x| x * unit), FENCE * (last - first));
        let below = scaled()
            .filter(|&u| u < first)
            .reduce(f64::max)
            .map(|u| (u.max(first - widest), first, 1.0));
        let above = scaled()
            .filter(|&u| u > last)
            .reduce(f64::min)
            .map(|u| (last, u.min(last + widest), 0.0));
        let step = |(from, to, start): (f64, f64, f64)| {
            let rise = 1.0 - 2.0 * start;
            Self { unit, knots: vec![from, to], start, cubics: vec![0.0, 3.0 * rise, -2.0 * rise] }
        };
        below.into_iter().chain(above).map(step).collect()
    }

    /// Whether, in a learned encoder, this marks wild values and does not follow its column.
    pub fn is_indicator(&self) -> bool {
        self.knots.len() == 2
    }

    /// A learned spline that stops dead at the ends of its range.
    pub fn without_margins(&self) -> Self {
        let (Self { unit, knots, start, cubics }, cut) = (self, MARGIN_SEGMENTS);
        Self {
            unit: *unit,
            knots: knots[cut..knots.len() - cut].to_vec(),
            start: start + cubics[..3 * cut].iter().sum::<f64>(),
            cubics: cubics[3 * cut..cubics.len() - 3 * cut].to_vec(),
        }
    }

    /// A learned spline that, in place of its margins, keeps its mean slope for `ranges` times its
    /// range on each side.
    pub fn continued(&self, ranges: f64) -> Self {
        let mut spline = self.without_margins();
        let (low, high) = (spline.knots[0], spline.knots[spline.knots.len() - 1]);
        let (run, rise) = (ranges * (high - low), ranges * (spline.end() - spline.start));
        spline.knots = [&[low - run], &spline.knots[..], &[high + run]].concat();
        spline.cubics = [&[rise, 0.0, 0.0], &spline.cubics[..], &[rise, 0.0, 0.0]].concat();
        spline.start -= rise;
        spline
    }

    /// Whether `x` lies so far outside a learned spline's range that the feature is levelling off.
    pub fn is_levelling(&self, x: f64) -> bool {
        let (x, last) = (x * self.unit, self.knots.len() - 1);
        !self.is_indicator() && (x < self.knots[1] || x > self.knots[last - 1])
    }

    /// The feature's value beyond the last knot.
    pub fn end(&self) -> f64 {
        self.start + self.cubics.iter().sum::<f64>()
    }

    /// The Hermite spline through a curve, with its margins.
    fn through(
        unit: f64,
        Curve { mut knots, mut heights, mut slopes }: Curve,
        margin: f64,
    ) -> Self {
        let last = knots.len() - 1;
        let (left, right) = (slopes[0], slopes[last]);
        // A steep end gets a short margin, so that the feature itself stays near its range.
        let mean = (heights[last] - heights[0]) / (knots[last] - knots[0]);
        let (before, after) = (margin * (mean / left).min(1.0), margin * (mean / right).min(1.0));
        for (share, slope) in [(1.0, 1.0), (0.5, 0.0)] {
            knots.insert(0, knots[0] - before);
            heights.insert(0, heights[0] - share * before * left);
            slopes.insert(0, slope * left);
            knots.push(knots[knots.len() - 1] + after);
            heights.push(heights[heights.len() - 1] + share * after * right);
            slopes.push(slope * right);
        }
        let cubic = |i: usize| {
            let (run, rise) = (knots[i + 1] - knots[i], heights[i + 1] - heights[i]);
            let (from, to) = (slopes[i] * run, slopes[i + 1] * run);
            [from, 3.0 * rise - 2.0 * from - to, from + to - 2.0 * rise]
        };
        let cubics = (0..knots.len() - 1).flat_map(cubic).collect();
        Self { unit, knots, start: heights[0], cubics }
    }

    /// Each segment's first knot, the inverse of its length, and its cubic.
    #[inline(always)]
    fn segments(&self) -> impl Iterator<Item = (f64, f64, &[f64])> {
        let pairs = self.knots.windows(2).zip(self.cubics.chunks_exact(3));
        pairs.map(|(ends, cubic)| (ends[0], 1.0 / (ends[1] - ends[0]).max(1e-300), cubic))
    }

    /// Writes the feature of each `x` to `z`.
    pub fn apply(&self, x: &[f64], z: &mut [f64]) {
        vectorize!(_ => for (x, z) in x.chunks(512).zip(z.chunks_mut(512)) {
            z.fill(self.start);
            for (knot, rate, cubic) in self.segments() {
                let (unit, a, b, c) = (self.unit, cubic[0], cubic[1], cubic[2]);
                for (z, x) in z.iter_mut().zip(x) {
                    let t = ((x * unit - knot) * rate).clamp(0.0, 1.0);
                    *z += t * (a + t * (b + t * c));
                }
            }
            z.iter_mut().for_each(|z| *z = if z.is_nan() { 0.0 } else { *z });
        })
    }

    /// The derivative of the feature at `x`.
    pub fn slope(&self, x: f64) -> f64 {
        let u = x * self.unit;
        let segment = self.knots.partition_point(|&knot| knot <= u).checked_sub(1);
        segment.and_then(|i| self.segments().nth(i)).map_or(0.0, |(knot, rate, cubic)| {
            let t = (u - knot) * rate;
            (cubic[0] + t * (2.0 * cubic[1] + 3.0 * t * cubic[2])) * rate * self.unit
        })
    }

    pub(super) fn is_sound(&self) -> bool {
        self.knots.len() >= 2 && self.cubics.len() == 3 * (self.knots.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(spline: &Spline, x: f64) -> f64 {
        let mut z = [0.0];
        spline.apply(&[x], &mut z);
        z[0]
    }

    #[test]
    fn a_warp_rises_smoothly_and_ends_flat() {
        let x: Vec<f64> = (0..500).map(|i| (f64::from(i) / 80.0).exp()).collect();
        let spline = Spline::learn(&x, 500, (x[0], x[499]), Warp::WhereUneven).unwrap();
        assert!(spline.knots.len() > 6);
        for step in -200..9000 {
            let x = f64::from(step) * 0.1;
            let numeric = (at(&spline, x + 1e-7) - at(&spline, x - 1e-7)) / 2e-7;
            assert!(spline.slope(x) >= 0.0 && (spline.slope(x) - numeric).abs() < 1e-6, "{x}");
        }
        assert_eq!(at(&spline, 1e4), at(&spline, 1e300));
        assert_eq!(at(&spline, f64::NAN), 0.0);
    }

    #[test]
    fn an_even_column_stays_linear() {
        let x: Vec<f64> = (0..100).map(f64::from).collect();
        let spline = Spline::learn(&x, 100, (x[0], x[99]), Warp::WhereUneven).unwrap();
        assert!((spline.slope(-5.0) - spline.slope(70.0)).abs() < 1e-14);
    }
}
