//! The fit of a stated index set, from one pass of sums that later rows can add to.

use serde::{Deserialize, Serialize};

use super::dense::{Dense, Judge};
use super::factor::Factor;
use super::frame::{check_domain, stated_domain};
use super::holdout::Scorer;
use super::normal::{Normal, method, summand};
use super::penalty::Penalty;
use super::solution::Solution;
use super::spectral::Search;
use super::toeplitz::{Toeplitz, moments};
use super::{Frame, MOST_DENSE, Settings};
use crate::basis::{Family, Grid, Size, Term, Tree, highest_orders};
use crate::encode::Warp;
use crate::model::Units;
use crate::problem::{Fit, Problem};
use crate::runtime::mix;
use crate::runtime::simd::add_scaled;
use crate::selection::{Path, Stop};
use crate::source::moments::{Layout, Method};
use crate::source::{Extent, Sample};
use crate::{Error, Result, ensure};

/// From this many sines and cosines in one or two columns, the transform beats a factorisation.
const MANY_TERMS: usize = 2048;
/// The most places in the rectangle around such terms: its fine grid takes 150 MB.
const MOST_PLACES: usize = 600_000;
/// The working sample of a dense fit, which only scores it.
const SAMPLE_ROWS: usize = 16_384;
/// Below this eigenvalue, the normal equations have lost half of their digits.
const ILL_CONDITIONED: f64 = 1e-8;
/// The most rows times terms squared that are orthogonalised instead.
const MOST_ROW_WORK: f64 = 4e9;

/// The sums of a fit, which `partial_fit` continues. They hold no rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    /// Of the terms and the box.
    signature: u64,
    units: Units,
    sums: Vec<f64>,
    pub extent: Extent,
}

enum Route {
    Dense(Option<Box<Layout>>),
    Spectral(Grid),
}

struct Plan<'a> {
    problem: &'a Problem<'a>,
    settings: &'a Settings,
    frame: Frame,
    terms: Vec<Term>,
    route: Route,
}

/// Units in which sums of squares of `y` neither overflow nor cancel.
fn safe_units((low, high): (f64, f64)) -> Units {
    let (offset, radius) = (0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low);
    let safe = offset.abs() <= 100.0 * radius && (1e-50..1e50).contains(&radius);
    if safe { Units::RAW } else { Units { offset, scale: if radius > 0.0 { radius } else { 1.0 } } }
}

impl<'a> Plan<'a> {
    /// `frame` is given the family for columns that have none.
    fn new(
        problem: &'a Problem<'a>,
        settings: &'a Settings,
        frame: impl Fn(Family) -> Result<Frame>,
    ) -> Result<Self> {
        let size = match settings.size {
            Some(size) => size,
            None => {
                let most = settings.max_terms.unwrap_or(usize::MAX).min(512);
                Size::Terms((problem.sample()?.rows() / 2).min(most).max(1))
            }
        };
        let first = frame(Family::Legendre)?;
        let (frame, terms) = match settings.index_set(&first).terms(size, MOST_DENSE) {
            Ok(terms) => (first, terms),
            Err(refusal) => {
                let frame = frame(Family::Cosine)?;
                let limits: Vec<u32> =
                    frame.features.iter().map(|f| f.role.limit().min(1)).collect();
                Grid::new(&frame.axes, &limits).ok_or(refusal)?;
                let terms = settings.index_set(&frame).terms(size, MOST_PLACES)?;
                (frame, terms)
            }
        };
        let grid = Grid::new(&frame.axes, &highest_orders(&terms, frame.axes.len()));
        let places = grid.as_ref().map_or(0, |grid| grid.shape().iter().product());
        let route = match grid.filter(|_| terms.len() > MANY_TERMS && places <= MOST_PLACES) {
            Some(grid) => Route::Spectral(grid),
            None => {
                ensure!(
                    terms.len() <= MOST_DENSE,
                    "these {} terms span a rectangle of {places}, and the limit is {MOST_PLACES}; \
                     lower degree or n_terms, or use index_set=\"tensor\"",
                    terms.len()
                );
                Route::Dense(Layout::new(&frame.axes, &terms).map(Box::new))
            }
        };
        Ok(Self { problem, settings, frame, terms, route })
    }

    fn signature(&self) -> u64 {
        let axes = self.frame.axes.iter().zip(&self.frame.features);
        let axes = axes
            .flat_map(|(axis, f)| [axis.family as u64, f.domain.0.to_bits(), f.domain.1.to_bits()]);
        let factors = self.terms.iter().flatten().map(|f| u64::from(f.0) << 32 | u64::from(f.1));
        // Fifty-two bits survive any reader of JSON.
        axes.chain(factors).fold(1, |hash, value| mix(hash ^ value)) >> 12
    }

