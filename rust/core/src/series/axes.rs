//! From a table's columns to the axes of a basis.

use serde::Serialize;

use super::Settings;
use super::tuning::{COUNTED_ROWS, SWITCH};
use super::uneven::logarithm;
use crate::basis::{Axis, Family, Term};
use crate::encode::cycle::{POSITION_RANGE, Shape, WEEKDAY_STEP};
use crate::encode::{Cycle, Encoder, Input, Spline, Transform, unit_for};

use crate::sample::{Extent, Sample};
use crate::table::{Column, Kind};
use crate::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The column, shifted and scaled.
    Value,
    /// A monotone map that evens the column out.
    Warped,
    /// The position of a date in a cycle.
    Cycle,
    Weekday,
    /// Of a level, or of a missing or wild value.
    Indicator,
    /// The mean of `y` for the row's level.
    Code,
    /// Stands in for a column that does not vary.
    Constant,
}

impl Role {
    /// The highest order that makes sense.
    pub fn limit(self) -> u32 {
        match self {
            Self::Constant => 0,
            Self::Indicator => 1,
            Self::Weekday => 6,
            _ => u32::MAX,
        }
    }
}

/// What an axis stands for.
#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub column: usize,
    pub role: Role,
    /// In the column's units, unless the feature is an indicator or a code.
    pub domain: (f64, f64),
    /// Whether wild values below and above the domain were fitted at its ends.
    #[serde(skip)]
    pub clipped: (bool, bool),
}

/// An axis for each feature of an encoder, whose splines stop dead at the ends of the box until
/// [`Self::add_margins`].
#[derive(Clone, Debug, Default)]
pub struct Axes {
    pub encoder: Encoder,
    pub each: Vec<Axis>,
    pub features: Vec<Feature>,
}

/// The interval that the settings, or a period, give a column.
pub(super) fn stated_domain(settings: &Settings, k: usize, column: &Column) -> Option<(f64, f64)> {
    let stated = settings.domain.get(k).copied().flatten();
    match column.kind {
        Kind::Periodic(period) => {
            let low = stated.map_or(0.0, |domain| domain.0);
            Some((low, low + period))
        }
        Kind::Category => None,
        Kind::Number | Kind::Time => stated,
    }
}

fn family_of(settings: &Settings, k: usize, column: &Column, default: Family) -> Family {
    let periodic = matches!(column.kind, Kind::Periodic(_));
    if periodic {
        Family::Trig
    } else {
        settings.basis.get(k).copied().flatten().unwrap_or(default)
    }
}

/// Refuses rows outside a stated domain.
pub(super) fn check_domain(columns: &[Column], settings: &Settings, extent: &Extent) -> Result<()> {
    for (k, column) in columns.iter().enumerate() {
        let (Kind::Number | Kind::Time, Some((low, high))) =
            (column.kind, stated_domain(settings, k, column))
        else {
            continue;
        };
        // Single precision rounds an end of the domain by about this much.
        let slack = f64::from(f32::EPSILON) * low.abs().max(high.abs()).min(1e3 * (high - low));
        let (least, most) = extent.ranges[k];
        ensure!(
            least >= low - slack && most <= high + slack,
            "column '{}' has the value {}, outside its domain ({low}, {high})",
            column.name,
            if least < low - slack { least } else { most }
        );
    }
    Ok(())
}

/// Keeps each end's slope while the feature moves by half of `rise`, then bends to flat. A clipped
/// end stays as it is, since its wild rows were fitted and judged there.
fn extend(spline: &mut Spline, rise: f64, clipped: (bool, bool)) {
    let (knots, cubics) = (&mut spline.knots, &mut spline.cubics);
    let (count, last) = (knots.len(), &cubics[cubics.len() - 3..]);
    let (low, high) = (knots[0], knots[count - 1]);
    let run = |slope: f64| (0.5 * rise / slope).min(high - low);
    let left = cubics[0] / (knots[1] - low);
    let right = (last[0] + 2.0 * last[1] + 3.0 * last[2]) / (high - knots[count - 2]);
    if !clipped.1 {
        let (after, up) = (run(right), run(right) * right);
        knots.extend([high + after, high + 3.0 * after]);
        cubics.extend([up, 0.0, 0.0, 2.0 * up, -up, 0.0]);
    }
    if !clipped.0 {
        let (before, down) = (run(left), run(left) * left);
        knots.splice(0..0, [low - 3.0 * before, low - before]);
        cubics.splice(0..0, [0.0, down, 0.0, down, 0.0, 0.0]);
        spline.start -= 2.0 * down;
    }
}

