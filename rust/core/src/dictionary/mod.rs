//! Kernels K(x, u), their nets, and the fused operations on blocks of rows.

mod atom;
mod expansion;
pub mod fused;
pub mod kernel;

pub use atom::{Atom, Axis, Family};
pub use expansion::Atoms;
