//! Joint, shrunken effects of all levels on all rows, when the working sample holds only some.
//!
//! They fit what the model leaves: levels that the sample lacks or barely has, and flags too rare
//! for it. Each column's effects have a normal prior, whose variance is the likeliest.

use super::Features;
use super::refit::{Solved, normal_product};
use crate::Result;
use crate::encode::{Encoder, Input, Levels, Spline, Transform};
use crate::linalg::{Convergence, conjugate_gradients};
use crate::model::{Part, Terms};
use crate::objective::Loss;
use crate::passes::{EffectSums, Listed, Summand};
use crate::problem::Problem;
use crate::runtime::simd::dot;
use crate::sample::{Extent, Sample};
use crate::table::Kind;
use crate::terms::Linear;

/// A column of two values is a rare flag if the sample has fewer rows of one.
const RARE_ROWS: usize = 64;
/// The share of rows whose levels the sample may lack and still speak for a category.
const LACKING: f64 = 0.005;
/// The nats by which a column's effects must beat none at all.
const EVIDENCE: f64 = 3.0;
/// The most passes that fit several columns jointly.
const STEPS: usize = 8;
/// The most times that the noise is estimated again.
const NOISE_ROUNDS: usize = 2;
/// Under a loss that is not quadratic, no effect is larger: it is a single Newton step.
const TRUST: f64 = 2.0;

/// The noise variance over the likeliest variance of the effects; `None` if that is about zero.
fn likeliest_ridge(sums: &[f64], curvatures: &[f64], dispersion: f64) -> Option<f64> {
    let nats = |ridge: f64| -> f64 {
        let level = |(sum, curvature): (&f64, &f64)| {
            sum * sum / (dispersion * (curvature + ridge)) - (curvature / ridge).ln_1p()
        };
        0.5 * sums.iter().zip(curvatures).map(level).sum::<f64>()
    };
    let ridges = (-12..=12).map(|step| 3f64.powi(step));
    let best = ridges.map(|ridge| (nats(ridge), ridge)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|best| best.0 > EVIDENCE).map(|best| best.1)
}

/// The rare value of a flag.
fn rare_value(sample: &Sample, extent: &Extent, k: usize) -> Option<f64> {
    let (low, high) = extent.ranges[k];
    let count = |value: f64| sample.x.col_as_slice(k).iter().filter(|&&x| x == value).count();
    let is_common = |&(usual, _): &(f64, f64)| count(usual) + RARE_ROWS > sample.rows();
    [(low, high), (high, low)].into_iter().filter(|_| low < high).find(is_common).map(|ends| ends.1)
}

/// Whether the rows beyond the sample have levels or flags that it cannot speak for. The share of
/// its rows whose level stands alone is that of all rows whose level it lacks (Good, 1953).
pub fn outrun_the_sample(problem: &Problem) -> Result<bool> {
    let (sample, extent) = (problem.sample()?, problem.extent()?);
    let outruns = |k: usize| {
        if sample.columns[k].kind != Kind::Category {
            return rare_value(sample, extent, k).is_some();
        }
        let mut codes = sample.x.col_as_slice(k).to_vec();
        codes.sort_unstable_by(f64::total_cmp);
        let levels = || codes.chunk_by(|a, b| a.total_cmp(b).is_eq());
        let alone = levels().filter(|level| level.len() == 1).count();
        alone as f64 > LACKING * codes.len() as f64
    };
    Ok(!sample.complete && (0..sample.columns.len()).any(outruns))
}

/// The categories with all their levels, and the rare flags with their rare value.
fn listed(problem: &Problem, constrained: &[f32]) -> Result<Vec<Listed>> {
    let (sample, extent) = (problem.sample()?, problem.extent()?);
    let (categories, numbers): (Vec<usize>, Vec<usize>) = (0..sample.columns.len())
        .filter(|&k| constrained.get(k).is_none_or(|&way| way == 0.0))
        .partition(|&k| sample.columns[k].kind == Kind::Category);
    let flags = numbers.into_iter().filter_map(|k| Some((k, vec![rare_value(sample, extent, k)?])));
    let levels = categories.iter().copied().zip(problem.levels(&categories)?);
    let each = levels.chain(flags).map(|(column, codes)| Listed { column, codes });
    Ok(each.filter(|listed| !listed.codes.is_empty()).collect())
}

/// The feature that is a column's effects. A flag's is a ramp from its usual value to its rare one.
fn input(problem: &Problem, Listed { column, codes }: &Listed, effects: &[f64]) -> Result<Input> {
    let transform = if problem.task.schema.columns[*column].kind == Kind::Category {
        let table = effects.iter().map(|&effect| f64::from(effect as f32)).chain([0.0]);
        Transform::Levels(Levels::learned(codes.clone(), table.collect()))
    } else {
        let (low, high) = problem.extent()?.ranges[*column];
        let (start, rise) =
            if codes[0] == high { (0.0, effects[0]) } else { (effects[0], -effects[0]) };
        let (knots, cubics) = (vec![0.5 * low, 0.5 * high], vec![rise, 0.0, 0.0]);
        Transform::Spline(Spline { unit: 0.5, knots, start, cubics })
    };
    Ok(Input { column: *column, transform })
}

