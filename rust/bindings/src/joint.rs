//! The models of all outputs together.

use numpy::PyArray2;
use pyo3::prelude::*;
use sievefit_core::model::{Joint, Model};

use crate::arrays::Floats;
use crate::call::raise;
use crate::model::{PyModel, filled, threads_for};

#[pyclass(name = "Joint", module = "sievefit._sievefit", frozen)]
pub struct PyJoint {
    models: Vec<Py<PyModel>>,
    joint: Joint,
}

fn borrowed(models: &[Py<PyModel>]) -> Vec<&Model> {
    models.iter().map(|model| &model.get().0).collect()
}

#[pymethods]
impl PyJoint {
    #[new]
    fn new(models: Vec<Py<PyModel>>) -> PyResult<Self> {
        Ok(Self { joint: Joint::new(&borrowed(&models)).map_err(raise)?, models })
    }

    #[getter]
    fn n_terms(&self) -> usize {
        self.joint.size(&borrowed(&self.models))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (x, models) = (x.matrix()?, borrowed(&self.models));
        filled(py, threads_for(x, n_jobs), [x.shape().0, models.len()], |context, out| {
            self.joint.predict(context, &models, x, out)
        })
    }
}
