//! The functions of one variable.

use std::f64::consts::{PI, SQRT_2, TAU};

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::runtime::simd::{Simd, SimdBase, SimdFloat, Vector, splat};

/// Functions of `t` in [0, 1], numbered by their order. Order zero is the constant one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// Order `k` is `sqrt(2k + 1) P_k(2t - 1)`.
    Legendre,
    /// Order `2k - 1` is `sqrt(2) cos(2 pi k t)`, and order `2k` is `sqrt(2) sin(2 pi k t)`.
    Trig,
    /// Order `k` is `sqrt(2) cos(pi k t)`.
    Cosine,
}

impl Family {
    /// The `k` of the function of this order.
    pub fn degree(self, order: u32) -> u32 {
        if self == Self::Trig { order.div_ceil(2) } else { order }
    }

    /// The highest order of this degree.
    pub fn last_order(self, degree: u32) -> u32 {
        if self == Self::Trig { degree.saturating_mul(2) } else { degree }
    }

    /// The product of two functions as a sum of two, each an order and a factor. For `Legendre`
    /// this is the rule of the Chebyshev polynomials `sqrt(2) T_k`, which is that of the cosines.
    pub fn product(self, a: u32, b: u32) -> [(u32, f64); 2] {
        let (high, low, half) = (a.max(b), a.min(b), SQRT_2 / 2.0);
        if low == 0 {
            return [(high, 1.0), (0, 0.0)];
        }
        let (sum, gap) = (self.degree(a) + self.degree(b), self.degree(high) - self.degree(low));
        let cosine = |k: u32| match k {
            0 => (0, 1.0),
            _ => (if self == Self::Trig { 2 * k - 1 } else { k }, half),
        };
        let is_sine = |order: u32| self == Self::Trig && order.is_multiple_of(2);
        match (is_sine(high), is_sine(low)) {
            (false, false) => [cosine(sum), cosine(gap)],
            (true, true) => [(2 * sum - 1, -half), cosine(gap)],
            _ if gap == 0 => [(2 * sum, half), (0, 0.0)],
            (sine, _) => [(2 * sum, half), (2 * gap, if sine { half } else { -half })],
        }
    }
}

/// A family on an interval: `t = (z - low) / (high - low)`, or zero where that is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    pub family: Family,
    pub low: f64,
    pub high: f64,
}

/// Beyond this, `t` has no fraction left, so clamping it changes no periodic function.
const FAR: f64 = (1u64 << 60) as f64;

impl Axis {
    /// Half the length, which is finite for any finite ends.
    #[inline(always)]
    pub fn radius(&self) -> f64 {
        0.5 * self.high - 0.5 * self.low
    }

    #[inline(always)]
    pub fn place(&self, z: f64) -> f64 {
        let t = (0.5 * z - 0.5 * self.low) / self.radius();
        if t.is_nan() { 0.0 } else { t.clamp(-FAR, FAR) }
    }

    /// The derivatives in `z` of orders 1 to `top`, a column each.
    #[inline(always)]
    pub(super) fn slopes(&self, z: &[f64], top: usize, reach: f64) -> Mat<f64> {
        let mut slopes = Mat::zeros(z.len(), top);
        let (rate, places) = (0.5 / self.radius(), z.iter().map(|&z| self.place(z)));
        if self.family == Family::Legendre {
            let u: Vec<f64> = places.map(|t| (2.0 * t - 1.0).clamp(-reach, reach)).collect();
            let (mut values, mut derivatives) = (vec![1.0; z.len()], vec![0.0; z.len()]);
            for order in 1..=top {
                let k = order as f64;
                let (inverse, factor) = (1.0 / k, 2.0 * rate * (2.0 * k + 1.0).sqrt());
                let state = values.iter_mut().zip(&mut derivatives).zip(&u);
                for (slope, ((p, dp), u)) in
                    slopes.col_as_slice_mut(order - 1).iter_mut().zip(state)
                {
                    (*p, *dp) = (u * *p + (u * u - 1.0) * *dp * inverse, k * *p + u * *dp);
                    *slope = factor * *dp;
                }
            }
            return slopes;
        }
        let (trig, turn) = if self.family == Family::Trig { (true, TAU) } else { (false, PI) };
        let (sines, cosines): (Vec<f64>, Vec<f64>) =
            places.map(|t| (turn * (t % 2.0)).sin_cos()).unzip();
        let (mut s, mut c) = (vec![0.0; z.len()], vec![1.0; z.len()]);
        for order in 1..=top {
            let is_sine = trig && order.is_multiple_of(2);
            if !is_sine {
                for ((s, c), (s1, c1)) in s.iter_mut().zip(&mut c).zip(sines.iter().zip(&cosines)) {
                    (*s, *c) = (*s * c1 + *c * s1, *c * c1 - *s * s1);
                }
            }
            let factor = SQRT_2 * turn * rate * f64::from(self.family.degree(order as u32));
            let (from, factor) = if is_sine { (&c, factor) } else { (&s, -factor) };
            let column = slopes.col_as_slice_mut(order - 1);
            column.iter_mut().zip(from).for_each(|(slope, from)| *slope = factor * from);
        }
        slopes
    }
}

/// The sine and cosine of `2 pi turns`, from Taylor series of half the reduced angle.
#[inline(always)]
pub(crate) fn sin_cos<S: Simd>(simd: S, turns: Vector<f64, S>) -> [Vector<f64, S>; 2] {
    let half = (turns - turns.round_ties_even()) * splat::<f64, S>(simd, PI);
    let (square, one) = (half * half, splat::<f64, S>(simd, 1.0));
    let (mut sine, mut cosine) = (one, one);
    const RATIOS: [(f64, f64); 11] = {
        let (mut ratios, mut i) = ([(0.0, 0.0); 11], 0);
        while i < 11 {
            let n = (22 - 2 * i) as f64;
            ratios[i] = (-1.0 / (n * (n + 1.0)), -1.0 / (n * (n - 1.0)));
            i += 1;
        }
        ratios
    };
    for (odd, even) in RATIOS {
        sine = sine.mul_add(square * Vector::<f64, S>::splat(simd, odd), one);
        cosine = cosine.mul_add(square * Vector::<f64, S>::splat(simd, even), one);
    }
    let sine = sine * half;
    [(sine + sine) * cosine, (cosine - sine) * (cosine + sine)]
}
