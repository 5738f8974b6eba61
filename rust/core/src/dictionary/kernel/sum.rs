//! A fitted sum of a kernel's atoms.

use faer::Mat;

use super::{Dictionary, Family};
use crate::runtime::simd::{add_scaled, dot};
use crate::terms::Expansion;
use crate::{Result, ensure};

/// `sum(coefficients[j] * K(z, points[j]))`.
#[derive(Clone, Debug)]
pub struct KernelSum {
    pub atoms: Dictionary,
    pub coefficients: Vec<f64>,
}

impl KernelSum {
    /// Central differences, for a kernel that tells only its values.
    fn add_differences(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()> {
        for k in 0..z.ncols() {
            let step = |i: usize| 1e-6 * z[(i, k)].abs().max(1.0);
            for sign in [-1.0, 1.0] {
                let mut moved = z.clone();
                (0..z.nrows()).for_each(|i| moved[(i, k)] += sign * step(i));
                self.atoms.each_row(moved.as_ref(), |i, values| {
                    gradient[(i, k)] += sign * dot(values, &self.coefficients) / (2.0 * step(i));
                })?;
            }
        }
        Ok(())
    }
}

impl Expansion for KernelSum {
    fn size(&self) -> usize {
        self.coefficients.len()
    }

    fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) -> Result<()> {
        self.atoms.each_row(z.as_ref(), |i, atoms| values[i] += dot(atoms, &self.coefficients))
    }

    fn add_gradient(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()> {
        let kernel = self.atoms.kernel();
        if kernel.family == Family::Custom {
            return self.add_differences(z, gradient);
        }
        let points = self.atoms.points().to_owned();
        let (mut pulls, mut offsets) = (vec![0.0; self.size()], vec![0.0; self.size()]);
        self.atoms.each_slope(z.as_ref(), |i, slopes| {
            let each = pulls.iter_mut().zip(slopes).zip(&self.coefficients);
            each.for_each(|((pull, slope), coefficient)| *pull = slope * coefficient);
            for (k, scale) in kernel.scales.iter().enumerate() {
                if kernel.family == Family::Ridge {
                    gradient[(i, k)] += scale * dot(&pulls, points.col_as_slice(k + 1));
                } else if kernel.family.is_radial() {
                    offsets.fill(z[(i, k)]);
                    add_scaled(&mut offsets, -1.0, points.col_as_slice(k));
                    // No atom reaches so far; this keeps its floor from being magnified.
                    let reach = 1e3 / scale.abs().max(f64::MIN_POSITIVE);
                    offsets.iter_mut().for_each(|offset| *offset = offset.min(reach).max(-reach));
                    gradient[(i, k)] += 2.0 * scale * dot(&pulls, &offsets) * scale;
                }
            }
        });
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
    }

    fn validate(&self, features: usize) -> Result<()> {
        self.atoms.validate(features)?;
        ensure!(
            self.coefficients.len() == self.atoms.size(),
            "the kernel sum has the wrong number of coefficients"
        );
        Ok(())
    }
}
