//! NumPy arrays, read in place.

use faer::MatRef;
use numpy::{Element, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sievefit_core::table::Matrix;

/// A two-dimensional array of native floats, with any strides.
#[derive(FromPyObject)]
pub enum Floats<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
}

pub fn view<'a, T: Element>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<MatRef<'a, T>> {
    let (shape, size) = (array.shape(), size_of::<T>() as isize);
    if shape.contains(&0) {
        return Ok(MatRef::from_column_major_slice(&[], shape[0], shape[1]));
    }
    let step = |axis: usize| if shape[axis] > 1 { array.strides()[axis] } else { size };
    if !array.data().is_aligned() || step(0) % size != 0 || step(1) % size != 0 {
        return Err(PyValueError::new_err("the array is not aligned in memory"));
    }
    // SAFETY: NumPy guarantees that every index within the shape reaches an initialised `T` at
    // these byte strides, which were just checked to be aligned whole elements. The read-only
    // borrow keeps the array alive for 'a, and bars mutable borrows from Rust.
    Ok(unsafe {
        MatRef::from_raw_parts(array.data(), shape[0], shape[1], step(0) / size, step(1) / size)
    })
}

impl Floats<'_> {
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        Ok(match self {
            Self::Double(array) => Matrix::Double(view(array)?),
            Self::Single(array) => Matrix::Single(view(array)?),
        })
    }
}
