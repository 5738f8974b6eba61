//! Borrowed rows in the caller's layout, and checked blocks of them in ours.

use std::ops::Range;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::runtime::simd::Real;
use crate::{Error, Result, ensure, vectorize};

/// What a column's numbers mean. NaN is a missing value in each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Number,
    /// A number that orders the rows in time.
    Time,
    /// A code: only equality matters.
    Category,
    /// A number on a circle of this length.
    Periodic(f64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    #[serde(default)]
    pub clock: Clock,
}

/// What a column's cycles need.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clock {
    /// Of the cycles that the user states. They add to the column's trend.
    pub periods: Vec<f64>,
    pub zone: Zone,
}

/// What a local clock adds to seconds in UTC.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Zone {
    /// The moments at which that changes, rising.
    pub changes: Vec<f64>,
    /// Before the first change, and from each.
    pub offsets: Vec<f64>,
}

impl Default for Zone {
    fn default() -> Self {
        Self { changes: Vec::new(), offsets: vec![0.0] }
    }
}

impl Zone {
    #[inline(always)]
    fn place(&self, seconds: f64) -> usize {
        self.changes.partition_point(|&change| change <= seconds)
    }

    #[inline(always)]
    pub fn local(&self, seconds: f64) -> f64 {
        seconds + self.offsets[self.place(seconds)]
    }

    /// The same zone with only the changes in a range.
    pub fn between(&self, from: f64, to: f64) -> Self {
        let (first, end) = (self.place(from), self.place(to));
        Self {
            changes: self.changes[first..end].to_vec(),
            offsets: self.offsets[first..=end].to_vec(),
        }
    }

    pub fn is_sound(&self) -> bool {
        self.offsets.len() == self.changes.len() + 1 && self.changes.is_sorted()
    }
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind, clock: Clock::default() }
    }
}

/// A matrix of either precision with any strides, read in place.
#[derive(Clone, Copy, Debug)]
pub enum Matrix<'a> {
    Single(MatRef<'a, f32>),
    Double(MatRef<'a, f64>),
}

#[inline(always)]
fn widen<T: Real>(from: MatRef<T>) -> Mat<f64> {
    let mut to = Mat::zeros(from.nrows(), from.ncols());
    for k in 0..from.ncols() {
        let target = to.col_as_slice_mut(k).iter_mut();
        match from.col(k).try_as_col_major() {
            Some(run) => target.zip(run.as_slice()).for_each(|(to, &from)| *to = from.into()),
            None => target.zip(from.col(k).iter()).for_each(|(to, &from)| *to = from.into()),
        }
    }
    to
}

impl Matrix<'_> {
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Single(values) => values.shape(),
            Self::Double(values) => values.shape(),
        }
    }

    /// A copy of some rows, by columns, in double precision.
    pub fn copy(&self, rows: Range<usize>) -> Mat<f64> {
        match self {
            Self::Single(values) => vectorize!(_ => widen(values.get(rows, ..))),
            Self::Double(values) => vectorize!(_ => widen(values.get(rows, ..))),
        }
    }

    /// As [`Self::copy`], refusing infinity, and NaN too unless `missing` allows it.
    pub fn read(&self, rows: Range<usize>, columns: &[Column], missing: bool) -> Result<Mat<f64>> {
        let width = self.shape().1;
        ensure!(
            width == columns.len(),
            "X has {width} columns, but {} are expected",
            columns.len()
        );
        let x = self.copy(rows.clone());
        for (k, Column { name, .. }) in columns.iter().enumerate() {
            let bad = |v: f64| v.is_infinite() | (v.is_nan() & !missing);
            if let Some((i, value)) = first(x.col_as_slice(k), bad) {
                let (what, row) = (spell(value), rows.start + i);
                let why =
                    if value.is_nan() { "; a literal fit takes no missing values" } else { "" };
                let message =
                    format!("X contains {what} in column '{name}', first at row {row}{why}");
                return Err(Error::Invalid(message));
            }
        }
        Ok(x)
    }
}

fn spell(value: f64) -> String {
    if value.is_infinite() { "infinity".into() } else { value.to_string() }
}

/// The first bad value and its place. The common case of none is a branch-free sweep.
fn first(values: &[f64], bad: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
    let any = vectorize!(_ => values.iter().fold(false, |any, &value| any | bad(value)));
    any.then(|| values.iter().copied().enumerate().find(|&(_, value)| bad(value)))?
}

/// Training rows. `y`, `weights` and `keys` have one column each.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub x: Matrix<'a>,
    pub y: Matrix<'a>,
    pub weights: Option<Matrix<'a>>,
    /// Each row's group, position or fold, when the folds are not random.
    pub keys: Option<Matrix<'a>>,
}

/// What a pass needs to know to check the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Column>,
    /// The name of `y`.
    pub target: String,
    /// Whether X may hold NaN.
    pub missing: bool,
}

/// Checked training rows, all of positive weight.
#[derive(Clone, Debug)]
pub struct Block {
    pub x: Mat<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
    /// Zeros when the batch has none.
    pub keys: Vec<f64>,
}

impl Batch<'_> {
    /// The number of rows, which all the arrays must share.
    pub fn rows(&self) -> Result<usize> {
        let rows = self.x.shape().0;
        let others = [("y", Some(self.y)), ("sample_weight", self.weights), ("groups", self.keys)];
        for (name, values) in others {
            let (found, width) = values.map_or((rows, 1), |values| values.shape());
            ensure!(found == rows, "X has {rows} rows, but {name} has {found}");
            ensure!(width == 1, "{name} must have one column, not {width}");
        }
        Ok(rows)
    }

    /// Copies and checks some rows, leaving out those of weight zero.
    pub fn read(&self, rows: Range<usize>, schema: &Schema) -> Result<Block> {
        let vector = |values: Option<Matrix>, absent: f64| match values {
            Some(values) => values.copy(rows.clone()).col_as_slice(0).to_vec(),
            None => vec![absent; rows.len()],
        };
        let block = Block {
            x: self.x.read(rows.clone(), &schema.columns, schema.missing)?,
            y: vector(Some(self.y), 0.0),
            weights: vector(self.weights, 1.0),
            keys: vector(self.keys, 0.0),
        };
        if let Some((i, value)) = first(&block.y, |y| !y.is_finite()) {
            let (what, name, row) = (spell(value), &schema.target, rows.start + i);
            let message = format!("y contains {what} in column '{name}', first at row {row}");
            return Err(Error::Invalid(message));
        }
        if let Some((i, value)) = first(&block.weights, |w| !w.is_finite() | (w < 0.0)) {
            let (what, row) = (spell(value), rows.start + i);
            let message =
                format!("sample_weight must be finite and not negative; row {row} has {what}");
            return Err(Error::Invalid(message));
        }
        if first(&block.weights, |w| w == 0.0).is_none() {
            return Ok(block);
        }
        let kept: Vec<usize> = (0..rows.len()).filter(|&i| block.weights[i] > 0.0).collect();
        Ok(block.select(&kept))
    }
}

/// The values at `rows`.
pub fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&i| values[i]).collect()
}

/// The rows of `matrix` at `rows`.
pub fn pick_rows(matrix: MatRef<f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), matrix.ncols(), |i, k| matrix[(rows[i], k)])
}

impl Block {
    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: pick_rows(self.x.as_ref(), rows),
            y: pick(&self.y, rows),
            weights: pick(&self.weights, rows),
            keys: pick(&self.keys, rows),
        }
    }
}
