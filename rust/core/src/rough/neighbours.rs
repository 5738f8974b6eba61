//! Exact nearest neighbours, with a query in each lane of a vector.
//!
//! Every query meets every point. That is linear work here, since either the queries or the points
//! are few, and trees prune next to nothing in the ten or more dimensions of a usual metric.

use faer::{Mat, MatMut, MatRef};

use super::budget::Budget;
use crate::dictionary::fused::load;
use crate::linalg::add_product;
use crate::runtime::blocks;
use crate::runtime::simd::{Select, Simd, SimdBase, SimdFloat, SimdMask};
use crate::{Result, vectorize};

/// The points that meet the queries at once, and the vectors of queries that they meet.
const POINTS: usize = 4;
const VECTORS: usize = 2;
/// The rows that one parallel task maps.
const TASK: usize = 2048;

/// Points whose coordinates lie together.
#[derive(Clone)]
pub struct Points {
    pub rank: usize,
    pub values: Vec<f32>,
    half_squares: Vec<f32>,
}

fn half_square(point: &[f32]) -> f32 {
    0.5 * point.iter().map(|u| u * u).sum::<f32>()
}

impl Points {
    pub fn new(rank: usize, values: Vec<f32>) -> Self {
        Self { rank, half_squares: values.chunks_exact(rank).map(half_square).collect(), values }
    }

    /// The rows of `z * map`.
    pub fn mapped(budget: Budget, z: MatRef<f32>, map: &Mat<f32>) -> Result<Self> {
        let (rows, rank) = (z.nrows(), map.ncols());
        let (mut values, mut half_squares) = (vec![0.0; rows * rank], vec![0.0; rows]);
        let outputs = values.chunks_mut(TASK * rank).zip(half_squares.chunks_mut(TASK));
        budget.map(blocks(0..rows, TASK).zip(outputs), |(rows, (values, half_squares))| {
            let target = MatMut::from_column_major_slice_mut(values, rank, rows.len());
            add_product(target, 1.0, map.transpose(), z.get(rows, ..).transpose());
            let pairs = half_squares.iter_mut().zip(values.chunks_exact(rank));
            pairs.for_each(|(half, point)| *half = half_square(point));
            Ok(())
        })?;
        Ok(Self { rank, values, half_squares })
    }

    pub fn count(&self) -> usize {
        self.half_squares.len()
    }

    #[inline(always)]
    pub fn at(&self, i: usize) -> &[f32] {
        &self.values[i * self.rank..][..self.rank]
    }

    /// A point in double precision.
    pub fn wide(&self, i: usize) -> Vec<f64> {
        self.at(i).iter().copied().map(f64::from).collect()
    }

    /// As [`Self::nearest`], for queries among these points, and with at most all the candidates.
    pub fn neighbours(&self, candidates: &[u32], queries: &[u32], count: usize) -> Vec<u32> {
        let queries: Vec<&[f32]> = queries.iter().map(|&query| self.at(query as usize)).collect();
        self.nearest(candidates, &queries, count.min(candidates.len()))
    }

    /// For each query in turn, the `count` nearest among `candidates`, nearest first. There must
    /// be that many, and fewer than 2^24 points.
    pub fn nearest(&self, candidates: &[u32], queries: &[&[f32]], count: usize) -> Vec<u32> {
        let mut found = Vec::with_capacity(queries.len() * count);
        vectorize!(simd => self.search(simd, candidates, queries, count, &mut found));
        found
    }

    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        candidates: &[u32],
        queries: &[&[f32]],
        count: usize,
        found: &mut Vec<u32>,
    ) {
        let lanes = S::f32s::LEN;
        let mut across = vec![0.0; self.rank * VECTORS * lanes];
        for queries in queries.chunks(VECTORS * lanes) {
            for lane in 0..VECTORS * lanes {
                let query = queries[lane.min(queries.len() - 1)].iter().enumerate();
                query.for_each(|(k, u)| across[k * VECTORS * lanes + lane] = -u);
            }
            let mut lists = [Nearest::new(simd, count), Nearest::new(simd, count)];
            for some in candidates.chunks(POINTS) {
                let names: [usize; POINTS] =
                    std::array::from_fn(|p| some[p.min(some.len() - 1)] as usize);
                let points = [0, 1, 2, 3].map(|p| self.at(names[p]));
                // Half the squared distance, less a constant of the query.
                let mut scores = [[S::f32s::splat(simd, 0.0); VECTORS]; POINTS];
                for p in 0..POINTS {
                    scores[p] = [S::f32s::splat(simd, self.half_squares[names[p]]); VECTORS];
                }
                for (k, axis) in (0..self.rank).zip(across.chunks_exact(VECTORS * lanes)) {
                    for p in 0..POINTS {
                        let u = S::f32s::splat(simd, points[p][k]);
                        for (v, score) in scores[p].iter_mut().enumerate() {
                            *score = u.mul_add(load::<f32, S>(simd, axis, v), *score);
                        }
                    }
                }
                for (v, list) in lists.iter_mut().enumerate() {
                    let least = scores[0][v].min(scores[1][v]).min(scores[2][v].min(scores[3][v]));
                    if least.simd_lt(list.reach).any_true() {
                        for p in 0..POINTS {
                            if p < some.len() {
                                list.offer(scores[p][v], S::f32s::splat(simd, names[p] as f32));
                            }
                        }
                    }
                }
            }
            for query in 0..queries.len() {
                let entries = lists[query / lanes].entries.iter();
                found.extend(entries.map(|entry| entry.name[query % lanes] as u32));
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Entry<S: Simd> {
    score: S::f32s,
    name: S::f32s,
}

/// A rising list in each lane.
struct Nearest<S: Simd> {
    entries: Vec<Entry<S>>,
    /// The last score.
    reach: S::f32s,
}

impl<S: Simd> Nearest<S> {
    #[inline(always)]
    fn new(simd: S, count: usize) -> Self {
        let (reach, name) = (S::f32s::splat(simd, f32::INFINITY), S::f32s::splat(simd, 0.0));
        Self { entries: vec![Entry { score: reach, name }; count], reach }
    }

    #[inline(always)]
    fn offer(&mut self, score: S::f32s, name: S::f32s) {
        if !score.simd_lt(self.reach).any_true() {
            return;
        }
        // What an entry becomes if the offer beats it: the offer, or the entry before it.
        let mut incoming = Entry::<S> { score, name };
        for entry in &mut self.entries {
            let (old, beaten) = (*entry, score.simd_lt(entry.score));
            entry.score = old.score.min(incoming.score);
            entry.name = beaten.select(incoming.name, old.name);
            incoming = Entry { score: old.score.max(score), name: beaten.select(old.name, name) };
            self.reach = entry.score;
        }
    }
}
