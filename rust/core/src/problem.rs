//! What every solver is given, and what it gives back.

use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::time::Instant;

use serde::Deserialize;

use crate::encode::{Encoder, Examples, Warp};
use crate::forecast::{self, Timeline};
use crate::model::{Link, Model, Process, Sum, Units};
use crate::objective::{Loss, Objective};
use crate::passes::{Distinct, Pass, Source, Summand, Sums};
use crate::runtime::Context;
use crate::sample::{Draw, Extent, Sample, Split};
use crate::selection::Path;
use crate::table::Schema;
use crate::validate::{HeldOut, Scorer};
use crate::{Result, ensure};

/// The most features of a fit: a Gram matrix of this side takes half a gigabyte.
pub const MOST_FEATURES: usize = 8192;
/// The automatic bound widens the range of `y` by this share, plus this over the root of the rows:
/// few rows say least about its ends.
const MARGIN: (f64, f64) = (0.1, 6.0);
/// `y` piles up at an end that has this share of the weight, this many rows, and this many times
/// the weight of the next value.
const PILE: (f64, usize, f64) = (0.01, 8, 3.0);

fn margin(rows: f64) -> f64 {
    MARGIN.0 + MARGIN.1 / rows.sqrt()
}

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
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub max_terms: Option<usize>,
    /// Seconds from the start of the fit.
    pub max_time: Option<f64>,
    /// Roughly the multiple of the usual time to spend. It never reads the clock.
    pub effort: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_terms: None, max_time: None, effort: 1.0 }
    }
}

impl Limits {
    /// The same with a share of the time.
    pub fn sharing(self, share: f64) -> Self {
        Self { max_time: self.max_time.map(|seconds| share * seconds), ..self }
    }
}

/// The settings that all estimators share.
#[derive(Clone, Debug, Deserialize)]
pub struct Task {
    pub schema: Schema,
    pub split: Split,
    pub bound: Bound,
    pub loss: Loss,
    pub seed: u64,
    /// The bytes that a search may hold, beyond the data.
    pub memory: usize,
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
    sample: OnceLock<Sample>,
    /// One for each [`Warp`].
    encoders: [OnceLock<Encoder>; 3],
    piles: OnceLock<(f64, f64)>,
    timeline: OnceLock<Option<Timeline>>,
    /// Left by a kernel ridge with every row as a centre, with its held-out risk.
    pub process: OnceLock<(Process, f64)>,
}

/// A solver's result.
#[derive(Clone, Debug)]
pub struct Fit {
    /// Predicts `y` standardised by `units`.
    pub sum: Sum,
    /// The sample's, or [`Units::RAW`] for a literal fit.
    pub units: Units,
    /// It covers fold 0 at least, unless the fit holds nothing out.
    pub held_out: HeldOut,
    /// In standardised units.
    pub path: Path,
    /// What the solver chose, as a JSON object, for reports and fitted attributes.
    pub details: serde_json::Value,
}

impl<'a> Problem<'a> {
    fn without_rows(context: &'a Context<'a>, task: &'a Task) -> Self {
        Self {
            context,
            task,
            started: Instant::now(),
            source: None,
            extent: OnceLock::new(),
            sample: OnceLock::new(),
            encoders: Default::default(),
            piles: OnceLock::new(),
            timeline: OnceLock::new(),
            process: OnceLock::new(),
        }
    }

    pub fn new(context: &'a Context<'a>, task: &'a Task, source: &'a dyn Source) -> Self {
        Self { source: Some(source), ..Self::without_rows(context, task) }
    }

    /// With `sample`, which must be complete, as all the rows.
    pub fn of(context: &'a Context<'a>, task: &'a Task, sample: Sample) -> Self {
        Self { sample: sample.into(), ..Self::without_rows(context, task) }
    }

    /// The same task with `sample`, which must be complete, as all the rows.
    pub fn on(&self, sample: Sample) -> Self {
        Self { started: self.started, ..Self::of(self.context, self.task, sample) }
    }

    /// Whether these are all the rows, and not a trial on some of them.
    pub fn is_whole(&self) -> bool {
        self.source.is_some()
    }

