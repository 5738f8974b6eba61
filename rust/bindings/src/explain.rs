//! A fit with the distributions of its columns, and the contributions that those define.

use numpy::PyArray2;
use pyo3::prelude::*;
use sievefit_core::explain::{Explainer, Marginals, Witness};
use sievefit_core::fit::{self, Report, Solver};
use sievefit_core::model::Model;
use sievefit_core::passes::Source;
use sievefit_core::problem::{Problem, Task};
use sievefit_core::runtime::Context;
use sievefit_core::{Result, format};

use crate::arrays::Floats;
use crate::call::{Threads, raise, run};
use crate::model::{PyModel, filled};
use crate::stored;

/// What a fit of one output leaves.
pub struct Outcome {
    model: Model,
    report: Report,
    marginals: Marginals,
}

impl Outcome {
    /// `earlier` describes the rows that the solver's own state has already taken in.
    pub fn fit(
        context: &Context,
        task: &Task,
        source: &dyn Source,
        solver: &Solver,
        earlier: Option<&Marginals>,
    ) -> Result<Self> {
        let witness = Witness::new(source);
        let problem = Problem::new(context, task, &witness);
        let (model, report) = fit::fit(&problem, solver)?;
        Self::new(&problem, model, report, earlier)
    }

    pub fn new(
        problem: &Problem,
        model: Model,
        report: Report,
        earlier: Option<&Marginals>,
    ) -> Result<Self> {
        let rows = (Witness::sample(problem)?, report.weight);
        let marginals =
            Marginals::learn(problem.context, rows, earlier, &model, &report.importances)?;
        Ok(Self { model, report, marginals })
    }

    /// The model, and its report with the distributions under "marginals".
    pub fn into_python(self, py: Python<'_>) -> PyResult<(PyModel, Bound<'_, PyAny>)> {
        let report = stored::write(py, &format::Report::store(self.report))?;
        report
            .set_item("marginals", stored::write(py, &format::Marginals::store(self.marginals))?)?;
        Ok((PyModel(self.model), report))
    }
}

/// The distributions for a model of `columns` columns, from their stored form.
pub fn marginals(tree: &Bound<'_, PyAny>, columns: usize) -> PyResult<Marginals> {
    let marginals = stored::read::<format::Marginals>(tree)?.restore().map_err(raise)?;
    marginals.validate(columns).map_err(raise)?;
    Ok(marginals)
}

/// The distributions from a file, checked.
#[pyfunction]
fn read_marginals<'py>(tree: &Bound<'py, PyAny>, columns: usize) -> PyResult<Bound<'py, PyAny>> {
    stored::write(tree.py(), &format::Marginals::store(marginals(tree, columns)?))
}

#[pyclass(name = "Explainer", module = "sievefit._sievefit", frozen)]
struct PyExplainer {
    model: Py<PyModel>,
    explainer: Explainer,
}

#[pymethods]
impl PyExplainer {
    #[new]
    fn new(model: Py<PyModel>, tree: &Bound<'_, PyAny>, n_jobs: Option<i64>) -> PyResult<Self> {
        let inner = &model.get().0;
        let marginals = marginals(tree, inner.columns.len())?;
        let explainer = run(tree.py(), Threads::Jobs(n_jobs), None, |context| {
            Explainer::new(context, inner, &marginals)
        })?;
        Ok(Self { model, explainer })
    }

    fn contributions<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (x, model) = (x.matrix()?, &self.model.get().0);
        let shape = [x.shape().0, self.explainer.players() + 1];
        filled(py, Threads::Jobs(n_jobs), shape, |context, out| {
            self.explainer.contributions(context, model, x, out)
        })
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyExplainer>()?;
    module.add_function(wrap_pyfunction!(read_marginals, module)?)
}
