//! Choosing the penalty, and the size, of a series whose Gram matrix is at hand.

use faer::Mat;

use super::holdout::{MOST_SPLITS, Rows};
use super::normal::{Normal, guarded};
use super::penalty::Penalty;
use super::tuning::{DESIGN_VALUES, FREEDOM_COST, MOST_ROWS};
use super::{Axes, Settings};
use crate::Result;
use crate::basis::{Term, Tree};
use crate::linalg::Factor;
use crate::linalg::{add_gram, apply, column_mut, scale_rows};
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::sample::Sample;
use crate::selection::Path;
use crate::table::{pick, pick_rows};
use crate::validate::HeldOut;

/// The training risk, and its generalised cross-validation, for every prefix of the terms.
pub fn risks(
    context: &Context,
    (normal, factor): (&Normal, &Factor),
    ridge: &[f64],
    rows: f64,
) -> Result<[Vec<f64>; 2]> {
    let size = ridge.len();
    let mut inverse = Mat::identity(size, size);
    factor.forward(context, inverse.as_mut(), true)?;
    let inverse = inverse.transpose().to_owned();
    let (mut coefficients, mut scaled) = (vec![0.0; size], vec![0.0; size]);
    let mut weighed = |values: &[f64]| {
        scaled.iter_mut().zip(values).zip(ridge).for_each(|((to, a), b)| *to = a * b);
        dot(values, &scaled)
    };
    let (mut penalised, mut freedom) = (normal.squares, 0.0);
    let point = |j: usize| {
        let direction = &inverse.col_as_slice(j)[..=j];
        add_scaled(&mut coefficients, factor.projections[j], direction);
        penalised -= factor.projections[j].powi(2);
        freedom += if direction[j] == 0.0 { 0.0 } else { 1.0 - weighed(direction) };
        let risk = (penalised - weighed(&coefficients[..=j])).max(1e-15 * normal.squares);
        (risk, risk / (1.0 - FREEDOM_COST * freedom / rows).max(1e-6).powi(2))
    };
    Ok(<(Vec<f64>, Vec<f64>)>::from_iter((0..size).map(point)).into())
}

/// A test set with the normal equations of the other rows of the sample.
struct Fold {
    test: Vec<usize>,
    gram: Mat<f64>,
    right: Vec<f64>,
}

/// Predicts the first rows of the sample without them: one at a time, or fold by fold.
pub struct Judge<'a> {
    sample: &'a Sample,
    design: Mat<f64>,
    /// Each row's share of the weight of all rows.
    shares: Vec<f64>,
    /// Empty under a random split.
    folds: Vec<Fold>,
}

impl<'a> Judge<'a> {
    /// `weight` is the sum of the weights of all rows, as given.
    pub fn new(
        context: &Context,
        sample: &'a Sample,
        (axes, terms): (&Axes, &[Term]),
        weight: f64,
    ) -> Result<Self> {
        let (size, rows) =
            (terms.len(), sample.rows().min(MOST_ROWS).min(DESIGN_VALUES / terms.len()));
        let z = sample.encode(&axes.encoder, rows);
        let tree = Tree::new(&axes.each, terms);
        let shares: Vec<f64> = sample.raw_weights[..rows].iter().map(|w| w / weight).collect();
        let splits = sample.folds.holdouts(rows, MOST_SPLITS).filter(|_| !sample.folds.is_random());
        let folds = context.map(splits, |holdout| {
            let Rows { z, mut y, .. } = Rows::new(sample, &z, &holdout.train);
            let (mut design, mut gram) = (tree.design(z.as_ref()), Mat::zeros(size, size));
            let weights = pick(&shares, &holdout.train);
            scale_rows(design.as_mut(), &weights);
            scale_rows(column_mut(&mut y), &weights);
            add_gram(gram.as_mut(), 1.0, design.as_ref());
            Ok(Fold { test: holdout.test, gram, right: apply(design.transpose(), &y) })
        })?;
        Ok(Self { sample, design: tree.design(z.as_ref()), shares, folds })
    }

    pub fn has_folds(&self) -> bool {
        !self.folds.is_empty()
    }

    /// Whether it predicts every row of a source that has few for each term. There leverages
    /// differ widely, which generalised cross-validation ignores.
    pub fn is_sharper(&self) -> bool {
        let (rows, size) = self.design.shape();
        self.sample.complete
            && rows == self.sample.rows()
            && rows <= (20 * size).max((1 << 18) / size)
    }

    /// Calls `visit` with a row, a size less one, and that row's held-out prediction at that size.
    /// Leaving out single rows takes `factor`, which is that of all rows.
    fn each(
        &self,
        context: &Context,
        factor: &Factor,
        ridge: &[f64],
        mut visit: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        let mut predict = |factor: &Factor, rows: &[usize], seen: bool| -> Result<()> {
            let mut whitened = pick_rows(self.design.as_ref(), rows).transpose().to_owned();
            factor.forward(context, whitened.as_mut(), false)?;
            for (at, &i) in rows.iter().enumerate() {
                let (y, share) = (self.sample.y[i], if seen { self.shares[i] } else { 0.0 });
                let (mut residual, mut free) = (y, 1.0);
                for (j, value) in whitened.col_as_slice(at).iter().enumerate() {
                    residual -= value * factor.projections[j];
                    free -= share * value * value;
                    visit(i, j, y - residual / free.max(1e-9));
                }
            }
            Ok(())
        };
        if self.folds.is_empty() {
            return predict(factor, &Vec::from_iter(0..self.shares.len()), true);
        }
        self.folds.iter().try_for_each(|fold| {
            let factor = Factor::new(context, fold.gram.as_ref(), &guarded(ridge), &fold.right)?;
            predict(&factor, &fold.test, false)
        })
    }

