//! Least squares in a tensor basis: Popinski's (2001) estimator, and smoothed and sparse kin.
//!
//! A stated index set is solved from sums over the rows (`stated`). Otherwise a linear fit, a
//! sparse set and, in one or two columns, a large smoothed rectangle compete (`automatic`).

mod automatic;
mod axes;
mod candidate;
mod dense;
mod holdout;
mod normal;
mod penalty;
mod plan;
mod screen;
mod solution;
mod sparse;
mod spectral;
mod split_fit;
mod stated;
mod toeplitz;
mod tuning;
mod uneven;

use serde::Deserialize;

pub use axes::Axes;
use penalty::Penalty;
pub use plan::Tally;

use self::tuning::MOST_SPECTRAL;
use crate::basis::{Family, IndexSet, Shape, Size};
use crate::problem::{Fit, Problem};
use crate::validate::HeldOut;
use crate::{Result, ensure};

/// The most terms that are solved for directly: their Gram matrix takes 134 MB.
pub const MOST_DENSE: usize = 4096;

/// The default is the automatic fit.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// For each column; empty, or `None` for one, leaves the choice to the solver.
    pub basis: Vec<Option<Family>>,
    /// For each column; empty, or `None` for one, takes the range of the data.
    pub domain: Vec<Option<(f64, f64)>>,
    /// Without one: total degree if the size is stated, and otherwise the solver's choice.
    pub shape: Option<Shape>,
    /// Grow a sparse set, which `size` then only limits.
    pub sparse: bool,
    pub size: Option<Size>,
    /// The most factors in a term.
    pub interactions: Option<usize>,
    /// The penalty's strength, and its order.
    pub smoothing: Option<f64>,
    pub smoothing_order: Option<f64>,
    /// A cap on a size that the solver chooses.
    pub max_terms: Option<usize>,
    /// Hold nothing out, and add the rows to those of `earlier`. The problem's extent must cover
    /// both.
    pub partial: bool,
    pub earlier: Option<Tally>,
    /// The range of `y` in the first batch, which lets one pass do where `y` is far from zero.
    pub first_range: Option<(f64, f64)>,
}

impl Settings {
    /// Whether a column's axis is the user's own, which then gets no cycles or forecast unasked.
    pub fn states(&self, column: usize) -> bool {
        self.is_stated()
            || self.basis.get(column).is_some_and(Option::is_some)
            || self.domain.get(column).is_some_and(Option::is_some)
    }

    fn is_stated(&self) -> bool {
        self.size.is_some() && !self.sparse
    }

    /// Whether this is the paper's estimator, on raw X and y.
    fn is_literal(&self) -> bool {
        self.is_stated() && self.smoothing == Some(0.0)
    }

    /// The penalty, if its strength is stated.
    fn penalty(&self) -> Option<Penalty> {
        Some(Penalty::new(self.smoothing?, self.order()))
    }

    fn order(&self) -> f64 {
        self.smoothing_order.unwrap_or(2.0)
    }

    pub fn index_set(&self, axes: &Axes) -> IndexSet {
        let axes = axes.each.iter().zip(&axes.features);
        IndexSet {
            shape: self.shape.unwrap_or(Shape::Total),
            axes: axes.map(|(axis, feature)| (axis.family, feature.role.limit())).collect(),
            interactions: self.interactions.unwrap_or(usize::MAX),
        }
    }

    pub fn check(&self, columns: usize) -> Result<()> {
        for (name, found) in [("basis", self.basis.len()), ("domain", self.domain.len())] {
            ensure!(
                found == 0 || found == columns,
                "{name} has {found} entries, but X has {columns} columns"
            );
        }
        Ok(())
    }
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    settings.check(problem.task.schema.columns.len())?;
    if settings.is_stated() || settings.shape.is_some() {
        stated::fit(problem, settings)
    } else {
        Ok(automatic::fit(problem, settings, None)?.expect("it has no rival to trail"))
    }
}

/// The automatic fit, unless its first search on some of the rows clearly trails `rival`.
pub fn challenge(
    problem: &Problem,
    max_terms: Option<usize>,
    rival: &HeldOut,
) -> Result<Option<Fit>> {
    automatic::fit(problem, &Settings { max_terms, ..Settings::default() }, Some(rival))
}
