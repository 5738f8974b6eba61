//! A sample for fits that draw none, at no further reading of the rows.

use std::sync::OnceLock;

use crate::Result;
use crate::passes::{Pass, Source, Sums};
use crate::problem::Problem;
use crate::runtime::Context;
use crate::sample::{Sample, Survey};

const ROWS: usize = 4096;

/// A source that keeps a few rows from a pass that asks only for the extent.
pub struct Witness<'a> {
    source: &'a dyn Source,
    kept: OnceLock<Survey>,
}

impl<'a> Witness<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, kept: OnceLock::new() }
    }

    /// The sample of a finished fit whose source was a witness: its own, or else the rows kept.
    pub fn sample<'p>(problem: &'p Problem) -> Result<&'p Sample> {
        problem.sample_of(ROWS)
    }
}

impl Source for Witness<'_> {
    fn reduce(&self, context: &Context, pass: &Pass) -> Result<Sums> {
        match (pass.survey, self.kept.get()) {
            (Some(0), None) => {
                let sums =
                    self.source.reduce(context, &Pass { survey: Some(ROWS), ..pass.clone() })?;
                self.kept.get_or_init(|| sums.survey.clone());
                Ok(sums)
            }
            (Some(ROWS), Some(kept)) if pass.summand.is_none() => {
                Ok(Sums { survey: kept.clone(), ..Sums::default() })
            }
            _ => self.source.reduce(context, pass),
        }
    }
}
