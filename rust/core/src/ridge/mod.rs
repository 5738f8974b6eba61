//! Regularised least squares (Smale and Zhou, 2007): minimises the mean squared error plus
//! `alpha` times the squared norm of the kernel's space.
//!
//! With the kernel and `alpha` both stated the fit is literal. Otherwise it is the mean of a
//! Gaussian process with a linear trend, whose open parameters maximise the marginal likelihood.

mod blend;
mod exact;
mod nystroem;
mod tuning;

use std::fmt::Debug;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use self::tuning::{CENTRES, MOST_CENTRES, MOST_STRETCH, SAMPLE};
use crate::dictionary::kernel::{Family, KernelSum, Spec};
use crate::gp::evidence::Prior;
use crate::model::{Process, Terms};
use crate::passes::kernel_sums::KernelInputs;
use crate::problem::{Fit, Problem};
use crate::selection::{Path, Stop};
use crate::validate::HeldOut;
use crate::{Result, ensure};

/// Unless told otherwise, up to this many rows are all centres.
pub const EXACT_ROWS: usize = 4096;

/// `alpha` as a function of the number of rows.
pub trait Schedule: Debug + Send + Sync {
    fn at(&self, rows: f64) -> Result<f64>;
}

/// The default is the automatic fit.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Settings {
    /// `None` chooses among the radial kernels.
    pub kernel: Option<Spec>,
    pub alpha: Option<f64>,
    /// Takes the place of `alpha`.
    #[serde(skip)]
    pub schedule: Option<Arc<dyn Schedule>>,
    pub centres: Option<usize>,
    /// A cap on the centres and the trend's slopes together.
    pub max_terms: Option<usize>,
}

/// A fit under one prior.
struct Solution {
    terms: KernelSum,
    trend: Vec<f64>,
    /// The noise of the prior, which held-out risk may have moved.
    noise: f64,
    risk: f64,
    /// Empty for a literal fit.
    held_out: HeldOut,
    /// The posterior and its held-out risk, if every row is a centre.
    process: Option<(Process, f64)>,
    /// Over all rows, after the one that draws the sample.
    passes: usize,
}

