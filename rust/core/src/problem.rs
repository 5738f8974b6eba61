//! What every solver is given, and what it gives back.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde::Deserialize;

use crate::model::{Sum, Units};
use crate::objective::Loss;
use crate::passes::{Pass, Source, Summand, Sums};
use crate::runtime::Context;
use crate::sample::{Extent, Sample, Split};
use crate::selection::Path;
use crate::table::Schema;
use crate::{Result, ensure};

/// The truncation of predictions.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// The range of `y`, widened.
    Auto,
    /// In the units of `y`; either end may be infinite.
    Range(f64, f64),
}

/// Limits of the estimators for any table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Limits {
    pub max_terms: Option<usize>,
    /// Seconds from the start of the fit.
    pub max_time: Option<f64>,
}

/// The settings that all estimators share.
#[derive(Clone, Debug, Deserialize)]
pub struct Task {
    pub schema: Schema,
    pub split: Split,
    pub bound: Bound,
    pub loss: Loss,
    pub seed: u64,
}

/// A solver's two views of the data: the working sample, and sums over all rows. Each is read
/// when first asked for.
pub struct Problem<'a> {
    pub context: &'a Context<'a>,
    pub task: &'a Task,
    /// When the fit began. Only `max_time` reads it.
    pub started: Instant,
    /// `None` when the sample is all there is.
    source: Option<&'a dyn Source>,
    extent: OnceLock<Extent>,
    sample: OnceLock<Arc<Sample>>,
}

/// A solver's result.
#[derive(Clone, Debug)]
pub struct Fit {
    /// Predicts `y` standardised by `units`.
    pub sum: Sum,
    /// The sample's, or [`Units::RAW`] for a literal fit.
    pub units: Units,
    /// For each of the first rows of the sample, a standardised prediction by a fit that did not
    /// see it, or NaN. It covers fold 0 at least. Empty for a fit that holds nothing out.
    pub held_out: Vec<f64>,
    /// In standardised units.
    pub path: Path,
    /// What the solver chose, as a JSON object, for reports and fitted attributes.
    pub details: serde_json::Value,
}

impl<'a> Problem<'a> {
    pub fn new(context: &'a Context<'a>, task: &'a Task, source: &'a dyn Source) -> Self {
        let (extent, sample) = Default::default();
        Self { context, task, started: Instant::now(), source: Some(source), extent, sample }
    }

    /// The same task with `sample`, which must be complete, as all the rows.
    pub fn on(&self, sample: Sample) -> Self {
        Self { source: None, extent: OnceLock::new(), sample: Arc::new(sample).into(), ..*self }
    }

    /// Reads the rows once. A complete sample stands in for the source, so that no bit depends on
    /// the order of the rows.
    fn read(&self, capacity: Option<usize>, summand: Option<Summand>) -> Result<Vec<f64>> {
        let needs_folds = summand.as_ref().is_some_and(|summand| summand.additive().needs_folds());
        let folding = if needs_folds { Some(self.sample()?.folding.clone()) } else { None };
        let survey = capacity.or(self.extent.get().is_none().then_some(0));
        let mut pass = Pass { schema: self.task.schema.clone(), survey, summand, folding };
        let sums = match self.source.filter(|_| !self.sample.get().is_some_and(|s| s.complete)) {
            Some(source) => source.reduce(self.context, &pass)?,
            None => self.sample()?.as_batch(|batch, folding| {
                pass.folding = needs_folds.then_some(folding);
                batch.reduce(self.context, &pass)
            })?,
        };
        let Sums { survey: found, values } = sums;
        if survey.is_some() {
            ensure!(
                found.extent.rows > 0,
                "there are no rows to fit, or every sample_weight is zero"
            );
            ensure!(
                found.extent.weight.is_finite(),
                "the sum of sample_weight overflows; scale it down"
            );
            self.extent.get_or_init(|| found.extent.clone());
        }
        if let Some(capacity) = capacity {
            let Task { schema, split, seed, .. } = self.task;
            let sample = Sample::new(found, capacity, &schema.columns, *split, *seed);
            self.sample.get_or_init(|| sample.into());
        }
        Ok(values)
    }

    /// Sums over all rows. The first pass also yields the extent, at no further reading.
    pub fn reduce(&self, summand: Summand) -> Result<Vec<f64>> {
        self.read(None, Some(summand))
    }

    /// As [`Self::reduce`], drawing a working sample of at most `capacity` rows in the same pass.
    pub fn reduce_and_sample(&self, summand: Summand, capacity: usize) -> Result<Vec<f64>> {
        self.read(self.sample.get().is_none().then_some(capacity), Some(summand))
    }

    /// The seconds left; infinite, without reading the clock, if there is no `max_time`.
    pub fn time_left(&self, limits: &Limits) -> f64 {
        limits.max_time.map_or(f64::INFINITY, |limit| limit - self.started.elapsed().as_secs_f64())
    }

    /// The count, weight and ranges of all rows.
    pub fn extent(&self) -> Result<&Extent> {
        if self.extent.get().is_none() {
            self.read(None, None)?;
        }
        Ok(self.extent.get().expect("a first pass records the extent"))
    }

    /// The working sample.
    pub fn sample(&self) -> Result<&Sample> {
        self.sample_of(Sample::capacity(self.task.schema.columns.len()))
    }

    /// The working sample; if it has not been drawn yet, of at most `capacity` rows.
    pub fn sample_of(&self, capacity: usize) -> Result<&Sample> {
        if self.sample.get().is_none() {
            self.read(Some(capacity), None)?;
        }
        Ok(self.sample.get().expect("a survey with a capacity draws the sample"))
    }

    /// Where `y` piles up at its least or greatest value, as at a sensor's limit, the automatic
    /// bound is that value. Elsewhere this is infinite. In the units of `y`.
    pub fn walls(&self) -> Result<(f64, f64)> {
        let open = (f64::NEG_INFINITY, f64::INFINITY);
        if self.task.bound != Bound::Auto {
            return Ok(open);
        }
        let (y, (low, high)) = (&self.sample()?.raw_y, self.extent()?.y_range());
        let piled = |end: f64| {
            let count = |value: f64| y.iter().filter(|&&y| y == value).count();
            let others = y.iter().copied().filter(|&y| y != end);
            let next = others.min_by(|a, b| (a - end).abs().total_cmp(&(b - end).abs()));
            count(end) >= (y.len() / 100).max(8).max(3 * next.map_or(0, count))
        };
        Ok((if piled(low) { low } else { open.0 }, if piled(high) { high } else { open.1 }))
    }
}
