//! The fit of a stated index set, from its sums.

use super::axes::stated_domain;
use super::dense::{Dense, Judge};
use super::holdout::Splits;
use super::normal::Normal;
use super::penalty::Penalty;
use super::plan::{MANY_TERMS, MOST_PLACES, Plan, Route, Tally};
use super::solution::Solution;
use super::spectral::Search;
use super::toeplitz::Toeplitz;
use super::tuning::{ILL_CONDITIONED, MOST_ROW_WORK};
use super::{Axes, Settings};
use crate::basis::{Grid, Tree, highest_orders};
use crate::encode::Warp;
use crate::linalg::Factor;
use crate::linalg::{column_mut, scale_rows};
use crate::problem::{Fit, Problem};
use crate::sample::Sample;
use crate::selection::{Path, Stop};
use crate::{Error, Result, ensure};

impl Plan<'_> {
    /// Plain least squares, with the risk of every prefix of the terms.
    fn literal(&self, normal: &Normal, tally: &Tally) -> Result<Solution> {
        let (problem, size) = (self.problem, self.terms.len());
        let (context, ridge) = (problem.context, vec![0.0; size]);
        let mut factor = Factor::new(context, normal.gram.as_ref(), &ridge, &normal.right)?;
        let least = factor.least_eigenvalue();
        if least.is_nan() || least < ILL_CONDITIONED {
            let rows = tally.extent.rows as usize;
            let small =
                rows <= 1 << 17 && (rows + size) as f64 * (size * size) as f64 <= MOST_ROW_WORK;
            factor = if small && !self.settings.partial {
                let sample = problem.sample_of(rows)?;
                let shares: Vec<f64> =
                    sample.raw_weights.iter().map(|w| w / normal.weight).collect();
                let mut design = Tree::new(&self.axes.each, &self.terms).design(sample.x.as_ref());
                let mut y: Vec<f64> =
                    sample.raw_y.iter().map(|&y| tally.units.standardise(y)).collect();
                scale_rows(design.as_mut(), &shares);
                scale_rows(column_mut(&mut y), &shares);
                Factor::from_rows(context, design, &y)?
            } else {
                normal.factor(context, &ridge)?
            };
        }
        let (mut path, mut risk) = (Path::default(), normal.squares);
        for (j, projection) in factor.projections.iter().enumerate() {
            risk -= projection * projection;
            path.push(j + 1, risk.max(0.0), f64::NAN, f64::NAN);
        }
        path.chosen = size - 1;
        let penalty = self.settings.penalty();
        Ok(Solution {
            method: "dense",
            coefficients: factor.coefficients(size),
            penalty,
            path,
            ..Default::default()
        })
    }

    /// A smoothed fit. One that can be continued is chosen from its sums alone, where folds allow.
    fn smoothed(
        &self,
        normal: &Normal,
        sample: Option<&Sample>,
        continues: bool,
    ) -> Result<Solution> {
        let Self { problem, settings, axes, terms, .. } = self;
        let context = problem.context;
        let judge = sample
            .map(|sample| Judge::new(context, sample, (axes, terms), normal.weight))
            .transpose()?;
        let rows = match sample.filter(|sample| sample.complete) {
            Some(sample) => sample.rows() as f64,
            None => problem.extent()?.rows as f64,
        };
        let scores =
            judge.as_ref().filter(|judge| judge.has_folds() || (judge.is_sharper() && !continues));
        let dense = Dense {
            context,
            axes,
            terms,
            normal,
            rows,
            judge: scores,
            free_size: settings.size.is_none(),
        };
        let penalty = context.install(|| dense.choose(settings))?;
        let (factor, path) = dense.path(penalty)?;
        let (size, ridge) = (path.size[path.chosen], dense.ridge(penalty));
        let held_out =
            judge.as_ref().map(|judge| judge.predictions(context, &factor, &ridge, size));
        Ok(Solution {
            method: "dense",
            coefficients: factor.coefficients(size),
            penalty: Some(penalty),
            held_out: held_out.transpose()?.unwrap_or_default(),
            path,
            ..Default::default()
        })
    }

    fn spectral(&self, grid: &Grid, tally: &Tally, sample: Option<&Sample>) -> Result<Solution> {
        let Self { problem, settings, axes, terms, .. } = self;
        let context = problem.context;
        let mut system = Toeplitz::new(context, grid.clone(), &tally.sums, Some(terms))?;
        let mut found = None;
        if let Some(sample) = sample {
            system.convert(tally.units, sample.units);
            let splits = &Splits::new(problem.scorer()?, sample.rows());
            let (tops, terms) = (highest_orders(terms, axes.each.len()), Some(&terms[..]));
            let search =
                Search { context, splits, axes, settings, tops, most_terms: MOST_PLACES, terms };
            found = search.run()?.map(|found| (found.0, search.growth(tally.extent.weight)));
        }
        let (penalty, solved) = match (&found, settings.smoothing) {
            (Some((trial, growth)), None) => trial.refit(context, &system, *growth)?,
            (_, strength) => {
                let penalty = Penalty::new(strength.unwrap_or(1.0), settings.order());
                (penalty, system.solve_exactly(context, penalty)?)
            }
        };
        let mut path = Path::default();
        path.push(
            terms.len(),
            solved.risk,
            found.as_ref().map_or(f64::NAN, |found| found.0.risk),
            f64::NAN,
        );
        Ok(Solution {
            method: "spectral",
            coefficients: terms
                .iter()
                .map(|term| solved.coefficients[grid.position(term)])
                .collect(),
            penalty: Some(penalty),
            held_out: found.map(|found| found.0.held_out).unwrap_or_default(),
            path,
            unconverged: settings.smoothing.is_some() && !solved.converged,
            ..Default::default()
        })
    }

    fn solve(mut self, tally: Tally, continues: bool) -> Result<Fit> {
        let (problem, literal) = (self.problem, self.settings.is_literal());
        let sample = (!literal && !self.settings.partial).then(|| problem.sample()).transpose()?;
        let units = sample.map_or(tally.units, |sample| sample.units);
        let mut solution = match &self.route {
            Route::Spectral(grid) => self.spectral(grid, &tally, sample)?,
            Route::Dense(layout) => {
                let basis = (&self.axes, &self.terms[..]);
                let mut normal =
                    Normal::new(problem.context, basis, layout.as_deref(), &tally.sums)?;
                normal.convert(tally.units, units);
                if literal {
                    self.literal(&normal, &tally)?
                } else {
                    self.smoothed(&normal, sample, continues)?
                }
            }
        };
        self.terms.truncate(solution.coefficients.len());
        (solution.axes, solution.terms, solution.path.stop) =
            (self.axes, self.terms, Stop::Complete);
        Ok(solution.into_fit(units, continues.then_some(tally)))
    }
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let (columns, literal) = (&problem.task.schema.columns, settings.is_literal());
    let boxed = (0..columns.len()).all(|k| stated_domain(settings, k, &columns[k]).is_some());
    if boxed && settings.is_stated() {
        let axes = |family| Ok(Axes::on_box(columns, settings, &[], (family, literal)));
        let plan = Plan::new(problem, settings, axes)?;
        if let (Route::Spectral(_), true, None) =
            (&plan.route, settings.partial, settings.smoothing)
        {
            return Err(Error::Invalid(format!(
                "partial_fit cannot choose the smoothing of more than {MANY_TERMS} sines and \
                 cosines; give smoothing a number"
            )));
        }
        let tally = plan.tally(settings.first_range)?;
        let has_gaps = |sample: &Sample| sample.x.col_iter().any(|x| x.iter().any(|x| x.is_nan()));
        // Missing values need features of their own, and so another pass.
        if literal || settings.partial || !has_gaps(problem.sample()?) {
            return plan.solve(tally, true);
        }
    }
    ensure!(
        !settings.partial,
        "partial_fit needs a stated size, and a domain for every column, which must hold numbers"
    );
    let plan = Plan::new(problem, settings, |family| match literal {
        true => Ok(Axes::on_box(columns, settings, &problem.extent()?.ranges, (family, true))),
        false => {
            let sample = problem.sample()?;
            Ok(Axes::new(sample, problem.encoder(Warp::Never)?, settings, family))
        }
    })?;
    let tally = plan.tally(Some(problem.extent()?.y_range()))?;
    plan.solve(tally, false)
}
