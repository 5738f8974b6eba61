//! The fitted encoder: from a table's columns to features of unit scale, with derivatives.

mod backfit;
pub mod cycle;
mod levels;
mod range;
mod seasons;
mod spline;
mod warp;

use faer::{Mat, MatMut, MatRef};
use serde::{Deserialize, Serialize};

pub use cycle::Cycle;
pub use levels::Levels;
pub use spline::{Spline, Warp, unit_for};

use crate::runtime::Context;
use crate::table::{Column, Kind};
use crate::{Result, ensure};

/// The inputs in one parallel task.
const TASK_INPUTS: usize = 64;
/// The rows that place a spline's knots.
const KNOT_ROWS: usize = 8192;

/// How a column becomes one or more features.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transform {
    /// The value as it is, for literal fits.
    Identity,
    /// A smooth monotone map that is flat far outside the data. NaN becomes zero.
    Spline(Spline),
    /// One for NaN and zero for a number.
    Missing,
    /// The cosine and sine of 2 pi x / period, both zero for NaN.
    Circle { period: f64 },
    /// Where a date is in its day, its week, its year or a stated period.
    Cycle(Cycle),
    /// A row of features for each level of a category.
    Levels(Levels),
}

/// A transform of one column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub column: usize,
    pub transform: Transform,
}

/// Maps rows `x` to features `z`: those of each input in turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Encoder {
    pub inputs: Vec<Input>,
}

/// The rows that an encoder is learned from, in random order.
#[derive(Clone, Copy)]
pub struct Examples<'a> {
    pub columns: &'a [Column],
    pub x: &'a Mat<f64>,
    /// Standardised.
    pub y: &'a [f64],
    /// Of mean one.
    pub weights: &'a [f64],
    /// Each row's part, and a bit for each part whose level means may not read the row.
    pub parts: &'a [u8],
    pub barred: &'a [u16],
    /// Of each column over all rows, sampled or not.
    pub ranges: &'a [(f64, f64)],
}

/// The feature of a numeric column, the indicators of its wild values, and its cycles.
fn splines(column: usize, examples: Examples, warp: Warp) -> Vec<Transform> {
    let x = examples.x.col_as_slice(column);
    let mut sorted: Vec<f64> = x.iter().copied().filter(|v| !v.is_nan()).take(KNOT_ROWS).collect();
    if sorted.is_empty() {
        return Vec::new();
    }
    sorted.sort_unstable_by(f64::total_cmp);
    let range = range::followed(x, &sorted, examples.ranges[column], examples, warp);
    let Some(spline) = Spline::learn(&sorted, x.len(), range, warp) else { return Vec::new() };
    let indicators = spline.indicators(x);
    let cycles = Cycle::learn(column, examples, &sorted, range);
    let splines = [spline].into_iter().chain(indicators).map(Transform::Spline);
    splines.chain(cycles.into_iter().map(Transform::Cycle)).collect()
}

fn angle(x: f64, period: f64) -> f64 {
    x.rem_euclid(period) / period * std::f64::consts::TAU
}

/// Writes the features of `inputs` over the zeros of `z`.
fn write(inputs: &[Input], x: MatRef<f64>, folds: Option<&[u8]>, mut z: MatMut<f64>) {
    for Input { column, transform } in inputs {
        let values = x.col(*column).try_as_col_major().expect("x is stored by columns").as_slice();
        let (mut own, rest) = z.split_at_col_mut(transform.width());
        z = rest;
        let first = own.as_mut().col_mut(0).try_as_col_major_mut().expect("so is z").as_slice_mut();
        match transform {
            Transform::Identity => first.copy_from_slice(values),
            Transform::Spline(spline) => spline.apply(values, first),
            Transform::Missing => {
                first.iter_mut().zip(values).for_each(|(z, x)| *z = f64::from(x.is_nan()));
            }
            Transform::Circle { period } => {
                for (i, &x) in values.iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                    (own[(i, 1)], own[(i, 0)]) = angle(x, *period).sin_cos();
                }
            }
            Transform::Cycle(cycle) => cycle.apply(values, own),
            Transform::Levels(levels) => levels.apply(values, folds, own),
        }
    }
}

impl Transform {
    pub fn width(&self) -> usize {
        match self {
            Self::Identity | Self::Spline(_) | Self::Missing => 1,
            Self::Circle { .. } => 2,
            Self::Cycle(cycle) => cycle.width(),
            Self::Levels(levels) => levels.width,
        }
    }
}

impl Encoder {
    /// Passes `columns` columns through unchanged.
    pub fn identity(columns: usize) -> Self {
        let input = |column| Input { column, transform: Transform::Identity };
        Self { inputs: (0..columns).map(input).collect() }
    }

