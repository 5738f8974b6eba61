//! Kernels K(x, u), their nets, and the fused operations on blocks of rows.

mod atom;
mod design;
mod expansion;
pub mod fused;
pub mod kernel;

pub use atom::{Atom, Axis, Family};
pub use design::Design;
pub use expansion::Atoms;
