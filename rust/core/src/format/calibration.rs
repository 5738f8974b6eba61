//! What is stored to turn a prediction into an interval.

use serde::{Deserialize, Serialize};

use super::array;
use super::later::Later;
use super::part::Sum;
use super::process::Process;
use super::support::Support;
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
    noise: NoiseScale,
    quantiles: Quantiles,
    later: Option<Later>,
    support: Option<Support>,
    unseen: Vec<Unseen>,
    #[serde(default)]
    estimation: Option<Estimation>,
}

impl Residuals {
    fn store(calibration: &model::Calibration) -> Self {
        let model::Calibration { noise, quantiles, later, uncertainty } = calibration;
        let model::Uncertainty { estimation, support, unseen } = uncertainty;
        let store =
            |&model::Unseen { column, missing, variance }| Unseen { column, missing, variance };
        Self {
            noise: NoiseScale::store(noise),
            quantiles: Quantiles::store(quantiles),
            later: later.as_ref().map(Later::store),
            support: support.as_ref().map(Support::store),
            unseen: unseen.iter().map(store).collect(),
            estimation: estimation.as_ref().map(Estimation::store),
        }
    }

    fn restore(self) -> Result<model::Calibration> {
        let Self { noise, quantiles, later, support, unseen, estimation } = self;
        let restore =
            |Unseen { column, missing, variance }| model::Unseen { column, missing, variance };
        Ok(model::Calibration {
            noise: noise.restore()?,
            quantiles: quantiles.restore(),
            later: later.map(Later::restore),
            uncertainty: model::Uncertainty {
                estimation: estimation.map(Estimation::restore).transpose()?,
                support: support.map(Support::restore).transpose()?,
                unseen: unseen.into_iter().map(restore).collect(),
            },
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Estimation {
    share: f64,
    process: Option<Process>,
}

impl Estimation {
    fn store(model::Estimation { share, process }: &model::Estimation) -> Self {
        Self { share: *share, process: process.as_ref().map(Process::store) }
    }

    fn restore(self) -> Result<model::Estimation> {
        let Self { share, process } = self;
        Ok(model::Estimation { share, process: process.map(Process::restore).transpose()? })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Unseen {
    column: usize,
    missing: bool,
    variance: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NoiseScale {
    root: Sum,
    floor: f64,
    #[serde(default)]
    zeros: Option<Zeros>,
}

impl NoiseScale {
    fn store(model::NoiseScale { root, floor, zeros }: &model::NoiseScale) -> Self {
        let zeros = zeros.map(|model::Zeros { intercept, slope }| Zeros { intercept, slope });
        Self { root: Sum::store(root), floor: *floor, zeros }
    }

    fn restore(self) -> Result<model::NoiseScale> {
        let Self { root, floor, zeros } = self;
        let zeros = zeros.map(|Zeros { intercept, slope }| model::Zeros { intercept, slope });
        Ok(model::NoiseScale { root: root.restore()?, floor, zeros })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Zeros {
    intercept: f64,
    slope: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quantiles {
    #[serde(serialize_with = "array")]
    logits: Vec<f64>,
    #[serde(serialize_with = "array")]
    values: Vec<f64>,
}

impl Quantiles {
    pub fn store(model::Quantiles { logits, values }: &model::Quantiles) -> Self {
        Self { logits: logits.clone(), values: values.clone() }
    }

    pub fn restore(self) -> model::Quantiles {
        model::Quantiles { logits: self.logits, values: self.values }
    }
}
