//! What a model says of its columns.

mod importance;

pub use importance::importances;