/// The `m` of the papers' formulas: the sum of the weights for a literal fit, and otherwise the
/// number of distinct rows.
pub fn row_count(problem: &Problem, literal: bool) -> Result<f64> {
    if literal {
        return Ok(problem.extent()?.weight);
    }
    let sample = problem.sample()?;
    Ok(if sample.complete { sample.rows() as f64 } else { problem.extent()?.rows as f64 })
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let spec = settings.kernel.as_ref();
    ensure!(
        spec.is_none_or(|spec| spec.family.is_radial() || spec.family == Family::Custom),
        "kernel ridge needs a symmetric, positive definite kernel: Gaussian, Matern or Custom"
    );
    let sample = problem.sample_of(SAMPLE)?;
    let columns = sample.columns.len();
    let all = if sample.complete { sample.rows() } else { usize::MAX };
    let wanted = settings.centres.unwrap_or(if all <= EXACT_ROWS { all } else { CENTRES }).min(all);
    ensure!(
        wanted <= MOST_CENTRES,
        "{wanted} centres are too many to hold (the limit is {MOST_CENTRES}); lower n_centers"
    );

    let stated = settings.alpha.is_some() || settings.schedule.is_some();
    let literal = spec.filter(|spec| stated && !spec.is_open());
    let alpha = match &settings.schedule {
        Some(schedule) => Some(schedule.at(row_count(problem, literal.is_some())?)?),
        None => settings.alpha,
    };
    let weight = match (literal, sample.complete) {
        (Some(_), _) => problem.extent()?.weight,
        (None, true) => sample.rows() as f64,
        (None, false) => problem.extent()?.weight / sample.weight_unit,
    };
    let noise = alpha.map(|alpha| alpha * weight);
    ensure!(noise.is_none_or(f64::is_finite), "alpha is too large to compute with");
    let (inputs, prior) = if let (Some(spec), Some(noise)) = (literal, noise) {
        let inputs = KernelInputs::literal(columns);
        let kernel = spec.on(&inputs.encoder, columns)?;
        (inputs, Prior { kernel, noise, trend: 0.0 })
    } else {
        crate::gp::search::choose(problem, spec, noise, settings.max_terms)?
    };

    let slopes = inputs.linear.as_ref().map_or(0, |linear| linear.width());
    let centres = wanted.min(settings.max_terms.map_or(wanted, |most| most.saturating_sub(slopes)));
    let mut found = if centres == all {
        exact::solve(problem, &inputs, &prior, !stated)?
    } else {
        nystroem::solve(problem, &inputs, &prior, (centres, weight), !stated)?
    };

    if !stated && blend::with_trend(problem, &inputs, &prior, &mut found)? {
        let sum = inputs.sum(&found.trend, Some(Terms::Kernel(found.terms.clone())));
        found.risk = sample.squared_error(&sample.predict(problem.context, &sum, sample.rows())?);
    }

    let Solution { terms, trend, noise, risk, mut held_out, process, passes } = found;
    if let Some(process) = process.filter(|_| !terms.coefficients.is_empty()) {
        problem.process.get_or_init(|| process);
    }
    if spec.is_none_or(Spec::is_open) && !terms.coefficients.is_empty() {
        // The widths were fitted to the rows that are left out, which hides about one row's error
        // for each (Akaike, 1974).
        let stretch = (1.0 + prior.kernel.scales.len() as f64 / sample.independent_rows())
            .sqrt()
            .min(MOST_STRETCH);
        let stretched =
            |(i, value): (usize, f64)| (i, sample.y[i] + stretch * (value - sample.y[i]));
        held_out = held_out.iter().map(stretched).collect();
    }
    let used = terms.coefficients.len();
    let sum = inputs.sum(&trend, (used > 0).then_some(Terms::Kernel(terms)));
    let mut path = Path::default();
    path.push(sum.size(), risk, problem.scorer()?.risk(&held_out), f64::NAN);
    path.stop = if centres < wanted { Stop::MaxTerms } else { Stop::Complete };
    let details = json!({
        "family": prior.kernel.family,
        "widths": prior.kernel.widths(&inputs.encoder, columns),
        "alpha": alpha.unwrap_or(noise / weight),
        "centres": used,
        "passes": 1 + passes,
    });
    Ok(Fit { sum, units: inputs.units, held_out, path, details })
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;
    use crate::problem::{Bound, Task};
    use crate::runtime::{Context, mix};
    use crate::sample::Split;
    use crate::table::{Batch, Column, Kind, Matrix, Schema};

    #[test]
    fn max_terms_caps_centres_and_slopes() {
        let x = Mat::from_fn(300, 2, |i, k| mix((2 * i + k) as u64) as f64 / u64::MAX as f64);
        let y = Mat::from_fn(300, 1, |i, _| (5.0 * x[(i, 0)]).sin() + x[(i, 1)]);
        let (x, y) = (Matrix::Double(x.as_ref()), Matrix::Double(y.as_ref()));
        let columns = ["a", "b"].map(|name| Column::new(name, Kind::Number));
        let schema = Schema { columns: columns.to_vec(), target: "y".into(), missing: true };
        let task = Task {
            memory: 1 << 30,
            schema,
            split: Split::Random,
            bound: Bound::Auto,
            loss: Default::default(),
            seed: 0,
        };
        let (context, batch) = (Context::new(1), Batch { x, y, weights: None, keys: None });
        let problem = Problem::new(&context, &task, &batch);
        for most in [0, 1, 3, 4, 40] {
            let max_terms = Some(most);
            let ridge = fit(&problem, &Settings { max_terms, ..Default::default() }).unwrap();
            assert!(ridge.sum.size() <= most);
            assert!(most < 40 || problem.scorer().unwrap().risk(&ridge.held_out) < 1e-4);
        }
    }
}
