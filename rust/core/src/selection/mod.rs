//! Orthogonal forward selection and the size rules, shared by the solvers.

mod forward;
mod path;

pub use forward::Forward;
pub use path::{Path, Stop, size_penalty};
