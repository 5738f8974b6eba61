//! Near copies of a row: the same `y`, and the same x but for jitter or a row number.
//!
//! A model that is trained on one predicts the other, so they must share a fold.

use faer::Mat;

use crate::table::{Column, Kind};

/// The pairs of rows that measure a column, or the likeness of tied rows.
const PAIRS: usize = 512;
/// Fewer near copies than this share of the rows flatter an error by too little to matter.
const LEAST_SHARE: f64 = 0.04;
/// A larger share of the rows with one `y` is a pile, such as the zeros of a claim.
const LARGEST_FAMILY: f64 = 0.1;
/// `y` is not rounded if its median gap is this many times its least.
const SPARSE: f64 = 8.0;
/// Rows with one rare `y` are copies if they are this much more alike than chance: in the numeric
/// columns, or in all. A single category that sets `y` reaches neither.
const LIKENESS: (f64, f64) = (0.4, 0.6);
/// Values are alike within the first share of their column's usual gap, and near within the second.
const ALIKE: f64 = 0.5;
const NEAR: f64 = 0.1;
/// A column with no more ties than this may be jittered, or a row number. Others must be equal.
const FINE: f64 = 0.003;
/// A pair is too near for chance if this many rows of the table would be expected as near.
const SURPRISE: f64 = 0.01;
/// Each row is compared with this many before it in sorted order.
const WINDOW: usize = 3;
/// Near rows are neighbours, and not copies, if more than this share of them differ in `y`.
const MOST_UNEQUAL: f64 = 0.1;

/// How far apart two random rows are in one column.
struct Ruler<'a> {
    values: &'a [f64],
    numeric: bool,
    /// The median gap that is not zero.
    usual: f64,
    /// The chance of no gap.
    tie: f64,
}

impl<'a> Ruler<'a> {
    /// `None` if the column is all but constant.
    fn new(values: &'a [f64], column: &Column) -> Option<Self> {
        let mut ruler =
            Self { values, numeric: column.kind != Kind::Category, usual: 1.0, tie: 0.0 };
        let pairs = PAIRS.min(values.len() - 1);
        let gaps = (0..pairs).map(|i| ruler.gap(i, i + 1));
        let mut gaps: Vec<f64> = gaps.filter(|&gap| gap > 0.0).collect();
        let count = gaps.len();
        let median = *gaps.select_nth_unstable_by(count.checked_sub(1)? / 2, f64::total_cmp).1;
        ruler.usual = if median.is_finite() { median } else { f64::MIN_POSITIVE };
        ruler.tie = (1.0 - count as f64 / pairs as f64).max(1.0 / values.len() as f64);
        Some(ruler)
    }

    fn is_fine(&self) -> bool {
        self.tie <= FINE.max(2.0 / self.values.len() as f64)
    }

    /// In usual gaps. Infinite between levels, and between a number and NaN.
    fn gap(&self, a: usize, b: usize) -> f64 {
        let (a, b) = (self.values[a], self.values[b]);
        if a == b || (a.is_nan() && b.is_nan()) {
            0.0
        } else if self.numeric && !(a - b).is_nan() {
            (a - b).abs() / self.usual
        } else {
            f64::INFINITY
        }
    }

    /// One if the pairs are all alike, and zero if they are no more so than random pairs.
    fn likeness(&self, pairs: &[(usize, usize)]) -> f64 {
        let random = PAIRS.min(self.values.len() - 1);
        let unlike = |a: usize, b: usize| self.gap(a, b) > ALIKE;
        let theirs = (0..random).filter(|&i| unlike(i, i + 1)).count() as f64 / random as f64;
        let ours = pairs.iter().filter(|&&(a, b)| unlike(a, b)).count() as f64 / pairs.len() as f64;
        (1.0 - ours / theirs).max(-1.0)
    }
}

