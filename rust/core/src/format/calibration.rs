//! What is stored to turn a prediction into an interval.

use serde::{Deserialize, Serialize};

use super::array;
use super::encoder::Encoder;
use super::part::Sum;
use crate::{Result, model};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Calibration {
    /// Quantiles of held-out residuals over a model of their size. Version 1 had only this.
    Residuals(Residuals),
}

impl Calibration {
    pub fn store(calibration: &model::Calibration) -> Self {
        Self::Residuals(Residuals::store(calibration))
    }

    pub fn restore(self) -> Result<model::Calibration> {
        match self {
            Self::Residuals(residuals) => residuals.restore(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Residuals {
    spread: Spread,
    quantiles: Quantiles,
    later: Option<Later>,
    coverage: Option<Coverage>,
    ignorance: f64,
}

impl Residuals {
    fn store(calibration: &model::Calibration) -> Self {
        let model::Calibration { spread, quantiles, later, coverage, ignorance } = calibration;
        Self {
            spread: Spread { root: Sum::store(&spread.root), floor: spread.floor },
            quantiles: Quantiles::store(quantiles),
            later: later.as_ref().map(Later::store),
            coverage: coverage.as_ref().map(Coverage::store),
            ignorance: *ignorance,
        }
    }

    fn restore(self) -> Result<model::Calibration> {
        let Self { spread, quantiles, later, coverage, ignorance } = self;
        Ok(model::Calibration {
            spread: model::Spread { root: spread.root.restore()?, floor: spread.floor },
            quantiles: quantiles.restore(),
            later: later.map(Later::restore),
            coverage: coverage.map(Coverage::restore),
            ignorance,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spread {
    root: Sum,
    floor: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Quantiles {
    #[serde(serialize_with = "array")]
    logits: Vec<f64>,
    #[serde(serialize_with = "array")]
    values: Vec<f64>,
}

impl Quantiles {
    fn store(model::Quantiles { logits, values }: &model::Quantiles) -> Self {
        Self { logits: logits.clone(), values: values.clone() }
    }

    fn restore(self) -> model::Quantiles {
        model::Quantiles { logits: self.logits, values: self.values }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Later {
    column: usize,
    after: f64,
    quantiles: Quantiles,
}

impl Later {
    fn store(model::Later { column, after, quantiles }: &model::Later) -> Self {
        Self { column: *column, after: *after, quantiles: Quantiles::store(quantiles) }
    }

    fn restore(self) -> model::Later {
        model::Later { column: self.column, after: self.after, quantiles: self.quantiles.restore() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Coverage {
    encoder: Encoder,
    #[serde(serialize_with = "array")]
    scales: Vec<f64>,
    #[serde(serialize_with = "array")]
    centres: Vec<f32>,
    radius: f64,
}

impl Coverage {
    fn store(model::Coverage { encoder, scales, centres, radius }: &model::Coverage) -> Self {
        Self {
            encoder: Encoder::store(encoder),
            scales: scales.clone(),
            centres: centres.clone(),
            radius: *radius,
        }
    }

    fn restore(self) -> model::Coverage {
        let Self { encoder, scales, centres, radius } = self;
        model::Coverage { encoder: encoder.restore(), scales, centres, radius }
    }
}
