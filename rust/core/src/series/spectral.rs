//! Choosing the size and the penalty of a large series of sines and cosines.
//!
//! The degree doubles from level to level. Each level takes the penalty of the one before, and
//! moves it while the held-out risk falls.
//!
//! Conjugate gradients change a series only slowly inside a gap, so the start matters there. A
//! coarser level is a bad one: it buys detail at a gap's edge with wide swings inside. Each level
//! starts instead from a membrane, the fit under a penalty of order one, which never overshoots.

use faer::Mat;

use super::holdout::{Rows, Splits};
use super::penalty::Penalty;
use super::toeplitz::{Solved, Toeplitz, moments};
use super::tuning::{CHEAP_TERMS, SETTLED_TERMS};
use super::{Axes, Settings};
use crate::Result;
use crate::basis::{Axis, Family, Grid, Surface, Term};
use crate::linalg::Convergence;
use crate::runtime::Context;
use crate::runtime::simd::dot;
use crate::selection::{Path, Stop};
use crate::validate::{HeldOut, Holdout};

/// The best penalty of a level, and its fit to each split.
#[derive(Clone)]
pub struct Trial {
    pub grid: Grid,
    pub penalty: Penalty,
    pub held_out: HeldOut,
    pub risk: f64,
    fits: Vec<Solved>,
}

fn area(grid: &Grid) -> usize {
    grid.shape().iter().product()
}

/// Enough for predictions whose error is about `risk`.
fn convergence(grid: &Grid, risk: f64) -> Convergence {
    let steps = ((1 << 21) / area(grid)).clamp(40, 100);
    Convergence { steps, tolerance: 1e-5 * risk }
}

impl Trial {
    /// The coefficients of one split, cut or padded to another grid.
    fn start(&self, split: usize, grid: &Grid) -> Vec<f64> {
        let ([height, width], [rows, _]) = (self.grid.shape(), grid.shape());
        let value = |(i, j): (usize, usize)| match i < height && j < width {
            true => self.fits[split].coefficients[j * height + i],
            false => 0.0,
        };
        (0..area(grid)).map(|at| value((at % rows, at / rows))).collect()
    }

    /// Carries on to `system`, which has `growth` times the weight of a split.
    pub fn refit(
        &self,
        context: &Context,
        system: &Toeplitz,
        growth: f64,
    ) -> Result<(Penalty, Solved)> {
        let penalty = Penalty { strength: self.penalty.strength / growth, ..self.penalty };
        let mut convergence = convergence(&system.grid, 0.1 * self.risk / growth);
        convergence.steps *= 2;
        let start = self.start(0, &system.grid);
        Ok((penalty, system.solve(context, penalty, Some(&start), convergence)?))
    }
}

pub struct Search<'a> {
    pub context: &'a Context<'a>,
    pub splits: &'a Splits<'a>,
    pub axes: &'a Axes,
    pub settings: &'a Settings,
    /// The highest order on each axis.
    pub tops: Vec<u32>,
    pub most_terms: usize,
    /// A stated set, which fills the last level.
    pub terms: Option<&'a [Term]>,
}

/// The systems of one level, with the rows that score each.
struct Level<'a> {
    search: &'a Search<'a>,
    systems: Vec<(Toeplitz, &'a Mat<f64>)>,
}

