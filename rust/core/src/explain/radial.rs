//! Walks through a sum of Matern kernels, at one multiplication a feature for each centre.
//!
//! With the mapped row `p = A z` and a mapped centre `u`, `r^2 = |p|^2 + (|u|^2 - 2 u.p)`. The
//! bracket is linear in `z`, so a step updates it by the change in its own features alone.

use faer::{Mat, MatRef};

use super::walks::{Step, Walk};
use crate::Result;
use crate::dictionary::fused::{load, store};
use crate::dictionary::kernel::Family;
use crate::linalg::apply;
use crate::model::{Part, Terms};
use crate::runtime::simd::{self, Real, Simd, SimdBase, SimdFloat, Vector, add_scaled, splat};
use crate::vectorize;

/// Centres in flight: enough to hide the latency of a square root and an exponential.
const UNROLL: usize = 4;
/// Centres taken at a time, whose slopes stay in the cache while all rows visit them.
const CHUNK: usize = 128;
/// No centre is felt at this distance, and its square is finite in single precision.
const FAR: f64 = 1e12;
/// Single precision is used where it errs by less than this share of the predictions' spread.
const ROUNDING: f64 = 1e-3;

/// For each feature, the coordinates of `p` that it moves, and how fast.
type Map = Vec<Vec<(usize, f64)>>;

pub struct Radial {
    /// `exp(-t)` multiplies `1 + polynomial[0] * t + polynomial[1] * t^2`, with `t = r`.
    polynomial: [f64; 2],
    map: Map,
    /// The mean mapped centre. Distances are taken from it, so that offsets cost no digits.
    origin: Vec<f64>,
    /// A row for each centre, from `origin`; padded, as the coefficients are, to `UNROLL`.
    centres: Mat<f64>,
    squares: Vec<f64>,
    coefficients: Vec<f64>,
    /// For each group of `UNROLL` centres and each feature, the slopes of their brackets.
    slopes: Vec<[f64; UNROLL]>,
    /// The same in single precision, if that is enough.
    single: Option<Vec<[f32; UNROLL]>>,
}

impl Radial {
    /// `None` unless the part is a sum of Matern kernels. The rows of `z` try single precision.
    pub fn new(part: &Part, z: &Mat<f64>, spread: f64) -> Result<Option<Self>> {
        let Terms::Kernel(sum) = &part.terms else { return Ok(None) };
        let (kernel, points) = (sum.atoms.kernel(), sum.atoms.points());
        let (order, polynomial): (f64, _) = match kernel.family {
            Family::Matern12 => (1.0, [0.0, 0.0]),
            Family::Matern32 => (3.0, [1.0, 0.0]),
            Family::Matern52 => (5.0, [1.0, 1.0 / 3.0]),
            _ => return Ok(None),
        };
        let rate = |k: usize| order.sqrt() * kernel.scales[k];
        let map = (0..points.ncols()).map(|k| vec![(k, rate(k))]).collect();
        let centres = Mat::from_fn(points.nrows(), points.ncols(), |j, k| points[(j, k)] * rate(k));
        let radial = Self::mapped(polynomial, map, centres.as_ref(), &sum.coefficients);
        radial.checked(part, z, spread)
    }

    fn mapped(polynomial: [f64; 2], map: Map, centres: MatRef<f64>, coefficients: &[f64]) -> Self {
        let (count, padded) = (centres.nrows(), centres.nrows().next_multiple_of(UNROLL));
        let origin: Vec<f64> =
            centres.col_iter().map(|each| each.sum() / count.max(1) as f64).collect();
        let centres = Mat::from_fn(padded, origin.len(), |j, k| {
            if j < count { centres[(j, k)] - origin[k] } else { 0.0 }
        });
        let mut slopes = vec![[0.0; UNROLL]; padded / UNROLL * map.len()];
        for (feature, moves) in map.iter().enumerate() {
            let mut own = vec![0.0; padded];
            moves
                .iter()
                .for_each(|&(k, rate)| add_scaled(&mut own, -2.0 * rate, centres.col_as_slice(k)));
            for (group, own) in own.as_chunks().0.iter().enumerate() {
                slopes[group * map.len() + feature] = *own;
            }
        }
        let single = Some(slopes.iter().map(|group| group.map(|slope| slope as f32)).collect());
        let squares = centres.row_iter().map(|centre| centre.squared_norm_l2()).collect();
        let mut coefficients = coefficients.to_vec();
        coefficients.resize(padded, 0.0);
        Self { polynomial, map, origin, centres, squares, coefficients, slopes, single }
    }