    /// One pass, which draws the working sample too if rows are to be held out.
    fn read(&self, units: Units) -> Result<Vec<f64>> {
        let (problem, holds_out) =
            (self.problem, !self.settings.is_literal() && !self.settings.partial);
        let (method, capacity) = match &self.route {
            Route::Dense(layout) => {
                (method(&self.frame, &self.terms, layout.as_deref()), SAMPLE_ROWS)
            }
            Route::Spectral(grid) => (Method::Spread(grid.doubled()), Sample::capacity(2)),
        };
        problem.context.report("moments", 0, 1);
        let summand = summand(&self.frame, units, method);
        let sums = if holds_out {
            problem.reduce_and_sample(summand, capacity)
        } else {
            problem.reduce(summand)
        }?;
        match &self.route {
            Route::Dense(_) => Ok(sums),
            Route::Spectral(grid) => moments(problem.context, grid, &sums),
        }
    }

    /// The sums over these rows and any earlier ones. `y_range` is given if it is known already;
    /// if not, and `y` turns out to be awkward, the rows are read again.
    fn tally(&self, y_range: Option<(f64, f64)>) -> Result<Tally> {
        let (earlier, signature) = (self.settings.earlier.as_ref(), self.signature());
        let mut units =
            earlier.map(|tally| tally.units).or(y_range.map(safe_units)).unwrap_or(Units::RAW);
        let mut sums = self.read(units)?;
        let extent = self.problem.extent()?.clone();
        check_domain(&self.problem.task.schema.columns, self.settings, &extent)?;
        let (low, high) = extent.y_range();
        if let Some(earlier) = earlier {
            ensure!(
                earlier.signature == signature && earlier.sums.len() == sums.len(),
                "the basis, size or domain has changed since the earlier rows; call fit to start anew"
            );
            add_scaled(&mut sums, 1.0, &earlier.sums);
        } else if units != safe_units((low, high)) {
            units = safe_units((low, high));
            sums = self.read(units)?;
        }
        ensure!(
            sums.iter().all(|sum| sum.is_finite()),
            "the sums overflow; scale y or sample_weight down"
        );
        Ok(Tally { signature, units, sums, extent })
    }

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
                let roots = sample.raw_weights.iter().map(|weight| (weight / normal.weight).sqrt());
                let roots: Vec<f64> = roots.collect();
                let mut design = Tree::new(&self.frame.axes, &self.terms).design(sample.x.as_ref());
                for j in 0..size {
                    design
                        .col_as_slice_mut(j)
                        .iter_mut()
                        .zip(&roots)
                        .for_each(|(v, root)| *v *= root);
                }
                let y = sample
                    .raw_y
                    .iter()
                    .zip(&roots)
                    .map(|(&y, root)| root * tally.units.standardise(y));
                Factor::from_rows(context, design, &y.collect::<Vec<_>>())?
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
        let Self { problem, settings, frame, terms, .. } = self;
        let context = problem.context;
        let judge = sample
            .map(|sample| Judge::new(context, sample, (frame, terms), normal.weight))
            .transpose()?;
        let rows = match sample.filter(|sample| sample.complete) {
            Some(sample) => sample.rows() as f64,
            None => problem.extent()?.rows as f64,
        };
        let scores =
            judge.as_ref().filter(|judge| judge.has_folds() || (judge.is_sharper() && !continues));
        let dense = Dense {
            context,
            frame,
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
            judge.as_ref().map(|judge| judge.predictions(context, (Some(&factor), &ridge), size));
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
        let Self { problem, settings, frame, terms, .. } = self;
        let context = problem.context;
        let mut system = Toeplitz::new(context, grid.clone(), &tally.sums, Some(terms))?;
        let mut found = None;
        if let Some(sample) = sample {
            system.convert(tally.units, sample.units);
            let scorer = &Scorer::new(sample, sample.rows(), problem.walls()?);
            let (tops, terms) = (highest_orders(terms, frame.axes.len()), Some(&terms[..]));
            let search =
                Search { context, scorer, frame, settings, tops, most_terms: MOST_PLACES, terms };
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
                let basis = (&self.frame, &self.terms[..]);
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
        (solution.frame, solution.terms, solution.path.stop) =
            (self.frame, self.terms, Stop::Complete);
        Ok(solution.into_fit(units, continues.then_some(tally)))
    }
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let (columns, literal) = (&problem.task.schema.columns, settings.is_literal());
    let boxed = (0..columns.len()).all(|k| stated_domain(settings, k, &columns[k]).is_some());
    if boxed && settings.is_stated() {
        let frame = |family| Ok(Frame::on_box(columns, settings, &[], (family, literal)));
        let plan = Plan::new(problem, settings, frame)?;
        if let (Route::Spectral(_), true, None) =
            (&plan.route, settings.partial, settings.smoothing)
        {
            return Err(Error::Invalid(format!(
                "partial_fit cannot choose the smoothing of more than {MANY_TERMS} sines and \
                 cosines; give smoothing a number"
            )));
        }
        let tally = plan.tally(None)?;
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
        true => Ok(Frame::on_box(columns, settings, &problem.extent()?.ranges, (family, true))),
        false => {
            let sample = problem.sample()?;
            Ok(Frame::new(sample, &sample.encoder(problem.context, Warp::Never)?, settings, family))
        }
    })?;
    let tally = plan.tally(Some(problem.extent()?.y_range()))?;
    plan.solve(tally, false)
}
