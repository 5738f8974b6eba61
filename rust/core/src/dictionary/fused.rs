//! Fused kernels: evaluate, correlate and differentiate one atom over a block of rows.
//!
//! A block's features are stored by columns, padded to whole tiles, and small enough to stay in
//! the first-level cache. Vectors run along the rows, so an atom costs only as much as the
//! features that it uses. Differences are taken before squaring: narrow atoms lose no digits.

use faer::Mat;

use super::atom::{Flight, UNROLL, for_family};
use super::{Atom, Axis, Family};
use crate::runtime::simd::{Real, Simd, SimdBase, SimdFloat, Vector, each, paired, splat};

/// Blocks have a multiple of this many rows.
pub const TILE: usize = 64;
/// The rows in a full block.
pub const BLOCK: usize = 256;

/// A copy of `z` in precision `T`, padded with zeros to whole tiles.
pub fn pad<T: Real>(z: &Mat<f64>) -> Mat<T> {
    let mut padded = Mat::full(z.nrows().next_multiple_of(TILE), z.ncols(), T::of(0.0));
    crate::vectorize!(_ => for k in 0..z.ncols() {
        let pairs = padded.col_as_slice_mut(k).iter_mut().zip(z.col_as_slice(k));
        pairs.for_each(|(to, &from)| *to = T::of(from));
    });
    padded
}

#[inline(always)]
pub fn load<T: Real, S: Simd>(simd: S, values: &[T], vector: usize) -> Vector<T, S> {
    let lanes = Vector::<T, S>::LEN;
    Vector::<T, S>::from_slice(simd, &values[vector * lanes..(vector + 1) * lanes])
}

#[inline(always)]
pub fn store<T: Real, S: Simd>(value: Vector<T, S>, values: &mut [T], vector: usize) {
    let lanes = Vector::<T, S>::LEN;
    value.store_slice(&mut values[vector * lanes..(vector + 1) * lanes]);
}

/// The `UNROLL` vectors from `values[start]`.
#[inline(always)]
pub(super) fn load_flight<T: Real, S: Simd>(simd: S, values: &[T], start: usize) -> Flight<T, S> {
    let values = &values[start..][..UNROLL * Vector::<T, S>::LEN];
    each!(i in [splat::<T, S>(simd, 0.0); UNROLL] => load(simd, values, i))
}

/// The atom's values on `UNROLL` vectors of rows from `start`.
#[inline(always)]
fn tile<T: Real, S: Simd>(
    simd: S,
    family: Family,
    axes: &[Axis],
    z: &Mat<T>,
    start: usize,
) -> Flight<T, S> {
    let mut values = [splat::<T, S>(simd, family.start()); UNROLL];
    for axis in axes {
        let rows = load_flight(simd, z.col_as_slice(axis.feature as usize), start);
        let scale = Vector::<T, S>::splat(simd, axis.scale.into());
        let shift = Vector::<T, S>::splat(simd, T::from(axis.scale) * T::from(axis.centre));
        let t = each!(i in rows => rows[i].mul_sub(scale, shift));
        values = family.add_axis::<T, S>(simd, values, t);
    }
    family.value::<T, S>(simd, values)
}

/// Hands `visit` each vector of the atom's values with the matching vector of `out`, and stores
/// what it returns.
#[inline(always)]
fn sweep<T: Real, S: Simd>(
    simd: S,
    atom: &Atom,
    z: &Mat<T>,
    out: &mut [T],
    mut visit: impl FnMut(Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let step = UNROLL * Vector::<T, S>::LEN;
    for (index, out) in out[..z.nrows()].chunks_exact_mut(step).enumerate() {
        let start = index * step;
        let values = for_family!(atom.family, family => tile(simd, family, &atom.axes, z, start));
        for (i, value) in values.into_iter().enumerate() {
            store::<T, S>(visit(value, load(simd, out, i)), out, i);
        }
    }
}

/// `values = g`, the atom on each row of `z`.
#[inline(always)]
pub fn evaluate<T: Real, S: Simd>(simd: S, atom: &Atom, z: &Mat<T>, values: &mut [T]) {
    sweep(
        simd,
        atom,
        z,
        values,
        #[inline(always)]
        |value, _| value,
    );
}

/// `sum += factor * g`.
#[inline(always)]
pub fn accumulate<T: Real, S: Simd>(simd: S, atom: &Atom, factor: T, z: &Mat<T>, sum: &mut [T]) {
    let factor = Vector::<T, S>::splat(simd, factor);
    sweep(
        simd,
        atom,
        z,
        sum,
        #[inline(always)]
        |value, sum| value.mul_add(factor, sum),
    );
}

/// `sum += factor * values`, over the length of `sum`, which is whole tiles.
#[inline(always)]
pub fn add_multiple<S: Simd>(simd: S, sum: &mut [f32], factor: f32, values: &[f32]) {
    let (step, factor) = (UNROLL * S::f32s::LEN, S::f32s::splat(simd, factor));
    for (sum, values) in paired(sum.chunks_exact_mut(step), values, step) {
        for i in 0..UNROLL {
            store::<f32, S>(load(simd, values, i).mul_add(factor, load(simd, sum, i)), sum, i);
        }
    }
}

/// Overwrites the atom's `values` with `factors` times the part of its derivative that all its
/// axes share.
#[inline(always)]
pub fn chain<T: Real, S: Simd>(simd: S, family: Family, factors: &[T], values: &mut [T]) {
    let lanes = Vector::<T, S>::LEN;
    for (values, factors) in paired(values[..factors.len()].chunks_exact_mut(lanes), factors, lanes)
    {
        let slope = family.slope::<T, S>(simd, load(simd, values, 0));
        store::<T, S>(slope * load(simd, factors, 0), values, 0);
    }
}

#[inline(always)]
fn sum<S: Simd>(parts: [S::f32s; UNROLL]) -> f32 {
    ((parts[0] + parts[1]) + (parts[2] + parts[3])).reduce_sum()
}

#[inline(always)]
fn differentiate_axis<S: Simd>(
    simd: S,
    family: Family,
    axis: &Axis,
    z: &Mat<f32>,
    chained: &[f32],
) -> [f32; 2] {
    let step = UNROLL * S::f32s::LEN;
    let (zero, scale) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, axis.scale));
    let (mut first, mut second) = ([zero; UNROLL], [zero; UNROLL]);
    let rows = z.col_as_slice(axis.feature as usize).chunks_exact(step);
    for (rows, chained) in paired(rows, chained, step) {
        let (rows, chained) = (load_flight(simd, rows, 0), load_flight(simd, chained, 0));
        let offset = each!(i in rows => rows[i] - axis.centre);
        let slope = family.axis_slope::<f32, S>(simd, chained, offset, scale);
        first = each!(i in first => first[i] + slope[i]);
        second = each!(i in second => slope[i].mul_add(offset[i], second[i]));
    }
    let factor = family.axis_factor(axis.scale.into()) as f32;
    [-axis.scale * factor * sum::<S>(first), factor * sum::<S>(second)]
}

