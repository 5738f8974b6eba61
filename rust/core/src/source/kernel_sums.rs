//! Sums of fixed kernels over the rows.

use serde::{Deserialize, Serialize};

use super::Additive;
use crate::Result;
use crate::table::Block;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KernelSums {}

impl Additive for KernelSums {
    fn size(&self) -> usize {
        match *self {}
    }
    fn add(&self, _: &Block, _: Option<&[u8]>, _: &mut [f64]) -> Result<()> {
        match *self {}
    }
}
