//! Entry points for series.

use faer::MatMut;
use numpy::{PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use sievefit_core::basis::{Axis, Family, IndexSet, Series, Shape, Size, Tree};
use sievefit_core::fit::Solver;
use sievefit_core::passes::{Pass, Source, Sums};
use sievefit_core::problem::Task;
use sievefit_core::runtime::{Context, blocks};
use sievefit_core::sample::Extent;
use sievefit_core::series::Settings;
use sievefit_core::table::Column;
use sievefit_core::terms::Expansion;
use sievefit_core::{Error, Result};

use crate::arrays::Floats;
use crate::call::{Threads, parse, raise, run};
use crate::explain::{self, Outcome};
use crate::model::{PyModel, zeros};
use crate::source::Rows;

/// The most features, and the most values in their matrix: 16 GB.
const MOST_FEATURES: usize = 600_000;
const MOST_VALUES: usize = 1 << 31;

/// New rows, whose extent takes in that of earlier ones.
struct Continued<'a>(&'a dyn Source, Extent);

impl Source for Continued<'_> {
    fn reduce(&self, context: &Context, pass: &Pass) -> Result<Sums> {
        let mut sums = self.0.reduce(context, pass)?;
        sums.survey.extent.merge(self.1.clone());
        Ok(sums)
    }
}

/// As `fit`, for the rows of `settings["earlier"]`, which `marginals` describes, and these.
#[pyfunction]
fn series_partial_fit<'py>(
    rows: Rows<'py>,
    task: &Bound<'py, PyAny>,
    settings: &Bound<'py, PyAny>,
    marginals: Option<&Bound<'py, PyAny>>,
    n_jobs: Option<i64>,
) -> PyResult<(PyModel, Bound<'py, PyAny>)> {
    let py = task.py();
    let (task, settings): (Task, Settings) = (parse(task)?, parse(settings)?);
    let earlier = settings.earlier.as_ref().map(|tally| tally.extent.clone());
    let (source, solver) = (rows.source()?, Solver::Series(Settings { partial: true, ..settings }));
    let columns = task.schema.columns.len();
    let marginals = marginals.map(|tree| explain::marginals(tree, columns)).transpose()?;
    let fit = run(py, Threads::Jobs(n_jobs), None, |context| {
        let source = Continued(&*source, earlier.unwrap_or_default());
        Outcome::fit(context, &task, &source, &solver, marginals.as_ref())
    });
    fit?.into_python(py)
}

/// The orders of the terms of an index set, term by term.
#[pyfunction]
fn series_orders(
    axes: &Bound<'_, PyAny>,
    shape: &Bound<'_, PyAny>,
    size: &Bound<'_, PyAny>,
    interactions: Option<usize>,
) -> PyResult<Vec<u32>> {
    let (axes, shape, size): (Vec<Axis>, Shape, Size) = (parse(axes)?, parse(shape)?, parse(size)?);
    let families: Vec<(Family, u32)> = axes.iter().map(|axis| (axis.family, u32::MAX)).collect();
    let set = IndexSet { shape, axes: families, interactions: interactions.unwrap_or(usize::MAX) };
    let most = MOST_FEATURES.min((1 << 26) / axes.len().max(1));
    let terms = set.terms(size, most).map_err(raise)?;
    Ok(Series::new(axes, &terms, Vec::new()).orders)
}

/// Each term of a series, times its coefficient, at each row.
#[pyfunction]
fn series_features<'py>(
    x: Floats<'py>,
    columns: &Bound<'py, PyAny>,
    series: &Bound<'py, PyAny>,
    n_jobs: Option<i64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, x) = (series.py(), x.matrix()?);
    let (columns, series): (Vec<Column>, Series) = (parse(columns)?, parse(series)?);
    series.validate(columns.len()).map_err(raise)?;
    if !series.coefficients.iter().all(|factor| factor.is_normal()) {
        let message = "the features are beyond the range of floats, as they scale with one over the \
                       root of the box's volume; rescale the columns, for example to [0, 1]";
        return Err(raise(Error::Invalid(message.into())));
    }
    let (rows, size) = (x.shape().0, series.size());
    if rows.saturating_mul(size) > MOST_VALUES {
        return Err(raise(Error::Invalid(format!(
            "{rows} rows of {size} features are more than the limit of {MOST_VALUES} values; \
             transform fewer rows at a time, or fit SeriesRegressor, which stores no features"
        ))));
    }
    let array = zeros(py, [size, rows])?;
    let mut borrowed = array.readwrite();
    let mut rest = MatMut::from_column_major_slice_mut(borrowed.as_slice_mut()?, rows, size);
    let mut tasks = Vec::new();
    for block in blocks(0..rows, ((1 << 22) / size.max(1)).clamp(8, 4096)) {
        let (task, others) = rest.split_at_row_mut(block.len());
        tasks.push((block, task));
        rest = others;
    }
    run(py, Threads::Jobs(n_jobs), None, |context| {
        let tree = Tree::new(&series.axes, &series.terms());
        context.map(tasks, |(block, out)| {
            let z = x.read(block, &columns, false)?;
            tree.write_design(z.as_ref(), &series.coefficients, out);
            Ok(())
        })
    })?;
    array.transpose()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(series_partial_fit, module)?)?;
    module.add_function(wrap_pyfunction!(series_orders, module)?)?;
    module.add_function(wrap_pyfunction!(series_features, module)?)
}
