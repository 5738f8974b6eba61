//! Run-time SIMD dispatch, and the vector maths that `fearless_simd` lacks.
//!
//! A kernel is an `#[inline(always)]` function generic over `S: Simd`, entered by [`vectorize!`].
//! Closures inside it must be inlined too, or they fall back to the baseline instruction set.

use std::sync::LazyLock;

use fearless_simd::Level;
pub use fearless_simd::prelude::*;

/// Runs `$body` with `$simd` bound to the selected instruction set.
#[macro_export]
macro_rules! vectorize {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::runtime::simd::level(), $simd => $body)
    };
}

/// The instruction sets that this processor has, by name, the best last.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let found = [
        best.as_sse2().map(|simd| ("sse2", Level::Sse2(simd))),
        best.as_sse4_2().map(|simd| ("sse4.2", Level::Sse4_2(simd))),
        best.as_avx2().map(|simd| ("avx2", Level::Avx2(simd))),
        best.as_avx512().map(|simd| ("avx512", Level::Avx512(simd))),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let found = [Some(("native", best))];
    found.into_iter().flatten().collect()
}

/// The best instruction set, or the lesser one that `SIEVEFIT_SIMD` names.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let asked = std::env::var("SIEVEFIT_SIMD").unwrap_or_default();
        let named = levels().into_iter().find(|(name, _)| *name == asked);
        named.map_or_else(Level::new, |(_, level)| level)
    });
    *LEVEL
}

/// The widest vector of `T` under instruction set `S`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Into<f64> + From<f32> + Send + Sync + 'static {
    const MANTISSA_BITS: u32;
    /// Where `exp` stops falling, so that products of its values stay clear of subnormals.
    const LEAST_EXPONENT: f64;
    /// (2^f - 1) / f on [-1/2, 1/2], by Chebyshev interpolation; highest power first.
    const EXP2: &'static [f64];

    fn of(value: f64) -> Self;
}

impl Real for f32 {
    const MANTISSA_BITS: u32 = 23;
    const LEAST_EXPONENT: f64 = -25.0;
    const EXP2: &'static [f64] = &[
        0.0013381302537320797,
        0.009666368515385448,
        0.05550381013796457,
        0.2402234903802036,
        std::f64::consts::LN_2,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const MANTISSA_BITS: u32 = 52;
    const LEAST_EXPONENT: f64 = -200.0;
    const EXP2: &'static [f64] = &[
        4.4549605981865186e-10,
        7.072585949269223e-09,
        1.0178062445845774e-07,
        1.321544258792169e-06,
        1.525273382983612e-05,
        0.0001540353044173605,
        0.0013333558146416936,
        0.009618129107606888,
        0.0555041086648216,
        0.24022650695910097,
        std::f64::consts::LN_2,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

#[inline(always)]
pub fn splat<T: Real, S: Simd>(simd: S, value: f64) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, T::of(value))
}

/// An array of the type of `$like`, with `$value` at each `$i`. Unlike `array::from_fn`, it is sure
/// to be inlined.
macro_rules! each {
    ($i:ident in $like:expr => $value:expr) => {{
        let mut all = $like;
        for $i in 0..all.len() {
            all[$i] = $value;
        }
        all
    }};
}
pub(crate) use each;

/// e^x for x below the overflow threshold, and no less than e^`LEAST_EXPONENT`.
///
/// Each step is written for all the vectors before the next. The steps of one vector wait on each
/// other, and this order lets more of them overlap with those of the others.
#[inline(always)]
pub fn exps<T: Real, S: Simd, const N: usize>(simd: S, x: [Vector<T, S>; N]) -> [Vector<T, S>; N] {
    let x = each!(i in x => x[i].max(splat::<T, S>(simd, T::LEAST_EXPONENT)));
    let log2_e = splat::<T, S>(simd, std::f64::consts::LOG2_E);
    // Adding 1.5 * 2^mantissa rounds to an integer and leaves it in the low bits.
    let rounder = splat::<T, S>(simd, (3u64 << (T::MANTISSA_BITS - 1)) as f64);
    let shifted = each!(i in x => x[i].mul_add(log2_e, rounder));
    let whole = each!(i in x => shifted[i] - rounder);
    let fraction = each!(i in x => x[i].mul_sub(log2_e, whole[i]));
    let mut power = [splat::<T, S>(simd, T::EXP2[0]); N];
    for &coefficient in &T::EXP2[1..] {
        power = each!(i in x => power[i].mul_add(fraction[i], splat::<T, S>(simd, coefficient)));
    }
    power = each!(i in x => power[i].mul_add(fraction[i], splat::<T, S>(simd, 1.0)));
    each!(i in x => {
        Vector::<T, S>::from_bits(power[i].to_bits() + (shifted[i].to_bits() << T::MANTISSA_BITS))
    })
}

