//! Which of a clock's cycles a kernel may read.
//!
//! A cycle that turns only a few times nearly tells the date, and a kernel will use it as a finer
//! clock. That interpolates well, and fails once the cycle moves on while the clock is set back. So
//! such a cycle is left to the terms beside the kernel.

use super::tuning::{HARMONICS, KERNEL_TURNS};
use super::{Timeline, first_rows};
use crate::Result;
use crate::encode::cycle::{Shape, WEEK, YEAR};
use crate::encode::{Cycle, Encoder, Input, Transform};
use crate::linalg::mean_squared_error;
use crate::model::Sum;
use crate::problem::Problem;

/// The cycles of a table's clock that turn only a few times.
pub struct SlowCycles<'a>(Option<&'a Timeline>);

impl<'a> SlowCycles<'a> {
    pub fn of(problem: &'a Problem) -> Result<Self> {
        problem.timeline().map(Self)
    }

    /// The input's cycle and its period, if it is one of them.
    fn find<'b>(&self, input: &'b Input) -> Option<(&'b Cycle, f64)> {
        let timeline = self.0.filter(|timeline| timeline.column == input.column)?;
        let Transform::Cycle(cycle) = &input.transform else { return None };
        let period = match cycle.shape {
            Shape::Wave(period) | Shape::Position(period) => period,
            Shape::DayOfYear => YEAR,
            Shape::Weekday => return None,
        };
        (timeline.span() < KERNEL_TURNS * period).then_some((cycle, period))
    }

    /// The encoder without them, for a kernel.
    pub fn removed(&self, encoder: &Encoder) -> Encoder {
        let kept = encoder.inputs.iter().filter(|input| self.find(input).is_none());
        Encoder { inputs: kept.cloned().collect() }
    }

    /// The encoder with their harmonics, for a linear part beside a kernel.
    pub fn enriched(&self, encoder: &Encoder) -> Encoder {
        let mut inputs = Vec::new();
        for input in &encoder.inputs {
            inputs.push(input.clone());
            if let Some((Cycle { shape: Shape::Wave(_), zone }, period)) = self.find(input) {
                inputs.extend((2..=HARMONICS).map(|k| {
                    let cycle =
                        Cycle { shape: Shape::Wave(period / f64::from(k)), zone: zone.clone() };
                    Input { column: input.column, transform: Transform::Cycle(cycle) }
                }));
            }
        }
        Encoder { inputs }
    }

    /// About the variance that they give to `sum`, at the middle date.
    pub fn variance(&self, problem: &Problem, sum: &Sum) -> Result<f64> {
        let Some(timeline) = self.0 else { return Ok(0.0) };
        let inputs = sum.parts.iter().flat_map(|part| &part.encoder.inputs);
        let Some(period) = inputs.filter_map(|input| Some(self.find(input)?.1)).reduce(f64::max)
        else {
            return Ok(0.0);
        };
        let (sample, middle) = (problem.sample()?, [timeline.dates[timeline.dates.len() / 2]]);
        let mut x = first_rows(sample);
        let before = sum.set_back(&x, timeline.column, &middle)?;
        // This turns each low harmonic well away, and whole weeks leave the faster cycles alone.
        let shift = if period == YEAR { 20.0 * WEEK } else { 0.38 * period };
        x.col_as_slice_mut(timeline.column).iter_mut().for_each(|date| *date += shift);
        let after = sum.set_back(&x, timeline.column, &middle)?;
        Ok(0.5 * mean_squared_error(before.col_as_slice(0), after.col_as_slice(0), &sample.weights))
    }
}
