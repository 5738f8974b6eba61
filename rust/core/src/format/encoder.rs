//! A stored encoder.

use serde::{Deserialize, Serialize};

use super::array;
use crate::encode;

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
            Self::Levels { codes, width, table, indicated } => {
                let cross_fitted = Vec::new();
                let levels = encode::Levels { codes, width, table, indicated, cross_fitted };
                encode::Transform::Levels(levels)
            }
        }
    }
}
