//! Chooses the width, the budget and the penalty that were not stated, by held-out risk.
//!
//! The marginal likelihood sets the widths' proportions. Every trial runs on one net, the largest
//! default one, whose Gram matrix on a fold's training rows all budgets share.

use faer::Mat;

use super::Settings;
use super::nets::{DEFAULT_ATOMS, Nets};
use super::run::{Run, Target};
use super::tuning::{BUDGETS, HELD_ROWS, NARROWINGS, PENALTIES, ROWS, STEPS};
use crate::Result;
use crate::dictionary::kernel::{Dictionary, Kernel};
use crate::gp::search;
use crate::gp::trend::Trend;
use crate::linalg::{add_outer, apply, scale_rows};
use crate::passes::kernel_sums::{KernelInputs, Rows};
use crate::problem::Problem;
use crate::runtime::Context;
use crate::runtime::simd::{add_scaled, dot};
use crate::sample::{FOLDS, Holdout};
use crate::selection::size_penalty;
use crate::validate::HeldOut;

/// In the inputs' units.
pub struct Choice {
    pub kernel: Kernel,
    pub budget: f64,
    pub penalty: f64,
    pub held_out: HeldOut,
}

/// One fold's rows. Its trend is already off the target of those that are kept.
struct Fold {
    kept: Rows,
    held: Vec<usize>,
    held_z: Mat<f64>,
    held_trend: Vec<f64>,
}

struct Trials {
    budgets: Vec<f64>,
    penalties: Vec<f64>,
    theta: f64,
    steps: usize,
    /// The `m` of the penalty.
    rows: f64,
}

impl Trials {
    /// The predictions on the fold's held rows, for each budget and within it each penalty.
    fn run(&self, context: &Context, atoms: &Dictionary, fold: &Fold) -> Result<Vec<Vec<f64>>> {
        let Rows { z, y, weights, .. } = &fold.kept;
        let (mut design, total) = (atoms.matrix(context, z.as_ref())?, weights.iter().sum::<f64>());
        let weighted: Vec<f64> = y.iter().zip(weights).map(|(y, w)| y * w / total).collect();
        let target =
            Target { square: dot(&weighted, y), correlations: apply(design.as_ref(), &weighted) };
        scale_rows(design.as_mut().transpose_mut(), weights);
        let mut gram = Mat::zeros(atoms.size(), atoms.size());
        add_outer(context, gram.as_mut(), 1.0 / total, design.as_ref())?;
        let gram = Mat::from_fn(atoms.size(), atoms.size(), |i, j| gram[(i.max(j), i.min(j))]);
        let held = atoms.matrix(context, fold.held_z.as_ref())?.transpose().to_owned();

        let mut predictions = Vec::new();
        for &budget in &self.budgets {
            context.check()?;
            let (mut run, mut risks) = (Run::new(&target, budget, self.theta), Vec::new());
            for _ in 0..self.steps {
                run.step(gram.col_as_slice(run.next()));
                risks.push(run.risk());
            }
            for &penalty in &self.penalties {
                let unit = size_penalty(penalty, 1, self.rows);
                let score = |level: &usize| risks[level - 1] + unit * *level as f64;
                let level = (1..=self.steps).min_by(|a, b| score(a).total_cmp(&score(b)));
                let mut values = fold.held_trend.clone();
                let terms = run.coefficients(level.unwrap_or(0)).into_iter().enumerate();
                for (atom, coefficient) in terms.filter(|term| term.1 != 0.0) {
                    add_scaled(&mut values, coefficient, held.col_as_slice(atom));
                }
                predictions.push(values);
            }
        }
        Ok(predictions)
    }
}

/// `stated` is the kernel as far as the settings give it, `levels` the last level, and `rows` the
/// `m` of the penalty.
pub fn choose(
    (problem, inputs): (&Problem, &KernelInputs),
    settings: &Settings,
    (stated, nets): (Kernel, &Nets),
    (levels, m): (usize, f64),
) -> Result<Choice> {
    let (context, sample) = (problem.context, super::sample(problem)?);
    let whole = KernelInputs { removed: Vec::new(), ..inputs.clone() }.sampled(sample, ROWS);
    let rows = inputs.sampled(sample, ROWS);
    let kernels = if settings.kernel.is_open() {
        let likeliest = Kernel { scales: search::scales(context, &rows)?, ..stated };
        NARROWINGS.iter().map(|&factor| likeliest.narrowed(factor)).collect()
    } else {
        vec![stated]
    };
    let square = rows.risk(&vec![0.0; rows.count()]);
    let ladder =
        |first: f64, ratio: f64, count| (0..count).map(|k| first * ratio.powi(k)).collect();
    let scale = inputs.units.scale;
    let trials = Trials {
        budgets: settings.budget.map_or(ladder(square.sqrt() / 64.0, 2.0, BUDGETS), |b| vec![b]),
        penalties: settings
            .penalty
            .map_or(ladder(square, 0.25, PENALTIES), |a| vec![a / scale / scale]),
        theta: settings.theta,
        steps: levels.min(STEPS),
        rows: m * rows.count() as f64 / crate::ridge::row_count(problem, false)?,
    };

    let (mut folds, mut held_rows) = (Vec::new(), 0);
    for Holdout { train: kept, test: held } in sample.folds.holdouts(rows.count(), FOLDS) {
        if held_rows >= HELD_ROWS {
            break;
        }
        held_rows += held.len();
        let trend = Trend::new(context, &sample.select(&kept), inputs)?.coefficients;
        let (mut kept, Rows { z, basis, .. }) = (whole.select(&kept), whole.select(&held));
        add_scaled(&mut kept.y, -1.0, &apply(kept.basis.as_ref(), &trend));
        folds.push(Fold { kept, held, held_z: z, held_trend: apply(basis.as_ref(), &trend) });
    }

    // A literal fit predicts `y` as it is.
    let scorer = problem.scorer()?;
    let standardised = |value: f64| sample.units.standardise(inputs.units.restore(value));
    let risk = |held_out: &HeldOut| match inputs.linear {
        Some(_) => scorer.risk(held_out),
        None => scorer.risk(&held_out.map(standardised)),
    };
    let mut best = (f64::INFINITY, None);
    for (done, kernel) in kernels.iter().enumerate() {
        context.report("tuning", done, kernels.len());
        let atoms = nets.atoms(kernel, nets.size(levels).min(DEFAULT_ATOMS));
        let some: Vec<usize> = (0..atoms.size().min(DEFAULT_ATOMS)).collect();
        let spaced = some.iter().map(|j| j * atoms.size() / some.len()).collect::<Vec<_>>();
        let atoms = atoms.select(&spaced);
        let found = context.map(&folds, |fold| trials.run(context, &atoms, fold))?;
        for trial in 0..trials.budgets.len() * trials.penalties.len() {
            let each = folds.iter().zip(&found);
            let pairs = each.flat_map(|(fold, found)| fold.held.iter().zip(&found[trial]));
            let held_out: HeldOut = pairs.map(|(&i, &value)| (i, value)).collect();
            // Each doubling of the budget must repay about what one more parameter would.
            let (budget, penalty) =
                (trial / trials.penalties.len(), trial % trials.penalties.len());
            let score = risk(&held_out) * (1.0 + 2.0 * budget as f64 / held_rows as f64);
            if best.1.is_none() || score < best.0 * (1.0 - 1e-4) {
                let (budget, penalty) = (trials.budgets[budget], trials.penalties[penalty]);
                best = (score, Some(Choice { kernel: kernel.clone(), budget, penalty, held_out }));
            }
        }
    }
    Ok(best.1.expect("there is at least one trial"))
}
