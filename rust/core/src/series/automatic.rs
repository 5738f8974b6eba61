//! The fit with nothing stated: candidates compete on held-out rows, and the best is refitted.

use super::axes::{Role, check_domain};
use super::candidate::Candidate;
use super::holdout::Splits;
use super::normal::summand;
use super::screen::Scope;
use super::solution::Solution;
use super::sparse::{EXACT, Found, Growth};
use super::spectral::Search;
use super::split_fit::{Choice, Grower};
use super::toeplitz::{Toeplitz, moments};
use super::tuning::INDICATED_WIDTH;
use super::tuning::{CLOSE, LEAST_SEARCHED, LONG_TERMS, MOST_SPARSE, TERM_VARIANCE, USUAL_TERMS};
use super::uneven::has_gaps;
use super::{Axes, MOST_DENSE, MOST_SPECTRAL, Settings};
use crate::Result;
use crate::basis::{Family, Grid, Size, Term};
use crate::encode::{Encoder, Input, Warp};
use crate::linear::LinearFit;
use crate::passes::moments::Method;
use crate::problem::{Fit, Problem};
use crate::sample::Sample;
use crate::selection::{Path, Stop};
use crate::table::Kind;
use crate::validate::{Difference, HeldOut, Scorer};

struct Contest<'a> {
    problem: &'a Problem<'a>,
    settings: &'a Settings,
    sample: &'a Sample,
    scorer: Scorer<'a>,
    /// The sample's encoders, without warps and with them.
    learned: [&'a Encoder; 2],
    resolutions: Vec<u32>,
    most_terms: usize,
    /// Another model's predictions, which a series must come near to go on.
    rival: Option<&'a HeldOut>,
}

