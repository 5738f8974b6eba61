//! Fits that yield several models at once, whose atoms are the same.

mod classes;

pub use classes::fit_classes;
