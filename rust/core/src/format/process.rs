//! A stored Gaussian process.

use serde::{Deserialize, Serialize};

use super::array;
use super::encoder::Encoder;
use super::kernel::Dictionary;
use crate::{Result, model};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Process {
    encoder: Encoder,
    rows: Dictionary,
    #[serde(serialize_with = "array")]
    noises: Vec<f64>,
    trend: f64,
    amplitude: f64,
}

impl Process {
    pub fn store(process: &model::Process) -> Self {
        let model::Process { encoder, rows, noises, trend, amplitude, .. } = process;
        Self {
            encoder: Encoder::store(encoder),
            rows: Dictionary::store(rows),
            noises: noises.clone(),
            trend: *trend,
            amplitude: *amplitude,
        }
    }

    pub fn restore(self) -> Result<model::Process> {
        let Self { encoder, rows, noises, trend, amplitude } = self;
        Ok(model::Process::new(encoder.restore(), rows.restore()?, noises, trend, amplitude))
    }
}
