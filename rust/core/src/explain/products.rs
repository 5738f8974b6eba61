//! The game of a sum of products, in which each player has one factor of a term.

use faer::Mat;

use super::background::Background;
use super::owen::{self, Factor, Real};
use crate::dictionary::fused::{load, store};
use crate::runtime::simd::{self, Select, Simd, SimdBase, SimdFloat};
use crate::vectorize;

/// The most nodes of the quadrature, which is then exact for terms in up to 16 columns.
const NODES: usize = 8;
/// A gate stops falling at this `-t`, so that its products stay clear of subnormals.
const STEEPEST: f64 = 40.0;

/// How a term depends on one feature, through `t = scale * (z[feature] - centre)`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub feature: usize,
    pub scale: f64,
    pub centre: f64,
}

impl Axis {
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, z: &Mat<f64>, vector: usize) -> S::f64s {
        (load(simd, z.col_as_slice(self.feature), vector) - self.centre) * self.scale
    }
}

/// A term, with its axes by player.
pub struct Term {
    pub coefficient: f64,
    axes: Vec<Axis>,
    /// Each player, and where its axes end.
    ends: Vec<(usize, usize)>,
}

impl Term {
    /// `owners` has the player of each feature.
    pub fn new(coefficient: f64, axes: impl Iterator<Item = Axis>, owners: &[usize]) -> Self {
        let mut axes: Vec<Axis> = axes.collect();
        axes.sort_by_key(|axis| owners[axis.feature]);
        let mut end = 0;
        let runs = axes.chunk_by(|a, b| owners[a.feature] == owners[b.feature]).map(|run| {
            end += run.len();
            (owners[run[0].feature], end)
        });
        Self { coefficient, ends: runs.collect(), axes }
    }

    pub fn size(&self) -> usize {
        self.ends.len()
    }

    /// Each player with its axes.
    #[inline(always)]
    pub fn players(&self) -> impl Iterator<Item = (usize, &[Axis])> {
        let mut start = 0;
        self.ends.iter().map(move |&(player, end)| {
            (player, &self.axes[std::mem::replace(&mut start, end)..end])
        })
    }
}

/// `out[player] += values` on one vector of rows.
#[inline(always)]
pub fn credit<S: Simd>(simd: S, out: &mut Mat<f64>, player: usize, vector: usize, values: S::f64s) {
    let column = out.col_as_slice_mut(player);
    store::<f64, S>(load(simd, column, vector) + values, column, vector);
}

/// The function of `t` whose product over the axes is a term.
#[derive(Clone, Copy)]
pub enum Shape {
    /// `t`.
    Identity,
    /// `exp(-t^2)`.
    Bump,
    /// `1 / (1 + exp(-t))`.
    Gate,
    /// One for `t >= 0`, and otherwise zero.
    Step,
}

impl Shape {
    #[inline(always)]
    fn factor<S: Simd>(self, simd: S, axes: &[Axis], z: &Mat<f64>, vector: usize) -> S::f64s {
        let (zero, one) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0));
        let mut value = if matches!(self, Self::Bump) { zero } else { one };
        for axis in axes {
            let t = axis.at(simd, z, vector);
            value = match self {
                Self::Identity => value * t,
                Self::Bump => (-t).mul_add(t, value),
                Self::Gate => value / (simd::exp::<f64, S>(simd, (-t).min(one * STEEPEST)) + one),
                Self::Step => t.simd_ge(zero).select(value, zero),
            };
        }
        if matches!(self, Self::Bump) { simd::exp::<f64, S>(simd, value) } else { value }
    }
}

pub struct Products {
    shape: Shape,
    terms: Vec<Term>,
    /// Of each factor, term after term.
    means: Vec<f64>,
    /// Of the whole sum.
    pub mean: f64,
}

impl Products {
    /// `z` has the features of the background's values.
    pub fn new(shape: Shape, terms: Vec<Term>, background: &Background, z: &Mat<f64>) -> Self {
        let mut means = Vec::new();
        let mean =
            vectorize!(simd => Self::average(simd, shape, &terms, background, z, &mut means));
        Self { shape, terms, means, mean }
    }

    #[inline(always)]
    fn average<S: Simd>(
        simd: S,
        shape: Shape,
        terms: &[Term],
        background: &Background,
        z: &Mat<f64>,
        means: &mut Vec<f64>,
    ) -> f64 {
        let mut total = 0.0;
        for term in terms {
            let mut product = term.coefficient;
            for (player, axes) in term.players() {
                let weights = &background.weights[player];
                // Measured from the first value, so that a constant factor has exactly its mean.
                let first = shape.factor(simd, axes, z, 0)[0];
                let mut sum = S::f64s::splat(simd, 0.0);
                for vector in 0..weights.len() / S::f64s::LEN {
                    let excess = shape.factor(simd, axes, z, vector) - first;
                    sum = excess.mul_add(load(simd, weights, vector), sum);
                }
                let mean = first + sum.reduce_sum();
                means.push(mean);
                product *= mean;
            }
            total += product;
        }
        total
    }

    #[inline(always)]
    fn play<S: Simd>(&self, simd: S, z: &Mat<f64>, out: &mut Mat<f64>) {
        let mut scratch = Factor::<Real<S>>::scratch(simd, out.ncols());
        let mut means = self.means.iter();
        for term in &self.terms {
            let (factors, rule) = (&mut scratch[..term.size()], owen::rule(term.size(), NODES));
            for (factor, &mean) in factors.iter_mut().zip(means.by_ref()) {
                factor.mean = Real(S::f64s::splat(simd, mean));
            }
            for vector in 0..z.nrows() / S::f64s::LEN {
                for (factor, (_, axes)) in factors.iter_mut().zip(term.players()) {
                    factor.excess = Real(self.shape.factor(simd, axes, z, vector) - factor.mean.0);
                }
                owen::integrate(simd, rule, factors);
                for (factor, (player, _)) in factors.iter().zip(term.players()) {
                    let share = factor.excess.0 * factor.integral.0 * term.coefficient;
                    credit(simd, out, player, vector, share);
                }
            }
        }
    }

    /// Adds each player's value to its column of `out`.
    pub fn add(&self, z: &Mat<f64>, out: &mut Mat<f64>) {
        vectorize!(simd => self.play(simd, z, out));
    }
}
