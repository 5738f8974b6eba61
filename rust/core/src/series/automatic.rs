//! The fit with nothing stated: candidates compete on held-out rows, and the best is refitted.

use faer::Mat;

use super::dense::Judge;
use super::factor::Factor;
use super::frame::{Role, check_domain};
use super::holdout::{Scorer, beats};
use super::normal::{Normal, guarded, method, summand};
use super::screen::Scope;
use super::skew::tame_rows;
use super::solution::Solution;
use super::sparse::{Choice, EXACT, Found, Growth};
use super::spectral::Search;
use super::toeplitz::{Toeplitz, moments};
use super::{Frame, MOST_DENSE, MOST_SPECTRAL, Settings};
use crate::Result;
use crate::basis::{Family, Grid, Listing, Size, Term};
use crate::encode::{Encoder, Warp};
use crate::linear::LinearFit;
use crate::problem::{Fit, Problem};
use crate::selection::Path;
use crate::source::moments::Method;
use crate::source::{Sample, Split};
use crate::table::pick;

/// A fit with a standardised risk this low needs no rival.
const CLOSE: f64 = 1e-6;
/// The sparse search reads an eighth of the sample within these limits, so that its cost grows
/// with the table.
const LEAST_SEARCHED: usize = 1 << 14;
const MOST_SEARCHED: usize = 1 << 17;
/// A sparse set that is still far from the target at this size seldom catches up with other models.
const USUAL_TERMS: usize = 320;
const MOST_SPARSE: usize = 1024;

/// Index sets, and their frame, that await their coefficients.
struct Candidate {
    method: &'static str,
    frame: Frame,
    found: Found,
}

struct Contest<'a> {
    problem: &'a Problem<'a>,
    settings: &'a Settings,
    sample: &'a Sample,
    /// The sample's encoders, without warps and with them.
    learned: [Encoder; 2],
    resolutions: Vec<u32>,
    most_terms: usize,
}

