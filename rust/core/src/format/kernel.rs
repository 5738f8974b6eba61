//! A stored sum of a kernel's atoms.
//!
//! Its value is `sum(coefficients * K(z, point))`, where `scales` are the kernel's inverse widths.

use faer::MatRef;
use serde::{Deserialize, Serialize};

use super::array;
use crate::dictionary::kernel;
use crate::{Result, ensure};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelSum {
    atoms: Dictionary,
    #[serde(serialize_with = "array")]
    coefficients: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dictionary {
    kernel: Kernel,
    dimension: usize,
    /// Point after point.
    #[serde(serialize_with = "array")]
    points: Vec<f64>,
}

/// A user's kernel is code, and is never stored.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Kernel {
    family: Family,
    #[serde(serialize_with = "array")]
    scales: Vec<f64>,
}

mirror!(Family = kernel::Family: Gaussian, Matern12, Matern32, Matern52, Heaviside, Ridge, Custom);

impl Dictionary {
    pub fn store(atoms: &kernel::Dictionary) -> Self {
        let kernel::Kernel { family, scales, user: _ } = atoms.kernel();
        Self {
            kernel: Kernel { family: Family::store(*family), scales: scales.clone() },
            dimension: atoms.points().ncols(),
            points: atoms.points().row_iter().flat_map(|point| point.iter().copied()).collect(),
        }
    }

    pub fn restore(self) -> Result<kernel::Dictionary> {
        let Self { kernel, dimension, points } = self;
        ensure!(
            dimension > 0 && points.len().is_multiple_of(dimension),
            "the kernel has the wrong number of coordinates"
        );
        let points = MatRef::from_row_major_slice(&points, points.len() / dimension, dimension);
        let kernel = kernel::Kernel::new(kernel.family.restore(), kernel.scales);
        Ok(kernel::Dictionary::new(kernel, points))
    }
}

impl KernelSum {
    pub fn store(kernel::KernelSum { atoms, coefficients }: &kernel::KernelSum) -> Self {
        Self { atoms: Dictionary::store(atoms), coefficients: coefficients.clone() }
    }

    pub fn restore(self) -> Result<kernel::KernelSum> {
        Ok(kernel::KernelSum { atoms: self.atoms.restore()?, coefficients: self.coefficients })
    }
}
