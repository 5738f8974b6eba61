//! The marginal likelihood of a Gaussian process, and its maximisation.
//!
//! The overall variance is profiled out. Steps are Newton's in the logarithms of the parameters,
//! with the average information (Gilmour, Thompson and Cullis, 1995) for the Hessian: it costs
//! little beyond the gradient, and needs a fraction of the steps of a quasi-Newton method.

use faer::{Mat, MatRef};

use crate::dictionary::kernel::{Dictionary, Family, Kernel};
use crate::linalg::{Cholesky, add_outer, add_product, apply, panels, product, triangular_gram};
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::source::kernel_sums::Rows;
use crate::{Result, ensure};

/// The least noise: below it, rounding swamps the covariance's small eigenvalues.
pub const LEAST_NOISE: f64 = 1e-12;
/// With more features than this, all share one width.
const MOST_WIDTHS: usize = 256;
/// The cost, in nats, of each unit of inverse width. It switches off columns that barely help.
const NARROWNESS: f64 = 1.0;
/// The range of an inverse width, for features of unit scale.
const SCALES: (f64, f64) = (1e-5, 1e3);
/// No step shrinks an inverse width by more. A weak column that is switched off while the noise is
/// still high would never come back.
const SHRINK: f64 = 0.7;
const MOST_STEPS: usize = 40;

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
    fn cost(&self, posterior: &Posterior, rows: &Rows, free: Free) -> f64 {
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
    fn derivatives(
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

    fn moved(&self, step: &[f64], length: f64, free: Free) -> Self {
        let (widths, mut next) = (step.len() - 2, self.clone());
        let factor = |k: usize| (length * step[k]).clamp(-5.0, 5.0).exp();
        for (k, scale) in next.kernel.scales.iter_mut().enumerate().filter(|_| free.widths) {
            *scale = (*scale * factor(k % widths).max(SHRINK)).clamp(SCALES.0, SCALES.1);
        }
        if free.noise {
            next.noise = (next.noise * factor(widths)).max(LEAST_NOISE);
        }
        next.trend *= factor(widths + 1);
        next
    }

    /// Climbs the likelihood until a step gains less than `tolerance` nats, and returns the cost.
    pub fn climb(
        &mut self,
        context: &Context,
        rows: &Rows,
        free: Free,
        tolerance: f64,
    ) -> Result<f64> {
        let assess = |prior: &Self| -> Result<_> {
            let posterior = prior.condition(context, rows)?;
            let scored = posterior.map(|found| (prior.cost(&found, rows, free), found));
            Ok(scored.filter(|(cost, _)| cost.is_finite()))
        };
        let mut start = assess(self)?;
        for _ in 0..4 {
            if start.is_none() && free.noise {
                self.noise *= 30.0;
                start = assess(self)?;
            }
        }
        let Some((mut cost, mut posterior)) = start else { return Ok(f64::INFINITY) };
        let mut damping = 0.5;
        for _ in 0..MOST_STEPS {
            let (gradient, curvature) = self.derivatives(context, (rows, &posterior), free)?;
            // Damping by the gradient bounds the step of a parameter that is heading for zero.
            let ridge = |k: usize| damping * gradient[k].abs() + 0.01;
            let Ok(newton) = Cholesky::ridged(curvature.as_ref(), ridge) else { break };
            let step = newton.solve(&gradient);
            let (before, promised) = (cost, dot(&step, &gradient));
            if promised < tolerance {
                break;
            }
            for length in [1.0, 0.3, 0.1] {
                let next = self.moved(&step, -length, free);
                if let Some(found) = assess(&next)?.filter(|found| found.0 < cost) {
                    let far = self.moved(&step, -2.0 * length, free);
                    (*self, (cost, posterior)) = (next, found);
                    // A gain well above half the promise means that the curvature was overrated.
                    if before - cost > 0.65 * promised
                        && let Some(found) = assess(&far)?.filter(|found| found.0 < cost)
                    {
                        (*self, (cost, posterior)) = (far, found);
                    }
                    break;
                }
                damping *= 2.0;
            }
            let gain = before - cost;
            damping = if gain > 0.5 * promised { (0.5 * damping).max(0.1) } else { damping };
            if gain < tolerance && (gain == 0.0 || gain > 0.1 * promised) {
                break;
            }
        }
        Ok(cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let z = Mat::from_fn(150, 3, |i, k| ((i * i + 7 * k * i) as f64).sin());
        let y = (0..150).map(|i| z[(i, 0)] * z[(i, 1)] + (i as f64).cos()).collect();
        let weights = (0..150).map(|i| 1.0 + f64::from(i % 3)).collect();
        let rows = Rows { basis: z.clone(), z, y, weights };
        let (context, free) = (Context::new(2), Free { widths: true, noise: true });
        for family in [Family::Gaussian, Family::Matern12, Family::Matern32, Family::Matern52] {
            let kernel = Kernel::new(family, vec![0.5, 1.0, 2.0]);
            let prior = Prior { kernel, noise: 0.1, trend: 0.3 };
            let condition = |prior: &Prior| prior.condition(&context, &rows).unwrap().unwrap();
            let found = prior.derivatives(&context, (&rows, &condition(&prior)), free).unwrap().0;
            for (k, found) in found.into_iter().enumerate() {
                let axis: Vec<f64> = (0..5).map(|l| f64::from(l == k)).collect();
                let cost = |length| {
                    let moved = prior.moved(&axis, length, free);
                    moved.cost(&condition(&moved), &rows, free)
                };
                let numeric = (cost(1e-5) - cost(-1e-5)) / 2e-5;
                assert!((found - numeric).abs() < 1e-5, "{family:?} {k}: {found} {numeric}");
            }
        }
    }
}