    /// Itself in the least precision that gives the part's own values at `z`, if any does.
    fn checked(mut self, part: &Part, z: &Mat<f64>, spread: f64) -> Result<Option<Self>> {
        let mut exact = vec![0.0; z.nrows()];
        part.terms.expansion().add_values(z, &mut exact)?;
        let steps = vec![Step { player: 0, features: (0..z.ncols()).collect() }];
        let walk = Walk { start: z.row(0).iter().copied().collect(), value: exact[0], steps };
        let agrees = |radial: &Self| {
            let found = radial.heights(&walk, z);
            found.col(0).iter().zip(&exact).all(|(a, b)| (a - b).abs() <= ROUNDING * spread)
        };
        if !agrees(&self) {
            self.single = None;
        }
        Ok((self.single.is_some() || agrees(&self)).then_some(self))
    }

    /// The sum's value after each step of a walk, a column each.
    pub fn heights(&self, walk: &Walk, z: &Mat<f64>) -> Mat<f64> {
        match &self.single {
            Some(slopes) => self.heights_in(slopes, walk, z),
            None => self.heights_in(&self.slopes, walk, z),
        }
    }

    fn heights_in<T: Real>(&self, slopes: &[[T; UNROLL]], walk: &Walk, z: &Mat<f64>) -> Mat<f64> {
        let mut start: Vec<f64> = self.origin.iter().map(|origin| -origin).collect();
        for (moves, value) in self.map.iter().zip(&walk.start) {
            moves.iter().for_each(|&(k, rate)| start[k] += rate * value);
        }
        let mut brackets = self.squares.clone();
        add_scaled(&mut brackets, -2.0, &apply(self.centres.as_ref(), &start));
        let path = Path::<T>::new(&self.map, &start, walk, z);
        let mut heights = Mat::zeros(z.nrows(), walk.steps.len());
        let is_plain = self.polynomial == [0.0; 2];
        vectorize!(simd => match is_plain {
            true => self.sweep::<T, _, true>(simd, slopes, &brackets, &path, &mut heights),
            false => self.sweep::<T, _, false>(simd, slopes, &brackets, &path, &mut heights),
        });
        heights
    }

