//! The built-in kernels. Each is a function of one argument that is gathered axis by axis.
//!
//! To add one, implement [`Profile`], and give it a [`Family`] and an arm in [`line`].

use super::Family;
use crate::runtime::simd::{Real, Select, Simd, SimdBase, SimdFloat, Vector, exp, splat, tanh};
use crate::vectorize;

/// The atoms in a tile. A tile holds their first coordinates, then their second, and so on.
pub const TILE: usize = 32;
/// Vectors in flight: enough to hide the latency of a fused multiply-add.
const UNROLL: usize = 4;

type V<S> = Vector<f64, S>;

trait Profile {
    /// Adds one axis to the argument, which starts at zero. By default it is a squared distance.
    #[inline(always)]
    fn add_axis<S: Simd>(argument: V<S>, x: V<S>, u: V<S>) -> V<S> {
        (x - u).mul_add(x - u, argument)
    }

    /// The kernel, and its derivative in the argument.
    fn value_and_slope<S: Simd>(simd: S, argument: V<S>) -> (V<S>, V<S>);
}

/// `t = sqrt(factor * square)`, capped where the kernel has vanished, and `exp(-t)`.
#[inline(always)]
fn decay<S: Simd>(simd: S, square: V<S>, factor: f64) -> (V<S>, V<S>) {
    let t = (square * factor).min(splat::<f64, S>(simd, 4e4)).sqrt();
    (t, exp::<f64, S>(simd, -t))
}

struct Gaussian;

impl Profile for Gaussian {
    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, square: V<S>) -> (V<S>, V<S>) {
        let value = exp::<f64, S>(simd, square * -0.5);
        (value, value * -0.5)
    }
}

struct Matern12;

impl Profile for Matern12 {
    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, square: V<S>) -> (V<S>, V<S>) {
        let ((t, fall), zero) = (decay(simd, square, 1.0), splat::<f64, S>(simd, 0.0));
        // The cusp gets the mean of its two slopes.
        (fall, t.simd_gt(zero).select(fall * -0.5 / t, zero))
    }
}

struct Matern32;

impl Profile for Matern32 {
    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, square: V<S>) -> (V<S>, V<S>) {
        let (t, fall) = decay(simd, square, 3.0);
        ((t + 1.0) * fall, fall * -1.5)
    }
}

struct Matern52;

impl Profile for Matern52 {
    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, square: V<S>) -> (V<S>, V<S>) {
        let (t, fall) = decay(simd, square, 5.0);
        ((t * (1.0 / 3.0)).mul_add(t, t + 1.0) * fall, (t + 1.0) * fall * (-5.0 / 6.0))
    }
}

/// Not a kernel: the squared distance itself.
struct Square;

impl Profile for Square {
    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, square: V<S>) -> (V<S>, V<S>) {
        (square, splat::<f64, S>(simd, 1.0))
    }
}

struct Heaviside;

impl Profile for Heaviside {
    #[inline(always)]
    fn add_axis<S: Simd>(least: V<S>, x: V<S>, u: V<S>) -> V<S> {
        least.min(x - u)
    }

    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, least: V<S>) -> (V<S>, V<S>) {
        let zero = splat::<f64, S>(simd, 0.0);
        (least.simd_ge(zero).select(zero + 1.0, zero), zero)
    }
}

struct Ridge;

impl Profile for Ridge {
    #[inline(always)]
    fn add_axis<S: Simd>(sum: V<S>, x: V<S>, u: V<S>) -> V<S> {
        x.mul_add(u, sum)
    }

    #[inline(always)]
    fn value_and_slope<S: Simd>(simd: S, sum: V<S>) -> (V<S>, V<S>) {
        let value = tanh::<f64, S>(simd, sum);
        (value, -(value * value) + 1.0)
    }
}

#[inline(always)]
fn sweep<P: Profile, S: Simd, const SLOPE: bool>(
    simd: S,
    x: &[f64],
    tiles: &[impl Real],
    out: &mut [f64],
) {
    let lanes = V::<S>::LEN;
    for (tile, out) in tiles.chunks_exact(TILE * x.len()).zip(out.chunks_exact_mut(TILE)) {
        for start in (0..TILE).step_by(UNROLL * lanes) {
            let mut arguments = [splat::<f64, S>(simd, 0.0); UNROLL];
            for (&x, axis) in x.iter().zip(tile.chunks_exact(TILE)) {
                for (i, argument) in arguments.iter_mut().enumerate() {
                    let u = &axis[start + i * lanes..][..lanes];
                    let u = V::<S>::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| u[lane].into(),
                    );
                    *argument = P::add_axis::<S>(*argument, splat::<f64, S>(simd, x), u);
                }
            }
            for (i, argument) in arguments.into_iter().enumerate() {
                let (value, slope) = P::value_and_slope(simd, argument);
                let out = &mut out[start + i * lanes..][..lanes];
                (if SLOPE { slope } else { value }).store_slice(out);
            }
        }
    }
}

fn dispatch<P: Profile, const SLOPE: bool>(x: &[f64], tiles: &[impl Real], out: &mut [f64]) {
    vectorize!(simd => sweep::<P, _, SLOPE>(simd, x, tiles, out));
}

/// Writes the value, or the slope, of every atom in `tiles` at the one point `x`.
pub fn line<const SLOPE: bool>(family: Family, x: &[f64], tiles: &[impl Real], out: &mut [f64]) {
    match family {
        Family::Gaussian => dispatch::<Gaussian, SLOPE>(x, tiles, out),
        Family::Matern12 => dispatch::<Matern12, SLOPE>(x, tiles, out),
        Family::Matern32 => dispatch::<Matern32, SLOPE>(x, tiles, out),
        Family::Matern52 => dispatch::<Matern52, SLOPE>(x, tiles, out),
        Family::Heaviside => dispatch::<Heaviside, SLOPE>(x, tiles, out),
        Family::Ridge => dispatch::<Ridge, SLOPE>(x, tiles, out),
        Family::Custom => unreachable!("a user's kernel has no profile"),
    }
}

/// Writes the squared distance from `x` to every point in `tiles`.
pub fn squared_distances(x: &[f64], tiles: &[impl Real], out: &mut [f64]) {
    dispatch::<Square, false>(x, tiles, out);
}
