//! The shortlist of terms that might join a sparse series.
//!
//! A candidate is a parent times one more factor. Parents are the terms that matter most, and
//! those terms less a factor. So one matrix product, of the parents times the residual with the
//! functions of one variable, correlates every candidate.

use faer::Mat;

use super::Axes;
use super::holdout::Rows;
use super::tuning::{FEW_AXES, PARENTS};
use crate::basis::{Listing, Term, Tree, column_of, highest_orders};
use crate::linalg::{add_product, column, column_mut};
use crate::runtime::{Context, blocks};
use crate::{Result, vectorize};

pub const BLOCK_ROWS: usize = 256;
pub const TASK_ROWS: usize = 8 * BLOCK_ROWS;
/// Orders tried beyond an axis's highest so far: a function may lack odd or even ones.
const LOOKAHEAD: u32 = 4;

/// Which terms a series may hold.
pub struct Scope<'a> {
    pub axes: &'a Axes,
    /// The highest order on each axis.
    pub limits: Vec<u32>,
    pub interactions: usize,
    pub degree: u32,
}

impl Scope<'_> {
    fn column(&self, axis: u32) -> usize {
        self.axes.features[axis as usize].column
    }

    /// The degree of each factor.
    pub fn degrees(&self, term: &Term) -> impl Iterator<Item = u32> {
        term.iter().map(|&(axis, order)| self.axes.each[axis as usize].family.degree(order))
    }

    fn degree_of(&self, term: &Term) -> u32 {
        self.degrees(term).sum()
    }
}

/// What one sweep over the rows tells of the candidates.
pub struct Screen {
    /// The series' terms come first.
    listing: Listing,
    size: usize,
    parents: Vec<usize>,
    factors: Vec<usize>,
    /// By parent and factor: the weighted sum against the residual, and the mean square.
    correlations: Mat<f32>,
    norms: Mat<f32>,
    /// The weighted sum of squares of the residual.
    pub loss: f64,
}

impl Screen {
    pub fn new(
        context: &Context,
        (scope, rows): (&Scope, &Rows),
        terms: &[Term],
        coefficients: &[f64],
    ) -> Result<Self> {
        let (axes, mut listing) = (&scope.axes.each, Listing::default());
        terms.iter().for_each(|term| _ = listing.place(term));
        let mut factors = Vec::new();
        let mut parents = vec![0];
        for ((top, &limit), axis) in
            highest_orders(terms, axes.len()).iter().zip(&scope.limits).zip(0..)
        {
            let orders = 1..=limit.min(top + LOOKAHEAD);
            factors.extend(orders.map(|order| listing.place(&[(axis, order)])));
            parents
                .extend((axes.len() <= FEW_AXES && limit > 0).then(|| listing.place(&[(axis, 1)])));
        }
        let mut ranked: Vec<usize> = (1..terms.len()).collect();
        ranked.sort_by(|&a, &b| coefficients[b].abs().total_cmp(&coefficients[a].abs()));
        let (most, mut parent) = (PARENTS + parents.len(), Term::new());
        for term in ranked.into_iter().map(|j| &terms[j]) {
            for gone in 0..=term.len() {
                parent.clear();
                parent.extend(term[..gone].iter().chain(term.iter().skip(gone + 1)));
                let place = listing.place(&parent);
                parents.extend((!parents.contains(&place)).then_some(place));
            }
            if parents.len() >= most {
                break;
            }
        }

        let tree = Tree::new(axes, &listing.terms);
        let shape = || Mat::<f32>::zeros(parents.len(), factors.len());
        let task = |range: std::ops::Range<usize>| {
            let (mut correlations, mut norms, mut loss) = (shape(), shape(), 0.0);
            let height = range.len().min(BLOCK_ROWS);
            let [mut left, mut right] = [&parents, &factors].map(|of| Mat::zeros(height, of.len()));
            tree.each_block(rows.z.get(range.clone(), ..), BLOCK_ROWS, |at, design| {
                let (at, count) = (range.start + at, design.nrows());
                let mut pull = rows.y[at..at + count].to_vec();
                let own = design.get(.., ..terms.len());
                add_product(column_mut(&mut pull), -1.0, own, column(coefficients));
                for (pull, weight) in pull.iter_mut().zip(&rows.weights[at..]) {
                    loss += weight * *pull * *pull;
                    *pull *= weight;
                }
                let copy = |to: &mut Mat<f32>, places: &[usize], by: Option<&[f64]>| {
                    vectorize!(_ => for (j, &place) in places.iter().enumerate() {
                        let from = column_of(design, place);
                        let to = to.col_as_slice_mut(j).iter_mut();
                        let by = by.unwrap_or(from);
                        to.zip(from).zip(by).for_each(|((to, a), b)| *to = (a * b) as f32);
                    })
                };
                let mut multiply = |sums: &mut Mat<f32>, factor: f32, by: [Option<&[f64]>; 2]| {
                    copy(&mut left, &parents, by[0]);
                    copy(&mut right, &factors, by[1]);
                    let (left, right) = (left.subrows(0, count), right.subrows(0, count));
                    add_product(sums.as_mut(), factor, left.transpose(), right);
                };
                multiply(&mut correlations, 1.0, [Some(&pull), Some(&[1.0; BLOCK_ROWS])]);
                // The first block of each task is enough for the norms.
                if at == range.start {
                    let share = range.len() as f32 / (count * rows.y.len()) as f32;
                    multiply(&mut norms, share, [None, None]);
                }
            });
            Ok((correlations, norms, loss))
        };
        let (mut correlations, mut norms, mut loss) = (shape(), shape(), 0.0);
        context.fold(blocks(0..rows.y.len(), TASK_ROWS), 16, task, |found| {
            correlations += found.0;
            norms += found.1;
            loss += found.2;
        })?;
        Ok(Self { listing, size: terms.len(), parents, factors, correlations, norms, loss })
    }

