//! Kernel ridge on a subset of the rows as centres.
//!
//! The normal equations are formed on a sample. Their factor then preconditions conjugate
//! gradients on all rows, each step of which evaluates the design once and stores none of it.

use faer::Mat;

use super::Solution;
use super::tuning::{
    BLOCK_ROWS, JITTER, LEAST_GAIN, LEAST_ROWS, MOST_PASSES, MOST_RUNGS, ROWS_PER_CENTRE, RUNG,
    TOLERANCE,
};
use crate::dictionary::kernel::net::distinct_rows;
use crate::dictionary::kernel::{Dictionary, KernelSum};
use crate::gp::evidence::{Prior, check_symmetry};
use crate::linalg::{
    Cholesky, Convergence, add_outer, apply, conjugate_gradients, scale_rows, with_jitter,
};
use crate::passes::Summand;
use crate::passes::kernel_sums::{Job, KernelInputs, KernelSums, Rows};
use crate::problem::Problem;
use crate::runtime::simd::{add_scaled, dot};
use crate::runtime::{Context, blocks};
use crate::sample::{FOLDS, Holdout};
use crate::validate::{HeldOut, Scorer};
use crate::{Error, Result};

/// The normal equations of the design `[atoms, basis]` over some rows.
struct Equations<'a> {
    context: &'a Context<'a>,
    atoms: Dictionary,
    /// The squared norm of a fit is this form in its coefficients.
    norm: Mat<f64>,
    /// Its lower triangle.
    gram: Mat<f64>,
    right: Vec<f64>,
    weight: f64,
}

impl<'a> Equations<'a> {
    fn new(
        context: &'a Context<'a>,
        atoms: Dictionary,
        prior: &Prior,
        basis: usize,
    ) -> Result<Self> {
        let (centres, size) = (atoms.size(), atoms.size() + basis);
        let mut norm = Mat::zeros(size, size);
        atoms.fill_all(context, atoms.points(), norm.get_mut(.., ..centres))?;
        check_symmetry(&atoms, norm.get(..centres, ..centres))?;
        (centres..size).for_each(|k| norm[(k, k)] = 1.0 / prior.trend.max(1e-100));
        let (gram, right) = (Mat::zeros(size, size), vec![0.0; size]);
        Ok(Self { context, atoms, norm, gram, right, weight: 0.0 })
    }

    fn add(&mut self, rows: &Rows, chosen: &[usize]) -> Result<()> {
        let mut design = Mat::zeros(self.right.len(), BLOCK_ROWS);
        for (done, block) in chosen.chunks(BLOCK_ROWS).enumerate() {
            self.context.report("normal equations", done * BLOCK_ROWS, chosen.len());
            let (block, count) = (rows.select(block), block.len());
            self.atoms.fill_all(self.context, block.z.as_ref(), design.get_mut(.., ..count))?;
            design.get_mut(self.atoms.size().., ..count).copy_from(block.basis.transpose());
            for (i, (y, &weight)) in block.y.iter().zip(&block.weights).enumerate() {
                add_scaled(&mut self.right, weight * y, design.col_as_slice(i));
                self.weight += weight;
            }
            scale_rows(design.get_mut(.., ..count).transpose_mut(), &block.weights);
            add_outer(self.context, self.gram.as_mut(), 1.0, design.get(.., ..count))?;
        }
        Ok(())
    }

    /// The factor of `gram + noise * norm`, and the share of the diagonal that had to be added.
    fn factor(&self, noise: f64) -> Result<(Cholesky, f64)> {
        let attempt = |jitter: f64| {
            let mut lower = self.gram.clone();
            for j in 0..lower.ncols() {
                add_scaled(
                    &mut lower.col_as_slice_mut(j)[j..],
                    noise,
                    &self.norm.col_as_slice(j)[j..],
                );
                lower[(j, j)] += self.raised(j, noise, jitter);
            }
            Ok(Cholesky::tiled(self.context, lower)?.map(|factor| (factor, jitter)))
        };
        with_jitter(JITTER.0..=JITTER.1, attempt)?.ok_or_else(|| {
            Error::Invalid("the kernel is not positive definite on these rows".into())
        })
    }

    fn raised(&self, j: usize, noise: f64, jitter: f64) -> f64 {
        jitter * (self.gram[(j, j)] + noise * self.norm[(j, j)]) + f64::MIN_POSITIVE
    }

    fn predict(&self, rows: &Rows, solution: &[f64]) -> Result<Vec<f64>> {
        let parts = self.context.map(blocks(0..rows.count(), 256), |block| {
            let mut values =
                apply(rows.basis.get(block.clone(), ..), &solution[self.atoms.size()..]);
            self.atoms
                .each_row(rows.z.get(block, ..), |i, atoms| values[i] += dot(atoms, solution))?;
            Ok(values)
        })?;
        Ok(parts.concat())
    }

