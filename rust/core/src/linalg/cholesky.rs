//! A Cholesky factor that can grow.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, MatRef, Par};

use super::column_mut;

/// Shares of a diagonal that cure what rounding has left indefinite.
const JITTERS: [f64; 9] = [0.0, 1e-14, 1e-13, 1e-12, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3];

/// The first success of `attempt` with a share of the diagonal in `shares`, the least first.
pub fn with_jitter<T>(
    shares: std::ops::RangeInclusive<f64>,
    attempt: impl FnMut(f64) -> crate::Result<Option<T>>,
) -> crate::Result<Option<T>> {
    let allowed = JITTERS.into_iter().filter(|share| shares.contains(share));
    allowed.map(attempt).find_map(Result::transpose).transpose()
}

/// The lower triangular `L` with `L L' = G`.
#[derive(Clone, Debug)]
pub struct Cholesky {
    /// Entries above the diagonal are never read.
    pub(super) lower: Mat<f64>,
}

impl Cholesky {
    /// Factors the matrix with this lower triangle; `None` if it is not positive definite.
    pub fn new(mut lower: Mat<f64>) -> Option<Self> {
        let need = cholesky_in_place_scratch::<f64>(lower.nrows(), Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(need);
        let stack = MemStack::new(&mut scratch);
        cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, Default::default())
            .ok()?;
        Some(Self { lower })
    }

    /// Factors `gram + diag(ridge)`. Where rounding leaves that indefinite, the diagonal is
    /// raised by the least share that cures it.
    pub fn ridged(gram: MatRef<f64>, ridge: impl Fn(usize) -> f64) -> crate::Result<Self> {
        Self::ridged_by(gram, ridge, |lower| Ok(Self::new(lower)))
    }

    pub(super) fn ridged_by(
        gram: MatRef<f64>,
        ridge: impl Fn(usize) -> f64,
        factor: impl Fn(Mat<f64>) -> crate::Result<Option<Self>>,
    ) -> crate::Result<Self> {
        let attempt = |share: f64| {
            let mut lower = gram.to_owned();
            for j in 0..lower.nrows() {
                lower[(j, j)] = lower[(j, j)] * (1.0 + share) + ridge(j);
            }
            factor(lower)
        };
        with_jitter(0.0..=1.0, attempt)?
            .ok_or_else(|| crate::Error::Invalid("a Gram matrix is not positive definite".into()))
    }

    pub fn size(&self) -> usize {
        self.lower.nrows()
    }

    /// `L`. Entries above the diagonal mean nothing.
    pub fn lower(&self) -> MatRef<'_, f64> {
        self.lower.as_ref()
    }

    /// Appends rows to `L`; each is as wide as the grown factor.
    pub fn grow(&mut self, rows: MatRef<f64>) {
        let (old, new) = (self.size(), rows.ncols());
        self.lower.resize_with(new, new, |_, _| 0.0);
        self.lower.get_mut(old.., ..).copy_from(rows);
    }

    /// Overwrites `right` with `inv(L) right`, using as much of `L` as `right` has rows.
    pub fn forward_in_place(&self, right: MatMut<f64>) {
        let n = right.nrows();
        solve_lower_triangular_in_place(self.lower.get(..n, ..n), right, Par::Seq);
    }

    /// Overwrites `right` with `inv(L') right`, using as much of `L` as `right` has rows.
    pub fn backward_in_place(&self, right: MatMut<f64>) {
        let n = right.nrows();
        solve_upper_triangular_in_place(self.lower.get(..n, ..n).transpose(), right, Par::Seq);
    }

    /// `inv(G) right`, for the leading block of `G` that is as large as `right`.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut solution = right.to_vec();
        self.forward_in_place(column_mut(&mut solution));
        self.backward_in_place(column_mut(&mut solution));
        solution
    }
}
