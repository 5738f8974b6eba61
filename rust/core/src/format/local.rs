//! Stored local sums.
//!
//! Points have `rank` coordinates, and `map` is features by `rank`. A row's point is `u = z * map`.
//! A cell takes the next `lengths` entries of `members` and `coefficients`, and its value is
//! `sum(coefficients * exp(-|u - centres[members]|))`. The cells of the `blended` nearest `anchors`
//! are averaged, each in proportion to how far its anchor's squared distance falls short of the next
//! nearest anchor's.

use serde::{Deserialize, Serialize};

use super::array;
use crate::Result;
use crate::dictionary::kernel::{self, Cells, Layout};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalSums {
    rank: usize,
    blended: usize,
    #[serde(serialize_with = "array")]
    map: Vec<f64>,
    #[serde(serialize_with = "array")]
    anchors: Vec<f32>,
    #[serde(serialize_with = "array")]
    centres: Vec<f32>,
    #[serde(serialize_with = "array")]
    lengths: Vec<u32>,
    #[serde(serialize_with = "array")]
    members: Vec<u32>,
    #[serde(serialize_with = "array")]
    coefficients: Vec<f64>,
}

impl LocalSums {
    pub fn store(kernel::LocalSums { map, cells, coefficients }: &kernel::LocalSums) -> Self {
        let Layout { rank, blended, anchors, centres, lengths, members } = cells.layout().clone();
        let (map, coefficients) = (map.clone(), coefficients.clone());
        Self { rank, blended, map, anchors, centres, lengths, members, coefficients }
    }

    pub fn restore(self) -> Result<kernel::LocalSums> {
        let Self { rank, blended, map, anchors, centres, lengths, members, coefficients } = self;
        let cells = Cells::new(Layout { rank, blended, anchors, centres, lengths, members })?;
        Ok(kernel::LocalSums { map, cells, coefficients })
    }
}
