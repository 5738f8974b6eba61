//! A classifier: one model of the log odds for two classes, and otherwise a logit for each.

use faer::Mat;

use crate::fit::{Report, SOLVER_TIME, Solver, assemble};
use crate::model::{Joint, Model};
use crate::objective::Objective;
use crate::problem::{Fit, Problem};
use crate::runtime::simd::add_scaled;
use crate::sample::Sample;
use crate::table::{Matrix, pick};
use crate::validate::{HeldOut, Losses, joint_losses};
use crate::{Result, ensure, explain, forecast, greedy};

/// The logits are multiplied by a factor whose logarithm has a normal prior of this deviation.
const FACTOR_DEVIATION: f64 = 0.15;
/// The search for it takes steps from the first length down to the last.
const STEPS: (f64, f64) = (0.25, 0.02);
/// The steps of iterative scaling that restore the classes' totals.
const SCALINGS: usize = 4;

/// The held-out losses of the logits `start + factor * (logit - start)`.
struct Tempering<'a> {
    sample: &'a Sample,
    objective: Objective,
    /// The logits of the classes' shares.
    starts: Vec<f64>,
    held_out: Vec<&'a HeldOut>,
}

impl Tempering<'_> {
    fn losses(&self, factor: f64) -> Losses {
        let tempered = |(held_out, start): (&&HeldOut, &f64)| {
            held_out.map(|logit| start + factor * (logit - start))
        };
        let held_out: Vec<_> = self.held_out.iter().zip(&self.starts).map(tempered).collect();
        let loss = self.objective.loss;
        let targets = |rows: &[usize]| loss.targets(&pick(&self.sample.y, rows));
        joint_losses(self.sample, &self.objective, &held_out, targets)
    }

    /// The likeliest factor: one over the temperature of Guo et al. (2017).
    fn factor(&self) -> f64 {
        let rows = self.losses(1.0).independent_draws();
        let cost =
            |log: f64| rows * self.losses(log.exp()).risk() + (log / FACTOR_DEVIATION).powi(2);
        // Each step looks both ways, and then less far.
        let (mut best, mut step) = ((0.0, cost(0.0)), STEPS.0);
        while step > STEPS.1 {
            let mut tried = [best.0 + step, best.0 - step].into_iter().map(|log| (log, cost(log)));
            best = tried.find(|each| each.1 < best.1).unwrap_or(best);
            step *= 0.75;
        }
        best.0.exp()
    }
}

/// Each class's weighted total of probability, once the logits are multiplied and shifted. There is
/// a row of `logits` for every class, and a column for each row of the sample.
fn totals(logits: &Mat<f64>, weights: &[f64], factor: f64, shifts: &[f64]) -> Vec<f64> {
    let (mut totals, mut odds) = (vec![f64::MIN_POSITIVE; shifts.len()], shifts.to_vec());
    for (logits, weight) in logits.col_iter().zip(weights) {
        odds.iter_mut().enumerate().for_each(|(k, odds)| *odds = factor * logits[k] + shifts[k]);
        let most = odds.iter().copied().fold(f64::MIN, f64::max);
        odds.iter_mut().for_each(|odds| *odds = (*odds - most).exp());
        add_scaled(&mut totals, weight / odds.iter().sum::<f64>(), &odds);
    }
    totals
}

/// What to add to each model once it is multiplied by `factor`, so that the classes keep their
/// totals. Averaging and tempering both move those, by most for a rare class.
fn shifts(problem: &Problem, models: &[&Model], rows: usize, factor: f64) -> Result<Vec<f64>> {
    let (sample, count) = (problem.sample()?, models.len());
    let (x, mut values) = (Matrix::Double(sample.x.get(..rows, ..)), vec![0.0; rows * count]);
    Joint::new(models)?.predict(problem.context, models, x, &mut values)?;
    // The first of two classes has the logit zero.
    let (classes, first) = (count.max(2), usize::from(count == 1));
    let logit = |k: usize, i: usize| k.checked_sub(first).map_or(0.0, |k| values[i * count + k]);
    let (logits, weights) = (Mat::from_fn(classes, rows, logit), &sample.weights[..rows]);
    let mut shifts = vec![0.0; classes];
    // Where the fit read more rows than the sample has, it knows the totals better.
    let mut wanted = totals(&logits, weights, 1.0, &shifts);
    if sample.complete {
        let mut counted = vec![0.0; classes];
        sample.y.iter().zip(weights).for_each(|(&y, weight)| counted[y as usize] += weight);
        let seen = wanted.iter_mut().zip(counted).filter(|each| each.1 > 0.0);
        seen.for_each(|(wanted, counted)| *wanted = counted);
    }
    for _ in 0..SCALINGS {
        let found = totals(&logits, weights, factor, &shifts);
        shifts.iter_mut().enumerate().for_each(|(k, shift)| *shift += (wanted[k] / found[k]).ln());
    }
    Ok(if count == 1 { vec![shifts[1] - shifts[0]] } else { shifts })
}

/// `y` numbers the classes from zero.
pub fn fit_classes(problem: &Problem, settings: &greedy::Settings) -> Result<Vec<(Model, Report)>> {
    let (sample, loss) = (problem.sample()?, problem.task.loss);
    ensure!(loss.is_of_classes(), "a classifier needs the logistic or the softmax loss");
    let settings =
        greedy::Settings { limits: settings.limits.sharing(SOLVER_TIME), ..settings.clone() };
    let y = loss.targets(&sample.y);
    let mut fits = greedy::fit_outputs(problem, &settings, y.as_ref())?;
    let solver = Solver::Greedy(settings);
    for fit in &mut fits {
        forecast::carry_on(problem, &solver, fit)?;
    }
    let start = |k: usize| loss.start(y.col_as_slice(k), &sample.weights);
    let starts: Vec<f64> = (0..y.ncols()).map(start).collect();

    let (mut factor, mut details) = (1.0, fits[0].details.clone());
    if !fits[0].held_out.is_empty() {
        let held_out = fits.iter().map(|fit| &fit.held_out).collect();
        let tempering = Tempering { sample, objective: problem.objective()?, starts, held_out };
        factor = tempering.factor();
        // A deviance is twice the log loss.
        details["held_out_log_loss"] = (0.5 * tempering.losses(factor).risk()).into();
        details["constant_log_loss"] = (0.5 * tempering.losses(0.0).risk()).into();
        details["temperature"] = factor.recip().into();
    }
    let assembled = |fit| assemble(problem, Fit { details: details.clone(), ..fit });
    let assembled = fits.into_iter().map(assembled).collect::<Result<Vec<_>>>()?;
    let models: Vec<&Model> = assembled.iter().map(|each| &each.0).collect();
    let rows = details["rows_in_time"].as_u64().map_or(sample.rows(), |rows| rows as usize);
    let shifts = shifts(problem, &models, rows, factor)?;
    let finish = |((mut model, mut report, _), shift): ((Model, Report, HeldOut), f64)| {
        let logit = std::mem::take(&mut model.sum);
        model.sum.add(factor, logit);
        model.sum.intercept += shift;
        report.importances = explain::importances(problem.context, sample, &model)?;
        Ok((model, report))
    };
    assembled.into_iter().zip(shifts).map(finish).collect()
}
