//! Refining the net: each candidate climbs its own correlation with the residual.

use std::ops::Range;

use super::monotone::Monotone;
use super::propose::Candidate;
use super::view::OutputView;
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK, load};
use crate::runtime::simd::{Simd, SimdBase, SimdFloat};
use crate::vectorize;

/// No atom gets narrower than a thousandth of a feature's spread.
const STEEPEST: f32 = 1000.0;
/// The least size of a scale whose sign a constraint fixes.
const FLATTEST: f32 = 1e-3;

/// Moves each axis by `rate * steps`, in natural units.
#[inline(always)]
pub fn advance(atom: &mut Atom, steps: &[[f32; 2]], rate: f32, monotone: &Monotone) {
    let steepest = atom.steepest();
    for (axis, step) in atom.axes.iter_mut().zip(steps) {
        let units = atom.family.natural_units(axis.scale, steepest);
        let mut scale = (axis.scale + rate * step[1] * units[1]).clamp(-STEEPEST, STEEPEST);
        if monotone.direction(axis.feature) != 0.0 {
            scale = (scale * axis.scale.signum()).max(FLATTEST).copysign(axis.scale);
        }
        axis.centre += rate * step[0] * units[0];
        axis.scale = scale;
    }
}

/// A candidate on its way up.
pub struct Climber {
    pub atom: Atom,
    pub output: usize,
    velocity: Vec<[f32; 2]>,
}

impl From<Candidate> for Climber {
    fn from(Candidate { atom, output }: Candidate) -> Self {
        Self { velocity: vec![[0.0; 2]; atom.axes.len()], atom, output }
    }
}

/// An atom's weighted moments over some blocks.
struct Correlation {
    mean: f32,
    /// With the centred residual.
    inner: f32,
    /// Centred, and with the ridge.
    norm: f32,
}

/// Ascends `<r, g>^2 / (|g - mean(g)|^2 + ridge)` for one output's residual `r`.
#[derive(Clone, Copy)]
pub struct Climb<'a> {
    pub view: OutputView<'a>,
    pub monotone: &'a Monotone,
    pub ridge: f32,
}

