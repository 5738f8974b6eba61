//! A sum of parts, each with its own encoder.

use faer::Mat;

use super::Forecast;
use crate::basis::Series;
use crate::dictionary::Atoms;
use crate::dictionary::kernel::{KernelSum, LocalSums};
use crate::encode::Encoder;
use crate::table::pick_rows;
use crate::terms::{Expansion, Linear};
use crate::{Result, ensure};

#[derive(Clone, Debug)]
pub enum Terms {
    Linear(Linear),
    Atoms(Atoms),
    Kernel(KernelSum),
    Local(LocalSums),
    Series(Series),
}

impl Terms {
    pub fn expansion(&self) -> &dyn Expansion {
        match self {
            Self::Linear(terms) => terms,
            Self::Atoms(terms) => terms,
            Self::Kernel(terms) => terms,
            Self::Local(terms) => terms,
            Self::Series(terms) => terms,
        }
    }

    fn expansion_mut(&mut self) -> &mut dyn Expansion {
        match self {
            Self::Linear(terms) => terms,
            Self::Atoms(terms) => terms,
            Self::Kernel(terms) => terms,
            Self::Local(terms) => terms,
            Self::Series(terms) => terms,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Part {
    pub encoder: Encoder,
    pub terms: Terms,
}

/// `intercept + sum(parts)`, a function of a table's columns.
#[derive(Clone, Debug, Default)]
pub struct Sum {
    pub intercept: f64,
    pub parts: Vec<Part>,
    /// What takes its place after the last date. Only a finished fit has one.
    pub forecast: Option<Forecast>,
}

impl Sum {
    /// The distinct terms in all parts; the intercept is not one.
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.terms.expansion().size()).sum()
    }

    /// The forecast and the rows of `x` that need it, if any do.
    pub fn later(&self, x: &Mat<f64>) -> Option<(&Forecast, Vec<usize>)> {
        let forecast = self.forecast.as_ref()?;
        Some((forecast, forecast.later_rows(x))).filter(|(_, rows)| !rows.is_empty())
    }

    /// The value at each row of a block.
    pub fn values(&self, x: &Mat<f64>) -> Result<Vec<f64>> {
        let Some((forecast, rows)) = self.later(x) else { return self.plain_values(x) };
        if rows.len() == x.nrows() {
            return forecast.values(self, x);
        }
        let (mut values, later) = (self.plain_values(x)?, pick_rows(x.as_ref(), &rows));
        rows.into_iter()
            .zip(forecast.values(self, &later)?)
            .for_each(|(i, value)| values[i] = value);
        Ok(values)
    }

    /// For each of `dates`, a column of the values with the clock in `column` set back to it.
    pub fn set_back(&self, x: &Mat<f64>, column: usize, dates: &[f64]) -> Result<Mat<f64>> {
        let mut values = Mat::full(x.nrows(), dates.len(), self.intercept);
        for Part { encoder, terms } in &self.parts {
            let mut z = encoder.encode(x.as_ref(), None);
            for (k, &date) in dates.iter().enumerate() {
                encoder.set_back(&mut z, column, date);
                terms.expansion().add_values(&z, values.col_as_slice_mut(k))?;
            }
        }
        Ok(values)
    }

    fn plain_values(&self, x: &Mat<f64>) -> Result<Vec<f64>> {
        let mut values = vec![self.intercept; x.nrows()];
        for Part { encoder, terms } in &self.parts {
            let z = encoder.encode(x.as_ref(), None);
            terms.expansion().add_values(&z, &mut values)?;
        }
        Ok(values)
    }

    /// The derivative in each column at each row of a block.
    pub fn gradient(&self, x: &Mat<f64>) -> Result<Mat<f64>> {
        let mut by_column = Mat::zeros(x.nrows(), x.ncols());
        for Part { encoder, terms } in &self.parts {
            let z = encoder.encode(x.as_ref(), None);
            let mut by_feature = Mat::zeros(z.nrows(), z.ncols());
            terms.expansion().add_gradient(&z, &mut by_feature)?;
            encoder.pull_back(x, &by_feature, &mut by_column);
        }
        if let Some((forecast, rows)) = self.later(x) {
            let later = forecast.gradient(self, &pick_rows(x.as_ref(), &rows))?;
            for (at, i) in rows.into_iter().enumerate() {
                by_column.row_mut(i).copy_from(later.row(at));
            }
        }
        Ok(by_column)
    }

    /// Adds `factor * other`. If that has a forecast, this sum must not read its clock.
    pub fn add(&mut self, factor: f64, mut other: Self) {
        self.intercept += factor * other.intercept;
        other.parts.iter_mut().for_each(|part| part.terms.expansion_mut().scale(factor));
        self.parts.append(&mut other.parts);
        if let Some(mut forecast) = other.forecast {
            forecast.drifts.iter_mut().for_each(|drift| *drift *= factor);
            self.forecast = Some(forecast);
        }
    }

    /// Drops what only training needs.
    pub fn forget_folds(&mut self) {
        self.parts.iter_mut().for_each(|part| part.encoder.forget_folds());
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        ensure!(
            self.forecast.iter().all(|each| each.is_sound(columns)),
            "the forecast is malformed"
        );
        self.parts.iter().try_for_each(|Part { encoder, terms }| {
            encoder.validate(columns)?;
            terms.expansion().validate(encoder.width())
        })
    }
}
