//! A stored encoder.
//!
//! Each input turns its column's value `x` into the next features `z`:
//!
//! | transform | features |
//! |---|---|
//! | `identity` | `x` |
//! | `missing` | 1 for NaN, else 0 |
//! | `spline` | `start + sum(a[i] t[i] + b[i] t[i]^2 + c[i] t[i]^3)`; 0 for NaN |
//! | `circle` | the cosine and sine of `2 pi x / period`; 0 for NaN |
//! | `cycle` | by its `shape`, of the local time; 0 for NaN |
//! | `levels` | the row of `table` for the place of `x` in `codes`, or else its last row |
//!
//! In a spline, `t[i]` is the place of `x * unit` between knots `i` and `i + 1`, clipped to
//! `[0, 1]`, and `cubics` lists each `a`, `b` and `c`.
//!
//! The local time is `x` plus the entry of `offsets` for its place among `changes`. A `wave` is its
//! cosine and sine. A `position` or `day_of_year` is `sqrt(12) * (the share of the turn - 1/2)`, and
//! a `weekday` is `(the days from Monday - 3) / 2`.

use serde::{Deserialize, Serialize};

use super::array;
use crate::encode::{self, cycle};
use crate::table::Zone;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Encoder {
    inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    column: usize,
    transform: Transform,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Transform {
    Identity,
    Spline {
        unit: f64,
        #[serde(serialize_with = "array")]
        knots: Vec<f64>,
        start: f64,
        #[serde(serialize_with = "array")]
        cubics: Vec<f64>,
    },
    Missing,
    Circle {
        period: f64,
    },
    Cycle {
        shape: Shape,
        #[serde(serialize_with = "array")]
        changes: Vec<f64>,
        #[serde(serialize_with = "array")]
        offsets: Vec<f64>,
    },
    Levels {
        #[serde(serialize_with = "array")]
        codes: Vec<f64>,
        width: usize,
        #[serde(serialize_with = "array")]
        table: Vec<f64>,
        #[serde(serialize_with = "array")]
        indicated: Vec<usize>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    Wave(f64),
    Position(f64),
    Weekday,
    DayOfYear,
}

impl Shape {
    fn store(shape: cycle::Shape) -> Self {
        match shape {
            cycle::Shape::Wave(period) => Self::Wave(period),
            cycle::Shape::Position(period) => Self::Position(period),
            cycle::Shape::Weekday => Self::Weekday,
            cycle::Shape::DayOfYear => Self::DayOfYear,
        }
    }

    fn restore(self) -> cycle::Shape {
        match self {
            Self::Wave(period) => cycle::Shape::Wave(period),
            Self::Position(period) => cycle::Shape::Position(period),
            Self::Weekday => cycle::Shape::Weekday,
            Self::DayOfYear => cycle::Shape::DayOfYear,
        }
    }
}

impl Encoder {
    pub fn store(encode::Encoder { inputs }: &encode::Encoder) -> Self {
        let input = |encode::Input { column, transform }| Input {
            column,
            transform: Transform::store(transform),
        };
        Self { inputs: inputs.iter().cloned().map(input).collect() }
    }

    pub fn restore(self) -> encode::Encoder {
        let input =
            |Input { column, transform }| encode::Input { column, transform: transform.restore() };
        encode::Encoder { inputs: self.inputs.into_iter().map(input).collect() }
    }
}

impl Transform {
    fn store(transform: encode::Transform) -> Self {
        match transform {
            encode::Transform::Identity => Self::Identity,
            encode::Transform::Spline(encode::Spline { unit, knots, start, cubics }) => {
                Self::Spline { unit, knots, start, cubics }
            }
            encode::Transform::Missing => Self::Missing,
            encode::Transform::Circle { period } => Self::Circle { period },
            encode::Transform::Cycle(encode::Cycle { shape, zone: Zone { changes, offsets } }) => {
                Self::Cycle { shape: Shape::store(shape), changes, offsets }
            }
            encode::Transform::Levels(levels) => {
                let encode::Levels { codes, width, table, indicated, cross_fitted: _ } = levels;
                Self::Levels { codes, width, table, indicated }
            }
        }
    }

    fn restore(self) -> encode::Transform {
        match self {
            Self::Identity => encode::Transform::Identity,
            Self::Spline { unit, knots, start, cubics } => {
                encode::Transform::Spline(encode::Spline { unit, knots, start, cubics })
            }
            Self::Missing => encode::Transform::Missing,
            Self::Circle { period } => encode::Transform::Circle { period },
            Self::Cycle { shape, changes, offsets } => {
                let zone = Zone { changes, offsets };
                encode::Transform::Cycle(encode::Cycle { shape: shape.restore(), zone })
            }
            Self::Levels { codes, width, table, indicated } => {
                let cross_fitted = Vec::new();
                let levels = encode::Levels { codes, width, table, indicated, cross_fitted };
                encode::Transform::Levels(levels)
            }
        }
    }
}
