//! Predictions by fits that did not see the rows.

/// Standardised predictions for some rows of the sample, each by a fit that did not train on that
/// row or its group. Empty if nothing was held out. Collect one from `(row, prediction)` pairs.
#[derive(Clone, Debug, Default)]
pub struct HeldOut {
    /// By row. NaN marks a row without a prediction, and is never last.
    values: Vec<f64>,
}

impl FromIterator<(usize, f64)> for HeldOut {
    /// The rows may come in any order. A NaN counts as no prediction.
    fn from_iter<I: IntoIterator<Item = (usize, f64)>>(pairs: I) -> Self {
        let mut values = Vec::new();
        for (row, prediction) in pairs.into_iter().filter(|pair| !pair.1.is_nan()) {
            if row >= values.len() {
                values.resize(row + 1, f64::NAN);
            }
            values[row] = prediction;
        }
        Self { values }
    }
}

impl HeldOut {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number of rows predicted.
    pub fn count(&self) -> usize {
        self.iter().count()
    }

    pub fn get(&self, row: usize) -> Option<f64> {
        self.values.get(row).copied().filter(|prediction| !prediction.is_nan())
    }

    /// Each row with its prediction, in the sample's order.
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.values.iter().copied().enumerate().filter(|pair| !pair.1.is_nan())
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.iter().map(|(row, prediction)| (row, change(prediction))).collect()
    }

    /// The weighted sum of several, on the rows that they all predict.
    pub fn average(terms: &[(f64, &Self)]) -> Self {
        let rows = terms.iter().map(|(_, each)| each.values.len()).min().unwrap_or(0);
        let sum = |row: usize| terms.iter().map(|(weight, each)| weight * each.values[row]).sum();
        (0..rows).map(|row| (row, sum(row))).collect()
    }
}
