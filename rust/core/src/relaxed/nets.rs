//! The net of each level.

use faer::{Mat, MatRef};

use super::tuning::{GRID_DIMENSION, OVERHANG};
use super::{Net, Settings};
use crate::dictionary::kernel::net::{Layout, check_size};
use crate::dictionary::kernel::{Dictionary, Family, Kernel};
use crate::passes::kernel_sums::{KernelInputs, Rows};
use crate::problem::Problem;
use crate::{Result, ensure};

/// Without a stated exponent, nets have 1, 4, 16, ... atoms, at most `j^2` and at most this many.
pub const DEFAULT_ATOMS: usize = 1024;

pub struct Nets<'a> {
    settings: &'a Settings,
    /// `None` for a user's points.
    layout: Option<Layout>,
    dimension: usize,
    /// The range of each feature.
    ranges: Vec<(f64, f64)>,
    /// For the layouts that read rows.
    rows: Option<Rows>,
    /// No net is larger.
    most: f64,
}

fn default_layout(settings: &Settings, dimension: usize) -> Layout {
    let (spec, stated) = (&settings.kernel, settings.exponent.is_some());
    let in_box = spec.bounds.is_some() || spec.family == Family::Ridge;
    match (stated || dimension <= GRID_DIMENSION, spec.family) {
        (_, Family::Heaviside) if 4usize.saturating_pow(dimension as u32) <= DEFAULT_ATOMS => {
            Layout::Quantile
        }
        (true, Family::Heaviside) => Layout::Quantile,
        (true, _) if stated => Layout::Grid,
        (false, _) | (_, Family::Ridge) if in_box => Layout::LowDiscrepancy,
        (true, _) => Layout::Dyadic,
        (false, _) => Layout::Rows,
    }
}

impl<'a> Nets<'a> {
    pub fn new(problem: &Problem, inputs: &KernelInputs, settings: &'a Settings) -> Result<Self> {
        let (spec, features) = (&settings.kernel, inputs.encoder.width());
        let stated = match &settings.net {
            Some(Net::Points { dimension, .. }) => Some(*dimension),
            _ => spec.bounds.as_ref().map(Vec::len),
        };
        let dimension = spec.family.dimension(features).or(stated).unwrap_or(features);
        let layout = match &settings.net {
            Some(Net::Points { dimension: given, values }) => {
                ensure!(*given == dimension, "net must have {dimension} columns, not {given}");
                ensure!(
                    !values.is_empty() && values.len() % given.max(&1) == 0,
                    "net has no points"
                );
                check_size((values.len() / given) as f64, dimension, "pass fewer points")?;
                None
            }
            Some(Net::Layout(layout)) => Some(*layout),
            None => Some(default_layout(settings, dimension)),
        };
        let sides = spec.bounds.as_ref().map_or(1, Vec::len);
        ensure!(
            sides == 1 || sides == dimension,
            "the kernel's box has {sides} sides, but its points have {dimension} coordinates"
        );
        let reads = layout.is_some_and(Layout::needs_rows);
        ensure!(
            !reads || dimension == features,
            "this kernel's points are not rows of X, so its net cannot come from the data"
        );
        let sampled = reads || problem.task.schema.missing;
        let rows =
            if sampled { Some(inputs.sampled(super::sample(problem)?, usize::MAX)) } else { None };
        let ranges = match rows.as_ref().filter(|_| problem.task.schema.missing) {
            Some(Rows { z, .. }) => {
                let ends = z.col_iter().map(|v| (v.min().unwrap_or(0.0), v.max().unwrap_or(0.0)));
                ends.map(|(a, b)| (a - OVERHANG * (b - a), b + OVERHANG * (b - a))).collect()
            }
            None => problem.extent()?.ranges[..features].to_vec(),
        };
        let most = match (&rows, layout) {
            (Some(rows), Some(Layout::Rows)) => rows.count() as f64,
            _ => f64::INFINITY,
        };
        Ok(Self { settings, layout, dimension, ranges, rows: rows.filter(|_| reads), most })
    }

    /// The atoms that a level may have.
    fn allowance(&self, level: usize) -> f64 {
        let allowed = match self.settings.exponent {
            Some(exponent) => ((level as f64).powf(exponent) * (1.0 + 1e-14)).floor(),
            None => 4f64.powi(level.ilog2() as i32).min(DEFAULT_ATOMS as f64),
        };
        allowed.min(self.most)
    }

    /// Refuses a level whose net is too large to hold.
    pub fn check(&self, level: usize) -> Result<()> {
        let remedy = format!("level {level} would need it, so lower net_exponent or max_level");
        self.layout.map_or(Ok(()), |_| check_size(self.allowance(level), self.dimension, &remedy))
    }

    /// The size that a level asks of its net. Levels that ask the same share it.
    pub fn size(&self, level: usize) -> usize {
        self.layout.map_or(0, |layout| {
            layout.size(self.allowance(level).min(1e15) as usize, self.dimension)
        })
    }

    fn bounds(&self, kernel: &Kernel) -> Vec<(f64, f64)> {
        if let Some(sides) = &self.settings.kernel.bounds {
            return sides.iter().copied().cycle().take(self.dimension).collect();
        }
        if kernel.family == Family::Ridge {
            let reach =
                |(range, scale): (&(f64, f64), &f64)| range.0.abs().max(range.1.abs()) * scale;
            let offset = self.ranges.iter().zip(&kernel.scales).map(reach).fold(0.0, f64::hypot);
            return [vec![(-offset, offset)], vec![(-1.0, 1.0); self.ranges.len()]].concat();
        }
        // The lowest step is then on everywhere, so that a product can ignore a column.
        let open = kernel.family == Family::Heaviside && self.layout == Some(Layout::Quantile);
        self.ranges.iter().map(|&(low, high)| (if open { f64::MIN } else { low }, high)).collect()
    }

    /// The atoms on the net of this [`Self::size`].
    pub fn atoms(&self, kernel: &Kernel, size: usize) -> Dictionary {
        let empty = Mat::new();
        let points = match (&self.settings.net, self.layout) {
            (Some(Net::Points { dimension, values }), _) => {
                MatRef::from_row_major_slice(values, values.len() / dimension, *dimension)
                    .to_owned()
            }
            (_, None) => unreachable!("a net has points or a layout"),
            (_, Some(layout)) => {
                let rows = self.rows.as_ref().map(|rows| (rows.z.as_ref(), &rows.weights[..]));
                layout.points(size, &self.bounds(kernel), rows.unwrap_or((empty.as_ref(), &[])))
            }
        };
        Dictionary::new(kernel.clone(), points.as_ref())
    }
}