impl Contest<'_> {
    fn frame(&self, family: Family, warped: bool) -> Frame {
        Frame::new(self.sample, &self.learned[usize::from(warped)], self.settings, family)
    }

    /// The best sparse series over the bases and warps that differ.
    fn sparse(&self, scorer: &Scorer, usual_terms: usize) -> Result<Candidate> {
        let fitted = scorer.holdouts.iter().map(|holdout| holdout.train.len()).min().unwrap_or(0);
        let most_terms = self.most_terms.min(2 * fitted / 3).min(MOST_SPARSE);
        let degree =
            if let Some(Size::Degree(degree)) = self.settings.size { degree } else { u32::MAX };
        let (mut best, mut tried) = (None::<Candidate>, Vec::new());
        for (family, warped) in
            [(Family::Legendre, false), (Family::Legendre, true), (Family::Cosine, true)]
        {
            let frame = self.frame(family, warped);
            let rival = best.as_ref().map(|best| &best.found.path);
            if tried.contains(&frame.axes)
                || rival.is_some_and(|path| path.score(path.chosen) < CLOSE)
            {
                continue;
            }
            tried.push(frame.axes.clone());
            let interactions = self.settings.interactions.unwrap_or(usize::MAX);
            let scope =
                Scope { frame: &frame, limits: self.resolutions.clone(), interactions, degree };
            let (context, settings) = (self.problem.context, self.settings);
            let usual_terms = usual_terms.min(most_terms);
            let found =
                Growth { context, scorer, scope, settings, usual_terms, most_terms }.run(rival)?;
            if best
                .as_ref()
                .is_none_or(|best| beats(self.sample, &found.held_out, &best.found.held_out, 0.5))
            {
                best = Some(Candidate { method: "sparse", frame, found });
            }
        }
        Ok(best.expect("the first frame is always tried"))
    }

    /// Ridge regression on every feature, where that is a series that the settings allow.
    fn linear(&self) -> Result<Option<Candidate>> {
        let (frame, sample) = (self.frame(Family::Legendre, false), self.sample);
        let varying =
            || (0..frame.axes.len()).filter(|&k| frame.features[k].role != Role::Constant);
        let allowed = frame.axes.iter().all(|axis| axis.family == Family::Legendre)
            && (1..self.most_terms.min(MOST_DENSE)).contains(&varying().count())
            && self.settings.smoothing.is_none()
            && !self.settings.sparse;
        if !allowed {
            return Ok(None);
        }
        let LinearFit { ridge, mut held_out, .. } = LinearFit::new(sample, &frame.encoder)?;
        // The term of order one is sqrt(3) / radius times the centred feature.
        let each =
            varying().map(|k| (vec![(k as u32, 1)], 3.0 * ridge / frame.axes[k].radius().powi(2)));
        let (terms, ridge): (Vec<Term>, Vec<f64>) =
            [(Term::new(), 0.0)].into_iter().chain(each).unzip();
        if sample.split != Split::Random {
            let judge = Judge::new(
                self.problem.context,
                sample,
                (&frame, &terms),
                sample.weight_unit * sample.rows() as f64,
            )?;
            let means: Vec<f64> = ridge.iter().map(|ridge| ridge / sample.rows() as f64).collect();
            if judge.has_folds() {
                held_out = judge.predictions(self.problem.context, (None, &means), terms.len())?;
            }
        }
        let mut path = Path::default();
        path.push(terms.len(), f64::NAN, sample.risk(&held_out), f64::NAN);
        let found = Found { choices: vec![Choice { terms, ridge }], held_out, path };
        Ok(Some(Candidate { method: "linear", frame, found }))
    }

    /// Fits each split's terms to all rows, in one pass, and averages the fits.
    fn refit(&self, candidate: Candidate) -> Result<Solution> {
        let (Candidate { method: name, frame, found }, context) = (candidate, self.problem.context);
        let (mut union, mut members) = (Listing::default(), Vec::new());
        union.place(&[]);
        for Choice { terms, ridge } in found.choices {
            let known = union.terms.len();
            let places: Vec<usize> = terms.iter().map(|term| union.place(term)).collect();
            if union.terms.len() > self.most_terms.min(MOST_DENSE) && !members.is_empty() {
                union.terms.truncate(known);
                break;
            }
            members.push((places, ridge));
        }
        if members.is_empty() {
            members.push((vec![0], vec![0.0]));
        }
        let (terms, penalty) = (union.terms, self.settings.penalty());
        let sums = self.problem.reduce(summand(
            &frame,
            self.sample.units,
            method(&frame, &terms, None),
        ))?;
        let normal = Normal::new(context, (&frame, &terms), None, &sums)?;
        let mut coefficients = vec![0.0; terms.len()];
        for (places, ridge) in &members {
            let entry = |i: usize, j: usize| {
                normal.gram[(places[i].max(places[j]), places[i].min(places[j]))]
            };
            let gram = Mat::from_fn(places.len(), places.len(), entry);
            let each = |(&place, ridge): (&usize, &f64)| match penalty {
                Some(penalty) => penalty.of(&frame.axes, &terms[place]),
                None => ridge * self.sample.weight_unit / normal.weight,
            };
            let ridge: Vec<f64> = places.iter().zip(ridge).map(each).collect();
            let factor = Factor::new(
                context,
                gram.as_ref(),
                &guarded(&ridge),
                &pick(&normal.right, places),
            )?;
            for (&place, coefficient) in places.iter().zip(factor.coefficients(places.len())) {
                coefficients[place] += coefficient / members.len() as f64;
            }
        }
        let Found { held_out, path, .. } = found;
        Ok(Solution {
            method: name,
            frame,
            terms,
            coefficients,
            penalty,
            held_out,
            path,
            ..Default::default()
        })
    }

    /// A frame of sines and cosines in one or two variables, if the table and settings allow one.
    fn plane(&self) -> Option<Frame> {
        let frame = self.frame(Family::Cosine, true);
        let free = !self.settings.sparse && self.settings.interactions != Some(1);
        (free && Grid::new(&frame.axes, &self.resolutions).is_some()).then_some(frame)
    }

    /// The smoothed rectangle, if it beats the held-out predictions of a `rival`.
    fn spectral(&self, frame: Frame, rival: &[f64]) -> Result<Option<Solution>> {
        let (Self { problem, settings, sample, .. }, context) = (self, self.problem.context);
        let scorer = &Scorer::new(sample, sample.rows(), problem.walls()?);
        let most_terms = self.most_terms.min(MOST_SPECTRAL).min(4 * sample.rows());
        let tops = self.resolutions.clone();
        let search =
            Search { context, scorer, frame: &frame, settings, tops, most_terms, terms: None };
        let Some((trial, path)) = search.run()? else { return Ok(None) };
        // Where next to nothing is explained, the least of many risks is often just luck.
        let errors = if scorer.repeats { 0.0 } else { 0.5 + 2.0 * trial.risk.min(1.0).powi(4) };
        if !beats(sample, &trial.held_out, rival, errors) {
            return Ok(None);
        }
        let grid = trial.grid.clone();
        let spread =
            problem.reduce(summand(&frame, sample.units, Method::Spread(grid.doubled())))?;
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
            frame,
            unconverged: false,
        }))
    }
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let sample = problem.sample()?;
    check_domain(&sample.columns, settings, problem.extent()?)?;
    let unwarped = sample.encoder(problem.context, Warp::Never)?;
    let frame = Frame::new(sample, &unwarped, settings, Family::Legendre);
    let Some(tame) = sample.complete.then(|| tame_rows(sample, &frame)).flatten() else {
        return compete(problem, settings, unwarped);
    };
    let mut fit = compete(&problem.on(sample.select(&tame)), settings, unwarped)?;
    let mut held_out = vec![f64::NAN; sample.rows()];
    tame.iter().zip(&fit.held_out).for_each(|(&i, &prediction)| held_out[i] = prediction);
    fit.held_out = held_out;
    Ok(fit)
}