/// The normal equations of all effects, which are listed output after output.
struct Equations<'a> {
    problem: &'a Problem<'a>,
    pass: EffectSums,
    right: Vec<f64>,
    /// For each level.
    curvatures: Vec<f64>,
    /// The most columns with effects on one output.
    room: usize,
}

struct Effects {
    values: Vec<f64>,
    /// For each output, the columns that have effects, and where those begin.
    kept: Vec<Vec<(usize, usize)>>,
    /// The degrees of freedom that they use.
    freedom: f64,
}

impl Equations<'_> {
    fn solve(&self, dispersion: f64) -> Result<Effects> {
        let Self { right, curvatures, .. } = self;
        // A column without effects gets an infinite ridge, which the preconditioner turns into zeros.
        let (mut ridges, mut kept) = (Vec::new(), Vec::new());
        while ridges.len() < right.len() {
            let mut own = Vec::new();
            for (number, listed) in self.pass.columns.iter().enumerate() {
                let (first, count) = (ridges.len(), listed.codes.len());
                let curvatures = &curvatures[first % curvatures.len()..][..count];
                let ridge = likeliest_ridge(&right[first..][..count], curvatures, dispersion);
                let ridge = ridge.filter(|_| own.len() < self.room);
                own.extend(ridge.map(|_| (number, first)));
                ridges.resize(first + count, ridge.unwrap_or(f64::INFINITY));
            }
            kept.push(own);
        }
        let diagonal = || ridges.iter().zip(curvatures.iter().cycle());
        let precondition = |residual: &[f64]| -> Vec<f64> {
            residual.iter().zip(diagonal()).map(|(r, (ridge, own))| r / (ridge + own)).collect()
        };
        let multiply = |vector: &[f64]| {
            let pass = EffectSums { vector: Some(vector.to_vec()), ..self.pass.clone() };
            let mut product = self.problem.reduce(Summand::Effects(pass))?;
            let each = product.iter_mut().zip(vector).zip(&ridges);
            each.filter(|(_, ridge)| ridge.is_finite())
                .for_each(|((sum, v), ridge)| *sum += ridge * v);
            Ok(product)
        };
        let freedom: f64 = diagonal().map(|(ridge, own)| own / (ridge + own)).sum();
        let mut values = precondition(right);
        if kept.iter().any(|own| own.len() > 1) {
            let convergence = Convergence { steps: STEPS, tolerance: 0.02 * dispersion * freedom };
            values = conjugate_gradients(right, convergence, multiply, precondition)?;
        }
        Ok(Effects { values, kept, freedom })
    }
}

/// For each output, a part with at most `room` columns' effects.
pub fn on_all_rows(
    problem: &Problem,
    (features, constrained): (&Features, &[f32]),
    members: &[Solved],
    room: usize,
) -> Result<Vec<Part>> {
    let columns = listed(problem, constrained)?;
    if columns.is_empty() || room == 0 {
        return Ok(Vec::new());
    }
    let model = normal_product(problem, features, members, |_| &[])?;
    let (loss, mut dispersion) = (model.objective.loss, members[0].dispersion);
    let mut pass = EffectSums { model, columns, vector: None };
    let mut right = problem.reduce(Summand::Effects(pass.clone()))?;
    let squares = right.pop().unwrap_or(0.0);
    let curvatures = right.split_off(right.len() - pass.levels());
    if loss == Loss::Squared {
        // The curvature does not depend on the predictions.
        pass.model.models.clear();
    }
    let equations = Equations { problem, pass, right, curvatures, room };
    let mut effects = equations.solve(dispersion)?;
    // What the sample took for noise may have been these effects, which then need less shrinking.
    let rows = problem.extent()?.weight / problem.sample()?.weight_unit;
    for _ in (0..NOISE_ROUNDS).filter(|_| loss == Loss::Squared) {
        let left = (squares - dot(&effects.values, &equations.right)) / rows;
        if !(0.0..0.5 * dispersion).contains(&left) || effects.freedom > 0.5 * rows {
            break;
        }
        dispersion = left;
        effects = equations.solve(dispersion)?;
    }
    if !loss.is_direct() {
        effects.values.iter_mut().for_each(|effect| *effect = effect.clamp(-TRUST, TRUST));
    }
    let feature = |&(number, first): &(usize, usize)| {
        let listed = &equations.pass.columns[number];
        input(problem, listed, &effects.values[first..][..listed.codes.len()])
    };
    let part = |own: &Vec<(usize, usize)>| {
        let encoder = Encoder { inputs: own.iter().map(feature).collect::<Result<_>>()? };
        Ok(Part { terms: Terms::Linear(Linear { slopes: vec![1.0; encoder.width()] }), encoder })
    };
    effects.kept.iter().map(part).collect()
}