impl Axes {
    fn push(&mut self, feature: Feature, family: Family, (low, high): (f64, f64)) {
        self.each.push(Axis { family, low, high });
        self.features.push(feature);
    }

    /// Adds a column on an interval: as it is if `raw` or periodic, and otherwise clipped to it.
    fn push_interval(&mut self, column: usize, family: Family, domain: (f64, f64), raw: bool) {
        let feature = Feature { column, role: Role::Value, domain, clipped: (false, false) };
        let transform = if raw || family == Family::Trig {
            self.push(feature, family, domain);
            Transform::Identity
        } else {
            self.push(feature, family, (-1.0, 1.0));
            let unit = unit_for(domain.0.abs().max(domain.1.abs()));
            let knots = vec![domain.0 * unit, domain.1 * unit];
            Transform::Spline(Spline { unit, knots, start: -1.0, cubics: vec![2.0, 0.0, 0.0] })
        };
        self.encoder.inputs.push(Input { column, transform });
    }

    /// Adds sines and cosines of a cycle, once for its wave and its position together.
    fn push_cycle(&mut self, column: usize, cycle: &Cycle) {
        let (role, shape, length, range) = match cycle.shape {
            Shape::Wave(period) => (Role::Cycle, Shape::Position(period), period, POSITION_RANGE),
            Shape::Weekday => (Role::Weekday, Shape::Weekday, 7.0, 7.0 * WEEKDAY_STEP),
            Shape::Position(_) | Shape::DayOfYear => return,
        };
        let feature = Feature { column, role, domain: (0.0, length), clipped: (false, false) };
        self.push(feature, Family::Trig, (-0.5 * range, 0.5 * range));
        let transform = Transform::Cycle(Cycle { shape, zone: cycle.zone.clone() });
        self.encoder.inputs.push(Input { column, transform });
    }

    /// One axis for each column, on its stated interval or else its entry in `ranges`.
    pub fn on_box(
        columns: &[Column],
        settings: &Settings,
        ranges: &[(f64, f64)],
        (default, raw): (Family, bool),
    ) -> Self {
        let mut axes = Self::default();
        for (k, column) in columns.iter().enumerate() {
            let (low, high) = stated_domain(settings, k, column).unwrap_or_else(|| ranges[k]);
            let room = if 0.5 * high > 0.5 * low { 0.0 } else { 0.5 * low.abs().max(1.0) };
            let domain = ((low - room).max(f64::MIN), (high + room).min(f64::MAX));
            axes.push_interval(k, family_of(settings, k, column, default), domain, raw);
        }
        axes
    }

    /// Axes for any table. `learned` is the sample's encoder.
    pub(super) fn new(
        sample: &Sample,
        learned: &Encoder,
        settings: &Settings,
        default: Family,
    ) -> Self {
        let mut axes = Self::default();
        for (k, column) in sample.columns.iter().enumerate() {
            let (family, first) = (family_of(settings, k, column, default), axes.each.len());
            let feature =
                |role, domain| Feature { column: k, role, domain, clipped: (false, false) };
            let stated = stated_domain(settings, k, column);
            if let Some(domain) = stated {
                axes.push_interval(k, family, domain, false);
            }
            for input in learned.inputs.iter().filter(|input| input.column == k) {
                match &input.transform {
                    Transform::Spline(spline) if stated.is_none() && spline.is_indicator() => {
                        axes.push(feature(Role::Indicator, SWITCH), Family::Legendre, SWITCH);
                    }
                    Transform::Spline(spline) if stated.is_none() => {
                        let spline = spline.without_margins();
                        let knots = &spline.knots;
                        let domain = (knots[0] / spline.unit, knots[knots.len() - 1] / spline.unit);
                        if family == Family::Trig {
                            axes.push_interval(k, family, domain, true);
                            continue;
                        }
                        let (role, log) = match knots.len() {
                            2 => (Role::Value, None),
                            _ => (Role::Warped, logarithm(sample.x.col_as_slice(k), &spline)),
                        };
                        let spline = log.unwrap_or(spline);
                        let x = sample.x.col_as_slice(k);
                        let clipped =
                            (x.iter().any(|&x| x < domain.0), x.iter().any(|&x| x > domain.1));
                        axes.push(
                            Feature { clipped, ..feature(role, domain) },
                            family,
                            (spline.start, spline.end()),
                        );
                        let transform = Transform::Spline(spline);
                        axes.encoder.inputs.push(Input { column: k, transform });
                        continue;
                    }
                    Transform::Cycle(cycle) => {
                        let is_asked = |&period: &f64| cycle.shape == Shape::Wave(period);
                        if !settings.states(k) || column.clock.periods.iter().any(is_asked) {
                            axes.push_cycle(k, cycle);
                        }
                        continue;
                    }
                    Transform::Missing => {
                        axes.push(feature(Role::Indicator, SWITCH), Family::Legendre, SWITCH);
                    }
                    Transform::Levels(levels) => {
                        for j in 0..levels.width {
                            let codes = levels.table.iter().skip(j).step_by(levels.width);
                            let widen = |(low, high): (f64, f64), &code: &f64| {
                                (low.min(code), high.max(code))
                            };
                            let (role, domain) = match j < levels.indicated.len() {
                                true => (Role::Indicator, SWITCH),
                                false => (
                                    Role::Code,
                                    codes.chain(&levels.cross_fitted).fold((-1e-9, 1e-9), widen),
                                ),
                            };
                            axes.push(feature(role, domain), Family::Legendre, domain);
                        }
                    }
                    _ => continue,
                }
                axes.encoder.inputs.push(input.clone());
            }
            if axes.each.len() == first {
                axes.push(feature(Role::Constant, (0.0, 1.0)), Family::Legendre, (0.0, 1.0));
                axes.encoder.inputs.push(Input { column: k, transform: Transform::Missing });
            }
        }
        axes
    }

