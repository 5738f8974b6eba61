//! Stored types as Python sees them: dictionaries, lists and NumPy arrays.

use numpy::PyUntypedArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pythonize::pythonize;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sievefit_core::format::{self, ARRAY_BYTES, ARRAY_TYPE};

use crate::call::parse;

/// No stored type is nested so deeply.
const MOST_DEPTH: usize = 32;

type Tree<'py> = Bound<'py, PyAny>;

/// A copy of `tree`, with each node for which `swap` has something in its place.
fn rewritten<'py>(
    tree: &Tree<'py>,
    depth: usize,
    swap: &impl Fn(&Tree<'py>) -> PyResult<Option<Tree<'py>>>,
) -> PyResult<Tree<'py>> {
    if depth > MOST_DEPTH {
        return Err(PyValueError::new_err("the model is nested too deeply"));
    }
    if let Some(swapped) = swap(tree)? {
        return Ok(swapped);
    }
    if let Ok(entries) = tree.cast::<PyDict>() {
        let copy = PyDict::new(tree.py());
        for (key, value) in entries {
            copy.set_item(key, rewritten(&value, depth + 1, swap)?)?;
        }
        return Ok(copy.into_any());
    }
    let Ok(items) = tree.cast::<PyList>() else { return Ok(tree.clone()) };
    let items = items.iter().map(|item| rewritten(&item, depth + 1, swap));
    Ok(PyList::new(tree.py(), items.collect::<PyResult<Vec<_>>>()?)?.into_any())
}

/// The view of a stored value. Its arrays are read-only.
pub fn write<'py>(py: Python<'py>, stored: &impl Serialize) -> PyResult<Tree<'py>> {
    let numpy = py.import("numpy")?;
    rewritten(&pythonize(py, stored)?, 0, &|node| {
        let Ok(entries) = node.cast::<PyDict>() else { return Ok(None) };
        let array = entries.get_item(ARRAY_BYTES)?.zip(entries.get_item(ARRAY_TYPE)?);
        array.map(|array| numpy.call_method1("frombuffer", array)).transpose()
    })
}

/// A stored value from its view, in which lists may stand for arrays.
pub fn read<T: DeserializeOwned>(tree: &Tree<'_>) -> PyResult<T> {
    parse(&rewritten(tree, 0, &|node| {
        node.is_instance_of::<PyUntypedArray>().then(|| node.call_method0("tolist")).transpose()
    })?)
}

/// A report from a file, checked, and with the defaults of any fields that it predates.
#[pyfunction]
pub fn read_report<'py>(tree: &Tree<'py>) -> PyResult<Tree<'py>> {
    write(tree.py(), &read::<format::Report>(tree)?)
}
