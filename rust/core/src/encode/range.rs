//! The range of a numeric column that its feature follows, and what lies beyond it.
//!
//! Values far outside the bulk are wild. They may be a heavy tail, which carries signal, or
//! sentinels and strays, which would squeeze the bulk to a point. A tail that thins out by degrees
//! is signal unless held-out rows say otherwise, and values past a wide gap are signal only if they
//! say so. Whatever is left outside the range gets an indicator.

use super::{Examples, Warp, unit_for};

/// The share of the distinct values at each end that is not in the inner range, if there are this
/// many.
const TRIM: f64 = 0.02;
const LEAST_DISTINCT: usize = 20;
/// A value this many inner ranges outside the inner range is wild. So wide a gap ends a tail.
pub const FENCE: f64 = 6.0;
/// A held-out loss is clearly lower if it is so by this many times a row's: two standard errors.
const CLEAR: f64 = 4.0;
/// More than any part's number.
const PARTS: usize = 16;

/// Weighted sums for a line through points `(x, y)`.
#[derive(Clone, Copy, Default)]
struct Line([f64; 5]);

impl Line {
    fn add(&mut self, x: f64, y: f64, weight: f64) {
        self.merge(&Self([1.0, x, y, x * x, x * y].map(|term| weight * term)));
    }

    fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, term)| *sum += term);
    }

    /// The intercept and the slope; `None` without points.
    fn solve(&self) -> Option<(f64, f64)> {
        let [weight, x, y, square, product] = self.0;
        let variance = square - x * x / weight;
        let slope =
            if variance > 1e-12 * square { (product - x * y / weight) / variance } else { 0.0 };
        (weight > 0.0).then(|| ((y - slope * x) / weight, slope))
    }
}

/// The held-out squared error of a line in `x` clipped to a range. Rows beyond it get their own
/// mean on each side.
fn clipped_error(x: &[f64], (low, high): (f64, f64), examples: Examples) -> f64 {
    let unit = unit_for(low.abs().max(high.abs()));
    let origin = x.iter().find(|&&v| v >= low && v <= high).map_or(0.0, |v| v * unit);
    let place = |v: f64| {
        (usize::from(v > high) + 2 * usize::from(v < low), v.clamp(low, high) * unit - origin)
    };
    let rows =
        || (0..x.len()).filter(|&i| !x[i].is_nan()).map(|i| (i, usize::from(examples.parts[i])));
    let (mut sums, mut barred) = ([[Line::default(); 3]; PARTS], [0; PARTS]);
    for (i, part) in rows() {
        let (side, u) = place(x[i]);
        sums[part][side].add(u, examples.y[i], examples.weights[i]);
        barred[part] |= examples.barred[i];
    }
    let fits: [[Option<(f64, f64)>; 3]; PARTS] = std::array::from_fn(|part| {
        std::array::from_fn(|side| {
            let mut line = Line::default();
            let readable = (0..PARTS).filter(|&other| barred[other] >> part & 1 == 0);
            readable.for_each(|other| line.merge(&sums[other][side]));
            line.solve()
        })
    });
    let error = |(i, part): (usize, usize)| {
        let (side, u) = place(x[i]);
        let (intercept, slope) = fits[part][side].or(fits[part][0]).unwrap_or_default();
        examples.weights[i] * (examples.y[i] - intercept - slope * u).powi(2)
    };
    rows().map(error).sum()
}

/// One side's ends, measured outwards.
struct Ends {
    /// The last value that is not wild.
    bulk: f64,
    /// The last before a wide gap.
    tail: f64,
    last: f64,
}

impl Ends {
    /// `values` are multiplied by `sign`, and `inner` is the inner range after that.
    fn new(values: &[f64], sign: f64, inner: (f64, f64)) -> Self {
        let reach = |end: f64| end + FENCE * (end - inner.0);
        let outer = || values.iter().map(|v| sign * v).filter(|&v| v > inner.1);
        let bulk = outer().filter(|&v| v <= reach(inner.1)).fold(inner.1, f64::max);
        let mut wild: Vec<f64> = outer().filter(|&v| v > bulk).collect();
        wild.sort_unstable_by(f64::total_cmp);
        let tail = wild.iter().fold(bulk, |end, &v| if v <= reach(end) { v } else { end });
        Self { bulk, tail, last: wild.last().copied().unwrap_or(bulk) }
    }
}

/// The range that the feature of `x` follows. `sorted` holds some of its values, and `whole` is the
/// range of all rows, sampled or not.
pub fn followed(
    x: &[f64],
    sorted: &[f64],
    whole: (f64, f64),
    examples: Examples,
    warp: Warp,
) -> (f64, f64) {
    let mut distinct = sorted.to_vec();
    distinct.dedup();
    if distinct.len() < LEAST_DISTINCT {
        let seen =
            x.iter().fold((sorted[0], sorted[0]), |(low, high), &v| (low.min(v), high.max(v)));
        // A rare flag may be off in every sampled row.
        return if seen.0 < seen.1 { seen } else { whole };
    }
    let trim = (TRIM * distinct.len() as f64).ceil() as usize;
    let (low, high) = (distinct[trim], distinct[distinct.len() - 1 - trim]);
    let (below, above) = (Ends::new(x, -1.0, (-high, -low)), Ends::new(x, 1.0, (low, high)));
    if warp == Warp::WhereUneven {
        // The warp draws a tail in, so it costs the bulk little.
        return (-below.tail, above.tail);
    }
    let choose = |ends: &Ends, range: &dyn Fn(f64) -> (f64, f64)| {
        if ends.last == ends.bulk {
            return ends.bulk;
        }
        let error = |end: f64| clipped_error(x, range(end), examples);
        let clearly = 1.0 - CLEAR / x.len() as f64;
        let bulk = error(ends.bulk);
        let tail = if ends.tail > ends.bulk { error(ends.tail) } else { bulk };
        if ends.last > ends.tail && error(ends.last) < clearly * bulk.min(tail) {
            ends.last
        } else if bulk < clearly * tail {
            ends.bulk
        } else {
            ends.tail
        }
    };
    let high = choose(&above, &|end| (-below.bulk, end));
    (-choose(&below, &|end| (-end, high)), high)
}
