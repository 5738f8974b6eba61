//! The atoms of the greedy estimator. All that differs between their families is in this file.

use serde::{Deserialize, Serialize};

use crate::runtime::simd::{Real, Simd, SimdBase, SimdFloat, Vector, each, exps, splat, tanhs};

/// With `t[k] = scale[k] * (z[k] - centre[k])` over an atom's axes, its value is:
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// `exp(-sum(t[k]^2))`, a Gaussian with a width per feature.
    Bump,
    /// `tanh(sum(t[k]))`.
    Tanh,
    /// `product(1 / (1 + exp(-t[k])))`, the smooth form of Temlyakov's (2005) Heaviside atoms.
    Gate,
}

/// How an atom depends on one feature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub feature: u32,
    pub scale: f32,
    pub centre: f32,
}

/// An atom lists only the features that it uses, each once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Atom {
    pub family: Family,
    pub axes: Vec<Axis>,
}

/// Runs `$body` with `$constant` bound to `$family` as a constant, so that each family's loop
/// compiles without a branch.
macro_rules! for_family {
    ($family:expr, $constant:ident => $body:expr) => {
        match $family {
            Family::Bump => {
                let $constant = Family::Bump;
                $body
            }
            Family::Tanh => {
                let $constant = Family::Tanh;
                $body
            }
            Family::Gate => {
                let $constant = Family::Gate;
                $body
            }
        }
    };
}
pub(super) use for_family;

/// Vectors in flight: enough to hide the latency of a fused multiply-add.
pub(super) const UNROLL: usize = 4;
/// Vectors that go through each step together.
pub(super) type Flight<T, S> = [Vector<T, S>; UNROLL];

/// `1 + exp(t)`, capped so that products of two stay finite and their inverses normal.
#[inline(always)]
fn one_plus_exp<T: Real, S: Simd>(simd: S, t: Flight<T, S>) -> Flight<T, S> {
    let most = splat::<T, S>(simd, -T::LEAST_EXPONENT);
    let grown = exps::<T, S, UNROLL>(simd, each!(i in t => t[i].min(most)));
    each!(i in t => grown[i] + splat::<T, S>(simd, 1.0))
}

/// An atom's value is a function of an argument that is gathered axis by axis. Its derivative in
/// `t[k]` is `slope(value) * axis_factor(scale[k]) * axis_slope(z[k] - centre[k], scale[k])`.
impl Family {
    pub const ALL: [Self; 3] = [Self::Bump, Self::Tanh, Self::Gate];

    /// The argument before any axis.
    #[inline(always)]
    pub(super) fn start(self) -> f64 {
        match self {
            Self::Bump | Self::Tanh => 0.0,
            Self::Gate => 1.0,
        }
    }

    /// The `t` of an axis that changes nothing.
    pub(super) fn idle(self) -> f64 {
        match self {
            Self::Bump | Self::Tanh => 0.0,
            Self::Gate => 1e3,
        }
    }

    /// Adds an axis to the argument.
    #[inline(always)]
    pub(super) fn add_axis<T: Real, S: Simd>(
        self,
        simd: S,
        argument: Flight<T, S>,
        t: Flight<T, S>,
    ) -> Flight<T, S> {
        match self {
            Self::Bump => each!(i in t => (-t[i]).mul_add(t[i], argument[i])),
            Self::Tanh => each!(i in t => argument[i] + t[i]),
            Self::Gate => {
                let most = splat::<T, S>(simd, 2f64.powi((-1.44 * T::LEAST_EXPONENT) as i32));
                let factor = one_plus_exp::<T, S>(simd, each!(i in t => -t[i]));
                each!(i in t => (argument[i] * factor[i]).min(most))
            }
        }
    }

    /// The atom's value from its argument.
    #[inline(always)]
    pub(super) fn value<T: Real, S: Simd>(self, simd: S, argument: Flight<T, S>) -> Flight<T, S> {
        match self {
            Self::Bump => exps::<T, S, UNROLL>(simd, argument),
            Self::Tanh => tanhs::<T, S, UNROLL>(simd, argument),
            Self::Gate => each!(i in argument => splat::<T, S>(simd, 1.0) / argument[i]),
        }
    }

    #[inline(always)]
    pub(super) fn slope<T: Real, S: Simd>(self, simd: S, value: Vector<T, S>) -> Vector<T, S> {
        match self {
            Self::Bump | Self::Gate => value,
            Self::Tanh => (-value).mul_add(value, splat::<T, S>(simd, 1.0)),
        }
    }

    #[inline(always)]
    pub(super) fn axis_factor(self, scale: f64) -> f64 {
        match self {
            Self::Bump => -2.0 * scale,
            Self::Tanh | Self::Gate => 1.0,
        }
    }

    /// `factor` times the axis's own part of the derivative.
    #[inline(always)]
    pub(super) fn axis_slope<T: Real, S: Simd>(
        self,
        simd: S,
        factor: Flight<T, S>,
        offset: Flight<T, S>,
        scale: Vector<T, S>,
    ) -> Flight<T, S> {
        match self {
            Self::Bump => each!(i in factor => factor[i] * offset[i]),
            Self::Tanh => factor,
            Self::Gate => {
                let divisor = one_plus_exp::<T, S>(simd, each!(i in offset => offset[i] * scale));
                each!(i in factor => factor[i] / divisor[i])
            }
        }
    }

    /// The changes in an axis's centre and scale that alter an atom by about as much as each
    /// other. `steepest` is the atom's greatest scale.
    #[inline(always)]
    pub fn natural_units(self, scale: f32, steepest: f32) -> [f32; 2] {
        match self {
            Self::Bump => [1.0 / scale.abs().max(0.3), scale.abs().max(0.1)],
            Self::Tanh => [1.0 / steepest.max(0.5), steepest.max(0.1)],
            Self::Gate => [2.0 / scale.abs().max(1.0), scale.abs().max(0.2)],
        }
    }

    /// The derivative of the penalty on a scale, which grows as its logarithm. A gate is a
    /// threshold, and no less simple for being steep.
    #[inline(always)]
    pub fn roughness_slope(self, scale: f32) -> f32 {
        match self {
            Self::Bump | Self::Tanh => scale / (0.25 + scale * scale),
            Self::Gate => 0.25 * scale / (1.0 + scale * scale),
        }
    }

    /// Whether the atom moves one way along each axis: up where the scale is positive.
    pub fn is_monotone(self) -> bool {
        match self {
            Self::Bump => false,
            Self::Tanh | Self::Gate => true,
        }
    }

    /// Whether an axis whose scale is nearly zero can be dropped without changing the atom.
    pub fn sheds_axes(self) -> bool {
        self.idle() == 0.0
    }
}

impl Atom {
    /// The greatest size of a scale.
    #[inline(always)]
    pub fn steepest(&self) -> f32 {
        self.axes.iter().fold(0.0, |most, axis| axis.scale.abs().max(most))
    }

    /// The value by its formula, for tests of the vector kernels.
    #[cfg(test)]
    pub(crate) fn plain_value(&self, z: impl Fn(usize) -> f64) -> f64 {
        let t = |a: &Axis| f64::from(a.scale) * (z(a.feature as usize) - f64::from(a.centre));
        let each = self.axes.iter().map(t);
        match self.family {
            Family::Bump => (-each.map(|t| t * t).sum::<f64>()).exp(),
            Family::Tanh => each.sum::<f64>().tanh(),
            Family::Gate => each.map(|t| 1.0 / (1.0 + (-t).exp())).product(),
        }
    }
}
