//! The marginal likelihood of a Gaussian process, with the overall variance profiled out.
//!
//! The curvature is the average information (Gilmour, Thompson and Cullis, 1995), which costs
//! little beyond the gradient.

use faer::{Mat, MatRef};

use super::tuning::{MOST_WIDTHS, NARROWNESS};
use crate::dictionary::kernel::{Dictionary, Family, Kernel};
use crate::linalg::{Cholesky, add_outer, add_product, apply, panels, product, triangular_gram};
use crate::passes::kernel_sums::Rows;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::{Result, ensure};

/// The least noise: below it, rounding swamps the covariance's small eigenvalues.
pub const LEAST_NOISE: f64 = 1e-12;

/// The covariance `K + trend * basis basis' + diag(noise / weights)`, up to a factor.
#[derive(Clone, Debug)]
pub struct Prior {
    pub kernel: Kernel,
    pub noise: f64,
    pub trend: f64,
}

/// Which parameters may move. The trend's variance always may.
#[derive(Clone, Copy)]
pub struct Free {
    pub widths: bool,
    pub noise: bool,
}

/// A prior conditioned on some rows.
pub struct Posterior {
    pub atoms: Dictionary,
    pub factor: Cholesky,
    /// The inverse covariance times `y`.
    pub dual: Vec<f64>,
}

/// Refuses a user's kernel that is not symmetric on the rows.
pub fn check_symmetry(atoms: &Dictionary, gram: MatRef<f64>) -> Result<()> {
    if atoms.kernel().family == Family::Custom {
        let corner = gram.get(..gram.nrows().min(256), ..gram.nrows().min(256));
        ensure!(
            (corner - corner.transpose()).norm_max() <= 1e-6 * corner.norm_max(),
            "kernel ridge needs a symmetric kernel, but K(x, u) differs from K(u, x)"
        );
    }
    Ok(())
}

impl Prior {
    /// `None` if the covariance is not positive definite.
    pub fn condition(&self, context: &Context, rows: &Rows) -> Result<Option<Posterior>> {
        let atoms = Dictionary::new(self.kernel.clone(), rows.z.as_ref());
        let mut covariance = atoms.matrix(context, rows.z.as_ref())?;
        check_symmetry(&atoms, covariance.as_ref())?;
        add_outer(context, covariance.as_mut(), self.trend, rows.basis.as_ref())?;
        rows.weights.iter().enumerate().for_each(|(i, w)| covariance[(i, i)] += self.noise / w);
        let factor = Cholesky::tiled(context, covariance)?;
        Ok(factor.map(|factor| Posterior { atoms, dual: factor.solve(&rows.y), factor }))
    }

    /// The negative logarithm of the likelihood times the widths' prior, up to a constant.
    pub(crate) fn cost(&self, posterior: &Posterior, rows: &Rows, free: Free) -> f64 {
        let lower = posterior.factor.lower();
        let volume: f64 = lower.diagonal().column_vector().iter().map(|entry| entry.ln()).sum();
        let narrowness = if free.widths { self.kernel.scales.iter().sum() } else { 0.0 };
        0.5 * rows.count() as f64 * dot(&rows.y, &posterior.dual).ln()
            + volume
            + NARROWNESS * narrowness
    }

