//! A stated index set, and its one pass of sums, which later rows can add to.

use serde::{Deserialize, Serialize};

use super::axes::check_domain;
use super::normal::{method, summand};
use super::toeplitz::moments;
use super::tuning::SAMPLE_ROWS;
use super::{Axes, MOST_DENSE, Settings};
use crate::basis::{Family, Grid, Size, Term, highest_orders};
use crate::model::Units;
use crate::passes::moments::{Layout, Method};
use crate::problem::Problem;
use crate::runtime::mix;
use crate::runtime::simd::add_scaled;
use crate::sample::Extent;
use crate::{Result, ensure};

/// From this many sines and cosines in one or two columns, the transform beats a factorisation.
pub const MANY_TERMS: usize = 2048;
/// The most places in the rectangle around such terms: its fine grid takes 150 MB.
pub const MOST_PLACES: usize = 600_000;

/// The sums of a fit, which `partial_fit` continues. They hold no rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    /// Of the terms and the box.
    signature: u64,
    pub(super) units: Units,
    pub(super) sums: Vec<f64>,
    pub extent: Extent,
}

pub enum Route {
    Dense(Option<Box<Layout>>),
    Spectral(Grid),
}

/// The terms of a stated set, and how their sums are taken.
pub struct Plan<'a> {
    pub problem: &'a Problem<'a>,
    pub settings: &'a Settings,
    pub axes: Axes,
    pub terms: Vec<Term>,
    pub route: Route,
}

/// Units in which sums of squares of `y` neither overflow nor cancel.
fn safe_units(range: (f64, f64)) -> Units {
    let (offset, radius) = middle_and_radius(range);
    let scale = [radius, offset.abs()].into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
    let own = Units { offset, scale };
    if are_safe(Units::RAW, range) { Units::RAW } else { own }
}

fn middle_and_radius((low, high): (f64, f64)) -> (f64, f64) {
    (0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low)
}

fn are_safe(units: Units, range: (f64, f64)) -> bool {
    let (middle, radius) = middle_and_radius(range);
    (middle - units.offset).abs() <= 100.0 * radius
        && (radius == 0.0 || (1e-50..1e50).contains(&(radius / units.scale)))
}

impl<'a> Plan<'a> {
    /// `axes` is given the family for columns that have none.
    pub fn new(
        problem: &'a Problem<'a>,
        settings: &'a Settings,
        axes: impl Fn(Family) -> Result<Axes>,
    ) -> Result<Self> {
        let size = match settings.size {
            Some(size) => size,
            None => {
                let most = settings.max_terms.unwrap_or(usize::MAX).min(512);
                Size::Terms((problem.sample()?.rows() / 2).min(most).max(1))
            }
        };
        let first = axes(Family::Legendre)?;
        let (axes, terms) = match settings.index_set(&first).terms(size, MOST_DENSE) {
            Ok(terms) => (first, terms),
            Err(refusal) => {
                let axes = axes(Family::Cosine)?;
                let limits: Vec<u32> =
                    axes.features.iter().map(|f| f.role.limit().min(1)).collect();
                Grid::new(&axes.each, &limits).ok_or(refusal)?;
                let terms = settings.index_set(&axes).terms(size, MOST_PLACES)?;
                (axes, terms)
            }
        };
        let grid = Grid::new(&axes.each, &highest_orders(&terms, axes.each.len()));
        let places = grid.as_ref().map_or(0, |grid| grid.shape().iter().product());
        let route = match grid.filter(|_| terms.len() > MANY_TERMS && places <= MOST_PLACES) {
            Some(grid) => Route::Spectral(grid),
            None => {
                ensure!(
                    terms.len() <= MOST_DENSE,
                    "these {} terms span a rectangle of {places}, and the limit is {MOST_PLACES}; \
                     lower degree or n_terms, or use index_set=\"tensor\"",
                    terms.len()
                );
                Route::Dense(Layout::new(&axes.each, &terms).map(Box::new))
            }
        };
        Ok(Self { problem, settings, axes, terms, route })
    }

    fn signature(&self) -> u64 {
        let axes = self.axes.each.iter().zip(&self.axes.features);
        let axes = axes
            .flat_map(|(axis, f)| [axis.family as u64, f.domain.0.to_bits(), f.domain.1.to_bits()]);
        let factors = self.terms.iter().flatten().map(|f| u64::from(f.0) << 32 | u64::from(f.1));
        // Fifty-two bits survive any reader of JSON.
        axes.chain(factors).fold(1, |hash, value| mix(hash ^ value)) >> 12
    }

    /// One pass, which draws the working sample too if rows are to be held out.
    fn read(&self, units: Units) -> Result<Vec<f64>> {
        let (problem, holds_out) =
            (self.problem, !self.settings.is_literal() && !self.settings.partial);
        let (method, capacity) = match &self.route {
            Route::Dense(layout) => {
                (method(&self.axes, &self.terms, layout.as_deref()), SAMPLE_ROWS)
            }
            Route::Spectral(grid) => (Method::Spread(grid.doubled()), problem.capacity()),
        };
        problem.context.report("moments", 0, 1);
        let summand = summand(&self.axes, units, method);
        let sums = if holds_out {
            problem.reduce_and_sample(summand, capacity)
        } else {
            problem.reduce(summand)
        }?;
        match &self.route {
            Route::Dense(_) => Ok(sums),
            Route::Spectral(grid) => moments(problem.context, grid, &sums),
        }
    }

    /// The sums over these rows and any earlier ones. `y_range` is that of all rows or of the first;
    /// if `y` turns out to be awkward, the rows are read again.
    pub fn tally(&self, y_range: Option<(f64, f64)>) -> Result<Tally> {
        let (earlier, signature) = (self.settings.earlier.as_ref(), self.signature());
        let mut units =
            earlier.map(|tally| tally.units).or(y_range.map(safe_units)).unwrap_or(Units::RAW);
        let mut sums = self.read(units)?;
        let extent = self.problem.extent()?.clone();
        check_domain(&self.problem.task.schema.columns, self.settings, &extent)?;
        let (low, high) = extent.y_range();
        if let Some(earlier) = earlier {
            ensure!(
                earlier.signature == signature && earlier.sums.len() == sums.len(),
                "the basis, size or domain has changed since the earlier rows; call fit to start anew"
            );
            add_scaled(&mut sums, 1.0, &earlier.sums);
        } else if !are_safe(units, (low, high)) {
            units = safe_units((low, high));
            sums = self.read(units)?;
        }
        ensure!(
            sums.iter().all(|sum| sum.is_finite()),
            "the sums overflow; scale y or sample_weight down"
        );
        Ok(Tally { signature, units, sums, extent })
    }
}
