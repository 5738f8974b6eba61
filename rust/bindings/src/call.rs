//! Calling the core: settings in, the GIL released, Ctrl-C heard, and failures as exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use sievefit_core::runtime::{Context, Progress, thread_count};
use sievefit_core::{Error, Result};

/// Carries a Python exception through the core, to be raised again as it was.
pub fn foreign(error: PyErr) -> Error {
    Error::Foreign(error.into())
}

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Foreign(error) => match error.downcast::<PyErr>() {
            Ok(error) => *error,
            Err(error) => PyRuntimeError::new_err(error.to_string()),
        },
    }
}

/// Reads a core type from nested dictionaries and lists.
pub fn parse<T: DeserializeOwned>(tree: &Bound<'_, PyAny>) -> PyResult<T> {
    pythonize::depythonize(tree).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[derive(Clone, Copy)]
pub enum Threads {
    /// The calling thread alone: the pool sleeps on.
    Caller,
    /// As many as `n_jobs` asks for.
    Jobs(Option<i64>),
}

/// Runs `work` without the GIL. `progress` is called with a stage, a count, its total and any
/// held-out error.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Threads,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(&Context) -> Result<T> + Send,
) -> PyResult<T> {
    let threads = match threads {
        Threads::Caller => 1,
        Threads::Jobs(n_jobs) => thread_count(n_jobs),
    };
    let watcher = move |news: Option<Progress>| {
        let watch = |py: Python<'_>| {
            if let (Some(progress), Some(news)) = (&progress, news) {
                progress.call1(py, (news.stage, news.done, news.total, news.error))?;
            }
            py.check_signals()
        };
        Python::attach(watch).map_err(foreign)
    };
    let guarded = || catch_unwind(AssertUnwindSafe(|| work(&Context::watched(threads, &watcher))));
    // PyO3 would raise a panic as a BaseException, which `except Exception` misses.
    let outcome = py.detach(guarded).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        PyRuntimeError::new_err(format!("internal error in sievefit: {text}"))
    })?;
    outcome.map_err(raise)
}