fn compete(problem: &Problem, settings: &Settings, unwarped: Encoder) -> Result<Fit> {
    let (context, sample) = (problem.context, problem.sample()?);
    let plain = Frame::new(sample, &unwarped, settings, Family::Legendre);
    let learned = [unwarped, sample.encoder(context, Warp::WhereUneven)?];
    let stated = if let Some(Size::Terms(count)) = settings.size { Some(count) } else { None };
    let most_terms = settings.max_terms.into_iter().chain(stated).min().unwrap_or(usize::MAX);
    let resolutions = plain.resolutions(sample);
    let contest = Contest { problem, settings, sample, learned, resolutions, most_terms };

    let rows = sample.rows().min((sample.rows() / 8).clamp(LEAST_SEARCHED, MOST_SEARCHED));
    let (scorer, plane) = (Scorer::new(sample, rows, problem.walls()?), contest.plane());
    let usual_terms = if plane.is_some() { USUAL_TERMS / 4 } else { (rows / 256).max(USUAL_TERMS) };
    let mut best = context.install(|| contest.sparse(&scorer, usual_terms))?;
    if !scorer.repeats
        && let Some(linear) = contest.linear()?
    {
        // The sparse risk is the least of many, so it must win by a margin, unless it is a constant.
        let path = &best.found.path;
        let errors = if path.size[path.chosen] == 1 { -1.0 } else { 1.5 };
        if path.score(path.chosen) > EXACT
            && !beats(sample, &best.found.held_out, &linear.found.held_out, errors)
        {
            best = linear;
        }
    }
    let open = best.found.path.score(best.found.path.chosen) >= CLOSE;
    let spectral =
        plane.filter(|_| open).map(|frame| contest.spectral(frame, &best.found.held_out));
    let solution = match spectral.transpose()?.flatten() {
        Some(solution) => solution,
        None => contest.refit(best)?,
    };
    Ok(solution.into_fit(sample.units, None))
}
