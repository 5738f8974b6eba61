//! A sparse index set, grown by orthogonal forward selection.
//!
//! Each split of the sample grows a set of its own, so the held-out risk has seen no part of the
//! choice. A round shortlists candidates, takes the best of them, and refits.

use faer::Mat;

use super::Settings;
use super::holdout::{Holdout, Rows, Scorer, beats};
use super::screen::{BLOCK_ROWS, Scope, Screen, TASK_ROWS};
use crate::basis::{Term, Tree, column_of};
use crate::linalg::{Cholesky, add_product, column, column_mut};
use crate::runtime::simd::dot;
use crate::runtime::{Context, blocks};
use crate::selection::{Forward, Path, Stop};
use crate::table::pick;
use crate::{Result, vectorize};

/// A standardised risk this low is rounding error.
pub const EXACT: f64 = 1e-20;
/// Growth ends after this many rounds without a gain, in which the size about doubles.
const PATIENCE: usize = 3;

/// The terms of one split, with the ridge of each against a sum of squares in the sample's weights.
#[derive(Clone)]
pub struct Choice {
    pub terms: Vec<Term>,
    pub ridge: Vec<f64>,
}

/// What a search found, at the best point of its path.
pub struct Found {
    pub choices: Vec<Choice>,
    pub held_out: Vec<f64>,
    pub path: Path,
}

struct Member {
    train: Rows,
    test: Mat<f64>,
    choice: Choice,
    /// The lower triangle, without the ridge.
    gram: Mat<f64>,
    right: Vec<f64>,
    coefficients: Vec<f64>,
    predictions: Vec<f64>,
}

pub struct Growth<'a> {
    pub context: &'a Context<'a>,
    pub scorer: &'a Scorer<'a>,
    pub scope: Scope<'a>,
    pub settings: &'a Settings,
    /// A size that is passed only while the risk falls fast, and one that never is.
    pub usual_terms: usize,
    pub most_terms: usize,
}

impl Member {
    fn new(scorer: &Scorer, z: &Mat<f64>, holdout: &Holdout) -> Self {
        let [train, test] =
            [&holdout.train, &holdout.test].map(|rows| Rows::new(scorer.sample, z, rows));
        let (weight, sum) = (train.weights.iter().sum::<f64>(), dot(&train.weights, &train.y));
        Self {
            choice: Choice { terms: vec![Term::new()], ridge: vec![0.0] },
            gram: Mat::full(1, 1, weight),
            right: vec![sum],
            coefficients: vec![sum / weight],
            predictions: vec![sum / weight; test.y.len()],
            train,
            test: test.z,
        }
    }

    /// The training risk, to within rounding.
    fn risk(&self) -> f64 {
        let Rows { y, weights, .. } = &self.train;
        let squares: f64 = y.iter().zip(weights).map(|(y, w)| w * y * y).sum();
        let each = self.coefficients.iter().zip(&self.right).zip(&self.choice.ridge);
        let explained: f64 = each.map(|((c, right), ridge)| c * (right + ridge * c)).sum();
        (squares - explained).max(0.0) / self.gram[(0, 0)]
    }

    /// The normal equations of `terms`, which are this member's and then a pool.
    fn widened(&self, growth: &Growth, terms: &[Term]) -> Result<(Mat<f64>, Vec<f64>)> {
        let (old, all, rows) = (self.right.len(), terms.len(), &self.train);
        let tree = Tree::new(&growth.scope.frame.axes, terms);
        let task = |range: std::ops::Range<usize>| {
            let mut sums = Mat::zeros(all - old, all + 1);
            let mut pool = Mat::zeros(range.len().min(BLOCK_ROWS), all - old);
            tree.each_block(rows.z.get(range.clone(), ..), BLOCK_ROWS, |at, design| {
                let block = range.start + at..range.start + at + design.nrows();
                vectorize!(_ => for j in old..all {
                    let from = column_of(design, j);
                    let to = pool.col_as_slice_mut(j - old).iter_mut().zip(from);
                    to.zip(&rows.weights[block.clone()]).for_each(|((to, a), b)| *to = a * b);
                });
                let pool = pool.subrows(0, block.len()).transpose();
                add_product(sums.get_mut(.., ..all), 1.0, pool, design);
                add_product(
                    column_mut(sums.col_as_slice_mut(all)),
                    1.0,
                    pool,
                    column(&rows.y[block]),
                );
            });
            Ok(sums)
        };
        let mut gram = self.gram.clone();
        gram.resize_with(all, all + 1, |_, _| 0.0);
        growth.context.fold(blocks(0..rows.y.len(), TASK_ROWS), 8, task, |sums| {
            let mut below = gram.get_mut(old.., ..);
            below += sums;
        })?;
        let right = [&self.right, &gram.col_as_slice(all)[old..]].concat();
        gram.truncate(all, all);
        Ok((gram, right))
    }

