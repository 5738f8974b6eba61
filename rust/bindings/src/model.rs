//! The fitted model of one output.

use numpy::ndarray::{Dimension, IntoDimension};
use numpy::{PyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use sievefit_core::model::{Link, Model};
use sievefit_core::runtime::Context;
use sievefit_core::table::Matrix;
use sievefit_core::{Result, format};

use crate::arrays::Floats;
use crate::call::{Threads, raise, run};
use crate::{kernels, stored};

/// Up to this many rows make one task, so the thread count is not even looked up.
const FEW_ROWS: usize = 256;

#[pyclass(name = "Model", module = "sievefit._sievefit", frozen)]
pub struct PyModel(pub Model);

/// A new array. NumPy's own constructor raises `MemoryError` where the crate's would panic.
pub fn zeros<D: Dimension>(
    py: Python<'_>,
    shape: impl IntoDimension<Dim = D>,
) -> PyResult<Bound<'_, PyArray<f64, D>>> {
    static ZEROS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let shape = PyTuple::new(py, shape.into_dimension().slice())?;
    Ok(ZEROS.import(py, "numpy", "zeros")?.call1((shape,))?.cast_into()?)
}

/// A new array of `shape`, filled by `work`.
pub fn filled<'py, D: Dimension>(
    py: Python<'py>,
    threads: Threads,
    shape: impl IntoDimension<Dim = D>,
    work: impl FnOnce(&Context, &mut [f64]) -> Result<()> + Send,
) -> PyResult<Bound<'py, PyArray<f64, D>>> {
    let array = zeros(py, shape)?;
    let mut borrowed = array.readwrite();
    let out = borrowed.as_slice_mut()?;
    run(py, threads, None, |context| work(context, out))?;
    Ok(array)
}

pub fn threads_for(x: Matrix, n_jobs: Option<i64>) -> Threads {
    if x.shape().0 <= FEW_ROWS { Threads::Caller } else { Threads::Jobs(n_jobs) }
}

#[pymethods]
impl PyModel {
    /// Checks and adopts the result of `state`. A user's kernel is not in that, and comes apart.
    #[new]
    #[pyo3(signature = (state, kernel = None))]
    fn new(state: &Bound<'_, PyAny>, kernel: Option<Py<PyAny>>) -> PyResult<Self> {
        let mut model = stored::read::<format::Model>(state)?.restore().map_err(raise)?;
        kernels::attach(&mut model, kernel);
        model.validate().map_err(raise)?;
        Ok(Self(model))
    }

    /// The model as it is stored, in nested dictionaries, lists and arrays.
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        stored::write(py, &format::Model::store(&self.0))
    }

    /// The function of a user's kernel, if the model has one.
    #[getter]
    fn kernel(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        kernels::attached(py, &self.0)
    }

    /// The same model with another bound.
    fn truncated(&self, bound: (f64, f64)) -> PyResult<Self> {
        let model = Model { bound, ..self.0.clone() };
        model.validate().map_err(raise)?;
        Ok(Self(model))
    }

    /// The model of `y`, if this is one of its logarithm.
    fn exponentiated(&self) -> Self {
        let (link, (low, high)) = (Link::Log, self.0.bound);
        Self(Model { link, bound: (link.invert(low), link.invert(high)), ..self.0.clone() })
    }

    #[getter]
    fn n_terms(&self) -> usize {
        self.0.sum.size()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let x = x.matrix()?;
        filled(py, threads_for(x, n_jobs), x.shape().0, |context, out| {
            self.0.predict(context, x, out)
        })
    }

    #[getter]
    fn has_intervals(&self) -> bool {
        self.0.calibration.is_some()
    }

    #[getter]
    fn has_deviations(&self) -> bool {
        self.0.calibration.iter().any(|each| each.uncertainty.estimation.is_some())
    }

    fn deviations<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let x = x.matrix()?;
        filled(py, threads_for(x, n_jobs), [x.shape().0], |context, out| {
            self.0.deviations(context, x, out)
        })
    }

    fn quantiles<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        levels: Vec<f64>,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let x = x.matrix()?;
        filled(py, threads_for(x, n_jobs), [x.shape().0, levels.len()], |context, out| {
            self.0.quantiles(context, x, &levels, out)
        })
    }

    fn interval<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        level: f64,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let x = x.matrix()?;
        filled(py, threads_for(x, n_jobs), [x.shape().0, 2], |context, out| {
            self.0.interval(context, x, level, out)
        })
    }

    fn gradient<'py>(
        &self,
        py: Python<'py>,
        x: Floats<'py>,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let x = x.matrix()?;
        let shape = [x.shape().0, self.0.columns.len()];
        filled(py, threads_for(x, n_jobs), shape, |context, out| self.0.gradient(context, x, out))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<PyModel>()?;
    module.add_function(wrap_pyfunction!(stored::read_report, module)?)
}
