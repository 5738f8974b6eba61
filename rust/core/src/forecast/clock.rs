//! Which column tells the time, and its dates.

use crate::Result;
use crate::encode::{Transform, Warp};
use crate::problem::Problem;
use crate::sample::{FOLDS, Sample};
use crate::table::Kind;

/// The rows that backtests draw from.
const ROWS: usize = 1 << 16;
/// The share of a column's dates at each end that does not count when clocks are compared.
const TRIM: f64 = 0.05;
/// Two dates are tied if the lag between them spreads less than this share of the clock.
const TIED: f64 = 0.2;

/// The rows of the sample in the order of a column.
pub struct Timeline {
    pub column: usize,
    pub(super) rows: Vec<usize>,
    /// Of those rows. Missing and wildly early dates are left out.
    pub(super) dates: Vec<f64>,
    /// Of all rows, sampled or not.
    last: f64,
}

/// Whether a number rises with the blocks of `cv="blocks"`.
fn rises(sample: &Sample, column: usize) -> bool {
    let mut ranges = [(f64::INFINITY, f64::NEG_INFINITY); FOLDS];
    for (&value, &part) in sample.x.col_as_slice(column).iter().zip(sample.folds.parts()) {
        let (low, high) = &mut ranges[usize::from(part)];
        (*low, *high) = (low.min(value), high.max(value));
    }
    ranges[0].0 < ranges[1].1 && ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0)
}

impl Timeline {
    /// `None` if the column does not vary, or ends in a stand-in such as the year 9999.
    fn along(problem: &Problem, column: usize) -> Result<Option<Self>> {
        let inputs = problem.encoder(Warp::WhereUneven)?.inputs.iter();
        let followed =
            inputs.filter(|each| each.column == column).find_map(|each| match &each.transform {
                Transform::Spline(spline) => Some(spline),
                _ => None,
            });
        let Some(spline) = followed else { return Ok(None) };
        let (low, high) = (spline.knots[0], spline.knots[spline.knots.len() - 1]);
        let (x, last) =
            (problem.sample()?.x.col_as_slice(column), problem.extent()?.ranges[column].1);
        let mut rows: Vec<usize> =
            (0..x.len().min(ROWS)).filter(|&i| x[i] * spline.unit >= low).collect();
        rows.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        let dates: Vec<f64> = rows.iter().map(|&i| x[i]).collect();
        let is_sound = last * spline.unit <= high
            && dates.first() < dates.last()
            && (last - dates[0]).is_normal()
            && (last + 4.0 * (last - dates[0])).is_finite();
        Ok(is_sound.then_some(Self { column, rows, dates, last }))
    }

    /// That of the table's clock: a date, or else a number that rises with the blocks.
    ///
    /// Dates of birth, of hiring or of expiry spread more widely than the dates of the rows
    /// themselves, or else end before those begin.
    pub fn of(problem: &Problem) -> Result<Option<Self>> {
        let sample = problem.sample()?;
        let of_kind =
            |kind| (0..sample.columns.len()).filter(move |&k| sample.columns[k].kind == kind);
        let mut columns: Vec<usize> = of_kind(Kind::Time).collect();
        if columns.is_empty() && sample.folds.is_blocked() {
            columns.extend(of_kind(Kind::Number).find(|&k| rises(sample, k)));
        }
        let each = columns.into_iter().filter_map(|k| Self::along(problem, k).transpose());
        let mut timelines = each.collect::<Result<Vec<_>>>()?;
        let fullest = timelines.iter().map(|each| each.rows.len()).max().unwrap_or(0);
        timelines.retain(|each| 2 * each.rows.len() > fullest);
        let start = timelines.iter().map(|each| each.bulk().0).fold(f64::MIN, f64::max);
        let spread = |each: &Self| each.bulk().1 - each.bulk().0;
        let others: Vec<usize> = timelines.iter().map(|each| each.column).collect();
        let current = timelines.into_iter().filter(|each| each.last >= start);
        let clock = current.min_by(|a, b| spread(a).total_cmp(&spread(b)));
        Ok(clock.filter(|clock| !others.iter().any(|&other| clock.is_tied(sample, other))))
    }

    /// Whether another date keeps step with this one, as that of shipping does with that of the
    /// order. Setting back only one of the two would make rows unlike any that were seen.
    fn is_tied(&self, sample: &Sample, other: usize) -> bool {
        let pairs = self.rows.iter().zip(&self.dates);
        let lags = pairs.map(|(&row, date)| sample.x[(row, other)] - date);
        let mut lags: Vec<f64> = lags.filter(|lag| lag.is_finite()).collect();
        lags.sort_by(f64::total_cmp);
        let trim = (TRIM * lags.len() as f64) as usize;
        let spread = || lags[lags.len() - 1 - trim] - lags[trim];
        other != self.column
            && !lags.is_empty()
            && spread() < TIED * (self.bulk().1 - self.bulk().0)
    }

    /// Whether the folds are stretches of time, so that held-out errors hold some departure already.
    pub fn is_held_out(&self, sample: &Sample) -> bool {
        let folds = &sample.folds;
        let fold = |&row: &usize| (0..folds.count()).find(|&fold| folds.tests(fold, row));
        let changes = self.rows.chunk_by(|a, b| fold(a) == fold(b)).count();
        !folds.is_random() && (folds.is_blocked() || changes <= 2 * FOLDS)
    }

    fn bulk(&self) -> (f64, f64) {
        let trim = (TRIM * self.dates.len() as f64) as usize;
        (self.dates[trim], self.dates[self.dates.len() - 1 - trim])
    }

    pub(super) fn first(&self) -> f64 {
        self.dates[0]
    }

    pub fn last(&self) -> f64 {
        self.last
    }

    pub fn span(&self) -> f64 {
        self.last - self.first()
    }

    /// The date of a row that is nearest to `date`. Between its rows, a model is less sure.
    pub(super) fn nearest(&self, date: f64) -> f64 {
        let next = self.dates.partition_point(|&other| other < date);
        let before = self.dates[next.saturating_sub(1)];
        let after = self.dates.get(next).copied().unwrap_or(self.last);
        if date - before < after - date { before } else { after }
    }
}
