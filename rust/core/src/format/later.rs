//! What is stored for rows after the last date: the forecast, and its intervals.
//!
//! Where a row's `column` is past `after`, the sum is `drifts` plus the sum of `weights` times the
//! model's sum with that column's splines read at each of `references`. Drifts and weights are linear
//! in the horizon between `horizons`, and flat after the last.

use serde::{Deserialize, Serialize};

use super::array;
use super::calibration::Quantiles;
use crate::model;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forecast {
    column: usize,
    after: f64,
    #[serde(serialize_with = "array")]
    references: Vec<f64>,
    #[serde(serialize_with = "array")]
    horizons: Vec<f64>,
    #[serde(serialize_with = "array")]
    weights: Vec<f64>,
    #[serde(serialize_with = "array")]
    drifts: Vec<f64>,
}

impl Forecast {
    pub fn store(forecast: model::Forecast) -> Self {
        let model::Forecast { column, after, references, horizons, weights, drifts } = forecast;
        Self { column, after, references, horizons, weights, drifts }
    }

    pub fn restore(self) -> model::Forecast {
        let Self { column, after, references, horizons, weights, drifts } = self;
        model::Forecast { column, after, references, horizons, weights, drifts }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Later {
    column: usize,
    after: f64,
    quantiles: Option<Quantiles>,
    #[serde(default, serialize_with = "array")]
    horizons: Vec<f64>,
    #[serde(default)]
    departures: Vec<Quantiles>,
}

impl Later {
    pub fn store(later: &model::Later) -> Self {
        let model::Later { column, after, residuals, horizons, departures } = later;
        Self {
            column: *column,
            after: *after,
            quantiles: residuals.as_ref().map(Quantiles::store),
            horizons: horizons.clone(),
            departures: departures.iter().map(Quantiles::store).collect(),
        }
    }

    pub fn restore(self) -> model::Later {
        let Self { column, after, quantiles, horizons, departures } = self;
        let departures = departures.into_iter().map(Quantiles::restore).collect();
        let residuals = quantiles.map(Quantiles::restore);
        model::Later { column, after, residuals, horizons, departures }
    }
}
