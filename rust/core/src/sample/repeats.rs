//! Whether equal rows are one observation or many.
//!
//! A row that a join or a resampling has copied is one observation, and stays merged with its
//! copies. But where x and y both take few values, separate observations are often equal by chance.
//! Those are parted again, so that every fold gets its share and every count of rows is true.

use std::collections::HashMap;

use faer::Mat;

use super::survey::stir;
use crate::table::{Column, Kind};

/// Rows are parted into at most about this many. Beyond it shrinkage is too slight to matter.
const MOST_PIECES: usize = 1 << 17;
/// So small a share of repeated rows changes nothing either way.
const FEW_COPIES: f64 = 0.01;
/// Equal rows are chance if this share of them has a twin in x with another y. Copies have none.
const MIXED_SHARE: f64 = 0.05;
/// A table of at most this many distinct x may be a lookup table, whatever its columns.
const FEW_CELLS: usize = 32;
/// The most dependence among a lookup table's columns, in nats. One-hot columns have one.
const DEPENDENCE: f64 = 2.0;

/// For each row, the sum of `amounts` over the rows with its label.
fn totals(labels: &[u64], amounts: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sums = HashMap::<u64, f64>::new();
    labels
        .iter()
        .zip(amounts)
        .for_each(|(&label, amount)| *sums.entry(label).or_default() += amount);
    labels.iter().map(|label| sums[label]).collect()
}

fn labels(values: &[f64]) -> Vec<u64> {
    values.iter().map(|&value| stir(0, value)).collect()
}

/// Whether the rows fill the combinations of a few labels, so that new rows will repeat them too.
/// No combination can be told from its neighbours, so none may be held out whole.
fn is_lookup(x: &Mat<f64>, columns: &[Column], cells: &[u64], copies: &[f64]) -> bool {
    let total: f64 = copies.iter().sum();
    let entropy = |labels: &[u64]| -> f64 {
        let counts = totals(labels, copies.iter().copied());
        copies.iter().zip(counts).map(|(own, count)| own / total * (total / count).ln()).sum()
    };
    let mut dependence = -entropy(cells);
    // Text that is read both as a number and as levels is two columns of one name. The levels say all.
    let has_levels =
        |name: &str| columns.iter().any(|other| other.kind == Kind::Category && other.name == name);
    let is_distinct =
        |(_, column): &(usize, &Column)| column.kind == Kind::Category || !has_levels(&column.name);
    columns.iter().enumerate().filter(is_distinct).all(|(k, column)| {
        let labels = labels(x.col_as_slice(k));
        let other = labels.iter().find(|&&label| label != labels[0]);
        let flag = labels.iter().all(|label| *label == labels[0] || Some(label) == other);
        (flag || column.kind == Kind::Category || cells.len() <= FEW_CELLS) && {
            dependence += entropy(&labels);
            dependence <= DEPENDENCE
        }
    })
}

/// The number of rows that each distinct row becomes, at most `capacity` in all; `None` if that is
/// one for each.
pub fn pieces(
    x: &Mat<f64>,
    y: &[f64],
    keys: &[f64],
    copies: &[f64],
    columns: &[Column],
    capacity: usize,
) -> Option<Vec<usize>> {
    let room = MOST_PIECES.min(capacity).saturating_sub(y.len());
    if room == 0 || copies.iter().sum::<f64>() < (1.0 + FEW_COPIES) * y.len() as f64 {
        return None;
    }
    let mut cells = labels(keys);
    for k in 0..x.ncols() {
        cells
            .iter_mut()
            .zip(x.col_as_slice(k))
            .for_each(|(cell, &value)| *cell = stir(*cell, value));
    }
    let ones = || std::iter::repeat(1.0);
    let (twins, ties) = (totals(&cells, ones()), totals(&labels(y), ones()));
    let extra = |i: usize| copies[i] - 1.0;
    let all: f64 = (0..y.len()).map(extra).sum();
    let mixed: f64 = (0..y.len()).filter(|&i| twins[i] > 1.0).map(extra).sum();
    let by_chance = mixed >= MIXED_SHARE * all;
    let lookup = !by_chance && is_lookup(x, columns, &cells, copies);
    let spare = |i: usize| if lookup || (by_chance && ties[i] > 1.0) { extra(i) } else { 0.0 };
    let wanted: f64 = (0..y.len()).map(spare).sum();
    let share = (room as f64 / wanted).min(1.0);
    (wanted > 0.0).then(|| (0..y.len()).map(|i| 1 + (share * spare(i)) as usize).collect())
}
