//! Each column's distribution in training, as a few weighted values.
//!
//! A column with few values keeps them all. In any other, neighbours are pooled, and one of them
//! stands for each pool. It is chosen by herding (Welling, 2009), so that the model's features keep
//! their means and mean squares, even those of a cycle far shorter than a pool.

use std::cmp::Ordering;
use std::collections::HashMap;

use faer::Mat;

use crate::encode::{Encoder, Input};
use crate::model::Model;
use crate::runtime::Context;
use crate::sample::Sample;
use crate::table::{Column, Kind};
use crate::{Result, ensure};

/// The rows that are read. A share of 1% is then known to a twelfth of itself.
const ROWS: usize = 1 << 14;
/// The fewest pools of a column, and the most of a column that has all the importance.
const POOLS: (usize, usize) = (12, 256);
/// No stored distribution has more values.
const MOST_VALUES: usize = 4 * POOLS.1;

/// The distribution of one of the user's columns, which may be several of the core's.
#[derive(Clone, Debug)]
pub struct Marginal {
    pub columns: Vec<usize>,
    /// Value after value, a number for each of `columns`.
    pub values: Vec<f64>,
    /// Positive, and of sum one to single precision.
    pub weights: Vec<f32>,
}

#[derive(Clone, Debug)]
pub struct Marginals {
    pub each: Vec<Marginal>,
    /// The weight of all the rows described.
    pub weight: f64,
}

/// Values of one player: a row of `x` for each weight.
struct Values {
    x: Mat<f64>,
    weights: Vec<f64>,
}