    #[inline(always)]
    fn sweep<T: Real, S: Simd, const PLAIN: bool>(
        &self,
        simd: S,
        slopes: &[[T; UNROLL]],
        brackets: &[f64],
        path: &Path<T>,
        heights: &mut Mat<f64>,
    ) {
        let (zero, one) = (splat::<T, S>(simd, 0.0), splat::<T, S>(simd, 1.0));
        let (linear, square) =
            (splat::<T, S>(simd, self.polynomial[0]), splat::<T, S>(simd, self.polynomial[1]));
        let (width, lanes) = (self.map.len(), Vector::<T, S>::LEN);
        let mut changes = vec![(0, zero); width];
        let mut steps = vec![(0, zero, zero); path.ends.len()];
        let mut lane_values = vec![T::of(0.0); lanes];
        for first in (0..brackets.len()).step_by(CHUNK) {
            for vector in 0..heights.nrows() / lanes {
                for (at, change) in changes.iter_mut().enumerate() {
                    *change =
                        (path.features[at], load(simd, path.changes.col_as_slice(at), vector));
                }
                for (at, step) in steps.iter_mut().enumerate() {
                    *step = (path.ends[at], load(simd, path.norms.col_as_slice(at), vector), zero);
                }
                for j in (first..brackets.len().min(first + CHUNK)).step_by(UNROLL) {
                    let slopes = &slopes[j / UNROLL * width..][..width];
                    let (mut bracket, mut coefficient) = ([zero; UNROLL], [zero; UNROLL]);
                    for i in 0..UNROLL {
                        bracket[i] = splat::<T, S>(simd, brackets[j + i]);
                        coefficient[i] = splat::<T, S>(simd, self.coefficients[j + i]);
                    }
                    let mut start = 0;
                    for (end, norm, sum) in &mut steps {
                        for &(feature, change) in &changes[start..*end] {
                            for (bracket, &slope) in bracket.iter_mut().zip(&slopes[feature]) {
                                *bracket =
                                    change.mul_add(Vector::<T, S>::splat(simd, slope), *bracket);
                            }
                        }
                        start = *end;
                        for i in 0..UNROLL {
                            let t = (bracket[i] + *norm).max(zero).sqrt();
                            let mut value = simd::exp::<T, S>(simd, -t);
                            if !PLAIN {
                                let t = t.min(splat::<T, S>(simd, -T::LEAST_EXPONENT));
                                value *= t.mul_add(square, linear).mul_add(t, one);
                            }
                            *sum = value.mul_add(coefficient[i], *sum);
                        }
                    }
                }
                for (at, step) in steps.iter().enumerate() {
                    store::<T, S>(step.2, &mut lane_values, 0);
                    let rows = &mut heights.col_as_slice_mut(at)[vector * lanes..][..lanes];
                    rows.iter_mut()
                        .zip(&lane_values)
                        .for_each(|(sum, &value)| *sum += value.into());
                }
            }
        }
    }
}

/// What a walk does to a block of rows, whatever the centre.
struct Path<T> {
    /// The features in the order in which they change, and where each step's end among them.
    features: Vec<usize>,
    ends: Vec<usize>,
    /// A column for each of `features`.
    changes: Mat<T>,
    /// `|p|^2` after each step.
    norms: Mat<T>,
}

impl<T: Real> Path<T> {
    /// `start` is the mapped start of the walk.
    fn new(map: &Map, start: &[f64], walk: &Walk, z: &Mat<f64>) -> Self {
        let rows = z.nrows();
        let mut mapped = Mat::from_fn(rows, start.len(), |_, k| start[k]);
        let mut norms = vec![start.iter().map(|p| p * p).sum::<f64>(); rows];
        let mut path = Self {
            features: Vec::new(),
            ends: Vec::new(),
            changes: Mat::full(rows, map.len(), T::of(0.0)),
            norms: Mat::full(rows, walk.steps.len(), T::of(0.0)),
        };
        let narrow = |to: &mut [T], from: &[f64]| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = T::of(from))
        };
        for (at, step) in walk.steps.iter().enumerate() {
            for &feature in &step.features {
                let far =
                    FAR / map[feature].iter().fold(1e-20, |most, each| each.1.abs().max(most));
                let change = |z: &f64| (z - walk.start[feature]).clamp(-far, far);
                let changes: Vec<f64> = z.col_as_slice(feature).iter().map(change).collect();
                vectorize!(_ => for &(k, rate) in &map[feature] {
                    let each = mapped.col_as_slice_mut(k).iter_mut().zip(&mut norms).zip(&changes);
                    for ((p, norm), change) in each {
                        *norm += rate * change * (2.0 * *p + rate * change);
                        *p += rate * change;
                    }
                });
                narrow(path.changes.col_as_slice_mut(path.features.len()), &changes);
                path.features.push(feature);
            }
            narrow(path.norms.col_as_slice_mut(at), &norms);
            path.ends.push(path.features.len());
        }
        path
    }
}
