//! A stored encoder.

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
