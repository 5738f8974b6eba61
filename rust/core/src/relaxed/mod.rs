//! The relaxed solver.

use crate::Result;
use crate::problem::{Fit, Problem};

#[derive(Clone, Debug, serde::Deserialize)]
pub enum Settings {}

pub fn fit(_: &Problem, settings: &Settings) -> Result<Fit> {
    match *settings {}
}
