//! Kernel ridge within one cell, with all its rows and without each fold's.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, Par};

use super::budget::Budget;
use super::neighbours::Points;
use crate::Result;
use crate::dictionary::kernel::{Cells, Scratch};
use crate::linalg::{Cholesky, add_gram, add_product, product};

/// The rows of the design that are held at once.
const BLOCK: usize = 256;
/// Added to the normal equations' diagonal, as a share of it: centres may coincide.
const JITTER: f64 = 1e-11;

/// What all cells share. Slices are by row.
pub struct Regression<'a> {
    pub budget: Budget<'a>,
    pub cells: &'a Cells,
    pub points: &'a Points,
    /// The variance of the noise, as a share of the kernel's.
    pub noise: &'a [f64],
    /// A column for each target.
    pub targets: &'a Mat<f64>,
    /// For each fold, whether it may not train on the row.
    pub barred: &'a [Vec<bool>],
}

/// A row for each member of a cell, and a column for each target.
pub struct Coefficients {
    pub all: Mat<f64>,
    pub by_fold: Vec<Mat<f64>>,
}

fn solve(factor: &Cholesky, mut right: Mat<f64>) -> Mat<f64> {
    factor.forward_in_place(right.as_mut());
    factor.backward_in_place(right.as_mut());
    right
}

impl Regression<'_> {
    /// `rows` start with the cell's members.
    pub fn fit(&self, cell: usize, rows: &[u32]) -> Result<Coefficients> {
        let rows: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
        if rows.len() == self.cells.places(cell).len() {
            self.exact(cell, &rows)
        } else {
            self.nystroem(cell, &rows)
        }
    }

    /// The lower triangle of the kernel among the members.
    fn gram(&self, cell: usize, rows: &[usize]) -> Mat<f64> {
        let (size, mut scratch) = (self.cells.places(cell).len(), Scratch::default());
        let mut gram = Mat::zeros(size, size);
        for (j, &row) in rows[..size].iter().enumerate() {
            let kernel = self.cells.kernel::<false>(cell, j, &self.points.wide(row), &mut scratch);
            gram.col_as_slice_mut(j)[j..].copy_from_slice(kernel);
        }
        gram
    }

    /// Every row is a member. With `L L'` the kernel plus the noise, leaving rows out projects
    /// `inv(L) y` off their columns of `inv(L)`. Those are short, since such rows come last.
    pub fn exact(&self, cell: usize, rows: &[usize]) -> Result<Coefficients> {
        let factor = Cholesky::ridged(self.gram(cell, rows).as_ref(), |j| self.noise[rows[j]])?;
        let mut whitened =
            Mat::from_fn(rows.len(), self.targets.ncols(), |j, t| self.targets[(rows[j], t)]);
        factor.forward_in_place(whitened.as_mut());

        let first = rows.partition_point(|&row| self.barred.iter().all(|barred| !barred[row]));
        let tail = rows.len() - first;
        let mut inverse = Mat::identity(tail, tail);
        let corner = factor.lower().get(first.., first..);
        solve_lower_triangular_in_place(corner, inverse.as_mut(), Par::Seq);
        let without = |barred: &Vec<bool>| {
            let out: Vec<usize> = (0..tail).filter(|&j| barred[rows[first + j]]).collect();
            let columns = Mat::from_fn(tail, out.len(), |i, j| inverse[(i, out[j])]);
            let gram = product(columns.transpose(), columns.as_ref());
            let shares = product(columns.transpose(), whitened.get(first.., ..));
            let shares = solve(&Cholesky::ridged(gram.as_ref(), |_| 0.0)?, shares);
            let mut rest = whitened.clone();
            add_product(rest.get_mut(first.., ..), -1.0, columns.as_ref(), shares.as_ref());
            factor.backward_in_place(rest.as_mut());
            Ok(rest)
        };
        let by_fold = self.barred.iter().map(without).collect::<Result<_>>()?;
        factor.backward_in_place(whitened.as_mut());
        Ok(Coefficients { all: whitened, by_fold })
    }

    /// Adds `sign` times the terms of `rows` to the normal equations.
    fn add_rows(&self, cell: usize, rows: &[usize], sign: f64, normal: &mut Normal) -> Result<()> {
        let mut scratch = Scratch::default();
        for rows in rows.chunks(BLOCK) {
            self.budget.check()?;
            let root = |i: usize| self.noise[rows[i]].sqrt().recip();
            let mut design = Mat::zeros(normal.gram.nrows(), rows.len());
            for (i, &row) in rows.iter().enumerate() {
                let kernel =
                    self.cells.kernel::<false>(cell, 0, &self.points.wide(row), &mut scratch);
                let (column, root) = (design.col_as_slice_mut(i), root(i));
                column.iter_mut().zip(kernel).for_each(|(entry, kernel)| *entry = root * kernel);
            }
            let targets = Mat::from_fn(rows.len(), self.targets.ncols(), |i, t| {
                root(i) * self.targets[(rows[i], t)]
            });
            add_gram(normal.gram.as_mut(), sign, design.transpose());
            add_product(normal.right.as_mut(), sign, design.as_ref(), targets.as_ref());
        }
        Ok(())
    }

    /// More rows than members: the same minimum, within the span of the members.
    pub fn nystroem(&self, cell: usize, rows: &[usize]) -> Result<Coefficients> {
        let gram = self.gram(cell, rows);
        let mut all = Normal { right: Mat::zeros(gram.nrows(), self.targets.ncols()), gram };
        self.add_rows(cell, rows, 1.0, &mut all)?;
        let solved = |normal: &Normal| {
            let factor = Cholesky::ridged(normal.gram.as_ref(), |j| JITTER * all.gram[(j, j)])?;
            Ok(solve(&factor, normal.right.clone()))
        };
        let without = |barred: &Vec<bool>| {
            let out: Vec<usize> = rows.iter().copied().filter(|&row| barred[row]).collect();
            let mut rest = all.clone();
            self.add_rows(cell, &out, -1.0, &mut rest)?;
            solved(&rest)
        };
        let by_fold = self.barred.iter().map(without).collect::<Result<_>>()?;
        Ok(Coefficients { all: solved(&all)?, by_fold })
    }
}

#[derive(Clone)]
struct Normal {
    /// The lower triangle.
    gram: Mat<f64>,
    right: Mat<f64>,
}
