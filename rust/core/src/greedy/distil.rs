//! From the average of many members to a sum of far fewer atoms that predicts almost the same.
//!
//! Members find similar atoms. Forward selection keeps those that reproduce the average, on the rows
//! and on made-up rows, near them and far. Further made-up rows check the result.

use faer::{Mat, MatRef};
use rand::RngExt;

use super::draft::Draft;
use super::monotone::Monotone;
use super::rows::{RowBlock, Target};
use super::select::{Intake, Ridges, Select};
use super::view::View;
use crate::Result;
use crate::dictionary::Atoms;
use crate::dictionary::fused::{self, BLOCK};
use crate::encode::Encoder;
use crate::linalg::{column, mean_and_variance};
use crate::model::{Part, Sum, Terms};
use crate::objective::{Loss, Objective};
use crate::problem::Problem;
use crate::runtime::{Context, Random, blocks, random};
use crate::sample::Sample;
use crate::table::Kind;
use crate::terms::Expansion;

/// Fewer atoms are not worth the time.
const LEAST_ATOMS: usize = 1200;
/// The strongest atoms are candidates, and at most this share of them is kept.
const CANDIDATES: usize = 1536;
const KEPT_SHARE: f64 = 0.55;
/// The made-up rows that are fitted, and that check.
const FITTED_ROWS: usize = 3584;
const CHECKED_ROWS: usize = 1024;
/// The far rows in each, and their weight in the fit.
const FAR_ROWS: usize = 1024;
const FAR_WEIGHT: f32 = 0.02;
/// A near row is a training row with about this many values from other rows.
const SWAPS: f64 = 0.6;
/// As shares of the held-out risk: what an atom must save, the penalty on its squared coefficient,
/// and the greatest mean squared change on near rows.
const LEAST_GAIN: f64 = 2e-5;
const RIDGE: f64 = 0.5;
const NEAR_CHANGE: f64 = 0.04;
/// The same on far rows, beyond the held-out risk and as a share of the variance of `y`.
const FAR_CHANGE: f64 = 0.01;

/// Rows of `x` in which each value is another row's with this chance.
fn crossed(x: MatRef<f64>, count: usize, chance: f64, random: &mut Random) -> Mat<f64> {
    let own = Vec::from_iter((0..count).map(|_| random.random_range(0..x.nrows())));
    Mat::from_fn(count, x.ncols(), |i, k| {
        let swaps = random.random_bool(chance);
        x[(if swaps { random.random_range(0..x.nrows()) } else { own[i] }, k)]
    })
}

/// Rows whose values all come from different rows, with the numbers pushed apart, often out of range.
fn far(sample: &Sample, random: &mut Random) -> Mat<f64> {
    let [ones, others] = [(); 2].map(|()| crossed(sample.x.as_ref(), FAR_ROWS, 1.0, random));
    Mat::from_fn(FAR_ROWS, ones.ncols(), |i, k| {
        let pushed = 2.0 * ones[(i, k)] - others[(i, k)];
        if sample.columns[k].kind != Kind::Category && pushed.is_finite() {
            pushed
        } else {
            ones[(i, k)]
        }
    })
}

/// Rows as the search reads them, with the values of a sum of atoms there.
struct Lesson {
    rows: Vec<RowBlock>,
    values: Vec<f64>,
    weights: Vec<f32>,
}

impl Lesson {
    fn new(context: &Context, x: MatRef<f64>, encoder: &Encoder, atoms: &Atoms) -> Result<Self> {
        let each = context.map(blocks(0..x.nrows(), BLOCK), |rows| {
            let mut values = vec![0.0; rows.len()];
            let z = encoder.encode(x.get(rows, ..), None);
            atoms.add_values(&z, &mut values)?;
            let z = fused::pad::<f32>(&z);
            Ok((RowBlock { linear: Mat::zeros(z.nrows(), 0), z }, values))
        })?;
        let (rows, values): (Vec<_>, Vec<_>) = each.into_iter().unzip();
        Ok(Self { rows, values: values.concat(), weights: vec![1.0; x.nrows()] })
    }

    fn view(&self, context: &Context, draft: &Draft, noise: f64) -> Result<View> {
        let target = Target {
            y: column(&self.values),
            weights: self.weights.clone(),
            objective: Objective::new(Loss::Squared, (f64::NEG_INFINITY, f64::INFINITY)),
            dispersion: Some(noise),
        };
        Ok(View::new(&target, draft.predict(context, &self.rows)?))
    }
}

/// Replaces the atoms of `sum`, whose held-out risk is `risk`, if that changes it little enough.
pub fn distil(problem: &Problem, sum: &mut Sum, risk: f64) -> Result<()> {
    let Some(Part { encoder, terms: Terms::Atoms(atoms) }) = sum.parts.last_mut() else {
        return Ok(());
    };
    if atoms.size() < LEAST_ATOMS {
        return Ok(());
    }
    let (context, sample) = (problem.context, problem.sample()?);
    let x = sample.x.as_ref();
    let (random, near) = (&mut random(problem.task.seed, u64::MAX), SWAPS / x.ncols() as f64);
    let own = x.get(..x.nrows().min(FITTED_ROWS), ..);
    let fitted =
        faer::concat![[far(sample, random)], [own], [crossed(x, FITTED_ROWS, near, random)]];
    let mut lesson = Lesson::new(context, fitted.as_ref(), encoder, atoms)?;
    lesson.weights[..FAR_ROWS].fill(FAR_WEIGHT);
    let weights = lesson.weights[FAR_ROWS..].iter_mut().zip(&sample.weights[..own.nrows()]);
    weights.for_each(|(weight, &own)| *weight = weight.max(own as f32));

    let z = encoder.encode(x.get(..x.nrows().min(BLOCK), ..), None);
    let mut ranked = context.map(atoms.terms(), |(atom, coefficient)| {
        let mut values = vec![0.0; z.nrows()];
        Atoms::new(vec![atom.clone()], vec![coefficient]).add_values(&z, &mut values)?;
        Ok((mean_and_variance(&values, &[1.0; BLOCK]).1, atom.clone()))
    })?;
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let pool = Vec::from_iter(ranked.into_iter().take(CANDIDATES).map(|(_, atom)| atom));

    let mut draft = Draft { atoms: Vec::new(), coefficients: Mat::zeros(1, 1) };
    let view = &lesson.view(context, &draft, NEAR_CHANGE * risk)?;
    let (monotone, ridges) =
        (&Monotone::default(), &Ridges { fixed: vec![0.0], atom: RIDGE * risk });
    let most = (KEPT_SHARE * pool.len() as f64) as usize;
    let select = Select { context, rows: &lesson.rows, view, monotone, ridges, effects: 0 };
    select.run(&mut draft, 0, Intake { pool, most, least_gain: LEAST_GAIN * risk })?;

    let change = |x: Mat<f64>| -> Result<f64> {
        Ok(Lesson::new(context, x.as_ref(), encoder, atoms)?.view(context, &draft, risk)?.risk())
    };
    if change(crossed(x, CHECKED_ROWS, near, random))? <= NEAR_CHANGE * risk
        && change(far(sample, random))? <= risk + FAR_CHANGE
    {
        let coefficients = draft.coefficients.col_as_slice(0);
        sum.intercept += coefficients[0];
        *atoms = Atoms::new(draft.atoms, coefficients[1..].to_vec());
    }
    Ok(())
}