    /// Walks from `noise` while the risk on `test` falls. Returns the end and its predictions.
    fn walk(
        &self,
        scorer: &Scorer,
        rows: &Rows,
        test: &[usize],
        noise: f64,
        rungs: usize,
    ) -> Result<(f64, HeldOut)> {
        let tested = rows.select(test);
        let at = |noise: f64| -> Result<HeldOut> {
            let values = self.predict(&tested, &self.factor(noise)?.0.solve(&self.right))?;
            Ok(test.iter().copied().zip(values).collect())
        };
        let mut best = (noise, at(noise)?);
        for ratio in [1.0 / RUNG, RUNG] {
            for _ in 0..rungs {
                let next = (best.0 * ratio, at(best.0 * ratio)?);
                if scorer.compare(&next.1, &best.1).gain <= LEAST_GAIN {
                    break;
                }
                best = next;
            }
            if best.0 != noise {
                break;
            }
        }
        Ok(best)
    }
}

/// Moves `solution` from the sample's to that of all rows, which weigh `ratio` times as much.
/// Returns the number of passes.
fn refine(
    (problem, inputs): (&Problem, &KernelInputs),
    equations: &Equations,
    (factor, jitter): (Cholesky, f64),
    (noise, ratio): (f64, f64),
    solution: &mut [f64],
) -> Result<usize> {
    let mut passes = 0;
    // The objective's downhill gradient at `vector`, over `ratio`; and the sum of squares.
    let mut descent = |vector: &[f64], against_target: bool| -> Result<(Vec<f64>, f64)> {
        problem.context.report("all rows", passes, MOST_PASSES);
        passes += 1;
        let job = Job::Residual {
            atoms: equations.atoms.clone(),
            vector: vector.to_vec(),
            against_target,
        };
        let mut sums =
            problem.reduce(Summand::Kernel(KernelSums { inputs: inputs.clone(), job }))?;
        let squares = sums.pop().unwrap_or(0.0);
        let normed = apply(equations.norm.as_ref(), vector);
        for (j, sum) in sums.iter_mut().enumerate() {
            *sum =
                *sum / ratio - noise * normed[j] - equations.raised(j, noise, jitter) * vector[j];
        }
        Ok((sums, squares))
    };
    let (right, squares) = descent(solution, true)?;
    let share = solution.len() as f64 / problem.extent()?.rows as f64;
    let convergence =
        Convergence { steps: MOST_PASSES - 1, tolerance: TOLERANCE * share * squares / ratio };
    let multiply = |vector: &[f64]| Ok(descent(vector, false)?.0.iter().map(|sum| -sum).collect());
    let step = conjugate_gradients(&right, convergence, multiply, |right| factor.solve(right))?;
    add_scaled(solution, 1.0, &step);
    Ok(passes)
}

/// `weight` is that of all rows, in the inputs' unit.
pub(super) fn solve(
    problem: &Problem,
    inputs: &KernelInputs,
    prior: &Prior,
    (centres, weight): (usize, f64),
    tune: bool,
) -> Result<Solution> {
    let (context, sample) = (problem.context, problem.sample()?);
    let rows = inputs.sampled(sample, LEAST_ROWS.max(ROWS_PER_CENTRE * centres));
    let all = || Holdout { train: (0..rows.count()).collect(), test: Vec::new() };
    let first =
        inputs.linear.as_ref().and_then(|_| sample.folds.holdouts(rows.count(), FOLDS).next());
    let Holdout { train, test } = first.unwrap_or_else(all);
    let points = distinct_rows(rows.select(&train).z.as_ref(), centres);
    let atoms = Dictionary::new(prior.kernel.clone(), points.as_ref());
    let mut equations = Equations::new(context, atoms, prior, rows.basis.ncols())?;
    equations.add(&rows, &train)?;

    let (mut noise, mut held_out) = (prior.noise, HeldOut::default());
    if !test.is_empty() {
        let scorer = problem.scorer()?;
        if tune {
            (noise, held_out) = equations.walk(&scorer, &rows, &test, noise, MOST_RUNGS)?;
        } else {
            held_out =
                equations.walk(&scorer, &rows, &test, noise * equations.weight / weight, 0)?.1;
        }
        let rest = (0..rows.count()).filter(|i| train.binary_search(i).is_err());
        equations.add(&rows, &rest.collect::<Vec<_>>())?;
    }

    let ratio = weight / equations.weight;
    let factor = equations.factor(noise / ratio)?;
    let (mut coefficients, mut passes) = (factor.0.solve(&equations.right), 0);
    if !sample.complete || rows.count() < sample.rows() {
        passes = refine(
            (problem, inputs),
            &equations,
            factor,
            (noise / ratio, ratio),
            &mut coefficients,
        )?;
    }
    let risk = rows.risk(&equations.predict(&rows, &coefficients)?);
    let trend = coefficients.split_off(equations.atoms.size());
    let terms = KernelSum { atoms: equations.atoms, coefficients };
    Ok(Solution { terms, trend, noise, risk, held_out, process: None, passes })
}
