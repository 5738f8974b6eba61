//! Intervals after the last date in training.

use faer::Mat;

use super::Quantiles;

/// The residuals to expect there.
#[derive(Clone, Debug)]
pub struct Later {
    pub column: usize,
    pub after: f64,
    pub quantiles: Quantiles,
}

impl Later {
    /// Each row's tails, in units of the noise's scale. Earlier rows get the `usual` ones.
    pub fn tails(&self, x: &Mat<f64>, level: f64, usual: (f64, f64)) -> Vec<(f64, f64)> {
        let (lower, upper) = self.quantiles.tails(level);
        // A drift seen in one direction says little about the next.
        let widest = upper.max(-lower);
        let later = (usual.0.min(-widest), usual.1.max(widest));
        let dates = x.col_as_slice(self.column).iter();
        dates.map(|&date| if date > self.after { later } else { usual }).collect()
    }

    pub(super) fn is_sound(&self, columns: usize) -> bool {
        self.column < columns && self.quantiles.is_sound()
    }
}
