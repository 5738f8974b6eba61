//! Rows from Python: arrays, or any object with a `reduce`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sievefit_core::Result;
use sievefit_core::passes::{Pass, Source, Sums};
use sievefit_core::runtime::Context;
use sievefit_core::table::Batch;

use crate::arrays::Floats;
use crate::call::{Threads, foreign, raise, run};

/// X, y, weights and keys; all but X have one column.
#[derive(FromPyObject)]
pub struct Arrays<'py>(Floats<'py>, Floats<'py>, Option<Floats<'py>>, Option<Floats<'py>>);

impl Arrays<'_> {
    pub fn batch(&self) -> PyResult<Batch<'_>> {
        Ok(Batch {
            x: self.0.matrix()?,
            y: self.1.matrix()?,
            weights: self.2.as_ref().map(Floats::matrix).transpose()?,
            keys: self.3.as_ref().map(Floats::matrix).transpose()?,
        })
    }
}

#[derive(FromPyObject)]
pub enum Rows<'py> {
    Arrays(Arrays<'py>),
    /// Its `reduce` takes an empty [`Reduction`] and returns one that has seen every row.
    Object {
        reduce: Py<PyAny>,
    },
}

impl Rows<'_> {
    pub fn source(&self) -> PyResult<Box<dyn Source + Send + '_>> {
        Ok(match self {
            Self::Arrays(arrays) => Box::new(arrays.batch()?),
            Self::Object { reduce } => Box::new(PySource(reduce)),
        })
    }
}

struct PySource<'a>(&'a Py<PyAny>);

impl Source for PySource<'_> {
    fn reduce(&self, context: &Context, pass: &Pass) -> Result<Sums> {
        context.check()?;
        let empty = Reduction { pass: pass.clone(), sums: Sums::default() };
        let reduce = |py: Python<'_>| {
            let full = self.0.bind(py).call1((empty,))?;
            Ok(std::mem::take(&mut full.cast::<Reduction>()?.try_borrow_mut()?.sums))
        };
        Python::attach(reduce).map_err(foreign)
    }
}

/// A pass with its sums so far. It pickles, so it can travel to the rows and back.
#[pyclass(module = "sievefit._sievefit")]
#[derive(Clone)]
pub struct Reduction {
    pass: Pass,
    sums: Sums,
}

fn unreadable(error: postcard::Error) -> PyErr {
    PyValueError::new_err(format!("not a reduction of this version of sievefit: {error}"))
}

#[pymethods]
impl Reduction {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        let (pass, sums) = postcard::from_bytes(bytes).map_err(unreadable)?;
        Ok(Self { pass, sums })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        let bytes = postcard::to_stdvec(&(&self.pass, &self.sums)).map_err(unreadable)?;
        Ok((PyBytes::new(py, &bytes),))
    }

    fn copy(&self) -> Self {
        self.clone()
    }

    /// Adds a batch of rows.
    fn add(&mut self, py: Python<'_>, rows: Arrays<'_>, n_jobs: Option<i64>) -> PyResult<()> {
        let batch = rows.batch()?;
        run(py, Threads::Jobs(n_jobs), None, |context| {
            self.pass.run(context, &batch, &mut self.sums)
        })
    }

    /// Adds the sums of the same pass over other rows.
    fn merge(&mut self, py: Python<'_>, other: &Self) -> PyResult<()> {
        py.detach(|| self.pass.merge(&mut self.sums, other.sums.clone())).map_err(raise)
    }
}
