//! Many small krigings, one in each lane of a vector, and the gradient of their squared error.

use faer::{Mat, MatRef};

use super::neighbours::Points;
use crate::dictionary::fused::{load, store};
use crate::linalg::add_product;
use crate::runtime::simd::{Simd, SimdBase, SimdFloat, dot, exp};
use crate::vectorize;

/// Added to squared distances, so that the cusp has a slope.
const ROUNDING: f32 = 1e-6;

/// Rows under one prior: the kernel `exp(-distance)`, and noise of variance `nugget / weight`.
pub struct Field<'a> {
    pub points: &'a Points,
    pub y: &'a [f32],
    pub weights: &'a [f32],
    pub nugget: f32,
}

/// Of half the weighted squared error.
pub struct Gradient {
    /// In `E`, where each point `u` moves to `u (I + E)`.
    pub stretch: Mat<f32>,
    /// In the logarithm of the nugget.
    pub nugget: f32,
}

/// Standardised targets in single precision, with room left for their squares.
pub fn single(targets: &[f64]) -> Vec<f32> {
    targets.iter().map(|y| y.clamp(-1e4, 1e4) as f32).collect()
}

/// The place of entry `(i, j)`, `j <= i`, in a packed triangle.
#[inline(always)]
fn packed(i: usize, j: usize) -> usize {
    i * (i + 1) / 2 + j
}

/// The systems of one vector of queries. The query itself is point `near`, at the origin.
struct Systems<S: Simd> {
    near: usize,
    /// For each point, each coordinate of its offset from the query.
    offsets: Vec<f32>,
    /// Packed: minus the kernel's slope over the distance.
    slopes: Vec<S::f32s>,
    /// Packed: the kernel, and then its Cholesky factor with the diagonal inverted. Rows `near`
    /// and `near + 1` are two right-hand sides: the kernel at the query, and `y`.
    factor: Vec<S::f32s>,
    noise: Vec<S::f32s>,
}

impl<S: Simd> Systems<S> {
    #[inline(always)]
    fn new(simd: S, near: usize, rank: usize) -> Self {
        let zeros = |count| vec![S::f32s::splat(simd, 0.0); count];
        Self {
            near,
            offsets: vec![0.0; (near + 1) * rank * S::f32s::LEN],
            slopes: zeros(packed(near + 1, 0)),
            factor: zeros(packed(near + 2, 0)),
            noise: zeros(near),
        }
    }

    /// Spare lanes repeat the last query.
    #[inline(always)]
    fn gather(&mut self, field: &Field, queries: &[u32], neighbours: &[u32]) {
        let (near, lanes, rank) = (self.near, S::f32s::LEN, field.points.rank);
        for lane in 0..lanes {
            let query = lane.min(queries.len() - 1);
            let origin = field.points.at(queries[query] as usize);
            for (j, &row) in neighbours[query * near..][..near].iter().enumerate() {
                let row = row as usize;
                let axes = self.offsets[j * rank * lanes..].chunks_exact_mut(lanes);
                for ((axis, u), origin) in axes.zip(field.points.at(row)).zip(origin) {
                    axis[lane] = u - origin;
                }
                self.noise[j][lane] = field.nugget / field.weights[row];
                self.factor[packed(near + 1, j)][lane] = field.y[row];
            }
        }
    }

    #[inline(always)]
    fn fill(&mut self, simd: S) {
        let stride = self.offsets.len() / (self.near + 1);
        for (i, one) in self.offsets.chunks_exact(stride).enumerate() {
            for first in (0..i).step_by(4) {
                let others =
                    [0, 1, 2, 3].map(|j| &self.offsets[(first + j).min(i) * stride..][..stride]);
                let mut squares = [S::f32s::splat(simd, ROUNDING); 4];
                for k in 0..stride / S::f32s::LEN {
                    let u = load::<f32, S>(simd, one, k);
                    for (square, other) in squares.iter_mut().zip(others) {
                        let apart = u - load::<f32, S>(simd, other, k);
                        *square = apart.mul_add(apart, *square);
                    }
                }
                for (j, square) in (first..i).zip(squares) {
                    let distance = square.sqrt();
                    let kernel = exp::<f32, S>(simd, -distance);
                    self.factor[packed(i, j)] = kernel;
                    self.slopes[packed(i, j)] = kernel / distance;
                }
            }
        }
    }

    /// Leaves the two solutions in the last two rows, and returns the predictions.
    #[inline(always)]
    fn solve(&mut self, simd: S) -> S::f32s {
        let (near, factor, one) = (self.near, &mut self.factor, S::f32s::splat(simd, 1.0));
        for j in 0..near {
            factor[packed(j, j)] = one + self.noise[j];
            let mut pivot = one;
            for i in j..near + 2 {
                let (above, own) = (&factor[packed(j, 0)..][..j], &factor[packed(i, 0)..][..=j]);
                let mut rest = own[j];
                for (&a, &b) in above.iter().zip(own) {
                    rest = (-a).mul_add(b, rest);
                }
                if i == j {
                    pivot = one / rest.max(one * 1e-6).sqrt();
                    rest = one;
                }
                factor[packed(i, j)] = rest * pivot;
            }
        }
        let (lower, sides) = factor.split_at_mut(packed(near, 0));
        let (of_kernel, of_y) = sides.split_at_mut(near + 1);
        let mut prediction = one * 0.0;
        for j in (0..near).rev() {
            prediction = of_kernel[j].mul_add(of_y[j], prediction);
        }
        for side in [of_kernel, of_y] {
            for i in (0..near).rev() {
                let row = &lower[packed(i, 0)..][..=i];
                let solved = side[i] * row[i];
                for (rest, &entry) in side[..i].iter_mut().zip(row) {
                    *rest = (-solved).mul_add(entry, *rest);
                }
                side[i] = solved;
            }
        }
        prediction
    }

