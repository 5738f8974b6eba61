//! Tables with a clock: what a model does after the last date.

use crate::Result;
use crate::fit::Solver;
use crate::problem::{Fit, Problem};

pub fn fit(problem: &Problem, solver: &Solver) -> Result<Fit> {
    solver.fit(problem)
}