impl Contest<'_> {
    fn axes(&self, family: Family, warped: bool) -> Axes {
        Axes::new(self.sample, self.learned[usize::from(warped)], self.settings, family)
    }

    fn beats(&self, ours: &HeldOut, rival: &HeldOut, errors: f64) -> bool {
        self.scorer.compare(ours, rival).exceeds(errors)
    }

    fn grow(&self, axes: &Axes, splits: &Splits, growth: Growth) -> Result<Found> {
        let (context, settings) = (self.problem.context, self.settings);
        let degree = if let Some(Size::Degree(degree)) = settings.size { degree } else { u32::MAX };
        let interactions = settings.interactions.unwrap_or(usize::MAX);
        let scope = Scope { axes, limits: self.resolutions.clone(), interactions, degree };
        context.install(|| growth.run(&Grower { context, splits, scope, settings }))
    }

    /// The best sparse series over the bases and warps that differ.
    fn sparse(&self, splits: &Splits, growth: Growth) -> Result<Candidate> {
        let (mut best, mut tried) = (None::<Candidate>, Vec::new());
        for (family, warped) in
            [(Family::Legendre, false), (Family::Legendre, true), (Family::Cosine, true)]
        {
            let (axes, rival) = (self.axes(family, warped), best.as_ref().map(|best| &best.found));
            if tried.contains(&axes.each) || rival.is_some_and(|rival| rival.risk() < CLOSE) {
                continue;
            }
            tried.push(axes.each.clone());
            let growth = Growth { rival: rival.map(|rival| &rival.path), ..growth };
            let found = self.grow(&axes, splits, growth)?;
            if rival.is_none_or(|rival| self.beats(&found.held_out, &rival.held_out, 0.5)) {
                best = Some(Candidate { method: "sparse", axes, found });
            }
        }
        Ok(best.expect("the first axes are always tried"))
    }

    /// Whether a series from `rows` rows would still trail the rival with its variance gone.
    fn trails(&self, found: &Found, rows: usize) -> bool {
        self.rival.is_some_and(|rival| {
            let Difference { gain, error } = self.scorer.compare(&found.held_out, rival);
            gain + TERM_VARIANCE * found.size() as f64 / rows as f64 + error < 0.0
        })
    }

    /// The best of the sparse and linear candidates, unless it trails the rival. `cheap` tells that
    /// a better one may follow.
    fn small(&self, cheap: bool) -> Result<Option<Candidate>> {
        let sample = self.sample;
        let rows = sample.rows().min((sample.rows() / 16).max(LEAST_SEARCHED));
        let splits = Splits::new(self.scorer, rows);
        let fitted = splits.holdouts.iter().map(|holdout| holdout.train.len()).min().unwrap_or(0);
        let all_rows =
            if sample.complete { sample.rows() as u64 } else { self.problem.extent()?.rows };
        let growth = Growth {
            usual_terms: if cheap { USUAL_TERMS / 4 } else { (rows / 128).max(USUAL_TERMS) },
            most_terms: self.most_terms.min(2 * fitted / 3).min(MOST_SPARSE),
            all_rows: all_rows as f64,
            start: None,
            rival: None,
        };
        let mut best = self.sparse(&splits, growth)?;
        if self.trails(&best.found, rows) {
            return Ok(None);
        }
        // Where noise ended the growth, the rest of the sample can tell more terms apart.
        let noisy = matches!(best.found.path.stop, Stop::HeldOutRisk | Stop::Complete)
            && best.found.risk() > EXACT;
        if noisy && sample.rows() >= 2 * rows {
            let growth = Growth { start: best.found.choices.first(), ..growth };
            best.found = self.grow(&best.axes, &Splits::new(self.scorer, sample.rows()), growth)?;
        }
        if self.trails(&best.found, sample.rows()) {
            return Ok(None);
        }
        // With many rows for each feature, a sparse set finds any linear term that matters.
        let plenty = sample.rows() > LEAST_SEARCHED.max(200 * best.axes.each.len());
        if plenty || best.found.risk() < CLOSE {
            return Ok(Some(best));
        }
        // The sparse risk is the least of many, so it must win by a margin, unless it is a constant.
        let errors = if best.found.size() == 1 { -1.0 } else { 2.0 };
        let holds =
            |linear: &Candidate| !self.beats(&best.found.held_out, &linear.found.held_out, errors);
        Ok(Some(self.linear()?.filter(holds).unwrap_or(best)))
    }

    /// Ridge regression on every feature, where that is a series that the settings allow.
    fn linear(&self) -> Result<Option<Candidate>> {
        let (axes, sample) = (self.axes(Family::Legendre, false), self.sample);
        let varying = || (0..axes.each.len()).filter(|&k| axes.features[k].role != Role::Constant);
        let allowed = axes.each.iter().all(|axis| axis.family == Family::Legendre)
            && (1..self.most_terms.min(MOST_DENSE)).contains(&varying().count())
            && self.settings.smoothing.is_none()
            && !self.settings.sparse;
        if !allowed {
            return Ok(None);
        }
        let LinearFit { ridge, held_out, .. } =
            LinearFit::new(self.problem.context, sample, &axes.encoder)?;
        // The term of order one is sqrt(3) / radius times the centred feature.
        let each =
            varying().map(|k| (vec![(k as u32, 1)], 3.0 * ridge / axes.each[k].radius().powi(2)));
        let (terms, ridge): (Vec<Term>, Vec<f64>) =
            [(Term::new(), 0.0)].into_iter().chain(each).unzip();
        let mut path = Path::default();
        path.push(terms.len(), f64::NAN, self.scorer.risk(&held_out), f64::NAN);
        let found = Found { choices: vec![Choice { terms, ridge }], held_out, path };
        Ok(Some(Candidate { method: "linear", axes, found }))
    }

    /// Axes of sines and cosines in one or two variables, if the table and settings allow one.
    fn plane(&self) -> Option<Axes> {
        let axes = self.axes(Family::Cosine, true);
        let free = !self.settings.sparse && self.settings.interactions != Some(1);
        (free && Grid::new(&axes.each, &self.resolutions).is_some()).then_some(axes)
    }

    /// The smoothed rectangle, if it beats a `rival`.
    fn spectral(&self, axes: Axes, rival: &Found) -> Result<Option<Solution>> {
        let (Self { problem, settings, sample, .. }, context) = (self, self.problem.context);
        let splits = &Splits::new(problem.scorer()?, sample.rows());
        let most_terms = self.most_terms.min(MOST_SPECTRAL).min(4 * sample.rows());
        let tops = self.resolutions.clone();
        let search =
            Search { context, splits, axes: &axes, settings, tops, most_terms, terms: None };
        let Some((trial, path)) = search.run()? else { return Ok(None) };
        // Where next to nothing is explained, the least of many risks is often just luck.
        let errors = 0.5 + 2.0 * trial.risk.min(1.0).powi(4);
        // A long sparse series may swing in a gap, which no held-out row would show.
        let safer = rival.size() >= LONG_TERMS
            && trial.risk < 1.25 * rival.risk()
            && has_gaps(sample, &axes, &trial.grid);
        if !safer && !self.beats(&trial.held_out, &rival.held_out, errors) {
            return Ok(None);
        }
        let grid = trial.grid.clone();
        let spread =
            problem.reduce(summand(&axes, sample.units, Method::Spread(grid.doubled())))?;
        let system =
            Toeplitz::new(context, grid.clone(), &moments(context, &grid, &spread)?, None)?;
        let (penalty, solved) =
            trial.refit(context, &system, search.growth(problem.extent()?.weight))?;
        Ok(Some(Solution {
            method: "spectral",
            terms: grid.terms(),
            coefficients: solved.coefficients,
            penalty: Some(penalty),
            held_out: trial.held_out,
            path,
            axes,
            unconverged: false,
        }))
    }
}