/// Adds to `gradient` the derivatives of `sum(factors * g)` in each axis's centre and scale, given
/// the output of [`chain`].
#[inline(always)]
pub fn differentiate<S: Simd>(
    simd: S,
    atom: &Atom,
    z: &Mat<f32>,
    chained: &[f32],
    gradient: &mut [[f32; 2]],
) {
    for_family!(atom.family, family => for (axis, total) in atom.axes.iter().zip(gradient) {
        let found = differentiate_axis(simd, family, axis, z, chained);
        *total = [total[0] + found[0], total[1] + found[1]];
    })
}

/// Adds to `out` each row's derivative of `coefficient * factors * g` in the feature of one axis,
/// given the output of [`chain`].
#[inline(always)]
pub fn add_feature_slope<T: Real, S: Simd>(
    simd: S,
    (family, axis): (Family, &Axis),
    coefficient: f64,
    z: &Mat<T>,
    chained: &[T],
    out: &mut [T],
) {
    let scale = f64::from(axis.scale);
    let factor = splat::<T, S>(simd, coefficient * scale * family.axis_factor(scale));
    let (scale, centre) = (splat::<T, S>(simd, scale), splat::<T, S>(simd, axis.centre.into()));
    let z = z.col_as_slice(axis.feature as usize);
    let step = UNROLL * Vector::<T, S>::LEN;
    for_family!(family, family => for start in (0..z.len()).step_by(step) {
        let (rows, out) = (load_flight(simd, z, start), &mut out[start..][..step]);
        let offset = each!(i in rows => rows[i] - centre);
        let slope = family.axis_slope::<T, S>(simd, load_flight(simd, chained, start), offset, scale);
        for (i, slope) in slope.into_iter().enumerate() {
            store::<T, S>(slope.mul_add(factor, load(simd, out, i)), out, i);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::simd::levels;

    fn example(family: Family) -> (Atom, Mat<f64>) {
        let axis = |feature, scale, centre| Axis { feature, scale, centre };
        let atom = Atom { family, axes: vec![axis(2, 0.75, 0.25), axis(0, -1.5, -0.5)] };
        (atom, Mat::from_fn(128, 3, |i, k| ((i * 7 + k * 3) as f64).sin()))
    }

    #[test]
    fn values_match_the_formula_at_every_level() {
        for (family, (name, level)) in Family::ALL
            .into_iter()
            .flat_map(|family| levels().into_iter().map(move |level| (family, level)))
        {
            let (atom, z) = example(family);
            let (mut single, mut double) = ([0f32; 128], [1f64; 128]);
            fearless_simd::dispatch!(level, simd => {
                evaluate(simd, &atom, &pad(&z), &mut single);
                accumulate(simd, &atom, 2.0, &z, &mut double);
            });
            for i in 0..128 {
                let plain = atom.plain_value(|k| z[(i, k)]);
                assert!((f64::from(single[i]) - plain).abs() < 1e-6, "{name}");
                assert!((double[i] - 1.0 - 2.0 * plain).abs() < 1e-14, "{name}");
            }
        }
    }

    #[test]
    fn derivatives_match_finite_differences() {
        for family in Family::ALL {
            let (atom, z) = example(family);
            let factors: Vec<f32> = (0..128).map(|i| (i as f32 * 0.9).cos()).collect();
            let (single, mut values, mut gradient) = (pad(&z), [0f32; 128], [[0.0; 2]; 2]);
            crate::vectorize!(simd => {
                evaluate(simd, &atom, &single, &mut values);
                chain(simd, family, &factors, &mut values);
                differentiate(simd, &atom, &single, &values, &mut gradient);
            });
            for (axis, part) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let moved = |step: f32| -> f64 {
                    let mut atom = atom.clone();
                    let Axis { centre, scale, .. } = &mut atom.axes[axis];
                    *[centre, scale][part] += step;
                    (0..128).map(|i| f64::from(factors[i]) * atom.plain_value(|k| z[(i, k)])).sum()
                };
                let numeric = (moved(1.0 / 1024.0) - moved(-1.0 / 1024.0)) * 512.0;
                assert!((f64::from(gradient[axis][part]) - numeric).abs() < 1e-3, "{family:?}");
            }
        }
    }
}
