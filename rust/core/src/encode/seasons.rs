//! Whether the slow movement of `y` repeats from year to year.
//!
//! Over a few years, the time of year nearly tells the date. A fit then uses it for a level that
//! merely wanders, which no held-out row reveals, and forecasts last year's accidents. An analysis
//! of variance on the changes from month to month tells the two apart.

use std::collections::BTreeMap;

use super::cycle::YEAR;

const MONTHS: usize = 12;
/// The changes must exceed what the rows' noise explains by this many standard errors to count as
/// wandering, and repeat by this many to count as seasons.
const WANDERING: f64 = 2.0;
const REPEATING: f64 = 1.65;

/// Weighted sums of some values.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: f64,
    weight: f64,
    squared_weight: f64,
    total: f64,
    squares: f64,
}

impl Sums {
    fn add(&mut self, value: f64, weight: f64) {
        self.count += 1.0;
        self.weight += weight;
        self.squared_weight += weight * weight;
        self.total += weight * value;
        self.squares += weight * value * value;
    }

    fn mean(&self) -> f64 {
        self.total / self.weight
    }

    /// The sum of squares about the mean.
    fn scatter(&self) -> f64 {
        if self.count > 1.0 { (self.squares - self.total * self.mean()).max(0.0) } else { 0.0 }
    }

    /// The variance of the mean. One value cannot tell it, and so gives infinity.
    fn uncertainty(&self) -> f64 {
        let share = self.squared_weight / (self.weight * self.weight);
        if self.count > 1.0 {
            self.scatter() / self.weight * share / (1.0 - share)
        } else {
            f64::INFINITY
        }
    }
}

/// Whether monthly means clearly move, and do not clearly move alike in each year.
pub fn only_wanders(dates: &[f64], y: &[f64], weights: &[f64]) -> bool {
    let mut months = BTreeMap::<i64, Sums>::new();
    for i in (0..dates.len()).filter(|&i| !dates[i].is_nan()) {
        let month = (dates[i] / YEAR * MONTHS as f64).floor() as i64;
        months.entry(month).or_default().add(y[i], weights[i]);
    }
    months.retain(|_, sums| sums.uncertainty().is_finite());
    let (mut by_month, mut all, mut noise) = ([Sums::default(); MONTHS], Sums::default(), 0.0);
    for (month, sums) in &months {
        if let Some(before) = month.checked_sub(1).and_then(|month| months.get(&month)) {
            let change = sums.mean() - before.mean();
            by_month[month.rem_euclid(MONTHS as i64) as usize].add(change, 1.0);
            all.add(change, 1.0);
            noise += sums.uncertainty() + before.uncertainty();
        }
    }
    let seen = by_month.iter().filter(|sums| sums.count > 0.0).count() as f64;
    let (among, within) = (seen - 1.0, all.count - seen);
    if among < 1.0 || within < 1.0 {
        return false;
    }
    let scatter: f64 = by_month.iter().map(Sums::scatter).sum();
    let (irregular, regular) = (scatter / within, (all.scatter() - scatter) / among);
    // Neighbouring changes share a month's noise, which makes their variance half as sure again.
    let wanders = irregular > noise / all.count * (1.0 + WANDERING * (3.0 / within).sqrt());
    let repeats = regular > irregular * (REPEATING * (2.0 / among + 2.0 / within).sqrt()).exp();
    wanders && !repeats
}