impl Values {
    /// The distinct rows, rising, with weights of sum one.
    fn distinct(&self) -> Self {
        let compare = |a: usize, b: usize| {
            let mut each = (0..self.x.ncols()).map(|k| self.x[(a, k)].total_cmp(&self.x[(b, k)]));
            each.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let mut rows: Vec<(f64, usize)> = self.x.col_as_slice(0).iter().copied().zip(0..).collect();
        let order = |a: &(f64, usize), b: &(f64, usize)| {
            a.0.total_cmp(&b.0).then_with(|| compare(a.1, b.1))
        };
        rows.sort_by(order);
        let total: f64 = self.weights.iter().sum();
        let runs: Vec<_> = rows.chunk_by(|a, b| order(a, b).is_eq()).collect();
        let weight =
            |run: &&[(f64, usize)]| run.iter().map(|row| self.weights[row.1] / total).sum();
        Self {
            x: Mat::from_fn(runs.len(), self.x.ncols(), |i, k| self.x[(runs[i][0].1, k)]),
            weights: runs.iter().map(weight).collect(),
        }
    }

    /// The features, and then their squares. Each is centred and of unit variance, or zero.
    fn moments(&self, encoder: &Encoder) -> Mat<f64> {
        let standardise = |values: &mut [f64]| {
            let size = values.iter().fold(f64::MIN_POSITIVE, |size, value| value.abs().max(size));
            values.iter_mut().for_each(|value| *value /= size);
            let (mean, variance) = crate::linalg::mean_and_variance(values, &self.weights);
            let rate = if variance > 1e-28 { variance.sqrt().recip() } else { 0.0 };
            values.iter_mut().for_each(|value| *value = (*value - mean) * rate);
        };
        let mut z = encoder.encode(self.x.as_ref(), None);
        let width = z.ncols();
        (0..width).for_each(|k| standardise(z.col_as_slice_mut(k)));
        let mut both = Mat::from_fn(z.nrows(), 2 * width, |i, k| {
            if k < width { z[(i, k)] } else { z[(i, k - width)].powi(2) }
        });
        (width..2 * width).for_each(|k| standardise(both.col_as_slice_mut(k)));
        both
    }

    /// About `count` pools of the rows. Half go by weight and half by squared deviation, so tails
    /// are finely divided. A heavy value, and a missing one, is a pool of its own.
    fn pools(&self, moments: &Mat<f64>, is_ordered: bool, count: usize) -> Vec<Vec<usize>> {
        let width = moments.ncols() / 2;
        let mut rows: Vec<usize> = (0..self.weights.len()).collect();
        if let Some(last) = width.checked_sub(1).filter(|_| !is_ordered) {
            rows.sort_by(|&a, &b| moments[(a, last)].total_cmp(&moments[(b, last)]));
        }
        let size = |i: usize| {
            let square: f64 = (0..width).map(|k| moments[(i, k)].powi(2)).sum();
            0.5 * self.weights[i] * (1.0 + square / width.max(1) as f64)
        };
        let is_alone = |&i: &usize| {
            size(i) * count as f64 >= 1.0 || (self.x.ncols() == 1 && self.x[(i, 0)].is_nan())
        };
        let (alone, light): (Vec<usize>, Vec<usize>) = rows.into_iter().partition(is_alone);
        let share = light.iter().map(|&i| size(i)).sum::<f64>()
            / count.saturating_sub(alone.len()).max(count / 4) as f64;
        let mut pools: Vec<Vec<usize>> = alone.into_iter().map(|i| vec![i]).collect();
        let (mut below, mut current) = (0.0, None);
        for i in light {
            let place = Some(((below + 0.5 * size(i)) / share) as usize);
            if place != current {
                current = place;
                pools.push(Vec::new());
            }
            pools.last_mut().expect("a pool was opened").push(i);
            below += size(i);
        }
        pools
    }

    /// A row and a weight for each pool, rising.
    fn thin(&self, encoder: &Encoder, is_ordered: bool, count: usize) -> Vec<(usize, f64)> {
        if self.weights.len() <= count {
            return self.weights.iter().copied().enumerate().collect();
        }
        let moments = self.moments(encoder);
        let mut errors = vec![0.0; moments.ncols()];
        let choose = |pool: Vec<usize>| {
            let weight: f64 = pool.iter().map(|&i| self.weights[i]).sum();
            let mut costs = vec![0.0; pool.len()];
            for (k, error) in errors.iter_mut().enumerate() {
                let moment = moments.col_as_slice(k);
                *error -= pool.iter().map(|&i| self.weights[i] * moment[i]).sum::<f64>();
                for (cost, &i) in costs.iter_mut().zip(&pool) {
                    *cost += (*error + weight * moment[i]).powi(2);
                }
            }
            let best = costs.iter().zip(&pool).min_by(|a, b| a.0.total_cmp(b.0));
            let best = *best.expect("no pool is empty").1;
            errors
                .iter_mut()
                .enumerate()
                .for_each(|(k, error)| *error += weight * moments[(best, k)]);
            (best, weight)
        };
        let mut kept: Vec<_> =
            self.pools(&moments, is_ordered, count).into_iter().map(choose).collect();
        kept.sort_by_key(|each| each.0);
        kept
    }
}

/// The widest encoding of some columns in any part, reading a table of just those columns.
fn encoder_of(model: &Model, columns: &[usize]) -> Encoder {
    let own = |input: &&Input| columns.contains(&input.column);
    let each = model.sum.parts.iter().map(|part| part.encoder.inputs.iter().filter(own));
    let widest = each
        .max_by_key(|inputs| inputs.clone().map(|input| input.transform.width()).sum::<usize>());
    let renumber = |input: &Input| {
        let column = columns.partition_point(|&column| column < input.column);
        Input { column, ..input.clone() }
    };
    Encoder { inputs: widest.into_iter().flatten().map(renumber).collect() }
}

/// The core's columns behind each of the user's. Two readings of one column share its name.
fn players(columns: &[Column]) -> Vec<Vec<usize>> {
    let (mut players, mut places) = (Vec::new(), HashMap::new());
    for (k, column) in columns.iter().enumerate() {
        let place = *places.entry(&column.name).or_insert(players.len());
        players.resize(players.len().max(place + 1), Vec::new());
        players[place].push(k);
    }
    players
}

impl Marginals {
    /// Describes rows of total `weight` from their sample, together with any `earlier` rows.
    /// `importances` may be empty.
    pub fn learn(
        context: &Context,
        (sample, weight): (&Sample, f64),
        earlier: Option<&Self>,
        model: &Model,
        importances: &[f64],
    ) -> Result<Self> {
        let players = players(&model.columns);
        let rows = sample.rows().min(ROWS);
        let kept = earlier.map_or(0.0, |earlier| earlier.weight / weight);
        let rate = (1.0 - kept) / sample.weights[..rows].iter().sum::<f64>();
        // A model of few terms is smooth, and its file is small.
        let most = (2 * POOLS.0 + model.sum.size()).min(POOLS.1) as f64;
        let each = context.map(players.into_iter().enumerate(), |(player, columns)| {
            let mut values = Values {
                x: Mat::from_fn(rows, columns.len(), |i, k| sample.x[(i, columns[k])]),
                weights: sample.weights[..rows].iter().map(|weight| weight * rate).collect(),
            };
            if let Some(old) = earlier.map(|earlier| &earlier.each[player]) {
                let value = |i, k| old.values[(i - rows) * columns.len() + k];
                values.x.resize_with(rows + old.weights.len(), columns.len(), value);
                values.weights.extend(old.weights.iter().map(|&weight| kept * f64::from(weight)));
            }
            let share = |&k: &usize| {
                importances.get(k).copied().unwrap_or(1.0 / model.columns.len() as f64)
            };
            let count = (most * columns.iter().map(share).sum::<f64>().sqrt()) as usize;
            let is_ordered = model.columns[columns[0]].kind != Kind::Category;
            let values = values.distinct();
            let kept = values.thin(&encoder_of(model, &columns), is_ordered, count.max(POOLS.0));
            Ok(Marginal {
                values: kept.iter().flat_map(|&(i, _)| values.x.row(i).iter().copied()).collect(),
                weights: kept.iter().map(|each| (each.1 as f32).max(f32::MIN_POSITIVE)).collect(),
                columns,
            })
        })?;
        Ok(Self { each, weight })
    }

    /// Checks distributions that were read from outside, for a model of `columns` columns.
    pub fn validate(&self, columns: usize) -> Result<()> {
        let mut listed: Vec<usize> =
            self.each.iter().flat_map(|each| each.columns.clone()).collect();
        listed.sort_unstable();
        let is_sound = |Marginal { columns, values, weights }: &Marginal| {
            !columns.is_empty()
                && (1..=MOST_VALUES).contains(&weights.len())
                && values.len() == weights.len() * columns.len()
                && weights.iter().all(|weight| weight.is_finite() && *weight > 0.0)
                && !values.iter().any(|value| value.is_infinite())
        };
        ensure!(
            listed.into_iter().eq(0..columns) && self.each.iter().all(is_sound),
            "the columns' distributions are malformed"
        );
        Ok(())
    }
}
