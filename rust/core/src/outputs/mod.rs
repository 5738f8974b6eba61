//! Fits that yield several models at once, whose atoms are the same.

mod classes;
mod components;
mod together;

pub use classes::fit_classes;
pub use together::fit_together;
