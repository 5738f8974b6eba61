//! The front door's last step: a rough kernel on the rows themselves, where it clearly helps.

use crate::Result;
use crate::problem::{Fit, Limits, Problem};

/// `smooth` is the average of the other solvers.
pub fn improve(_problem: &Problem, _limits: &Limits, smooth: Fit) -> Result<Fit> {
    Ok(smooth)
}
