//! Fixed kernels K(x, u) and their nets.

mod atoms;
mod cells;
mod local;
pub mod net;
mod profile;
mod spec;
mod sum;

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

pub use atoms::Dictionary;
pub use cells::{Cells, Layout, Scratch};
pub use local::LocalSums;
pub use spec::Spec;
pub use sum::KernelSum;

use crate::Result;

/// With `r^2 = sum((scales[k] * (z[k] - u[k]))^2)`, the value of K(z, u) is:
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// `exp(-r^2 / 2)`.
    Gaussian,
    /// `exp(-r)`.
    Matern12,
    /// `(1 + t) exp(-t)` with `t = sqrt(3) r`.
    Matern32,
    /// `(1 + t + t^2 / 3) exp(-t)` with `t = sqrt(5) r`.
    Matern52,
    /// One if `scales[k] * z[k] >= u[k]` for every `k`, and otherwise zero. The scales are one.
    Heaviside,
    /// `tanh(u[0] + sum(u[k + 1] * scales[k] * z[k]))`.
    Ridge,
    /// Whatever the [`UserKernel`] returns. The scales are one.
    Custom,
}

impl Family {
    /// Whether K depends only on `r`. Such kernels are symmetric and positive definite.
    pub fn is_radial(self) -> bool {
        !matches!(self, Self::Heaviside | Self::Ridge | Self::Custom)
    }

    pub fn has_width(self) -> bool {
        !matches!(self, Self::Heaviside | Self::Custom)
    }

    /// The coordinates of `u`, given those of `z`; a user's kernel may take any number.
    pub fn dimension(self, features: usize) -> Option<usize> {
        match self {
            Self::Custom => None,
            Self::Ridge => Some(features + 1),
            _ => Some(features),
        }
    }
}

/// A kernel that lives outside the core. It may be called from any thread.
pub trait UserKernel: Any + Debug + Send + Sync {
    /// Finite values of K, with a row for each row of `u` and a column for each row of `x`.
    fn evaluate(&self, x: MatRef<f64>, u: MatRef<f64>) -> Result<Mat<f64>>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub family: Family,
    /// The inverse width of each feature.
    pub scales: Vec<f64>,
    /// For [`Family::Custom`]. It is never stored: whoever reads a model attaches it again.
    #[serde(skip)]
    pub user: Option<Arc<dyn UserKernel>>,
}

impl Kernel {
    pub fn new(family: Family, scales: Vec<f64>) -> Self {
        Self { family, scales, user: None }
    }

    /// The same kernel with every width divided by `factor`.
    pub fn narrowed(&self, factor: f64) -> Self {
        Self { scales: self.scales.iter().map(|scale| scale * factor).collect(), ..self.clone() }
    }
}