    /// For each log inverse width, the trace of `inverse` times the covariance's derivative, and
    /// that derivative times `dual`. Expanding the squared differences makes both matrix products.
    fn by_width(
        &self,
        context: &Context,
        (rows, posterior): (&Rows, &Posterior),
        inverse: &Mat<f64>,
    ) -> Result<(Vec<f64>, Mat<f64>)> {
        let ((n, d), dual) = (rows.z.shape(), &posterior.dual);
        let t = Mat::from_fn(n, d, |i, k| rows.z[(i, k)] * self.kernel.scales[k]);
        let power = |i: usize, at: usize| match at {
            0 => 1.0,
            _ if at <= d => t[(i, at - 1)],
            _ => t[(i, at - 1 - d)].powi(2),
        };
        let powers = Mat::from_fn(n, 1 + d, power);
        let pulled = Mat::from_fn(n, 1 + 2 * d, |i, at| power(i, at) * dual[i]);
        let mut images = Mat::zeros(d, n);
        let shares = context.map(panels(images.as_mut()), |(start, mut images)| {
            let count = images.ncols();
            let (mut slopes, mut weighted) = (Mat::zeros(n, count), Mat::zeros(n, count));
            posterior.atoms.each_slope(rows.z.subrows(start, count), |j, values| {
                slopes.col_as_slice_mut(j).copy_from_slice(values);
                let each = weighted.col_as_slice_mut(j).iter_mut().zip(values);
                each.zip(inverse.col_as_slice(start + j)).for_each(|((out, a), b)| *out = a * b);
                // The diagonal adds nothing but rounding.
                (slopes[(start + j, j)], weighted[(start + j, j)]) = (0.0, 0.0);
            });
            let a = product(pulled.transpose(), slopes.as_ref());
            let b = product(powers.transpose(), weighted.as_ref());
            let mut traces = vec![0.0; d];
            for j in 0..count {
                for (k, trace) in traces.iter_mut().enumerate() {
                    let t = t[(start + j, k)];
                    images[(k, j)] =
                        2.0 * (t * (t * a[(0, j)] - 2.0 * a[(1 + k, j)]) + a[(1 + d + k, j)]);
                    *trace += 4.0 * t * (t * b[(0, j)] - b[(1 + k, j)]);
                }
            }
            Ok(traces)
        })?;
        let traces = (0..d).map(|k| shares.iter().map(|share| share[k]).sum());
        if d <= MOST_WIDTHS {
            return Ok((traces.collect(), images));
        }
        Ok((vec![traces.sum()], product(Mat::ones(1, d).as_ref(), images.as_ref())))
    }

    /// The cost's gradient and curvature in the logarithms of the free inverse widths, the noise
    /// and the trend's variance.
    pub(crate) fn derivatives(
        &self,
        context: &Context,
        (rows, posterior): (&Rows, &Posterior),
        free: Free,
    ) -> Result<(Vec<f64>, Mat<f64>)> {
        let (n, dual) = (rows.count(), &posterior.dual);
        let half = posterior.factor.inverse_factor(context)?;
        let inverse = triangular_gram(context, half.as_ref())?;
        let (mut traces, mut images) = (Vec::new(), Mat::zeros(0, n));
        if free.widths {
            (traces, images) = self.by_width(context, (rows, posterior), &inverse)?;
        }
        let widths = traces.len();
        let noise = |i: usize| if free.noise { self.noise / rows.weights[i] } else { 0.0 };
        let trend = apply(rows.basis.as_ref(), &apply(rows.basis.transpose(), dual));
        images.resize_with(widths + 2, n, |k, i| {
            if k == widths { noise(i) * dual[i] } else { self.trend * trend[i] }
        });
        traces.push((0..n).map(|i| noise(i) * inverse[(i, i)]).sum());
        traces.push(self.trend * product(half.as_ref(), rows.basis.as_ref()).squared_norm_l2());

        let fit = dot(&rows.y, dual);
        let (precision, along) = (0.5 * n as f64 / fit, apply(images.as_ref(), dual));
        let mut gradient: Vec<f64> =
            traces.iter().zip(&along).map(|(t, a)| 0.5 * t - precision * a).collect();
        let whitened = product(half.as_ref(), images.transpose());
        let mut curvature =
            Mat::from_fn(widths + 2, widths + 2, |k, l| -precision * along[k] * along[l] / fit);
        add_product(curvature.as_mut(), precision, whitened.transpose(), whitened.as_ref());
        for (k, scale) in self.kernel.scales.iter().enumerate().filter(|_| free.widths) {
            gradient[k % widths] += NARROWNESS * scale;
            curvature[(k % widths, k % widths)] += NARROWNESS * scale;
        }
        if self.noise <= LEAST_NOISE && gradient[widths] > 0.0 {
            gradient[widths] = 0.0;
            curvature[(widths, widths)] += 1e9;
        }
        Ok((gradient, curvature))
    }
}
