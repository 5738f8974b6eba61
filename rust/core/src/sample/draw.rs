//! From a survey's distinct rows to the rows of the sample, each a fair observation.

use faer::Mat;

use super::survey::{Entry, Survey, stir};
use super::{repeats, twins};
use crate::Result;
use crate::linalg::weighted_quantiles;
use crate::runtime::{Context, blocks, mix};
use crate::table::{Column, pick, pick_rows};

/// A row is light below this share of the weight of those that carry the fit.
const LIGHT: f64 = 1e-3;
/// So few heavy rows are pins, and do not make the others light.
const PINS: usize = 16;
/// The rows in one parallel task.
const TASK: usize = 8192;

/// Rows in the order of their hashes.
pub struct Draw {
    pub x: Mat<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
    pub keys: Vec<f64>,
    pub hashes: Vec<u64>,
    copies: Vec<f64>,
}

impl Draw {
    /// `survey` is settled.
    pub fn new(context: &Context, survey: &Survey) -> Result<Self> {
        let (entries, stride) = (&survey.entries, survey.stride());
        let (mut x, mut y) = (Mat::zeros(entries.len(), stride - 2), vec![0.0; entries.len()]);
        let (mut keys, mut rest) = (y.clone(), x.as_mut());
        let mut tasks = Vec::new();
        for (entries, ends) in
            entries.chunks(TASK).zip(y.chunks_mut(TASK).zip(keys.chunks_mut(TASK)))
        {
            let (own, after) = rest.split_at_row_mut(entries.len());
            tasks.push((entries, own, ends));
            rest = after;
        }
        let row = |entry: &Entry| &survey.values[entry.place as usize * stride..][..stride];
        context.map(tasks, |(entries, mut x, (y, keys))| {
            // A few rows at a time, so that the values of a wide table stay in cache as they turn.
            for rows in blocks(0..entries.len(), 16) {
                let values: Vec<&[f64]> = entries[rows.clone()].iter().map(row).collect();
                for k in 0..stride - 2 {
                    let column = x.as_mut().col_mut(k).subrows_mut(rows.start, rows.len());
                    column.iter_mut().zip(&values).for_each(|(value, row)| *value = row[k]);
                }
                rows.zip(values)
                    .for_each(|(i, row)| (y[i], keys[i]) = (row[stride - 2], row[stride - 1]));
            }
            Ok(())
        })?;
        Ok(Self {
            x,
            y,
            weights: entries.iter().map(|entry| entry.weight).collect(),
            keys,
            hashes: entries.iter().map(|entry| entry.hash).collect(),
            copies: entries.iter().map(|entry| f64::from(entry.copies)).collect(),
        })
    }

    fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: pick_rows(self.x.as_ref(), rows),
            y: pick(&self.y, rows),
            weights: pick(&self.weights, rows),
            keys: pick(&self.keys, rows),
            hashes: pick(&self.hashes, rows),
            copies: pick(&self.copies, rows),
        }
    }

    /// Parts equal rows that are separate observations.
    pub fn parted(self, columns: &[Column], capacity: usize) -> Self {
        let Some(pieces) =
            repeats::pieces(&self.x, &self.y, &self.keys, &self.copies, columns, capacity)
        else {
            return self;
        };
        // A row's pieces get hashes that are evenly spread, so that any prefix has its share of them.
        let of_row = |(i, &count): (usize, &usize)| {
            let (hash, step) = (self.hashes[i], u64::MAX / count as u64);
            (0..count as u64).map(move |piece| (piece * step + stir(hash, piece as f64) % step, i))
        };
        let mut all: Vec<(u64, usize)> = pieces.iter().enumerate().flat_map(of_row).collect();
        all.sort_unstable();
        let (hashes, rows): (Vec<u64>, Vec<usize>) = all.into_iter().unzip();
        let weights = rows.iter().map(|&i| self.weights[i] / pieces[i] as f64).collect();
        Self { hashes, weights, ..self.select(&rows) }
    }

    /// Lets a few light rows stand for them all, lest they count as rows while they carry no weight.
    /// Each is kept with a chance in proportion to its weight, so no sum is biased.
    pub fn thinned(mut self) -> Self {
        let (least, most) = (self.weights.iter())
            .fold((f64::INFINITY, 0.0), |(least, most), &w| (w.min(least), w.max(most)));
        if least >= LIGHT * most || self.weights.len() <= PINS {
            return self;
        }
        let pairs = self.weights.iter().map(|&weight| (weight, weight)).collect();
        let [median] = weighted_quantiles(pairs, [0.5]).expect("there are rows");
        let pinned = *self.weights.clone().select_nth_unstable_by(PINS, |a, b| b.total_cmp(a)).1;
        let light = LIGHT * median.min(pinned);
        let chance = |i: usize| mix(!self.hashes[i]) as f64 / u64::MAX as f64;
        let kept: Vec<usize> =
            (0..self.y.len()).filter(|&i| self.weights[i] >= light * chance(i)).collect();
        self.weights.iter_mut().for_each(|weight| *weight = weight.max(light));
        self.select(&kept)
    }

    /// Gives near copies one hash. Returns whether there are any.
    pub fn link_twins(&mut self, columns: &[Column]) -> bool {
        let Some(first) = twins::families(&self.x, &self.y, columns) else { return false };
        self.hashes = pick(&self.hashes, &first);
        true
    }
}