/// Where `y` is too fine for chance ties, the rows that share one, if they are alike in x.
fn tied_pairs(rulers: &[Ruler], runs: &[&[(f64, usize)]], rows: usize) -> Vec<(usize, usize)> {
    let mut gaps: Vec<f64> = runs.windows(2).map(|pair| pair[1][0].0 - pair[0][0].0).collect();
    let middle = gaps.len() / 2;
    let (below, median, _) = gaps.select_nth_unstable_by(middle, f64::total_cmp);
    if !below.iter().any(|gap| SPARSE * gap < *median) {
        return Vec::new();
    }
    let rare = runs.iter().filter(|run| run.len() as f64 <= LARGEST_FAMILY * rows as f64);
    let pairs: Vec<_> =
        rare.flat_map(|run| run.windows(2).map(|two| (two[0].1, two[1].1))).collect();
    let some: Vec<_> = pairs.iter().copied().step_by(pairs.len() / PAIRS + 1).collect();
    let likeness = |only_numeric: bool| {
        let chosen = || rulers.iter().filter(|ruler| ruler.numeric || !only_numeric);
        chosen().map(|ruler| ruler.likeness(&some)).sum::<f64>() / chosen().count() as f64
    };
    let copies = !some.is_empty() && (likeness(true) > LIKENESS.0 || likeness(false) > LIKENESS.1);
    if copies { pairs } else { Vec::new() }
}

/// Whether two rows are nearer than chance allows, in all columns but a row number.
fn is_near(rulers: &[Ruler], a: usize, b: usize) -> bool {
    let (mut spare, mut expected) = (true, rulers[0].values.len() as f64);
    for ruler in rulers {
        let gap = ruler.gap(a, b);
        let fine = ruler.is_fine();
        if gap == 0.0 || (fine && gap <= NEAR) {
            expected *= (gap + ruler.tie).min(1.0);
        } else if fine && spare {
            spare = false;
        } else {
            return false;
        }
    }
    expected < SURPRISE
}

/// For any `y`, the rows that share one and are too near for chance. Rows with the next `y` are
/// the control: if they are as near, that is how the table is.
fn near_pairs(rulers: &[Ruler], runs: &[&[(f64, usize)]], y: &[f64]) -> Vec<(usize, usize)> {
    let (mut pairs, mut unequal) = (Vec::new(), 0);
    // One of the two finest columns may be a row number.
    for ruler in &rulers[..2] {
        for two in runs.chunks(2) {
            let rows = two.iter().flat_map(|run| run.iter());
            let mut rows: Vec<(f64, usize)> = rows.map(|&(_, i)| (ruler.values[i], i)).collect();
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (at, &(_, row)) in rows.iter().enumerate() {
                let mut before = rows[..at].iter().rev().take(WINDOW).map(|other| other.1);
                match before.find(|&other| is_near(rulers, row, other)) {
                    Some(other) if y[other] == y[row] => pairs.push((other, row)),
                    Some(_) => unequal += 1,
                    None => {}
                }
            }
        }
    }
    if unequal as f64 <= MOST_UNEQUAL * pairs.len() as f64 { pairs } else { Vec::new() }
}

/// For each row, the first of its family; `None` if hardly any row has a near copy. The rows are
/// distinct and in random order.
pub fn families(x: &Mat<f64>, y: &[f64], columns: &[Column]) -> Option<Vec<usize>> {
    let (rows, least) = (y.len(), LEAST_SHARE * y.len() as f64);
    let mut sorted: Vec<(f64, usize)> = y.iter().copied().zip(0..).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let runs: Vec<&[(f64, usize)]> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    if runs.len() < 2 || ((rows - runs.len()) as f64) < least {
        return None;
    }
    let ruler = |(k, column)| Ruler::new(x.col_as_slice(k), column);
    let mut rulers: Vec<Ruler> = columns.iter().enumerate().filter_map(ruler).collect();
    rulers.sort_by(|a, b| a.tie.total_cmp(&b.tie));
    let mut pairs = tied_pairs(&rulers, &runs, rows);
    if pairs.is_empty() && rulers.len() > 2 && rulers[0].is_fine() {
        pairs = near_pairs(&rulers, &runs, y);
    }

    let mut first: Vec<usize> = (0..rows).collect();
    for (mut a, mut b) in pairs {
        for end in [&mut a, &mut b] {
            while first[*end] != *end {
                first[*end] = first[first[*end]];
                *end = first[*end];
            }
        }
        first[a.max(b)] = a.min(b);
    }
    (0..rows).for_each(|i| first[i] = first[first[i]]);
    ((0..rows).filter(|&i| first[i] != i).count() as f64 >= least).then_some(first)
}