    /// The held-out risk of every prefix of the terms.
    pub fn risks(&self, context: &Context, factor: &Factor, ridge: &[f64]) -> Result<Vec<f64>> {
        let (mut losses, mut weight) = (vec![0.0; ridge.len()], 0.0);
        self.each(context, factor, ridge, |i, j, prediction| {
            losses[j] += self.shares[i] * (prediction - self.sample.y[i]).powi(2);
            weight += if j == 0 { self.shares[i] } else { 0.0 };
        })?;
        Ok(losses.into_iter().map(|loss| loss / weight).collect())
    }

    /// The held-out predictions of the first `size` terms.
    pub fn predictions(
        &self,
        context: &Context,
        factor: &Factor,
        ridge: &[f64],
        size: usize,
    ) -> Result<HeldOut> {
        let mut held_out = Vec::new();
        self.each(context, factor, ridge, |i, j, prediction| {
            if j + 1 == size {
                held_out.push((i, prediction));
            }
        })?;
        Ok(held_out.into_iter().collect())
    }
}

/// The normal equations of a graded list of terms, and how a penalty is scored on them.
pub struct Dense<'a> {
    pub context: &'a Context<'a>,
    pub axes: &'a Axes,
    pub terms: &'a [Term],
    pub normal: &'a Normal,
    /// The number of distinct rows.
    pub rows: f64,
    /// Without one, generalised cross-validation scores.
    pub judge: Option<&'a Judge<'a>>,
    /// Whether a prefix of the terms may be chosen.
    pub free_size: bool,
}

impl Dense<'_> {
    pub fn ridge(&self, penalty: Penalty) -> Vec<f64> {
        self.terms.iter().map(|term| penalty.of(&self.axes.each, term)).collect()
    }

    /// The factor under a penalty, and the risks of every size.
    pub fn path(&self, penalty: Penalty) -> Result<(Factor, Path)> {
        let (context, ridge) = (self.context, self.ridge(penalty));
        let factor = self.normal.factor(context, &ridge)?;
        let [risk, mut held_out] = risks(context, (self.normal, &factor), &ridge, self.rows)?;
        if let Some(judge) = self.judge {
            held_out = judge.risks(context, &factor, &ridge)?;
        }
        let mut path = Path::default();
        for (j, (&risk, &held_out)) in risk.iter().zip(&held_out).enumerate() {
            path.push(j + 1, risk, held_out, f64::NAN);
        }
        // The penalty leaves late terms idle, so take the first size that is as good as any.
        let enough = held_out.iter().position(|&risk| risk <= 1.001 * held_out[path.chosen]);
        path.chosen = enough.filter(|_| self.free_size).unwrap_or(ridge.len() - 1);
        Ok((factor, path))
    }

    /// Fills in what the settings leave open. The search runs over the order, and over the power
    /// of ten that the penalty reaches on the last term.
    pub fn choose(&self, settings: &Settings) -> Result<Penalty> {
        let orders = settings.smoothing_order.map_or(vec![2.0, 4.0, 8.0], |order| vec![order]);
        if let Some(penalty) = settings.penalty() {
            return Ok(penalty);
        }
        let top = self.ridge(Penalty::new(1.0, 1.0)).into_iter().fold(1.0, f64::max);
        let mut best = (f64::INFINITY, Penalty::new(1.0, orders[0]));
        for (done, &order) in orders.iter().enumerate() {
            self.context.report("smoothing", done, orders.len());
            let penalty = |power: f64| Penalty::new(1.0, order).through(top, 10f64.powf(power));
            let mut own = (f64::INFINITY, 0.0);
            let mut score = |powers: Vec<f64>| -> Result<f64> {
                let scores = self.context.map(powers, |power| {
                    let path = self.path(penalty(power))?.1;
                    Ok((path.score(path.chosen), power))
                })?;
                // The margin keeps rounding from breaking a tie.
                own = scores.into_iter().fold(own, |a, b| if b.0 < 0.99999 * a.0 { b } else { a });
                Ok(own.1)
            };
            let most = (2.0 + order * top.log10()).ceil();
            let powers = (0..6).map(|step| most - (most + 10.0) * f64::from(step) / 5.0);
            let (mut power, mut step) = (score(powers.collect())?, (most + 10.0) / 10.0);
            while step > 0.3 {
                (power, step) = (score(vec![power + step, power - step])?, step / 2.0);
            }
            if own.0 >= 0.999 * best.0 {
                break;
            }
            best = (own.0, penalty(power));
        }
        Ok(best.1)
    }
}
