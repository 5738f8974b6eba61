//! Refining the net: each candidate climbs its own correlation with the residual.

use super::view::View;
use crate::dictionary::Atom;
use crate::dictionary::fused::{self, BLOCK, load};
use crate::runtime::simd::{Simd, SimdBase, SimdFloat};
use crate::vectorize;

/// No atom gets narrower than a thousandth of a feature's spread.
const SHARPEST: f32 = 1000.0;
/// The first step of a climb, in natural units.
const RATE: f32 = 0.35;

/// Moves each axis by `rate * steps`, in natural units.
#[inline(always)]
pub fn advance(atom: &mut Atom, steps: &[[f32; 2]], rate: f32) {
    let size = atom.steepest();
    for (axis, step) in atom.axes.iter_mut().zip(steps) {
        let units = atom.family.natural_units(axis.scale, size);
        axis.centre += rate * step[0] * units[0];
        axis.scale = (axis.scale + rate * step[1] * units[1]).clamp(-SHARPEST, SHARPEST);
    }
}

/// An atom's weighted moments over some blocks.
struct Moments {
    mean: f32,
    /// With the centred residual.
    inner: f32,
    /// Centred, and with the ridge.
    norm: f32,
}

/// Evaluates the atom on `window` into `values`, one block after another.
#[inline(always)]
fn measure<S: Simd>(
    simd: S,
    atom: &Atom,
    view: &View,
    window: &[usize],
    ridge: f32,
    values: &mut [f32],
) -> Moments {
    let mut sums = [S::f32s::splat(simd, 0.0); 5];
    for (&b, values) in window.iter().zip(values.chunks_exact_mut(BLOCK)) {
        fused::evaluate(simd, atom, &view.blocks[b].z, values);
        let (weights, pulls) = (view.weights_of(b), view.pulls_of(b));
        for i in 0..weights.len() / S::f32s::LEN {
            let (g, weight, pull) =
                (load(simd, values, i), load(simd, weights, i), load(simd, pulls, i));
            let weighted = weight * g;
            sums[0] += weight;
            sums[1] += pull;
            sums[2] += weighted;
            sums[3] = weighted.mul_add(g, sums[3]);
            sums[4] = pull.mul_add(g, sums[4]);
        }
    }
    let (total, first) = (sums[0].reduce_sum().max(1e-20), sums[2].reduce_sum());
    let mean = first / total;
    Moments {
        mean,
        inner: sums[4].reduce_sum() - mean * sums[1].reduce_sum(),
        norm: (sums[3].reduce_sum() - mean * first).max(0.0) + ridge,
    }
}

/// How far the atom alone would lower the sum of squares on `window`.
pub fn promise(atom: &Atom, view: &View, window: &[usize], ridge: f32) -> f32 {
    let mut values = vec![0.0; window.len() * BLOCK];
    let found = vectorize!(simd => measure(simd, atom, view, window, ridge, &mut values));
    found.inner.powi(2) / found.norm
}

#[inline(always)]
fn climb_with<S: Simd>(simd: S, atom: &mut Atom, view: &View, windows: &[Vec<usize>], ridge: f32) {
    let mut values = vec![0.0; windows[0].len() * BLOCK];
    let mut velocity = vec![[0.0; 2]; atom.axes.len()];
    let (mut gradient, mut pull) = (velocity.clone(), [0.0; BLOCK]);
    for (step, window) in windows.iter().enumerate() {
        let Moments { mean, inner, norm } = measure(simd, atom, view, window, ridge, &mut values);
        let (coefficient, sign) = (inner / norm, inner.signum());
        gradient.fill([0.0; 2]);
        for (&b, values) in window.iter().zip(values.chunks_exact_mut(BLOCK)) {
            let rows = view.pulls_of(b).iter().zip(view.weights_of(b)).zip(&*values);
            for (pull, ((residual, weight), g)) in pull.iter_mut().zip(rows) {
                *pull = sign * (residual - weight * (g - mean) * coefficient);
            }
            fused::chain(simd, atom.family, &pull, values);
            fused::differentiate(simd, atom, &view.blocks[b].z, values, &mut gradient);
        }
        let size = atom.steepest();
        for (gradient, axis) in gradient.iter_mut().zip(&atom.axes) {
            let units = atom.family.natural_units(axis.scale, size);
            *gradient = [gradient[0] * units[0], gradient[1] * units[1]];
        }
        let length = gradient.as_flattened().iter().map(|g| g * g).sum::<f32>().sqrt() + 1e-20;
        for (velocity, gradient) in
            velocity.as_flattened_mut().iter_mut().zip(gradient.as_flattened())
        {
            *velocity = 0.5 * *velocity + gradient / length;
        }
        advance(atom, &velocity, RATE * (1.0 - step as f32 / windows.len() as f32));
    }
}

/// Ascends `<r, g>^2 / (|g - mean(g)|^2 + ridge)`, one step on each window of blocks.
pub fn climb(atom: &mut Atom, view: &View, windows: &[Vec<usize>], ridge: f32) {
    vectorize!(simd => climb_with(simd, atom, view, windows, ridge));
}
