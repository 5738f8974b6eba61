//! Moments of a tensor basis over the rows.

use serde::{Deserialize, Serialize};

use super::Additive;
use crate::Result;
use crate::table::Block;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Moments {}

impl Additive for Moments {
    fn size(&self) -> usize {
        match *self {}
    }
    fn add(&self, _: &Block, _: Option<&[u8]>, _: &mut [f64]) -> Result<()> {
        match *self {}
    }
}