    /// For each axis, the highest order that the distinct values in a column can tell apart.
    pub(super) fn resolutions(&self, sample: &Sample) -> Vec<u32> {
        let resolution = |feature: &Feature| {
            let x = &sample.x.col_as_slice(feature.column)[..sample.rows().min(COUNTED_ROWS)];
            let mut sorted: Vec<u64> = x.iter().map(|value| value.to_bits()).collect();
            sorted.sort_unstable();
            let runs = || sorted.chunk_by(|a, b| a == b);
            // Values that were seen once stand for others that were not seen.
            let once = runs().filter(|run| run.len() == 1).count();
            let whole = x.len() == sample.rows() || 8 * once <= runs().count();
            if whole { runs().count() as u32 - 1 } else { u32::MAX }
        };
        let each = |feature: &Feature| match feature.role.limit() {
            u32::MAX => resolution(feature),
            limit => limit,
        };
        self.features.iter().map(each).collect()
    }

    /// Lets a series carry on past each end of the box, as far as it stays tame: until the sum of
    /// squares of its terms has grown fourfold. Cosines are flat at the ends already.
    pub(super) fn add_margins(&mut self, terms: &[Term], coefficients: &[f64]) {
        let mut energies = vec![Vec::new(); self.each.len()];
        for (term, coefficient) in terms.iter().zip(coefficients) {
            let polynomial = |f: &&(u32, u32)| self.each[f.0 as usize].family == Family::Legendre;
            for &(axis, order) in term.iter().filter(polynomial) {
                let energy: &mut Vec<f64> = &mut energies[axis as usize];
                energy.resize(energy.len().max(order as usize), 0.0);
                energy[order as usize - 1] += coefficient * coefficient * f64::from(2 * order + 1);
            }
        }
        let mut at = 0;
        for input in &mut self.encoder.inputs {
            let (axis, feature, energy) = (self.each[at], &self.features[at], &energies[at]);
            at += input.transform.width();
            let Transform::Spline(spline) = &mut input.transform else { continue };
            let size = |u: f64| {
                let (mut before, mut last, mut sum) = (0.0, 1.0, 0.0);
                for (energy, k) in energy.iter().zip(1..) {
                    let k = f64::from(k);
                    (before, last) = (last, ((2.0 * k - 1.0) * u * last - (k - 1.0) * before) / k);
                    sum += energy * last * last;
                }
                sum
            };
            let mut reaches = (0..60).map(|step| 0.8f64.powi(step));
            let reach = reaches.find(|reach| size(1.0 + reach) <= 4.0 * size(1.0));
            if let Some(reach) =
                reach.filter(|_| !energy.is_empty() && feature.role != Role::Indicator)
            {
                extend(spline, reach * axis.radius(), feature.clipped);
            }
        }
    }
}