impl Level<'_> {
    fn trial(&self, penalty: Penalty, from: Option<&Trial>, risk: f64) -> Result<Trial> {
        let Search { context, splits, .. } = self.search;
        let solve = |(split, (system, z)): (usize, &(Toeplitz, &Mat<f64>))| {
            let start = from.map(|from| from.start(split, &system.grid));
            let convergence = convergence(&system.grid, risk);
            let solved = system.solve(context, penalty, start.as_deref(), convergence)?;
            let mut values = vec![0.0; z.nrows()];
            Surface::new(context, system.grid.clone(), &solved.coefficients)?
                .add_values(z, &mut values);
            Ok((solved, values))
        };
        let (fits, values): (Vec<_>, Vec<_>) =
            context.map(self.systems.iter().enumerate(), solve)?.into_iter().unzip();
        let held_out = splits.gather(&values);
        let (grid, risk) = (self.systems[0].0.grid.clone(), splits.scorer.risk(&held_out));
        Ok(Trial { grid, penalty, held_out, risk, fits })
    }

    /// Moves each free part of the penalty in turn, for as long as that helps.
    fn tune(&self, mut best: Trial, degree: f64) -> Result<Trial> {
        let settings = self.search.settings;
        if settings.smoothing.is_some() {
            return Ok(best);
        }
        let stretches = best.grid.shape()[1] > 1 && area(&best.grid) <= SETTLED_TERMS;
        let strength = |old: Penalty, way: f64| {
            Some(Penalty { strength: old.strength * 4f64.powf(way), ..old })
        };
        let order = |old: Penalty, way: f64| {
            let (order, q) = (old.order + way, pivot(old, degree));
            let open = settings.smoothing_order.is_none() && (1.0..=6.0).contains(&order);
            open.then(|| Penalty { order, ..old }.through(q, old.at(q)))
        };
        let aspect = |old: Penalty, way: f64| {
            let aspect = old.aspect * 1.3f64.powf(way);
            (stretches && (0.05..20.0).contains(&aspect)).then_some(Penalty { aspect, ..old })
        };
        let moves: [&dyn Fn(Penalty, f64) -> Option<Penalty>; 3] = [&strength, &order, &aspect];
        for step in moves {
            for way in [-1.0, 1.0] {
                let before = best.penalty;
                while let Some(penalty) = step(best.penalty, way) {
                    let trial = self.trial(penalty, Some(&best), best.risk)?;
                    if trial.risk.is_nan() || trial.risk >= self.search.share() * best.risk {
                        break;
                    }
                    best = trial;
                }
                if best.penalty != before {
                    break;
                }
            }
        }
        Ok(best)
    }
}

/// The `q` about which a penalty turns when its form changes: where it starts to bite, or near
/// the top of a level if it never does.
fn pivot(penalty: Penalty, degree: f64) -> f64 {
    let mut degrees = (0..).map(|step| 0.6 * degree * 0.9f64.powi(step));
    degrees.find(|&k| k < 1.0 || penalty.at(k * k) <= 1.0).map_or(1.0, |k| k * k)
}

/// Held-out rows lie next to training rows, so they cannot tell how a series behaves in a wide
/// gap. Read as a prior, the penalty implies a variance for the function; this raises the
/// tension until that is no more than the variance of `y`, which keeps gaps from overshooting.
fn tense(trial: &Trial, degree: f64, rows: f64) -> Penalty {
    let (old, flat) = (trial.penalty, trial.grid.shape()[1] == 1);
    let (q, noise) = (pivot(old, degree), trial.fits[0].penalised / rows);
    let tensed = |tension: f64| Penalty { tension, ..old }.through(q, old.at(q));
    let variance = |penalty: Penalty| {
        let ring = |k: f64| if flat { 1.0 } else { 1.0 + 1.57 * k } * noise / penalty.at(k * k);
        (1..=(degree as u32).min(4096)).map(|k| ring(k.into())).sum::<f64>()
    };
    let tensions = (0..).map(|step| 0.1 * 1.5f64.powi(step)).take_while(|&tension| tension < q);
    tensions.map(tensed).find(|&penalty| variance(penalty) <= 1.0).unwrap_or_else(|| tensed(q))
}

