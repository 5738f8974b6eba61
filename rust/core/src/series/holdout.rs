//! Splits of the working sample into rows to fit and rows to score.

use faer::Mat;

use crate::sample::Sample;
use crate::selection::Difference;
use crate::table::{pick, pick_rows};

/// Splits are added until about this many rows are fitted in all.
const FITTED_ROWS: usize = 12_000;
const MOST_SPLITS: usize = 5;

pub struct Holdout {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

/// Disjoint test sets among the first `rows` rows, the first of which holds fold 0. They cover
/// all rows if `whole` or if the rows are few.
pub fn holdouts(sample: &Sample, rows: usize, whole: bool) -> Vec<Holdout> {
    let count = if whole { MOST_SPLITS } else { (FITTED_ROWS / rows).clamp(1, MOST_SPLITS) };
    let period = if rows > FITTED_ROWS && !whole { 2 * MOST_SPLITS } else { MOST_SPLITS };
    let split = |group: &dyn Fn(usize) -> usize| -> Vec<Holdout> {
        let one = |held: usize| {
            let (test, train) = (0..rows).partition(|&i| group(i) == held);
            Holdout { train, test }
        };
        let usable = |holdout: &Holdout| !holdout.train.is_empty() && !holdout.test.is_empty();
        (0..period).map(one).filter(usable).take(count).collect()
    };
    let by_fold = split(&|i| match usize::from(sample.folds[i]) {
        fold if fold < sample.fold_count => fold % period,
        _ => period,
    });
    // With a single group, single rows are all that can be held out.
    if by_fold.is_empty() { split(&|i| i % period) } else { by_fold }
}

/// Encoded rows of the sample.
pub struct Rows {
    pub z: Mat<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Rows {
    pub fn new(sample: &Sample, z: &Mat<f64>, rows: &[usize]) -> Self {
        let (y, weights) = (pick(&sample.y, rows), pick(&sample.weights, rows));
        Self { z: pick_rows(z.as_ref(), rows), y, weights }
    }
}

/// Collects held-out predictions, truncated roughly as the model's will be.
pub struct Scorer<'a> {
    pub sample: &'a Sample,
    pub holdouts: Vec<Holdout>,
    pub rows: usize,
    bound: (f64, f64),
}

impl<'a> Scorer<'a> {
    pub fn new(sample: &'a Sample, rows: usize, walls: (f64, f64)) -> Self {
        let range = |(low, high): (f64, f64), &y: &f64| (low.min(y), high.max(y));
        let (low, high) = sample.y.iter().fold((0.0, 0.0), range);
        let wall = |y: f64| sample.units.standardise(y);
        let margin = 0.5 * (high - low);
        let bound = ((low - margin).max(wall(walls.0)), (high + margin).min(wall(walls.1)));
        Self { sample, holdouts: holdouts(sample, rows, false), rows, bound }
    }

    /// The least share of the risk that a change must save to count: `most`, or less where many rows
    /// are scored.
    pub fn least_gain(&self, most: f64) -> f64 {
        let scored: usize = self.holdouts.iter().map(|holdout| holdout.test.len()).sum();
        most * (2000.0 / scored as f64).min(1.0)
    }

    /// One prediction, or NaN, for each of the first rows, from those of each test set.
    pub fn gather<'b>(&self, each: impl IntoIterator<Item = &'b Vec<f64>>) -> Vec<f64> {
        let mut held_out = vec![f64::NAN; self.rows];
        for (holdout, predictions) in self.holdouts.iter().zip(each) {
            for (&i, prediction) in holdout.test.iter().zip(predictions) {
                held_out[i] = prediction.max(self.bound.0).min(self.bound.1);
            }
        }
        held_out
    }
}

/// Whether `ours` has the lower risk by `errors` standard errors, on the rows that both predict.
pub fn beats(sample: &Sample, ours: &[f64], theirs: &[f64], errors: f64) -> bool {
    let both = |&i: &usize| !ours[i].is_nan() && !theirs[i].is_nan();
    let shared: Vec<usize> = (0..ours.len().min(theirs.len())).filter(both).collect();
    let [theirs, ours] = [theirs, ours].map(|predictions| {
        let loss = |&i: &usize| sample.weights[i] * (predictions[i] - sample.y[i]).powi(2);
        shared.iter().map(loss).collect::<Vec<_>>()
    });
    let Difference { gain, error } = Difference::between(&theirs, &ours);
    gain > errors * error
}
