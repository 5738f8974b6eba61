//! Shapley values of a product, by Owen's (1972) integral.
//!
//! If factor `k` has the mean `m[k]` and exceeds it by `d[k]` at the row, its player gets
//! `d[k] * integral(prod(m[j] + t * d[j] for j != k), t = 0..1)`. The integrand is a polynomial, so
//! Gauss-Legendre quadrature with `q` nodes is exact for up to `2q` factors.

use std::f64::consts::PI;
use std::sync::LazyLock;

use crate::runtime::simd::{Simd, SimdBase, SimdFloat};

/// Blocks have a multiple of this many rows: the widest vector.
pub const LANES: usize = 16;
const MOST_NODES: usize = 8;

/// A vector of real or complex numbers.
pub trait Number<S: Simd>: Copy {
    fn real(simd: S, value: f64) -> Self;
    fn times(self, other: Self) -> Self;
    /// `self * other + addend`.
    fn times_plus(self, other: Self, addend: Self) -> Self;
    /// `self * t + addend`.
    fn scaled_plus(self, t: S::f64s, addend: Self) -> Self;
}

#[derive(Clone, Copy)]
pub struct Real<S: Simd>(pub S::f64s);

#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: S::f64s,
    pub im: S::f64s,
}

impl<S: Simd> Number<S> for Real<S> {
    #[inline(always)]
    fn real(simd: S, value: f64) -> Self {
        Self(S::f64s::splat(simd, value))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }

    #[inline(always)]
    fn times_plus(self, other: Self, addend: Self) -> Self {
        Self(self.0.mul_add(other.0, addend.0))
    }

    #[inline(always)]
    fn scaled_plus(self, t: S::f64s, addend: Self) -> Self {
        Self(self.0.mul_add(t, addend.0))
    }
}

impl<S: Simd> Number<S> for Complex<S> {
    #[inline(always)]
    fn real(simd: S, value: f64) -> Self {
        Self { re: S::f64s::splat(simd, value), im: S::f64s::splat(simd, 0.0) }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }

    #[inline(always)]
    fn times_plus(self, other: Self, addend: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im.mul_sub(other.im, addend.re)),
            im: self.re.mul_add(other.im, self.im.mul_add(other.re, addend.im)),
        }
    }

    #[inline(always)]
    fn scaled_plus(self, t: S::f64s, addend: Self) -> Self {
        Self { re: self.re.mul_add(t, addend.re), im: self.im.mul_add(t, addend.im) }
    }
}

/// A node in (0, 1) and its weight.
type Node = (f64, f64);

/// By Newton's method on the Legendre polynomial.
fn gauss_legendre(count: usize) -> Vec<Node> {
    let n = count as f64;
    let node = |i: usize| {
        let (mut x, mut slope) = ((PI * (i as f64 + 0.75) / (n + 0.5)).cos(), 1.0);
        for _ in 0..8 {
            let (mut before, mut value) = (0.0, 1.0);
            for k in (1..=count).map(|k| k as f64) {
                (before, value) = (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * before) / k);
            }
            slope = n * (before - x * value) / (1.0 - x * x);
            x -= value / slope;
        }
        (0.5 + 0.5 * x, 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(node).collect()
}

static RULES: LazyLock<Vec<Vec<Node>>> =
    LazyLock::new(|| (0..=MOST_NODES).map(gauss_legendre).collect());

/// One factor of a product, on a vector of rows.
#[derive(Clone, Copy)]
pub struct Factor<N> {
    pub mean: N,
    pub excess: N,
    /// The result: the integral, which `excess` multiplies.
    pub integral: N,
    /// At each node in hand, the product of the factors before this one.
    before: [N; 4],
}

impl<N: Copy> Factor<N> {
    #[inline(always)]
    pub fn scratch<S: Simd>(simd: S, count: usize) -> Vec<Self>
    where
        N: Number<S>,
    {
        let zero = N::real(simd, 0.0);
        vec![Self { mean: zero, excess: zero, integral: zero, before: [zero; 4] }; count]
    }
}

/// Takes `Q` nodes side by side, which hides the latency of the running products.
#[inline(always)]
fn sweep<S: Simd, N: Number<S>, const Q: usize>(
    simd: S,
    nodes: &[Node],
    is_first: bool,
    factors: &mut [Factor<N>],
) {
    let mut places = [S::f64s::splat(simd, 0.0); Q];
    let (mut before, mut after) = ([N::real(simd, 1.0); Q], [N::real(simd, 1.0); Q]);
    for q in 0..Q {
        (places[q], before[q]) = (S::f64s::splat(simd, nodes[q].0), N::real(simd, nodes[q].1));
    }
    for factor in factors.iter_mut() {
        for q in 0..Q {
            factor.before[q] = before[q];
            before[q] = before[q].times(factor.excess.scaled_plus(places[q], factor.mean));
        }
    }
    for factor in factors.iter_mut().rev() {
        let mut integral = if is_first { N::real(simd, 0.0) } else { factor.integral };
        for q in 0..Q {
            integral = factor.before[q].times_plus(after[q], integral);
            after[q] = after[q].times(factor.excess.scaled_plus(places[q], factor.mean));
        }
        factor.integral = integral;
    }
}

/// The rule for a product of so many factors, with at most `most` nodes.
pub fn rule(factors: usize, most: usize) -> &'static [Node] {
    &RULES[factors.div_ceil(2).min(most).min(MOST_NODES)]
}

/// Sets each factor's `integral`.
#[inline(always)]
pub fn integrate<S: Simd, N: Number<S>>(simd: S, rule: &[Node], factors: &mut [Factor<N>]) {
    for (index, nodes) in rule.chunks(4).enumerate() {
        match nodes.len() {
            1 => sweep::<S, N, 1>(simd, nodes, index == 0, factors),
            2 => sweep::<S, N, 2>(simd, nodes, index == 0, factors),
            3 => sweep::<S, N, 3>(simd, nodes, index == 0, factors),
            _ => sweep::<S, N, 4>(simd, nodes, index == 0, factors),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_is_exact_for_its_products() {
        for factors in 1..=2 * MOST_NODES {
            let power = |&(t, weight): &Node| weight * t.powi(factors as i32 - 1);
            let found: f64 = rule(factors, MOST_NODES).iter().map(power).sum();
            assert!((found * factors as f64 - 1.0).abs() < 1e-13, "{factors}");
        }
    }
}
