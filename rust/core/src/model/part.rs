//! A sum of parts, each with its own encoder.

use faer::Mat;

use crate::Result;
use crate::basis::Series;
use crate::dictionary::Atoms;
use crate::dictionary::kernel::{KernelSum, LocalSums};
use crate::encode::Encoder;
use crate::terms::{Expansion, Linear};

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

    pub fn expansion_mut(&mut self) -> &mut dyn Expansion {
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
}

impl Sum {
    /// The distinct terms in all parts; the intercept is not one.
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.terms.expansion().size()).sum()
    }

    /// The value at each row of a block.
    pub fn values(&self, x: &Mat<f64>) -> Result<Vec<f64>> {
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
        Ok(by_column)
    }

    /// Adds `factor * other`.
    pub fn add(&mut self, factor: f64, mut other: Self) {
        self.intercept += factor * other.intercept;
        other.parts.iter_mut().for_each(|part| part.terms.expansion_mut().scale(factor));
        self.parts.append(&mut other.parts);
    }

    /// Drops what only training needs.
    pub fn forget_folds(&mut self) {
        self.parts.iter_mut().for_each(|part| part.encoder.forget_folds());
    }

    pub(super) fn validate(&self, columns: usize) -> Result<()> {
        self.parts.iter().try_for_each(|Part { encoder, terms }| {
            encoder.validate(columns)?;
            terms.expansion().validate(encoder.width())
        })
    }
}