    /// Learns features for every column that varies.
    pub fn learn(context: &Context, examples: Examples, warp: Warp) -> Result<Self> {
        let is_large = |k: usize| {
            examples.columns[k].kind == Kind::Category
                && levels::is_large(examples.x.col_as_slice(k))
        };
        let residuals = (0..examples.columns.len())
            .any(is_large)
            .then(|| backfit::residuals(examples, is_large));
        let examples = Examples { y: residuals.as_deref().unwrap_or(examples.y), ..examples };
        let inputs = context.map(0..examples.columns.len(), |column| {
            let x = examples.x.col_as_slice(column);
            let values = match examples.columns[column].kind {
                Kind::Number | Kind::Time => splines(column, examples, warp),
                Kind::Periodic(period) => vec![Transform::Circle { period }],
                Kind::Category => {
                    Vec::from_iter(Levels::learn(column, examples, warp).map(Transform::Levels))
                }
            };
            let gaps = examples.columns[column].kind != Kind::Category
                && x.iter().any(|v| v.is_nan())
                && x.iter().any(|v| !v.is_nan());
            let transforms = values.into_iter().chain(gaps.then_some(Transform::Missing));
            Ok(transforms.map(move |transform| Input { column, transform }))
        })?;
        Ok(Self { inputs: inputs.into_iter().flatten().collect() })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.inputs.iter().map(|input| input.transform.width()).sum()
    }

    /// The inputs of greatest strength, up to `room` features in all, in their order.
    pub fn strongest(&self, strengths: &[f64], mut room: usize) -> Self {
        let mut order: Vec<usize> = (0..self.inputs.len()).collect();
        order.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
        order.retain(|&j| {
            let left = room.checked_sub(self.inputs[j].transform.width());
            left.map(|left| room = left).is_some()
        });
        order.sort_unstable();
        Self { inputs: order.into_iter().map(|j| self.inputs[j].clone()).collect() }
    }

    /// The column behind each feature.
    pub fn columns(&self) -> Vec<usize> {
        let each = |input: &Input| std::iter::repeat_n(input.column, input.transform.width());
        self.inputs.iter().flat_map(each).collect()
    }

    /// The features of `x`. Training rows give their `folds`, so that no row's code for a category
    /// has seen its own target.
    pub fn encode(&self, x: MatRef<f64>, folds: Option<&[u8]>) -> Mat<f64> {
        let mut z = Mat::zeros(x.nrows(), self.width());
        write(&self.inputs, x, folds, z.as_mut());
        z
    }

    /// As [`Self::encode`], a few inputs to a task.
    pub fn encode_in_parallel(
        &self,
        context: &Context,
        x: MatRef<f64>,
        folds: Option<&[u8]>,
    ) -> Result<Mat<f64>> {
        let mut z = Mat::zeros(x.nrows(), self.width());
        let (mut rest, mut tasks) = (z.as_mut(), Vec::new());
        for inputs in self.inputs.chunks(TASK_INPUTS) {
            let (own, after) =
                rest.split_at_col_mut(inputs.iter().map(|input| input.transform.width()).sum());
            tasks.push((inputs, own));
            rest = after;
        }
        context.map(tasks, |(inputs, z)| {
            write(inputs, x, folds, z);
            Ok(())
        })?;
        Ok(z)
    }

    /// Moves the features of a clock in `z` to `date`, but for its cycles. Returns those that it set.
    pub fn set_back(&self, z: &mut Mat<f64>, column: usize, date: f64) -> Vec<usize> {
        let (mut at, mut set) = (0, Vec::new());
        for input in &self.inputs {
            if let (true, Transform::Spline(spline)) = (input.column == column, &input.transform) {
                let mut feature = [0.0];
                spline.apply(&[date], &mut feature);
                z.col_as_slice_mut(at).fill(feature[0]);
                set.push(at);
            }
            at += input.transform.width();
        }
        set
    }

    /// The chain rule: adds to `by_column` the gradient in `x`, given the gradient in the features.
    pub fn pull_back(&self, x: &Mat<f64>, by_feature: &Mat<f64>, by_column: &mut Mat<f64>) {
        let mut at = 0;
        for Input { column, transform } in &self.inputs {
            for (i, &x) in x.col_as_slice(*column).iter().enumerate().filter(|(_, x)| !x.is_nan()) {
                by_column[(i, *column)] += match transform {
                    Transform::Identity => by_feature[(i, at)],
                    Transform::Spline(spline) => by_feature[(i, at)] * spline.slope(x),
                    Transform::Circle { period } => {
                        let (sin, cos) = angle(x, *period).sin_cos();
                        let turn = by_feature[(i, at + 1)] * cos - by_feature[(i, at)] * sin;
                        turn * std::f64::consts::TAU / period
                    }
                    Transform::Cycle(cycle) => cycle.pull_back(x, |k| by_feature[(i, at + k)]),
                    Transform::Missing | Transform::Levels(_) => 0.0,
                };
            }
            at += transform.width();
        }
    }

    /// Drops what only training needs.
    pub fn forget_folds(&mut self) {
        for input in &mut self.inputs {
            if let Transform::Levels(levels) = &mut input.transform {
                levels.cross_fitted = Vec::new();
            }
        }
    }

    /// Checks an encoder that was read from outside.
    pub fn validate(&self, columns: usize) -> Result<()> {
        for Input { column, transform } in &self.inputs {
            let sound = match transform {
                Transform::Identity | Transform::Missing => true,
                Transform::Spline(spline) => spline.is_sound(),
                Transform::Circle { period } => *period > 0.0,
                Transform::Cycle(cycle) => cycle.is_sound(),
                Transform::Levels(levels) => levels.is_sound(),
            };
            ensure!(sound && *column < columns, "the encoding of column {column} is malformed");
        }
        Ok(())
    }
}