impl Climb<'_> {
    /// Evaluates the atom on `window` into `values`, one block after another.
    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        simd: S,
        atom: &Atom,
        window: &[usize],
        values: &mut [f32],
    ) -> Correlation {
        let mut sums = [S::f32s::splat(simd, 0.0); 5];
        for (&b, values) in window.iter().zip(values.chunks_exact_mut(BLOCK)) {
            fused::evaluate(simd, atom, &self.view.rows[b].z, values);
            let (weights, residuals) = (self.view.weights(b), self.view.residuals(b));
            for i in 0..weights.len() / S::f32s::LEN {
                let g = load(simd, values, i);
                let (weight, residual) = (load(simd, weights, i), load(simd, residuals, i));
                let weighted = weight * g;
                sums[0] += weight;
                sums[1] += residual;
                sums[2] += weighted;
                sums[3] = weighted.mul_add(g, sums[3]);
                sums[4] = residual.mul_add(g, sums[4]);
            }
        }
        let (total, first) = (sums[0].reduce_sum().max(1e-20), sums[2].reduce_sum());
        let mean = first / total;
        Correlation {
            mean,
            inner: sums[4].reduce_sum() - mean * sums[1].reduce_sum(),
            norm: (sums[3].reduce_sum() - mean * first).max(0.0) + self.ridge,
        }
    }

    /// How far the atom alone would lower the loss on `window`.
    pub fn promise(&self, atom: &Atom, window: &[usize]) -> f32 {
        let mut values = vec![0.0; window.len() * BLOCK];
        let found = vectorize!(simd => self.measure(simd, atom, window, &mut values));
        let allowed = found.inner * self.monotone.sign(atom) >= 0.0;
        if allowed { found.inner.powi(2) / found.norm } else { 0.0 }
    }

    /// Writes the objective's gradient in the atom's centres and scales, up to a positive factor.
    #[inline(always)]
    fn gradient<S: Simd>(
        &self,
        simd: S,
        atom: &Atom,
        window: &[usize],
        values: &mut [f32],
        gradient: &mut [[f32; 2]],
    ) {
        let Correlation { mean, inner, norm } = self.measure(simd, atom, window, values);
        let required = self.monotone.sign(atom);
        let sign = if required == 0.0 { inner.signum() } else { required };
        let coefficient = (sign * inner).max(0.0) / norm;
        let mut factors = [0.0; BLOCK];
        gradient.fill([0.0; 2]);
        for (&b, values) in window.iter().zip(values.chunks_exact_mut(BLOCK)) {
            let rows = self.view.residuals(b).iter().zip(self.view.weights(b)).zip(&*values);
            for (factor, ((residual, weight), g)) in factors.iter_mut().zip(rows) {
                *factor = sign * residual - weight * (g - mean) * coefficient;
            }
            fused::chain(simd, atom.family, &factors, values);
            fused::differentiate(simd, atom, &self.view.rows[b].z, values, gradient);
        }
    }

    /// Takes some of the steps of falling length, with momentum, each on its window of blocks.
    pub fn run(
        &self,
        climber: &mut Climber,
        windows: &[Vec<usize>],
        steps: Range<usize>,
        rate: f32,
    ) {
        let Climber { atom, velocity, .. } = climber;
        let mut values = vec![0.0; windows.first().map_or(0, Vec::len) * BLOCK];
        let mut gradient = velocity.clone();
        for step in steps {
            let window = &windows[step];
            vectorize!(simd => self.gradient(simd, atom, window, &mut values, &mut gradient));
            let steepest = atom.steepest();
            for (gradient, axis) in gradient.iter_mut().zip(&atom.axes) {
                let units = atom.family.natural_units(axis.scale, steepest);
                *gradient = [gradient[0] * units[0], gradient[1] * units[1]];
            }
            let gradient = gradient.as_flattened();
            let length = gradient.iter().map(|g| g * g).sum::<f32>().sqrt() + 1e-20;
            for (velocity, gradient) in velocity.as_flattened_mut().iter_mut().zip(gradient) {
                *velocity = 0.5 * *velocity + gradient / length;
            }
            let rate = rate * (1.0 - step as f32 / windows.len() as f32);
            advance(atom, velocity, rate, self.monotone);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::greedy::twins::{Example, axis_derivative};
    use crate::linalg::mean_and_variance;
    use crate::objective::Loss;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let example = Example::new(1, 3, Loss::Squared);
        let mut view = example.view(&example.draft);
        // The solver's residuals sum to zero, as the constant is fitted.
        let block = &mut view.blocks[0];
        let mean = block.residuals.sum() / block.weights.iter().sum::<f32>();
        (0..BLOCK).for_each(|i| block.residuals[(i, 0)] -= mean * block.weights[i]);
        let view = OutputView { rows: &example.rows, view: &view, output: 0 };
        let climb = Climb { view, monotone: &Monotone::default(), ridge: 2.0 };
        let weights: Vec<f64> = view.weights(0).iter().map(|&weight| weight.into()).collect();
        let inner_and_norm = |atom: &Atom| {
            let at = |i: usize| atom.plain_value(|k| example.rows[0].z[(i, k)].into());
            let g: Vec<f64> = (0..BLOCK).map(at).collect();
            let inner: f64 = g.iter().zip(view.residuals(0)).map(|(g, &r)| g * f64::from(r)).sum();
            (inner, mean_and_variance(&g, &weights).1 * weights.iter().sum::<f64>() + 2.0)
        };
        let objective = |atom: Atom| inner_and_norm(&atom).0.powi(2) / inner_and_norm(&atom).1;

        for atom in &example.draft.atoms {
            let promise = f64::from(climb.promise(atom, &[0]));
            assert!((promise - objective(atom.clone())).abs() < 1e-3 * (1.0 + promise));
            let (mut values, mut gradient) = ([0.0; BLOCK], [[0.0; 2]; 2]);
            vectorize!(simd => climb.gradient(simd, atom, &[0], &mut values, &mut gradient));
            let (inner, norm) = inner_and_norm(atom);
            for (at, &found) in gradient.as_flattened().iter().enumerate() {
                let slope = axis_derivative(atom, at / 2, at % 2, objective);
                assert!((f64::from(found) * 2.0 * inner.abs() / norm - slope).abs() < 1e-2);
            }
        }
    }
}