    /// Adds up to `batch` terms.
    fn grow(&mut self, growth: &Growth, batch: usize) -> Result<()> {
        let (scope, old, rows) = (&growth.scope, self.right.len(), self.train.y.len());
        let screen = Screen::new(
            growth.context,
            (scope, &self.train),
            &self.choice.terms,
            &self.coefficients,
        )?;
        let noise = screen.loss / rows.saturating_sub(old).max(1) as f64 * growth.doubt();
        // Among candidates that correlate alike, the simpler is the likelier to be real.
        let handicap = |term: &Term| growth.complexity(term).powf(0.7);
        let pool = screen.shortlist(scope, 3 * batch + 24, handicap);
        let terms = [self.choice.terms.clone(), pool].concat();
        let (gram, right) = self.widened(growth, &terms)?;
        let ridge: Vec<f64> =
            terms.iter().map(|term| growth.ridge(term, noise, gram[(0, 0)])).collect();

        let factor = Cholesky::ridged(self.gram.as_ref(), |j| ridge[j])?;
        let mut forward = Forward::new(factor, gram.as_ref(), &right, |j| ridge[old + j]);
        for _ in 0..batch {
            let Some((j, _)) = forward.best() else { break };
            forward.take(j);
        }
        let (chosen, _, coefficients) = forward.finish();
        let kept: Vec<usize> = (0..old).chain(chosen.into_iter().map(|j| old + j)).collect();
        let entry = |i: usize, j: usize| gram[(kept[i].max(kept[j]), kept[i].min(kept[j]))];
        self.gram = Mat::from_fn(kept.len(), kept.len(), entry);
        self.right = pick(&right, &kept);
        self.choice.ridge = pick(&ridge, &kept);
        self.choice.terms.extend(kept[old..].iter().map(|&j| terms[j].clone()));
        self.coefficients = coefficients;
        self.predictions.fill(0.0);
        let tree = Tree::new(&scope.frame.axes, &self.choice.terms);
        tree.add_values(self.test.as_ref(), &self.coefficients, &mut self.predictions);
        Ok(())
    }
}

impl Growth<'_> {
    /// The share of the usual caution that these rows call for.
    fn doubt(&self) -> f64 {
        if self.scorer.repeats { 1e-6 } else { 1.0 }
    }

    fn complexity(&self, term: &Term) -> f64 {
        let degree =
            |&(axis, order): &(u32, u32)| self.scope.frame.axes[axis as usize].family.degree(order);
        term.iter().map(|factor| f64::from(1 + degree(factor))).product()
    }

    /// The stated penalty, or the ridge of a prior under which a coefficient is about as large as
    /// one over its term's complexity. That keeps terms that are small on the rows from taking
    /// large coefficients, which would swing elsewhere, and it fades with the noise.
    fn ridge(&self, term: &Term, noise: f64, weight: f64) -> f64 {
        let order = self.settings.smoothing_order.unwrap_or(1.0);
        match self.settings.penalty() {
            _ if term.is_empty() => 0.0,
            Some(penalty) => weight * penalty.of(&self.scope.frame.axes, term),
            None => 3.0 * noise * self.complexity(term).powf(2.0 * order),
        }
    }

    /// Grows until the held-out risk stops falling, or trails the path of a `rival` too far.
    pub fn run(&self, rival: Option<&Path>) -> Result<Found> {
        let Self { context, scorer, .. } = self;
        let z = scorer.sample.encode(&self.scope.frame.encoder, scorer.rows);
        let mut members: Vec<Member> =
            scorer.holdouts.iter().map(|holdout| Member::new(scorer, &z, holdout)).collect();
        let (mut path, mut best, mut idle) = (Path::default(), None, 0);
        let mut constant = None;
        path.stop = loop {
            let size = members.iter().map(|member| member.right.len()).max().unwrap_or(1);
            if path.size.last() == Some(&size) {
                break Stop::Complete;
            }
            let held_out = scorer.gather(members.iter().map(|member| &member.predictions));
            let (risk, chosen) = (scorer.sample.risk(&held_out), path.chosen);
            let training = members.iter().map(Member::risk).sum::<f64>() / members.len() as f64;
            path.push(size, training, risk, f64::NAN);
            let constant = constant.get_or_insert_with(|| held_out.clone());
            // A small gain on the constant must stand clear of chance.
            let real = || {
                risk < 0.9 * path.held_out_risk[0]
                    || scorer.repeats
                    || beats(scorer.sample, &held_out, constant, 2.0)
            };
            if best.is_none()
                || (risk < (1.0 - 0.002 * self.doubt()) * path.held_out_risk[chosen] && real())
            {
                best =
                    Some((members.iter().map(|member| member.choice.clone()).collect(), held_out));
                idle = 0;
            } else {
                (path.chosen, idle) = (chosen, idle + 1);
            }
            let least = path.held_out_risk[path.chosen];
            let theirs = rival.map_or(f64::INFINITY, |rival| {
                let reached = rival.size.partition_point(|&theirs| theirs <= size);
                rival.held_out_risk[..reached].iter().copied().fold(f64::INFINITY, f64::min)
            });
            let trails = size >= 16 && least > theirs * (1.0 + 8.0 / size as f64);
            if least <= EXACT || (idle >= PATIENCE && size >= 8) || trails {
                break Stop::HeldOutRisk;
            }
            let earlier = path.held_out_risk[path.size.len().saturating_sub(1 + PATIENCE)];
            let most = if risk < 0.5 * earlier { self.most_terms } else { self.usual_terms };
            if size >= most {
                let capped = Some(size) == self.settings.max_terms;
                break if capped { Stop::MaxTerms } else { Stop::SizeLimit };
            }
            context.report("terms", size, self.most_terms);
            let batch = size.div_ceil(4).min(most - size);
            context.map(&mut members, |member| member.grow(self, batch))?;
        };
        let (choices, held_out) = best.expect("the constant is the first point");
        Ok(Found { choices, held_out, path })
    }
}
