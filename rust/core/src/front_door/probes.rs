//! Small fits on a few rows, which tell what else is worth running beside the greedy solver.

use super::stack::stack;
use super::tuning::{
    MANY_ROWS, PROBE_COST, PROBE_ROWS, PROBE_TERMS, PROBE_VALUES, RIDGE_ROWS, RIDGE_VALUES,
    SERIES_LEAD,
};
use crate::encode::{Transform, Warp};
use crate::objective::Loss;
use crate::problem::{Limits, Problem};
use crate::table::Kind;
use crate::{Result, greedy, series};

/// When the series runs in full.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    /// Before the greedy solver, which stops if it cannot catch up.
    First,
    /// After the greedy solver's growth, and it stops itself if it cannot catch up.
    Later,
    Never,
    NoTime,
}

pub struct Probes<'a> {
    problem: &'a Problem<'a>,
    limits: &'a Limits,
    rows: usize,
    /// What they took, or NaN without `max_time`.
    seconds: f64,
    pub series_risk: f64,
    greedy_risk: f64,
}

impl<'a> Probes<'a> {
    /// `None` if only the greedy solver can run.
    pub fn run(problem: &'a Problem, limits: &'a Limits) -> Result<Option<Self>> {
        let (sample, cap) = (problem.sample()?, limits.max_terms.unwrap_or(usize::MAX));
        let rows = sample.rows().min(PROBE_ROWS).min(PROBE_VALUES / sample.columns.len());
        // The probes cost a multiple of what reading and encoding the rows has, if those are few.
        let spent = || problem.started.elapsed().as_secs_f64() * rows as f64 / sample.rows() as f64;
        let left = problem.time_left(limits);
        let hurried = left.is_finite() && left <= PROBE_COST * spent();
        // Only the greedy solver has other losses, and a series needs a term for its constant.
        if problem.task.loss != Loss::Squared || cap <= 1 || sample.folds.count() == 0 || hurried {
            return Ok(None);
        }
        let probe = &problem.on(sample.select(&Vec::from_iter(0..rows)));
        let max_terms = Some(PROBE_TERMS.min(cap));
        let one = |is_series: bool| match is_series {
            true => series::fit(probe, &series::Settings { max_terms, ..Default::default() }),
            false => {
                let (limits, members) = (Limits { max_terms, ..*limits }, Some(1));
                greedy::fit(probe, &greedy::Settings { limits, members, ..Default::default() })
            }
        };
        let fits = problem.context.map([true, false], one)?;
        let risks = stack(&probe.scorer()?, &[&fits[0], &fits[1]], usize::MAX).risks;
        let seconds = left - problem.time_left(limits);
        Ok(Some(Self {
            problem,
            limits,
            rows,
            seconds,
            series_risk: risks[0],
            greedy_risk: risks[1],
        }))
    }

    /// Neither other solver can stop part way, so each needs room for a multiple of the probes.
    fn affords(&self, multiple: f64) -> bool {
        let left = self.problem.time_left(self.limits);
        left.is_infinite() || left > multiple * self.seconds
    }

    fn cap(&self) -> usize {
        self.limits.max_terms.unwrap_or(usize::MAX)
    }

    pub fn series_turn(&self) -> Result<Turn> {
        let (problem, sample) = (self.problem, self.problem.sample()?);
        // In one or two columns a series can have as many terms as rows, which no probe shows.
        let numeric = sample.columns.iter().all(|column| column.kind != Kind::Category);
        let mut inputs = problem.encoder(Warp::Linear)?.inputs.iter();
        let cyclic = inputs.any(|input| matches!(input.transform, Transform::Cycle(_)));
        let plane =
            numeric && !cyclic && sample.columns.len() <= 2 && self.cap() >= sample.rows() / 16;
        let share = self.series_risk / self.greedy_risk;
        let turn = if plane || share <= SERIES_LEAD {
            Turn::First
        } else if sample.rows() >= MANY_ROWS && share <= 1.0 / SERIES_LEAD {
            Turn::Later
        } else {
            return Ok(Turn::Never);
        };
        Ok(if self.affords_series()? { turn } else { Turn::NoTime })
    }

    pub fn affords_series(&self) -> Result<bool> {
        Ok(self.affords(5.0 + 0.5 * self.problem.extent()?.rows as f64 / self.rows as f64))
    }

    pub fn affords_ridge(&self) -> Result<bool> {
        let (rows, columns) = self.problem.sample()?.x.shape();
        Ok(rows <= RIDGE_ROWS.min(self.cap())
            && rows * columns <= RIDGE_VALUES
            && self.affords(30.0))
    }
}
