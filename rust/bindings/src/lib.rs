//! The extension module: arrays, errors and the GIL. The numerics are in `sievefit_core`.

mod arrays;
mod call;
mod explain;
mod joint;
mod kernels;
mod model;
mod series;
mod source;
mod stored;

use pyo3::prelude::*;
use sievefit_core::fit::Solver;
use sievefit_core::problem::{Problem, Task};
use sievefit_core::runtime::simd;
use sievefit_core::{Result, greedy, outputs};

use crate::call::{Threads, parse, run};
use crate::explain::Outcome;
use crate::model::PyModel;
use crate::source::Rows;

/// Each output's model and report.
type Outcomes<'py> = Vec<(PyModel, Bound<'py, PyAny>)>;

fn into_python(py: Python<'_>, outcomes: Vec<Outcome>) -> PyResult<Outcomes<'_>> {
    outcomes.into_iter().map(|outcome| outcome.into_python(py)).collect()
}

/// Fits one output, and returns its model and report.
#[pyfunction]
fn fit<'py>(
    rows: Rows<'py>,
    task: &Bound<'py, PyAny>,
    solver: &Bound<'py, PyAny>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(PyModel, Bound<'py, PyAny>)> {
    let py = task.py();
    let (task, solver): (Task, Solver) = (parse(task)?, kernels::equip(parse(solver)?, solver));
    let source = rows.source()?;
    let fit = run(py, Threads::Jobs(n_jobs), progress, |context| {
        Outcome::fit(context, &task, &*source, &solver, None)
    });
    fit?.into_python(py)
}

/// Fits a classifier, and returns the model and report of each logit.
#[pyfunction]
fn fit_classes<'py>(
    rows: Rows<'py>,
    task: &Bound<'py, PyAny>,
    settings: &Bound<'py, PyAny>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Outcomes<'py>> {
    let py = task.py();
    let (task, settings): (Task, greedy::Settings) = (parse(task)?, parse(settings)?);
    let source = rows.source()?;
    let outcomes = run(py, Threads::Jobs(n_jobs), progress, |context| {
        let problem = Problem::new(context, &task, &*source);
        let each = outputs::fit_classes(&problem, &settings)?.into_iter();
        each.map(|(model, report)| Outcome::new(&problem, model, report, None))
            .collect::<Result<Vec<_>>>()
    });
    into_python(py, outcomes?)
}

/// Fits the outputs that are the last `count` columns of X, unless they are better fitted apart.
#[pyfunction]
fn fit_together<'py>(
    rows: Rows<'py>,
    task: &Bound<'py, PyAny>,
    count: usize,
    solver: &Bound<'py, PyAny>,
    settings: &Bound<'py, PyAny>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Option<Outcomes<'py>>> {
    let py = task.py();
    let (task, solver, settings) = (parse(task)?, parse(solver)?, parse(settings)?);
    let source = rows.source()?;
    let outcomes = run(py, Threads::Jobs(n_jobs), progress, |context| {
        let keep = |problem: &Problem, model, report| Outcome::new(problem, model, report, None);
        outputs::fit_together(context, (&task, count), &*source, (&solver, &settings), keep)
    });
    outcomes?.map(|outcomes| into_python(py, outcomes)).transpose()
}

/// The names that `SIEVEFIT_SIMD` may take on this processor, the best last.
#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::levels().into_iter().map(|(name, _)| name).collect()
}

#[pymodule]
fn _sievefit(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)?;
    module.add_function(wrap_pyfunction!(fit_classes, module)?)?;
    module.add_function(wrap_pyfunction!(fit_together, module)?)?;
    module.add_class::<joint::PyJoint>()?;
    model::register(module)?;
    module.add_class::<source::Reduction>()?;
    explain::register(module)?;
    kernels::register(module)?;
    series::register(module)
}
