//! Entry points for kernels, and the adapters for a user's own kernel and schedule.

use std::any::Any;
use std::sync::Arc;

use faer::{Mat, MatMut, MatRef};
use numpy::{AllowTypeChange, PyArray2, PyArrayLikeDyn, PyArrayMethods, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sievefit_core::dictionary::kernel::net::{Layout, check_size};
use sievefit_core::dictionary::kernel::{Dictionary, Spec, UserKernel};
use sievefit_core::encode::Encoder;
use sievefit_core::fit::Solver;
use sievefit_core::linalg::product;
use sievefit_core::model::{Model, Terms};
use sievefit_core::relaxed::run::{Run, Target};
use sievefit_core::ridge::Schedule;
use sievefit_core::{Result, ensure};

use crate::arrays::view;
use crate::call::{Threads, foreign, parse, raise, run};
use crate::model::zeros;

/// The most values in a kernel's matrix: 4 GB.
const MOST_VALUES: usize = 1 << 29;

#[derive(Debug)]
struct Callable(Py<PyAny>);

fn array<'py>(py: Python<'py>, matrix: MatRef<f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let array = zeros(py, matrix.shape())?;
    let (rows, columns) = matrix.shape();
    MatMut::from_row_major_slice_mut(array.readwrite().as_slice_mut()?, rows, columns)
        .copy_from(matrix);
    Ok(array)
}

impl UserKernel for Callable {
    fn evaluate(&self, x: MatRef<f64>, u: MatRef<f64>) -> Result<Mat<f64>> {
        let call = |py: Python<'_>| {
            let result = self.0.bind(py).call1((array(py, x)?, array(py, u)?))?;
            let result = py.import("numpy")?.call_method1("require", (result, "float64", "CA"))?;
            let values: PyArrayLikeDyn<f64, AllowTypeChange> = result.extract()?;
            let (found, shape) = (values.as_array().shape().to_vec(), [x.nrows(), u.nrows()]);
            if found != shape {
                let message = format!("the kernel must return shape {shape:?}, not {found:?}");
                return Err(PyValueError::new_err(message));
            }
            Ok(MatRef::from_column_major_slice(values.as_slice()?, shape[1], shape[0]).to_owned())
        };
        let values: Mat<f64> = Python::attach(call).map_err(foreign)?;
        ensure!(values.is_all_finite(), "the kernel returned NaN or infinity");
        Ok(values)
    }
}

impl Schedule for Callable {
    fn at(&self, rows: f64) -> Result<f64> {
        Python::attach(|py| self.0.bind(py).call1((rows,))?.extract()).map_err(foreign)
    }
}

/// The callable that `tree` holds under these keys, if any.
fn callable(tree: &Bound<'_, PyAny>, keys: &[&str]) -> Option<Arc<Callable>> {
    let found = keys.iter().try_fold(tree.clone(), |tree, key| tree.get_item(key).ok())?;
    found.is_callable().then(|| Arc::new(Callable(found.unbind())))
}

/// Gives a solver the callables in the dictionary that it was parsed from.
pub fn equip(mut solver: Solver, tree: &Bound<'_, PyAny>) -> Solver {
    let user = |name| callable(tree, &[name, "kernel", "function"]).map(|user| user as _);
    match &mut solver {
        Solver::Relaxed(settings) => settings.kernel.user = user("relaxed"),
        Solver::Ridge(settings) => {
            settings.kernel.iter_mut().for_each(|spec| spec.user = user("ridge"));
            settings.schedule = callable(tree, &["ridge", "schedule"]).map(|user| user as _);
        }
        _ => {}
    }
    solver
}

/// Gives a model that was read from its state the user's kernel.
pub fn attach(model: &mut Model, kernel: Option<Py<PyAny>>) {
    let user = kernel.map(|kernel| Arc::new(Callable(kernel)) as Arc<dyn UserKernel>);
    for part in &mut model.sum.parts {
        if let Terms::Kernel(sum) = &mut part.terms {
            sum.atoms.user_mut().clone_from(&user);
        }
    }
}

/// The user's kernel in a model, if it has one.
pub fn attached(py: Python<'_>, model: &Model) -> Option<Py<PyAny>> {
    model.sum.parts.iter().find_map(|part| {
        let Terms::Kernel(sum) = &part.terms else { return None };
        let user: &dyn Any = sum.atoms.kernel().user.as_deref()?;
        Some(user.downcast_ref::<Callable>()?.0.clone_ref(py))
    })
}

/// K(x, u), with a row for each row of `x`.
#[pyfunction]
fn kernel_matrix<'py>(
    kernel: &Bound<'py, PyAny>,
    x: PyReadonlyArray2<'py, f64>,
    u: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let user = callable(kernel, &["function"]).map(|user| user as _);
    let (spec, x, u) = (Spec { user, ..parse(kernel)? }, view(&x)?, view(&u)?);
    let values = run(kernel.py(), Threads::Jobs(None), None, |context| {
        let size = x.nrows().saturating_mul(u.nrows());
        ensure!(
            size <= MOST_VALUES,
            "a matrix of {size} values is too large to hold (the limit is {MOST_VALUES}); \
             evaluate the kernel on blocks of rows"
        );
        let atoms = Dictionary::new(spec.on(&Encoder::identity(x.ncols()), x.ncols())?, u);
        atoms.validate(x.ncols())?;
        atoms.matrix(context, x)
    })?;
    array(kernel.py(), values.transpose())
}

/// The net of at most `size` points in a box.
#[pyfunction]
fn net<'py>(
    layout: &Bound<'py, PyAny>,
    bounds: Vec<(f64, f64)>,
    size: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, layout): (_, Layout) = (layout.py(), parse(layout)?);
    if layout.needs_rows() || bounds.is_empty() {
        return Err(PyValueError::new_err(
            "this net needs a box with at least one side, and no rows",
        ));
    }
    check_size(size as f64, bounds.len(), "lower its size").map_err(raise)?;
    array(py, layout.points(size, &bounds, (Mat::new().as_ref(), &[])).as_ref())
}

/// Each step's atom and sign, risk and duality gap; and the last coefficients.
type Steps = (Vec<(usize, f64)>, Vec<f64>, Vec<f64>, Vec<f64>);

/// RGA(theta) on the columns of `atoms`, in the plain inner product. `target` has one column.
#[pyfunction]
fn relax(
    py: Python<'_>,
    atoms: PyReadonlyArray2<'_, f64>,
    target: PyReadonlyArray2<'_, f64>,
    steps: usize,
    theta: f64,
) -> PyResult<Steps> {
    let (atoms, y) = (view(&atoms)?, view(&target)?);
    run(py, Threads::Caller, None, |context| {
        ensure!(
            atoms.ncols() > 0 && y.shape() == (atoms.nrows(), 1),
            "atoms must have a column, and a row for each value of the target"
        );
        let against = |vector| product(atoms.transpose(), vector).col_as_slice(0).to_vec();
        let target = Target { square: y.squared_norm_l2(), correlations: against(y) };
        let (mut run, mut risks, mut gaps) =
            (Run::new(&target, 1.0, theta), Vec::new(), Vec::new());
        let mut columns = vec![None; atoms.ncols()];
        for _ in 0..steps {
            context.check()?;
            let atom = run.next();
            run.step(columns[atom].get_or_insert_with(|| against(atoms.subcols(atom, 1))));
            risks.push(run.risk());
            gaps.push(run.gap());
        }
        let coefficients = run.coefficients(steps);
        Ok((run.picks, risks, gaps, coefficients))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(kernel_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(net, module)?)?;
    module.add_function(wrap_pyfunction!(relax, module)?)
}
