//! The Gaussian process that the kernel solvers share: its trend, likelihood and widths.

pub mod evidence;
mod newton;
pub mod search;
pub mod trend;
mod tuning;
