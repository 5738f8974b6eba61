//! Ridge regression on unwarped features, with its strength chosen by held-out risk.

mod exact;
mod krylov;
mod screen;
#[cfg(test)]
mod tests;

use faer::Mat;

pub use screen::screen;

use crate::Result;
use crate::encode::Encoder;
use crate::linalg::{mean_and_variance, panels};
use crate::runtime::Context;
use crate::sample::{FOLDS, Holdout, Sample};
use crate::validate::{HeldOut, Losses};

/// The rows read: those of this many values of the design, within these limits.
const VALUES: usize = 1 << 19;
const ROWS: (usize, usize) = (2048, 16_384);
/// The side of the largest matrix that is decomposed, which takes under a tenth of a second.
const MOST_EXACT: usize = 512;
/// A wide fit holds out folds until they have this many rows.
const WIDE_TEST_ROWS: usize = 400;
/// The ridges tried, as shares of the total weight. The first leaves the constant.
const FIRST_RIDGE: f64 = 1e4;
const RIDGE_RATIO: f64 = 0.4;
const RIDGES: i32 = 40;
/// The standard errors by which slopes must beat the constant, where folds judge them. It is
/// doubled where slopes are about as many as groups, whose few errors then move together.
const EVIDENCE: f64 = 1.0;

/// A ridge fit to the first rows of a sample.
pub struct LinearFit {
    /// The penalty on the squared slopes, against a sum of squares with weights of mean one.
    pub ridge: f64,
    pub intercept: f64,
    pub slopes: Vec<f64>,
    pub held_out: HeldOut,
    /// The held-out mean squared error, within `[1e-12, 2]`; one if nothing can be held out.
    pub risk: f64,
}

/// The rows of a fit. Each feature has a weighted mean of zero.
struct Table<'a> {
    design: Mat<f64>,
    y: &'a [f64],
    weights: &'a [f64],
    ridges: Vec<f64>,
}

/// The fits under every ridge, a column for each.
struct RidgePath {
    /// Of the fit to all rows.
    slopes: Mat<f64>,
    tested: Vec<usize>,
    /// A row for each of `tested`.
    predictions: Mat<f64>,
}

impl LinearFit {
    /// Time is linear in the features, and it can be interrupted. Under Huber's loss, `y` is
    /// winsorised.
    pub fn new(context: &Context, sample: &Sample, encoder: &Encoder) -> Result<Self> {
        Self::until(context, sample, encoder, &|| false)
    }

    /// As [`Self::new`], but a wide fit settles for what it has once `out_of_time` says so.
    pub fn until(
        context: &Context,
        sample: &Sample,
        encoder: &Encoder,
        out_of_time: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self> {
        let width = encoder.width();
        let rows = sample.rows().min((VALUES / width.max(1)).clamp(ROWS.0, ROWS.1));
        let (y, weights) = (&sample.winsorised_y()[..rows], &sample.weights[..rows]);
        let mut design = sample.encode_in_parallel(context, encoder, rows)?;
        let means = context.map(panels(design.as_mut()), |(_, panel)| {
            let centre = |feature: faer::ColMut<f64>| {
                let values =
                    feature.try_as_col_major_mut().expect("columns are whole").as_slice_mut();
                let mean = mean_and_variance(values, weights).0;
                values.iter_mut().for_each(|value| *value -= mean);
                mean
            };
            Ok(panel.col_iter_mut().map(centre).collect::<Vec<f64>>())
        })?;
        let total: f64 = weights.iter().sum();
        let ridges = (0..RIDGES).map(|step| total * FIRST_RIDGE * RIDGE_RATIO.powi(step)).collect();
        let table = Table { design, y, weights, ridges };

        let narrow = rows.min(width) <= MOST_EXACT;
        let by_row = narrow && sample.folds.is_random() && rows > 1;
        let path = if by_row {
            exact::leaving_one_out(context, &table)?
        } else if narrow {
            exact::by_folds(context, &table, sample.folds.holdouts(rows, FOLDS).collect())?
        } else {
            let mut holdouts: Vec<Holdout> = Vec::new();
            for holdout in sample.folds.holdouts(rows, FOLDS / 2) {
                if holdouts.iter().map(|each| each.test.len()).sum::<usize>() < WIDE_TEST_ROWS {
                    holdouts.push(holdout);
                }
            }
            context.install(|| krylov::by_folds(context, &table, &holdouts, out_of_time))?
        };

        let predictions = |r: usize| {
            path.tested.iter().copied().zip(path.predictions.col_as_slice(r).iter().copied())
        };
        let errors = |r: usize| predictions(r).map(|(i, value)| (i, (value - y[i]).powi(2)));
        let sums: Vec<f64> = (0..table.ridges.len())
            .map(|r| errors(r).map(|(i, error)| weights[i] * error).sum())
            .collect();
        let least = (1..sums.len()).fold(0, |best, r| if sums[r] < sums[best] { r } else { best });
        let losses = |r: usize| Losses::new(sample, errors(r));
        let crowding =
            if sample.folds.is_random() { 0.0 } else { width as f64 / sample.independent_rows() };
        let evidence = EVIDENCE * (1.0 + (2.0 * crowding).min(1.0));
        let clear = by_row || losses(least).gain_over(&losses(0)).exceeds(evidence);
        let best = if clear { least } else { 0 };

        let slopes = path.slopes.col_as_slice(best).to_vec();
        let shift: f64 = slopes.iter().zip(means.concat()).map(|(slope, mean)| slope * mean).sum();
        Ok(Self {
            ridge: table.ridges[best],
            intercept: mean_and_variance(y, weights).0 - shift,
            slopes,
            held_out: predictions(best).collect(),
            risk: if path.tested.is_empty() { 1.0 } else { losses(best).risk().clamp(1e-12, 2.0) },
        })
    }

    /// The inputs of `encoder` with the largest slopes, up to `room` features in all.
    pub fn strongest(&self, encoder: Encoder, room: usize) -> Encoder {
        let mut slopes = self.slopes.iter();
        let mut strength =
            |width: usize| slopes.by_ref().take(width).map(|s| s * s).sum::<f64>() / width as f64;
        let strengths: Vec<f64> =
            encoder.inputs.iter().map(|input| strength(input.transform.width())).collect();
        encoder.strongest(&strengths, room)
    }
}

/// Joins the holdouts' predictions, each a row for a tested row and a column for a ridge.
fn stacked(holdouts: &[Holdout], each: &[Mat<f64>], ridges: usize) -> (Vec<usize>, Mat<f64>) {
    let tested: Vec<usize> = holdouts.iter().flat_map(|holdout| holdout.test.clone()).collect();
    let (mut predictions, mut at) = (Mat::zeros(tested.len(), ridges), 0);
    for block in each {
        predictions.subrows_mut(at, block.nrows()).copy_from(block);
        at += block.nrows();
    }
    (tested, predictions)
}
