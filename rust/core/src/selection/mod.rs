//! Orthogonal forward selection and the size rules, shared by the solvers.

mod difference;
mod forward;
mod path;

pub use difference::Difference;
pub use forward::Forward;
pub use path::{Path, Stop, size_penalty};
