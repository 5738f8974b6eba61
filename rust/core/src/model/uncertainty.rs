//! What is not known of the function at a row, in standardised units.

use faer::Mat;

use super::{Process, Sum, Support};
use crate::encode::Transform;
use crate::{Result, ensure};

/// The cost of a value that the model has never seen in one column, and so cannot use.
#[derive(Clone, Debug)]
pub struct Unseen {
    pub column: usize,
    /// Whether NaN is such a value. A level that the model has no row for always is.
    pub missing: bool,
    pub variance: f64,
}

/// The function's error among the training rows. Held-out residuals include it.
#[derive(Clone, Debug)]
pub struct Estimation {
    /// Its variance over the square of the noise's scale.
    pub share: f64,
    /// Takes the place of `share`.
    pub process: Option<Process>,
}

impl Estimation {
    pub fn variances(&self, x: &Mat<f64>, scales: &[f64]) -> Result<Vec<f64>> {
        match &self.process {
            Some(process) => process.variances(x),
            None => Ok(scales.iter().map(|scale| self.share * scale * scale).collect()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Uncertainty {
    /// Files of version 1 have none.
    pub estimation: Option<Estimation>,
    pub support: Option<Support>,
    pub unseen: Vec<Unseen>,
}

/// The levels of a column that `sum` knows, rising; `None` if it reads no levels there.
pub fn known_levels(sum: &Sum, column: usize) -> Option<&[f64]> {
    let inputs = sum.parts.iter().flat_map(|part| &part.encoder.inputs);
    let tables = inputs.filter_map(|input| match &input.transform {
        Transform::Levels(levels) if input.column == column => Some(&levels.codes[..]),
        _ => None,
    });
    tables.max_by_key(|codes| codes.len())
}

pub fn is_known(levels: &[f64], code: f64) -> bool {
    levels.get(levels.partition_point(|&other| other < code)) == Some(&code)
}

impl Uncertainty {
    /// The variance of the function's error at each row, beyond what held-out rows showed. It is zero
    /// among the training rows. `unseen` is the part from [`Self::of_unseen`].
    pub fn variances(&self, x: &Mat<f64>, unseen: &[f64]) -> Vec<f64> {
        let mut variances = unseen.to_vec();
        if let Some(support) = &self.support {
            let pairs = variances.iter_mut().zip(support.deviations(x));
            pairs.for_each(|(variance, deviation)| *variance += deviation * deviation);
        }
        variances
    }

    /// The variance that values which `sum` has never seen add to each row.
    pub fn of_unseen(&self, sum: &Sum, x: &Mat<f64>) -> Vec<f64> {
        let mut variances = vec![0.0; x.nrows()];
        for unseen in &self.unseen {
            let levels = known_levels(sum, unseen.column);
            for (variance, &value) in variances.iter_mut().zip(x.col_as_slice(unseen.column)) {
                let new_level = || levels.is_some_and(|levels| !is_known(levels, value));
                let is_unseen = if value.is_nan() { unseen.missing } else { new_level() };
                if is_unseen {
                    *variance += unseen.variance;
                }
            }
        }
        variances
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        let sound = |unseen: &Unseen| unseen.column < columns && unseen.variance >= 0.0;
        ensure!(self.unseen.iter().all(sound), "the calibration is malformed");
        if let Some(Estimation { share, process }) = &self.estimation {
            ensure!(*share >= 0.0, "the calibration is malformed");
            process.iter().try_for_each(|process| process.validate(columns))?;
        }
        self.support.iter().try_for_each(|support| support.validate(columns))
    }
}
