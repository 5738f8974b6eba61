//! Orthogonal forward selection from a pool, on its Schur complement.
//!
//! Each step takes the candidate that lowers the penalised sum of squares most once all
//! coefficients are refitted, and so yields one more row of the Cholesky factor.

use faer::{Mat, MatRef};

use crate::Result;
use crate::linalg::{Cholesky, add_outer, add_product, column_mut, panels};
use crate::runtime::Context;

pub struct Forward {
    factor: Cholesky,
    /// `inv(L)` times the right-hand side, over the old terms and then the chosen ones.
    projections: Mat<f64>,
    /// `inv(L)` times the Gram block of old terms and pool.
    cross: Mat<f64>,
    /// The lower triangle of the pool's Gram matrix, once the old terms are projected out.
    schur: Mat<f64>,
    /// A column for each chosen candidate: the pool's coordinates along it.
    below: Mat<f64>,
    /// A row for each candidate, and a column for each target.
    inner: Mat<f64>,
    norms: Vec<f64>,
    /// A candidate whose norm has fallen this far depends on the terms before it.
    floors: Vec<f64>,
    chosen: Vec<usize>,
}

impl Forward {
    /// `gram` is the lower triangle over the old terms and then the pool, and `right` their
    /// correlations with each target in turn. `factor` belongs to the old terms, ridge included;
    /// candidate `j` gets `ridge(j)`.
    pub fn new(
        context: &Context,
        factor: Cholesky,
        gram: MatRef<f64>,
        right: &[f64],
        ridge: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let (old, pool) = (factor.size(), gram.nrows() - factor.size());
        let right = MatRef::from_column_major_slice(right, old + pool, right.len() / (old + pool));
        let mut projections = right.get(..old, ..).to_owned();
        factor.forward_in_place(projections.as_mut());
        let mut cross = gram.get(old.., ..old).transpose().to_owned();
        context.map(panels(cross.as_mut()), |(_, panel)| {
            factor.forward_in_place(panel);
            Ok(())
        })?;
        let mut schur = gram.get(old.., old..).to_owned();
        let floors = (0..pool).map(|j| 1e-11 * schur[(j, j)] + 0.5 * ridge(j)).collect();
        add_outer(context, schur.as_mut(), -1.0, cross.transpose())?;
        let mut inner = right.get(old.., ..).to_owned();
        add_product(inner.as_mut(), -1.0, cross.transpose(), projections.as_ref());
        let norms = (0..pool).map(|j| schur[(j, j)] + ridge(j)).collect();
        let below = Mat::zeros(pool, 0);
        Ok(Self {
            factor,
            projections,
            cross,
            schur,
            below,
            inner,
            norms,
            floors,
            chosen: Vec::new(),
        })
    }

    /// The best candidate that is left, and how far it would lower the sum of squares.
    pub fn best(&self) -> Option<(usize, f64)> {
        self.best_with_signs(&[])
    }

    /// The same among candidates whose first coefficient would not oppose their entry in `signs`.
    pub fn best_with_signs(&self, signs: &[f64]) -> Option<(usize, f64)> {
        let allowed = |j: usize| signs.get(j).is_none_or(|sign| sign * self.inner[(j, 0)] >= 0.0);
        let free = (0..self.norms.len()).filter(|&j| self.norms[j] > self.floors[j] && allowed(j));
        let square = |j: usize| self.inner.row(j).iter().map(|inner| inner * inner).sum::<f64>();
        let gains = free.map(|j| (j, square(j) / self.norms[j]));
        gains.reduce(|best, next| if next.1 > best.1 { next } else { best })
    }

    /// How far refitting all terms so far lowers the sum of squares.
    pub fn explained(&self) -> f64 {
        self.projections.squared_norm_l2()
    }

    /// Whether the matrix has proved positive definite so far, despite rounding.
    pub fn is_definite(&self) -> bool {
        self.norms.iter().filter(|&&norm| norm > 0.0).count() + self.chosen.len()
            == self.norms.len()
    }

    /// Adds candidate `j`.
    pub fn take(&mut self, j: usize) {
        let (step, length) = (self.chosen.len(), self.norms[j].sqrt());
        let mut along: Vec<f64> =
            (0..self.norms.len()).map(|i| self.schur[(i.max(j), i.min(j))]).collect();
        let earlier = self.below.get(.., ..step);
        add_product(column_mut(&mut along), -1.0, earlier, earlier.get(j..j + 1, ..).transpose());
        if step == self.below.ncols() {
            self.below.resize_with(self.norms.len(), step + 1 + step / 2, |_, _| 0.0);
        }
        let projection = self.inner.get(j..j + 1, ..) / length;
        for (i, along) in along.into_iter().enumerate() {
            let coordinate = if i == j { length } else { along / length };
            self.below[(i, step)] = coordinate;
            self.norms[i] -= coordinate * coordinate;
        }
        self.norms[j] = f64::NEG_INFINITY;
        add_product(self.inner.as_mut(), -1.0, self.below.subcols(step, 1), projection.as_ref());
        let (terms, targets) = self.projections.shape();
        self.projections.resize_with(terms + 1, targets, |_, k| projection[(0, k)]);
        self.chosen.push(j);
    }

    /// The chosen candidates in order, the grown factor, and each target's coefficients.
    pub fn finish(mut self) -> (Vec<usize>, Cholesky, Vec<f64>) {
        let old = self.factor.size();
        let entry = |i: usize, k: usize| match k.checked_sub(old) {
            None => self.cross[(k, self.chosen[i])],
            Some(step) => self.below[(self.chosen[i], step)],
        };
        let rows = Mat::from_fn(self.chosen.len(), self.projections.nrows(), entry);
        self.factor.grow(rows.as_ref());
        self.factor.backward_in_place(self.projections.as_mut());
        let coefficients = self.projections.col_iter().flat_map(|column| column.iter().copied());
        (self.chosen, self.factor, coefficients.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::{apply, product};
    use crate::runtime::simd::dot;
    use crate::table::pick;

    #[test]
    fn each_step_is_the_best_refit() {
        let design = Mat::from_fn(40, 12, |i, j| ((i * i + 3 * i * j + j) as f64).sin());
        let y: Vec<f64> = (0..40).map(|i| f64::from(i).sqrt()).collect();
        let (gram, right) =
            (product(design.transpose(), design.as_ref()), apply(design.transpose(), &y));
        let factor = |terms: &[usize]| {
            let block = Mat::from_fn(terms.len(), terms.len(), |i, j| gram[(terms[i], terms[j])]);
            Cholesky::ridged(block.as_ref(), |_| 0.3).unwrap()
        };
        let refit = |terms: &[usize]| factor(terms).solve(&pick(&right, terms));
        let explained = |terms: &[usize]| dot(&refit(terms), &pick(&right, terms));

        let mut terms = vec![0, 1];
        let mut forward =
            Forward::new(&Context::new(1), factor(&terms), gram.as_ref(), &right, |_| 0.3).unwrap();
        for _ in 0..5 {
            let gains = (2..12).filter(|j| !terms.contains(j));
            let gains =
                gains.map(|j| (j, explained(&[&terms[..], &[j]].concat()) - explained(&terms)));
            let plain = gains.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            let (j, gain) = forward.best().unwrap();
            assert!(j + 2 == plain.0 && (gain - plain.1).abs() < 1e-9);
            forward.take(j);
            terms.push(j + 2);
        }
        let coefficients = forward.finish().2;
        assert!(coefficients.iter().zip(refit(&terms)).all(|(a, b)| (a - b).abs() < 1e-10));
    }
}
