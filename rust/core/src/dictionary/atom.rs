//! The atoms of the greedy estimator.

use serde::{Deserialize, Serialize};

use crate::runtime::simd::{self, Real, Simd, SimdFloat, Vector};

/// With `t[k] = scale[k] * (z[k] - centre[k])` over an atom's axes, its value is:
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// `exp(-sum(t[k]^2))`, a Gaussian with a width per feature.
    Bump,
    /// `tanh(sum(t[k]))`.
    Ridge,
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

impl Family {
    /// Adds the term of one axis, with `t = scale * z - shift`, to an atom's argument.
    #[inline(always)]
    pub(super) fn add_axis<T: Real, S: Simd>(
        self,
        argument: Vector<T, S>,
        z: Vector<T, S>,
        scale: Vector<T, S>,
        shift: Vector<T, S>,
    ) -> Vector<T, S> {
        let t = z.mul_sub(scale, shift);
        match self {
            Self::Bump => (-t).mul_add(t, argument),
            Self::Ridge => argument + t,
        }
    }

    /// The atom's value from its argument.
    #[inline(always)]
    pub(super) fn value<T: Real, S: Simd>(self, simd: S, argument: Vector<T, S>) -> Vector<T, S> {
        match self {
            Self::Bump => simd::exp::<T, S>(simd, argument),
            Self::Ridge => simd::tanh::<T, S>(simd, argument),
        }
    }

    /// The derivative in the argument, from the atom's value.
    #[inline(always)]
    pub(super) fn slope<T: Real, S: Simd>(self, simd: S, value: Vector<T, S>) -> Vector<T, S> {
        match self {
            Self::Bump => value,
            Self::Ridge => (-value).mul_add(value, simd::splat::<T, S>(simd, 1.0)),
        }
    }
}

#[cfg(test)]
impl Atom {
    /// The value by its formula, for tests of the vector kernels.
    pub(crate) fn plain_value(&self, z: impl Fn(usize) -> f64) -> f64 {
        let t = |a: &Axis| f64::from(a.scale) * (z(a.feature as usize) - f64::from(a.centre));
        match self.family {
            Family::Bump => (-self.axes.iter().map(|a| t(a).powi(2)).sum::<f64>()).exp(),
            Family::Ridge => self.axes.iter().map(t).sum::<f64>().tanh(),
        }
    }
}
