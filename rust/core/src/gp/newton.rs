//! Maximises the marginal likelihood by damped Newton steps in the parameters' logarithms.

use super::evidence::{Free, LEAST_NOISE, Prior};
use super::tuning::{MOST_STEPS, SCALES, SHRINK};
use crate::Result;
use crate::linalg::Cholesky;
use crate::passes::kernel_sums::Rows;
use crate::runtime::Context;
use crate::runtime::simd::dot;

impl Prior {
    /// Lifts the noise and the inverse widths that fewer rows could not tell from zero, to where
    /// these rows can: the logarithm of a negligible parameter has no gradient.
    pub fn revive(&mut self, context: &Context, rows: &Rows, free: Free) -> Result<()> {
        let Some(posterior) = self.condition(context, rows)? else { return Ok(()) };
        // The variance of a row given those before it.
        let (lower, last) = (posterior.factor.lower(), rows.count() / 2..rows.count());
        let count = last.len() as f64;
        let unexplained = (2.0 * last.map(|i| lower[(i, i)].ln()).sum::<f64>() / count).exp();
        if free.noise {
            self.noise = self.noise.max(0.1 * unexplained);
        }
        let least = 0.3 * unexplained.sqrt();
        self.kernel.scales.iter_mut().filter(|_| free.widths).for_each(|s| *s = s.max(least));
        Ok(())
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

    /// Maximises the likelihood until a step gains less than `tolerance` nats, and returns the cost.
    pub fn maximise(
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
    use faer::Mat;

    use super::*;
    use crate::dictionary::kernel::{Family, Kernel};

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
