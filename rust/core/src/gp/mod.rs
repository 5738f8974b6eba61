//! The Gaussian process that the kernel solvers share: its trend, likelihood and widths.

mod climb;
pub mod evidence;
pub mod search;
pub mod trend;