    /// Writes `pulls`, whose product with the offsets is the gradient in the stretch, and returns
    /// the gradient in the nugget. `error` is the loss's slope in each prediction.
    #[inline(always)]
    fn pull(&self, simd: S, error: S::f32s, pulls: &mut [f32], pairs: &mut [S::f32s]) -> f32 {
        let (near, zero) = (self.near, S::f32s::splat(simd, 0.0));
        let (of_kernel, of_y) = self.factor[packed(near, 0)..].split_at(near + 1);
        let (stride, mut nugget) = (self.offsets.len() / (near + 1), zero);
        for i in 0..near {
            nugget -= error * of_kernel[i] * of_y[i] * self.noise[i];
            // Row `i` of a graph Laplacian, whose edges are the loss's slopes in the distances.
            let mut own = -error * of_y[i] * self.slopes[packed(near, i)];
            for j in (0..near).filter(|&j| j != i) {
                let both = of_kernel[i].mul_add(of_y[j], of_kernel[j] * of_y[i]);
                let edge = error * both * self.slopes[packed(i.max(j), i.min(j))];
                (pairs[j], own) = (-edge, own + edge);
            }
            pairs[i] = own;
            let rank = stride / S::f32s::LEN;
            for first in (0..rank).step_by(4) {
                let axes = [0, 1, 2, 3].map(|k| (first + k).min(rank - 1));
                let mut sums = [zero; 4];
                for (pair, offset) in pairs.iter().zip(self.offsets.chunks_exact(stride)) {
                    for (sum, k) in sums.iter_mut().zip(axes) {
                        *sum = pair.mul_add(load::<f32, S>(simd, offset, k), *sum);
                    }
                }
                for (sum, k) in sums.into_iter().zip(axes) {
                    store::<f32, S>(sum, pulls, k * near + i);
                }
            }
        }
        nugget.reduce_sum()
    }
}

impl Field<'_> {
    /// Kriges each query from its share of `neighbours`.
    pub fn predict(&self, queries: &[u32], neighbours: &[u32]) -> Vec<f32> {
        vectorize!(simd => self.predict_with(simd, queries, neighbours))
    }

    #[inline(always)]
    fn predict_with<S: Simd>(&self, simd: S, queries: &[u32], neighbours: &[u32]) -> Vec<f32> {
        let (near, lanes) = (neighbours.len() / queries.len(), S::f32s::LEN);
        let (mut systems, mut found) = (Systems::new(simd, near, self.points.rank), Vec::new());
        for (queries, neighbours) in queries.chunks(lanes).zip(neighbours.chunks(lanes * near)) {
            systems.gather(self, queries, neighbours);
            systems.fill(simd);
            found.extend(&systems.solve(simd).as_slice()[..queries.len()]);
        }
        found
    }

    /// The gradient for those krigings; only its diagonal unless `full`. An error beyond `reach`
    /// pulls no harder than one of that size.
    pub fn gradient(
        &self,
        queries: &[u32],
        neighbours: &[u32],
        reach: f32,
        full: bool,
    ) -> Gradient {
        vectorize!(simd => self.gradient_with(simd, queries, neighbours, reach, full))
    }

    #[inline(always)]
    fn gradient_with<S: Simd>(
        &self,
        simd: S,
        queries: &[u32],
        neighbours: &[u32],
        reach: f32,
        full: bool,
    ) -> Gradient {
        let (near, lanes, rank) =
            (neighbours.len() / queries.len(), S::f32s::LEN, self.points.rank);
        let (mut systems, zero) = (Systems::new(simd, near, rank), S::f32s::splat(simd, 0.0));
        let mut gradient = Gradient { stretch: Mat::zeros(rank, rank), nugget: 0.0 };
        let (height, mut pairs) = (near * lanes, vec![zero; near]);
        let (mut pulls, mut by_axis) = (vec![0.0; height * rank], vec![0.0; height * rank]);
        for (queries, neighbours) in queries.chunks(lanes).zip(neighbours.chunks(height)) {
            systems.gather(self, queries, neighbours);
            systems.fill(simd);
            let (predictions, mut error) = (systems.solve(simd), zero);
            for (lane, &row) in queries.iter().enumerate() {
                let miss = predictions[lane] - self.y[row as usize];
                error[lane] = self.weights[row as usize] * miss.clamp(-reach, reach);
            }
            gradient.nugget += systems.pull(simd, error, &mut pulls, &mut pairs);
            for j in 0..near {
                for k in 0..rank {
                    let offset = load::<f32, S>(simd, &systems.offsets, j * rank + k);
                    store::<f32, S>(offset, &mut by_axis, k * near + j);
                }
            }
            if full {
                let matrix = |values| MatRef::from_column_major_slice(values, height, rank);
                let (offsets, pulls) = (matrix(&by_axis), matrix(&pulls));
                add_product(gradient.stretch.as_mut(), 1.0, offsets.transpose(), pulls);
            } else {
                let axes = by_axis.chunks_exact(height).zip(pulls.chunks_exact(height));
                for (k, (offsets, pulls)) in axes.enumerate() {
                    gradient.stretch[(k, k)] += dot(offsets, pulls) as f32;
                }
            }
        }
        gradient
    }
}
