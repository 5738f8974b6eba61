//! What is stored of where the training rows were.

use serde::{Deserialize, Serialize};

use super::array;
use super::encoder::Encoder;
use crate::{Result, model};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Support {
    encoder: Encoder,
    #[serde(serialize_with = "array")]
    scales: Vec<f64>,
    #[serde(serialize_with = "array")]
    centres: Vec<f32>,
    radius: f64,
    gaps: Option<Occupancy>,
    /// Each is a feature and two of its values.
    #[serde(default)]
    holes: Vec<(usize, f64, f64)>,
    #[serde(serialize_with = "array")]
    distances: Vec<f64>,
    #[serde(serialize_with = "array")]
    deviations: Vec<f64>,
}

impl Support {
    pub fn store(support: &model::Support) -> Self {
        let model::Support { encoder, scales, centres, radius, gaps, holes, variogram } = support;
        let model::Variogram { distances, deviations } = variogram.clone();
        Self {
            encoder: Encoder::store(encoder),
            scales: scales.clone(),
            centres: centres.clone(),
            radius: *radius,
            gaps: gaps.as_ref().map(Occupancy::store),
            holes: holes
                .iter()
                .map(|&model::Hole { feature, low, high }| (feature, low, high))
                .collect(),
            distances,
            deviations,
        }
    }

    pub fn restore(self) -> Result<model::Support> {
        let Self { encoder, scales, centres, radius, gaps, holes, distances, deviations } = self;
        Ok(model::Support {
            encoder: encoder.restore(),
            scales,
            centres,
            radius,
            gaps: gaps.map(Occupancy::restore).transpose()?,
            holes: holes
                .into_iter()
                .map(|(feature, low, high)| model::Hole { feature, low, high })
                .collect(),
            variogram: model::Variogram { distances, deviations },
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Occupancy {
    features: (usize, usize),
    origin: (f64, f64),
    side: f64,
    shape: (usize, usize),
    /// A bit for each cell, the lowest first: whether it holds a row.
    #[serde(serialize_with = "array")]
    full: Vec<u16>,
}

impl Occupancy {
    fn store(occupancy: &model::Occupancy) -> Self {
        let model::Cells { features, origin, side, shape } = occupancy.cells;
        let word = |bits: &[bool]| bits.iter().rfold(0, |word, &bit| word << 1 | u16::from(bit));
        let full = Vec::from_iter(occupancy.full()).chunks(16).map(word).collect();
        Self { features: features.into(), origin: origin.into(), side, shape: shape.into(), full }
    }

    fn restore(self) -> Result<model::Occupancy> {
        let Self { features, origin, side, shape, full } = self;
        let cells = model::Cells {
            features: features.into(),
            origin: origin.into(),
            side,
            shape: shape.into(),
        };
        let bits = |word: u16| (0..16).map(move |bit| word >> bit & 1 == 1);
        model::Occupancy::new(cells, full.into_iter().flat_map(bits))
    }
}
