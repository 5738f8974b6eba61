//! A classifier: one model of the log odds for two classes, and otherwise a logit for each.

use crate::fit::{Report, SOLVER_TIME, assemble};
use crate::model::{Model, Sum};
use crate::objective::Objective;
use crate::problem::{Fit, Problem};
use crate::sample::Sample;
use crate::validate::{HeldOut, Losses, joint_losses};
use crate::{Result, ensure, explain, greedy};

/// The logits are multiplied by a factor whose logarithm has a normal prior of this deviation.
const FACTOR_DEVIATION: f64 = 0.15;
/// The search for it takes steps from the first length down to the last.
const STEPS: (f64, f64) = (0.25, 0.02);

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
        let targets = |rows: &[usize]| loss.targets(&crate::table::pick(&self.sample.y, rows));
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

/// `y` numbers the classes from zero.
pub fn fit_classes(problem: &Problem, settings: &greedy::Settings) -> Result<Vec<(Model, Report)>> {
    let (sample, loss) = (problem.sample()?, problem.task.loss);
    ensure!(loss.is_of_classes(), "a classifier needs the logistic or the softmax loss");
    let settings =
        greedy::Settings { limits: settings.limits.sharing(SOLVER_TIME), ..settings.clone() };
    let y = loss.targets(&sample.y);
    let mut fits = greedy::fit_outputs(problem, &settings, y.as_ref())?;
    let solver = crate::fit::Solver::Greedy(settings);
    fits.iter_mut().try_for_each(|fit| crate::forecast::carry_on(problem, &solver, fit))?;
    let start = |k: usize| loss.start(y.col_as_slice(k), &sample.weights);
    let starts: Vec<f64> = (0..y.ncols()).map(start).collect();

    let (mut factor, mut details) = (1.0, fits[0].details.clone());
    if !fits[0].held_out.is_empty() {
        let held_out = fits.iter().map(|fit| &fit.held_out).collect();
        let tempering =
            Tempering { sample, objective: problem.objective()?, starts: starts.clone(), held_out };
        factor = tempering.factor();
        // A deviance is twice the log loss.
        details["held_out_log_loss"] = (0.5 * tempering.losses(factor).risk()).into();
        details["constant_log_loss"] = (0.5 * tempering.losses(0.0).risk()).into();
        details["temperature"] = factor.recip().into();
    }
    let finish = |(fit, start): (Fit, f64)| {
        let mut sum = Sum::default();
        sum.add(factor, fit.sum);
        sum.intercept += (1.0 - factor) * start;
        let (model, mut report, _) =
            assemble(problem, Fit { sum, details: details.clone(), ..fit })?;
        report.importances = explain::importances(problem.context, sample, &model)?;
        Ok((model, report))
    };
    fits.into_iter().zip(starts).map(finish).collect()
}