/// tanh(x), to an absolute error of a few units in the last place of one.
#[inline(always)]
pub fn tanhs<T: Real, S: Simd, const N: usize>(simd: S, x: [Vector<T, S>; N]) -> [Vector<T, S>; N] {
    let (one, most) = (splat::<T, S>(simd, 1.0), splat::<T, S>(simd, 40.0));
    let grown = exps::<T, S, N>(simd, each!(i in x => (x[i] + x[i]).min(most)));
    each!(i in x => (grown[i] - one) / (grown[i] + one))
}

#[inline(always)]
pub fn exp<T: Real, S: Simd>(simd: S, x: Vector<T, S>) -> Vector<T, S> {
    exps::<T, S, 1>(simd, [x])[0]
}

#[inline(always)]
pub fn tanh<T: Real, S: Simd>(simd: S, x: Vector<T, S>) -> Vector<T, S> {
    tanhs::<T, S, 1>(simd, [x])[0]
}

/// Each of `chunks` with the next `size` of `values`. Unlike `zip`, it is sure to be inlined.
#[inline(always)]
pub fn paired<C, T>(
    chunks: impl Iterator<Item = C>,
    values: &[T],
    size: usize,
) -> impl Iterator<Item = (C, &[T])> {
    chunks.enumerate().map(move |(k, chunk)| (chunk, &values[k * size..][..size]))
}

#[inline(always)]
pub fn dot_with<T: Real, S: Simd>(simd: S, a: &[T], b: &[T]) -> f64 {
    let lanes = Vector::<T, S>::LEN;
    let mut sums = [splat::<T, S>(simd, 0.0); 4];
    let (a, b) = (a.chunks_exact(4 * lanes), &b[..a.len()]);
    let mut rest = 0.0;
    for (&a, &b) in a.remainder().iter().zip(&b[b.len() - a.remainder().len()..]) {
        rest += (a * b).into();
    }
    for (a, b) in paired(a, b, 4 * lanes) {
        for (i, sum) in sums.iter_mut().enumerate() {
            let at = i * lanes..(i + 1) * lanes;
            let a = Vector::<T, S>::from_slice(simd, &a[at.clone()]);
            *sum = a.mul_add(Vector::<T, S>::from_slice(simd, &b[at]), *sum);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum().into() + rest
}

/// The sum of `a[i] * b[i]` over the length of `a`.
pub fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    vectorize!(simd => dot_with(simd, a, b))
}

/// `target += factor * values`.
pub fn add_scaled<T: Real>(target: &mut [T], factor: T, values: &[T]) {
    vectorize!(_ => for (target, &value) in target.iter_mut().zip(values) {
        *target += factor * value;
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worst_errors<T: Real, S: Simd>(simd: S) -> (f64, f64) {
        let mut worst = (0.0, 0.0);
        for step in -2400..2400 {
            let x: f64 = T::of(f64::from(step) * 0.0103).into();
            let found: f64 = exp::<T, S>(simd, splat::<T, S>(simd, x))[0].into();
            worst.0 = f64::max(worst.0, (found / x.exp() - 1.0).abs() / (1.0 + x.abs()));
            let found: f64 = tanh::<T, S>(simd, splat::<T, S>(simd, 3.0 * x))[0].into();
            worst.1 = f64::max(worst.1, (found - (3.0 * x).tanh()).abs());
        }
        worst
    }

    #[test]
    fn exp_and_tanh_match_the_standard_library_at_every_level() {
        for (name, level) in levels() {
            let single = fearless_simd::dispatch!(level, simd => worst_errors::<f32, _>(simd));
            let double = fearless_simd::dispatch!(level, simd => worst_errors::<f64, _>(simd));
            assert!(single.0 < 4e-7 && single.1 < 4e-7, "{name}: {single:?}");
            assert!(double.0 < 5e-16 && double.1 < 5e-16, "{name}: {double:?}");
        }
    }

    #[test]
    fn dot_matches_a_plain_sum() {
        let a: Vec<f64> = (0..77).map(f64::from).collect();
        assert_eq!(dot(&a, &a), a.iter().map(|a| a * a).sum::<f64>());
    }
}