    /// Reads the rows once. A complete sample stands in for the source, so that no bit depends on
    /// the order of the rows.
    fn read(&self, capacity: Option<usize>, summand: Option<Summand>) -> Result<Vec<f64>> {
        let needs_folds = summand.as_ref().is_some_and(|summand| summand.additive().needs_folds());
        let folding = if needs_folds { Some(self.sample()?.folding.clone()) } else { None };
        let survey = capacity.or(self.extent.get().is_none().then_some(0));
        let mut pass = Pass { survey, summand, folding, ..Pass::idle(&self.task.schema) };
        let sums = match self.source.filter(|_| !self.sample.get().is_some_and(|s| s.complete)) {
            Some(source) => source.reduce(self.context, &pass)?,
            None => self.sample()?.as_batch(|batch, folding| {
                pass.folding = needs_folds.then_some(folding);
                batch.reduce(self.context, &pass)
            })?,
        };
        let Sums { survey: found, values, .. } = sums;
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
            let sample = Sample::new(self.context, found, capacity, self.task)?;
            ensure!(
                self.task.split != Split::Given || sample.folds.count() > 0,
                "cv leaves no row to hold out, or none to train on, with a sample_weight above zero"
            );
            self.sample.get_or_init(|| sample);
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

    /// The distinct values of each of `columns` on all rows, rising.
    pub fn levels(&self, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
        let Some(source) = self.source.filter(|_| !columns.is_empty()) else {
            let x = &self.sample()?.x;
            return Ok(columns.iter().map(|&k| Distinct::of(x.col_as_slice(k)).rising()).collect());
        };
        let pass = Pass { listed: columns.to_vec(), ..Pass::idle(&self.task.schema) };
        Ok(source.reduce(self.context, &pass)?.levels.iter().map(Distinct::rising).collect())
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

    /// The distinct rows whose hashes lie in a range, at most `capacity`, in the order of their
    /// hashes. It takes a pass, and is only for a problem whose sample is not complete.
    pub fn draw(&self, hashes: RangeInclusive<u64>, capacity: usize) -> Result<Draw> {
        let source = self.source.expect("rows beyond the sample come from a source");
        let pass = Pass { survey: Some(capacity), hashes, ..Pass::idle(&self.task.schema) };
        let mut survey = source.reduce(self.context, &pass)?.survey;
        survey.settle(capacity);
        Draw::new(self.context, &survey)
    }

    /// The most rows in the working sample.
    pub fn capacity(&self) -> usize {
        Sample::capacity(self.task.schema.columns.len(), self.task.memory)
    }

    /// The working sample.
    pub fn sample(&self) -> Result<&Sample> {
        self.sample_of(self.capacity())
    }

    /// The working sample; if it has not been drawn yet, of at most `capacity` rows.
    pub fn sample_of(&self, capacity: usize) -> Result<&Sample> {
        if self.sample.get().is_none() {
            self.read(Some(capacity), None)?;
        }
        Ok(self.sample.get().expect("a survey with a capacity draws the sample"))
    }

    /// The sample's encoder, learned when first asked for. It refuses too many features.
    pub fn encoder(&self, warp: Warp) -> Result<&Encoder> {
        let slot = &self.encoders[warp as usize];
        if let Some(encoder) = slot.get() {
            return Ok(encoder);
        }
        let sample = self.sample()?;
        let Sample { columns, x, weights, folds, .. } = sample;
        let (y, parts, barred) = (&sample.winsorised_y(), folds.parts(), folds.barred());
        let ranges = &self.extent()?.ranges;
        let check = |width: usize| {
            ensure!(
                width <= MOST_FEATURES,
                "X encodes to {width} features or more, and the limit is {MOST_FEATURES}; select or project columns first"
            );
            Ok(())
        };
        check(ranges[..columns.len()].iter().filter(|(low, high)| low < high).count())?;
        let examples = Examples { columns, x, y, weights, parts, barred, ranges };
        let learned = Encoder::learn(self.context, examples, warp)?;
        check(learned.width())?;
        Ok(slot.get_or_init(|| learned))
    }

    /// The sample in the order of the table's clock, if it has one; sorted when first asked for.
    pub fn timeline(&self) -> Result<Option<&Timeline>> {
        if let Some(timeline) = self.timeline.get() {
            return Ok(timeline.as_ref());
        }
        let found = Timeline::of(self)?;
        Ok(self.timeline.get_or_init(|| found).as_ref())
    }

    /// The share of all rows' weight that is not in the sample.
    pub fn unsampled(&self) -> Result<f64> {
        let sample = self.sample()?;
        let share = sample.rows() as f64 * sample.weight_unit / self.extent()?.weight;
        Ok(if sample.complete { 0.0 } else { (1.0 - share).max(0.0) })
    }

    /// The least and greatest `y` where it piles up there, as at a sensor's limit, and otherwise
    /// infinite.
    fn piles(&self) -> Result<(f64, f64)> {
        let (sample, (low, high)) = (self.sample()?, self.extent()?.y_range());
        let rows = || sample.raw_y.iter().copied().zip(&sample.weights);
        let weight = |value: f64| rows().filter(|row| row.0 == value).map(|row| row.1).sum::<f64>();
        let piled = |end: f64| {
            let others = sample.raw_y.iter().copied().filter(|&y| y != end);
            let next = others.min_by(|a, b| (a - end).abs().total_cmp(&(b - end).abs()));
            rows().filter(|row| row.0 == end).count() >= PILE.1
                && weight(end)
                    >= (PILE.0 * sample.rows() as f64).max(PILE.2 * next.map_or(0.0, weight))
        };
        let end = |value: f64, open: f64| if piled(value) { value } else { open };
        Ok(*self.piles.get_or_init(|| (end(low, f64::NEG_INFINITY), end(high, f64::INFINITY))))
    }

    /// Where `y` is censored, in its own units: at a stated bound, or where it piles up.
    pub fn censoring(&self) -> Result<(f64, f64)> {
        match self.task.bound {
            _ if !self.task.loss.is_direct() => Ok((f64::NEG_INFINITY, f64::INFINITY)),
            Bound::Auto => self.piles(),
            Bound::Range(low, high) => Ok((low, high)),
        }
    }

    /// The automatic bound of a positive mean, for `y` from `low` to `high`.
    fn positive_bound(&self, low: f64, high: f64) -> Result<(f64, f64)> {
        let sample = self.sample()?;
        let margin = margin(sample.rows() as f64);
        let least = if low > 0.0 {
            low * (low / high).powf(margin.min(1.0))
        } else {
            // All rows together could not tell a lower mean from zero.
            let positive = sample.raw_y.iter().copied().filter(|&y| y > 0.0);
            positive.fold(sample.units.offset.exp().min(high), f64::min)
                / self.extent()?.rows as f64
        };
        Ok((least, (high + (high - low) * margin).min(f64::MAX)))
    }

    /// Where predictions are truncated, in the units of `y`. A literal fit draws no sample for it.
    fn bound(&self, literal: bool) -> Result<(f64, f64)> {
        if let Bound::Range(low, high) = self.task.bound {
            return Ok((low, high));
        }
        let (low, high) = self.extent()?.y_range();
        if self.task.loss.link() == Link::Log {
            return self.positive_bound(low, high);
        }
        let (rows, ends) = match literal {
            true => (self.extent()?.weight.max(3.0), (f64::MIN, f64::MAX)),
            false => (self.sample()?.rows() as f64, self.piles()?),
        };
        let margin = if rows > 2.0 { (high - low) * margin(rows) } else { 0.0 };
        Ok(((low - margin).max(ends.0).max(f64::MIN), (high + margin).min(ends.1).min(f64::MAX)))
    }

    /// The model that `sum` makes, truncated but without intervals.
    pub fn model(&self, sum: Sum, units: Units, literal: bool) -> Result<Model> {
        let Schema { columns, missing, .. } = self.task.schema.clone();
        let (link, bound) = (self.task.loss.link(), self.bound(literal)?);
        let model = Model { columns, missing, sum, units, link, bound, calibration: None };
        Ok(Model { bound: forecast::bound(self, &model)?, ..model })
    }

    /// The loss in the sample's units, with its censoring.
    pub fn objective(&self) -> Result<Objective> {
        let (units, (low, high)) = (self.sample()?.units, self.censoring()?);
        Ok(Objective::new(self.task.loss, (units.standardise(low), units.standardise(high))))
    }

    /// The judge of held-out predictions.
    pub fn scorer(&self) -> Result<Scorer<'_>> {
        let (sample, (low, high)) = (self.sample()?, self.bound(false)?);
        let standardise = |end| sample.units.standardise(self.task.loss.link().apply(end));
        let bound = (standardise(low), standardise(high));
        Ok(Scorer { sample, objective: self.objective()?, bound })
    }
}