/// The sample's encoder with as many indicators as a linear part gets, unless that makes it wide. A
/// sparse series reads only those that it needs.
fn with_indicators(problem: &Problem, warp: Warp) -> Result<Encoder> {
    let (mut encoder, linear) = (problem.encoder(warp)?.clone(), problem.encoder(Warp::Linear)?);
    let is_category =
        |input: &Input| problem.task.schema.columns[input.column].kind == Kind::Category;
    if linear.width() <= INDICATED_WIDTH {
        encoder.inputs.retain(|input| !is_category(input));
        encoder.inputs.extend(linear.inputs.iter().filter(|input| is_category(input)).cloned());
    }
    Ok(encoder)
}

/// `None` if it soon trails a `rival`.
pub fn fit(problem: &Problem, settings: &Settings, rival: Option<&HeldOut>) -> Result<Option<Fit>> {
    let (sample, scorer) = (problem.sample()?, problem.scorer()?);
    check_domain(&sample.columns, settings, problem.extent()?)?;
    let unwarped = &with_indicators(problem, Warp::Never)?;
    let plain = Axes::new(sample, unwarped, settings, Family::Legendre);
    let learned = [unwarped, &with_indicators(problem, Warp::WhereUneven)?];
    let stated = if let Some(Size::Terms(count)) = settings.size { Some(count) } else { None };
    let most_terms = settings.max_terms.into_iter().chain(stated).min().unwrap_or(usize::MAX);
    let resolutions = plain.resolutions(sample);
    let contest =
        Contest { problem, settings, sample, scorer, learned, resolutions, most_terms, rival };

    let plane = contest.plane();
    let Some(best) = contest.small(plane.is_some())? else { return Ok(None) };
    let open = best.found.risk() >= CLOSE;
    let spectral = plane.filter(|_| open).map(|axes| contest.spectral(axes, &best.found));
    let solution = match spectral.transpose()?.flatten() {
        Some(solution) => solution,
        None => best.refit(problem, settings, most_terms)?,
    };
    Ok(Some(solution.into_fit(sample.units, None)))
}
