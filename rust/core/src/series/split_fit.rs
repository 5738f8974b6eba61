//! One split's sparse series, which grows a batch of terms at a time.

use faer::Mat;

use super::Settings;
use super::holdout::{Rows, Splits};
use super::screen::{BLOCK_ROWS, Scope, Screen, TASK_ROWS};
use crate::basis::{Term, Tree, column_of};
use crate::linalg::{Cholesky, add_product, column, column_mut};
use crate::runtime::simd::dot;
use crate::runtime::{Context, blocks};
use crate::selection::Forward;
use crate::table::pick;
use crate::validate::Holdout;
use crate::{Result, vectorize};

/// The terms of one split, with the ridge of each against a sum of squares in the sample's weights.
#[derive(Clone)]
pub struct Choice {
    pub terms: Vec<Term>,
    pub ridge: Vec<f64>,
}

/// What the fits of a search share.
pub struct Grower<'a> {
    pub context: &'a Context<'a>,
    pub splits: &'a Splits<'a>,
    pub scope: Scope<'a>,
    pub settings: &'a Settings,
}

impl Grower<'_> {
    fn complexity(&self, term: &Term) -> f64 {
        self.scope.degrees(term).map(|degree| f64::from(1 + degree)).product()
    }

    /// The stated penalty, or the ridge of a prior under which a coefficient is about as large as
    /// one over its term's complexity. That keeps terms that are small on the rows from taking
    /// large coefficients, which would swing elsewhere, and it fades with the noise.
    fn ridge(&self, term: &Term, noise: f64, weight: f64) -> f64 {
        let order = self.settings.smoothing_order.unwrap_or(1.0);
        match self.settings.penalty() {
            _ if term.is_empty() => 0.0,
            Some(penalty) => weight * penalty.of(&self.scope.axes.each, term),
            None => 3.0 * noise * self.complexity(term).powi(2).powf(order),
        }
    }
}

pub struct SplitFit {
    train: Rows,
    test: Mat<f64>,
    pub choice: Choice,
    /// The lower triangle, without the ridge.
    gram: Mat<f64>,
    right: Vec<f64>,
    coefficients: Vec<f64>,
    /// On the test rows.
    pub predictions: Vec<f64>,
}

impl SplitFit {
    /// The constant.
    pub fn new(splits: &Splits, z: &Mat<f64>, holdout: &Holdout) -> Self {
        let [train, test] =
            [&holdout.train, &holdout.test].map(|rows| Rows::new(splits.sample, z, rows));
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
    pub fn risk(&self) -> f64 {
        let Rows { y, weights, .. } = &self.train;
        let squares: f64 = y.iter().zip(weights).map(|(y, w)| w * y * y).sum();
        let each = self.coefficients.iter().zip(&self.right).zip(&self.choice.ridge);
        let explained: f64 = each.map(|((c, right), ridge)| c * (right + ridge * c)).sum();
        (squares - explained).max(0.0) / self.gram[(0, 0)]
    }

    /// The normal equations of `terms`, which are this fit's and then a pool.
    fn widened(&self, grower: &Grower, terms: &[Term]) -> Result<(Mat<f64>, Vec<f64>)> {
        let (old, all, rows) = (self.right.len(), terms.len(), &self.train);
        let tree = Tree::new(&grower.scope.axes.each, terms);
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
        grower.context.fold(blocks(0..rows.y.len(), TASK_ROWS), 8, task, |sums| {
            let mut below = gram.get_mut(old.., ..);
            below += sums;
        })?;
        let right = [&self.right, &gram.col_as_slice(all)[old..]].concat();
        gram.truncate(all, all);
        Ok((gram, right))
    }

    /// Adds up to `batch` terms.
    pub fn grow(&mut self, grower: &Grower, batch: usize) -> Result<()> {
        let (scope, old, rows) = (&grower.scope, self.right.len(), self.train.y.len());
        let screen = Screen::new(
            grower.context,
            (scope, &self.train),
            &self.choice.terms,
            &self.coefficients,
        )?;
        let noise = screen.loss / rows.saturating_sub(old).max(1) as f64;
        // Among candidates that correlate alike, the simpler is the likelier to be real.
        let handicap = |term: &Term| {
            let root = grower.complexity(term).sqrt();
            root * root.sqrt()
        };
        let pool = screen.shortlist(scope, 3 * batch + 24, handicap);
        let terms = [self.choice.terms.clone(), pool].concat();
        let (gram, right) = self.widened(grower, &terms)?;
        let ridge: Vec<f64> =
            terms.iter().map(|term| grower.ridge(term, noise, gram[(0, 0)])).collect();

        let factor = Cholesky::ridged(self.gram.as_ref(), |j| ridge[j])?;
        let mut forward =
            Forward::new(grower.context, factor, gram.as_ref(), &right, |j| ridge[old + j])?;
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
        self.settle(grower, coefficients);
        Ok(())
    }

    /// Goes from the constant to terms that were chosen on other rows.
    pub fn adopt(&mut self, grower: &Grower, choice: &Choice) -> Result<()> {
        (self.gram, self.right) = self.widened(grower, &choice.terms)?;
        self.choice = choice.clone();
        let factor = Cholesky::ridged(self.gram.as_ref(), |j| choice.ridge[j])?;
        self.settle(grower, factor.solve(&self.right));
        Ok(())
    }

    fn settle(&mut self, grower: &Grower, coefficients: Vec<f64>) {
        self.coefficients = coefficients;
        self.predictions.fill(0.0);
        let tree = Tree::new(&grower.scope.axes.each, &self.choice.terms);
        tree.add_values(self.test.as_ref(), &self.coefficients, &mut self.predictions);
    }
}
