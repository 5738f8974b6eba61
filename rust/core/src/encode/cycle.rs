//! The cycles of a date, on the local clock of its zone.
//!
//! The day and the year each give a wave, which suits smooth seasons, and a position, on which one
//! gate makes an opening hour or a holiday. The week gives its day.

use std::f64::consts::{PI, TAU};

use faer::MatMut;
use serde::{Deserialize, Serialize};

use super::{Examples, seasons};
use crate::table::{Kind, Zone};
use crate::vectorize;

pub const DAY: f64 = 86_400.0;
pub const WEEK: f64 = 7.0 * DAY;
pub const YEAR: f64 = 365.2425 * DAY;
/// The range of a position, which gives it unit variance.
pub const POSITION_RANGE: f64 = 3.464_101_615_137_754_4;
/// The step from one weekday's feature to the next, likewise.
pub const WEEKDAY_STEP: f64 = 0.5;

/// Fewer turns than this could not tell a cycle from the trend.
const LEAST_TURNS: f64 = 1.5;
/// A zone's changes are kept from this long before the first date to this long after the last.
const ZONE_REACH: (f64, f64) = (10.0 * YEAR, 50.0 * YEAR);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// The cosine and sine of a turn of this period.
    Wave(f64),
    /// Rises evenly through each turn of this period.
    Position(f64),
    /// Steps up from Monday to Sunday.
    Weekday,
    /// Rises through the calendar of a leap year, so that a date has the same value every year.
    DayOfYear,
}

/// Its features are zero for NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cycle {
    pub shape: Shape,
    pub zone: Zone,
}

/// The share of its turn that `x` has made.
#[inline(always)]
fn turn(x: f64, period: f64) -> f64 {
    (modulo(x, period) / period).clamp(0.0, 1.0)
}

#[inline(always)]
fn modulo(x: f64, period: f64) -> f64 {
    x - (x / period).floor() * period
}

/// The cosine and sine of a share of a turn, from Taylor series for half of the angle.
#[inline(always)]
fn wave(turn: f64) -> (f64, f64) {
    let half = (turn - 0.5) * PI;
    let (mut cos, mut sin) = (1.0, 1.0);
    for k in [20.0, 18.0, 16.0, 14.0, 12.0, 10.0, 8.0, 6.0, 4.0, 2.0] {
        cos = 1.0 - cos * (half * half) * (1.0 / (k * (k - 1.0)));
        sin = 1.0 - sin * (half * half) * (1.0 / (k * (k + 1.0)));
    }
    sin *= half;
    (2.0 * sin * sin - 1.0, -2.0 * sin * cos)
}

/// Days since New Year, counting a 29 February in every year. Exact from 1901 to 2099.
#[inline(always)]
fn day_of_year(seconds: f64) -> f64 {
    // Four years from 1 March 1968 end with their leap day, and New Year is day 306 from March.
    let day = modulo(seconds / DAY + 671.0, 1461.0);
    modulo(day - 365.0 * (day / 365.0).floor().min(3.0) - 306.0, 366.0)
}

/// Replaces each value that is not NaN by its feature, and the others by zero.
#[inline(always)]
fn convert(values: &mut [f64], feature: impl Fn(f64) -> f64) {
    vectorize!(_ => for value in values.iter_mut() {
        let z = feature(*value);
        *value = if z.is_nan() { 0.0 } else { z };
    })
}

impl Cycle {
    /// The stated cycles of a column, and those that its dates support. `sorted` has some of its
    /// values, and `range` is theirs without any wild ones.
    pub(super) fn learn(
        column: usize,
        examples: Examples,
        sorted: &[f64],
        range: (f64, f64),
    ) -> Vec<Self> {
        let (dates, column) = (examples.x.col_as_slice(column), &examples.columns[column]);
        let is_date = column.kind == Kind::Time;
        let has_seasons = is_date && !seasons::only_wanders(dates, examples.y, examples.weights);
        let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]);
        let step = gaps.filter(|&gap| gap > 0.0).fold(f64::INFINITY, f64::min);
        let mut shapes: Vec<Shape> =
            column.clock.periods.iter().copied().map(Shape::Wave).collect();
        let usual = [
            (DAY, Shape::Wave(DAY)),
            (DAY, Shape::Position(DAY)),
            (WEEK, Shape::Weekday),
            (YEAR, Shape::Wave(YEAR)),
            (YEAR, Shape::DayOfYear),
        ];
        for (period, shape) in usual {
            let is_supported = step <= 0.5 * period && range.1 - range.0 >= LEAST_TURNS * period;
            let is_offered = if period == YEAR { has_seasons } else { is_date };
            if is_offered && is_supported && !shapes.contains(&shape) {
                shapes.push(shape);
            }
        }
        let zone = column.clock.zone.between(range.0 - ZONE_REACH.0, range.1 + ZONE_REACH.1);
        shapes.into_iter().map(|shape| Self { shape, zone: zone.clone() }).collect()
    }

    pub fn width(&self) -> usize {
        if matches!(self.shape, Shape::Wave(_)) { 2 } else { 1 }
    }

    pub(super) fn apply(&self, x: &[f64], mut z: MatMut<f64>) {
        for k in 0..self.width() {
            let z = z.as_mut().col_mut(k).try_as_col_major_mut().expect("z is stored by columns");
            let z = z.as_slice_mut();
            z.iter_mut().zip(x).for_each(|(z, &x)| *z = self.zone.local(x));
            match self.shape {
                Shape::Wave(period) if k == 0 => convert(z, |t| wave(turn(t, period)).0),
                Shape::Wave(period) => convert(z, |t| wave(turn(t, period)).1),
                Shape::Position(period) => convert(z, |t| (turn(t, period) - 0.5) * POSITION_RANGE),
                // The first day of 1970 was a Thursday.
                Shape::Weekday => {
                    convert(z, |t| (modulo((t / DAY).floor() + 3.0, 7.0) - 3.0) * WEEKDAY_STEP);
                }
                Shape::DayOfYear => convert(z, |t| (day_of_year(t) / 366.0 - 0.5) * POSITION_RANGE),
            }
        }
    }

    /// The derivative in `x`, given that in each feature.
    pub(super) fn pull_back(&self, x: f64, by_feature: impl Fn(usize) -> f64) -> f64 {
        match self.shape {
            Shape::Wave(period) => {
                let (cos, sin) = wave(turn(self.zone.local(x), period));
                (by_feature(1) * cos - by_feature(0) * sin) * TAU / period
            }
            Shape::Position(period) => by_feature(0) * POSITION_RANGE / period,
            Shape::Weekday => 0.0,
            Shape::DayOfYear => by_feature(0) * POSITION_RANGE / (366.0 * DAY),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.zone.is_sound()
            && match self.shape {
                Shape::Wave(period) | Shape::Position(period) => period > 0.0,
                Shape::Weekday | Shape::DayOfYear => true,
            }
    }
}