impl Search<'_> {
    /// A move or a level must bring the risk down to this share.
    fn share(&self) -> f64 {
        1.0 - self.splits.least_gain(0.01)
    }

    /// The grid that resolves `degree` under an aspect, within the limits.
    fn grid(&self, mut degree: f64, aspect: f64) -> Option<Grid> {
        loop {
            let mut scales = [1.0 / aspect, aspect].into_iter();
            let top = |(&top, axis): (&u32, &Axis)| {
                let scale = if top > 0 { scales.next().unwrap_or(1.0) } else { 0.0 };
                let orders = (degree * scale).round().max(2.0) as u32 - 1;
                let even = axis.family == Family::Trig;
                top.min(if even { axis.family.last_order(orders) } else { orders })
            };
            let tops: Vec<u32> = self.tops.iter().zip(&self.axes.each).map(top).collect();
            let grid = Grid::new(&self.axes.each, &tops)?;
            if area(&grid) <= self.most_terms || degree < 1.0 {
                return (area(&grid) <= self.most_terms).then_some(grid);
            }
            degree *= 0.99;
        }
    }

    fn system(&self, grid: &Grid, rows: &Rows) -> Result<Toeplitz> {
        let doubled = grid.doubled();
        let weighted: Vec<f64> = rows.y.iter().zip(&rows.weights).map(|(y, w)| y * w).collect();
        let mut sums = vec![0.0; 2 * doubled.points().iter().product::<usize>() + 1];
        doubled.spread(&rows.z, [&rows.weights, &weighted], &mut sums);
        *sums.last_mut().expect("there is a sum of squares") = dot(&weighted, &rows.y);
        let whole = Grid::new(&self.axes.each, &self.tops).map(|whole| whole.shape());
        let terms = self.terms.filter(|_| whole == Some(grid.shape()));
        Toeplitz::new(self.context, grid.clone(), &moments(self.context, grid, &sums)?, terms)
    }

    /// What divides the strength on going from a split to rows of this total weight, as given.
    pub fn growth(&self, weight: f64) -> f64 {
        let Splits { sample, holdouts, .. } = self.splits;
        let fitted: f64 = holdouts[0].train.iter().map(|&i| sample.raw_weights[i]).sum();
        if self.settings.smoothing.is_some() { 1.0 } else { weight / fitted }
    }

    /// The best level, or the last if the terms are stated; `None` if there is no level to try.
    pub fn run(&self) -> Result<Option<(Trial, Path)>> {
        let (context, Splits { sample, holdouts, rows, .. }) = (self.context, self.splits);
        let z = sample.encode(&self.axes.encoder, *rows);
        let split = |holdout: &Holdout| {
            (Rows::new(sample, &z, &holdout.train), Rows::new(sample, &z, &holdout.test).z)
        };
        let sets: Vec<_> = holdouts.iter().map(split).collect();
        let Some(fitted) = sets.first().map(|split| split.0.y.len()) else { return Ok(None) };
        let guess = Penalty::new(1.0, self.settings.order()).through(16.0, 30.0 / fitted as f64);
        let mut penalty = self.settings.penalty().unwrap_or(guess);
        let (mut path, mut best, mut last) = (Path::default(), None::<Trial>, None::<Trial>);
        let mut membrane = None::<Trial>;
        path.stop = Stop::SizeLimit;
        for degree in (3..20).map(|power| f64::from(1 << power)) {
            let Some(grid) = self.grid(degree, penalty.aspect) else { break };
            let size = area(&grid);
            if last.as_ref().is_some_and(|last| last.grid.shape() == grid.shape()) {
                break;
            }
            context.report("terms", size, self.most_terms);
            let level = |(train, z)| Ok((self.system(&grid, train)?, z));
            let systems = context.map(sets.iter().map(|split| (&split.0, &split.1)), level)?;
            let level = Level { search: self, systems };
            if size <= SETTLED_TERMS {
                let taut = Penalty { order: 1.0, ..penalty }.through(degree * degree, 0.3);
                membrane = Some(level.trial(taut, membrane.as_ref(), 0.01)?);
            }
            let expected = last.as_ref().map_or(0.01, |last| last.risk);
            let trial =
                level.tune(level.trial(penalty, membrane.as_ref(), 0.1 * expected)?, degree)?;
            if self.settings.smoothing.is_none() {
                penalty = tense(&trial, degree, fitted as f64);
            }
            let gained = best.as_ref().is_none_or(|best| trial.risk < self.share() * best.risk);
            let chosen = path.chosen;
            path.push(size, trial.fits[0].risk, trial.risk, f64::NAN);
            path.chosen = chosen;
            if gained || self.terms.is_some() {
                (best, path.chosen) = (Some(trial.clone()), path.size.len() - 1);
            } else if size >= CHEAP_TERMS.min(fitted / 4) {
                path.stop = Stop::HeldOutRisk;
                break;
            }
            last = Some(trial);
        }
        Ok(best.map(|best| (best, path)))
    }
}