    /// The `count` new terms that correlate best, each discounted by its `handicap`.
    pub fn shortlist(
        mut self,
        scope: &Scope,
        count: usize,
        handicap: impl Fn(&Term) -> f64,
    ) -> Vec<Term> {
        let terms = &self.listing.terms;
        let handicaps =
            |of: &[usize]| of.iter().map(|&at| handicap(&terms[at])).collect::<Vec<_>>();
        let (of_parents, of_factors) = (handicaps(&self.parents), handicaps(&self.factors));
        let mut scored = Vec::with_capacity(self.parents.len() * self.factors.len());
        let degrees: Vec<u32> =
            self.factors.iter().map(|&at| scope.degree_of(&terms[at])).collect();
        for (i, &parent) in self.parents.iter().enumerate() {
            let stem = &terms[parent];
            let room = if stem.len() < scope.interactions {
                scope.degree.saturating_sub(scope.degree_of(stem))
            } else {
                0
            };
            // Factors come axis by axis. Two features of one column never share a term.
            let (mut axis, mut taken) = (u32::MAX, false);
            for (j, &factor) in self.factors.iter().enumerate() {
                if std::mem::replace(&mut axis, terms[factor][0].0) != axis {
                    taken = stem.iter().any(|other| scope.column(other.0) == scope.column(axis));
                }
                if !taken && degrees[j] <= room {
                    let size = f64::from(self.norms[(i, j)] + 1e-3) * of_parents[i] * of_factors[j];
                    let score = f64::from(self.correlations[(i, j)]).powi(2) / size;
                    // The high half of a score, and then the place, make one key.
                    let place = j * self.parents.len() + i;
                    scored.push(!score.to_bits() >> 32 << 32 | place as u64);
                }
            }
        }
        // A term has several parents, so some of the best are repeats.
        let kept = scored.len().min(4 * count + self.size);
        if kept < scored.len() {
            scored.select_nth_unstable(kept);
        }
        scored[..kept].sort_unstable();
        let (mut pool, mut listed) = (Vec::new(), vec![false; terms.len() + kept]);
        for place in scored[..kept].iter().map(|&key| key as u32 as usize) {
            let (parent, factor) = (
                self.parents[place % self.parents.len()],
                self.factors[place / self.parents.len()],
            );
            let terms = &self.listing.terms;
            let mut term = [&terms[parent][..], &terms[factor]].concat();
            term.sort_unstable();
            let place = self.listing.place(&term);
            if place >= self.size && !std::mem::replace(&mut listed[place], true) {
                pool.push(term);
            }
            if pool.len() == count {
                break;
            }
        }
        pool
    }
}
