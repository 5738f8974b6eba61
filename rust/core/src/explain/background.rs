//! The columns' distributions, laid out for the games to average over.

use faer::Mat;
use rand::seq::SliceRandom;

use super::Marginals;
use super::owen::LANES;
use crate::encode::Encoder;
use crate::runtime::Random;

pub struct Background {
    /// Row `i` has each player's value `i`, or its last if it has fewer.
    pub x: Mat<f64>,
    /// For each player, the weights of its values: of sum one, with zeros up to whole vectors.
    pub weights: Vec<Vec<f64>>,
    /// The player of each column.
    players: Vec<usize>,
}

impl Background {
    pub fn new(Marginals { each, .. }: &Marginals) -> Self {
        let rows = each.iter().map(|each| each.weights.len()).max().unwrap_or(0);
        let columns = each.iter().map(|each| each.columns.len()).sum();
        let mut x = Mat::zeros(rows.next_multiple_of(LANES), columns);
        let (mut players, mut weights) = (vec![0; columns], Vec::new());
        for (player, marginal) in each.iter().enumerate() {
            let (count, width) = (marginal.weights.len(), marginal.columns.len());
            for (k, &column) in marginal.columns.iter().enumerate() {
                players[column] = player;
                for (i, x) in x.col_as_slice_mut(column).iter_mut().enumerate() {
                    *x = marginal.values[i.min(count - 1) * width + k];
                }
            }
            let total: f64 = marginal.weights.iter().copied().map(f64::from).sum();
            let mut own: Vec<f64> =
                marginal.weights.iter().map(|&w| f64::from(w) / total).collect();
            own.resize(count.next_multiple_of(LANES), 0.0);
            weights.push(own);
        }
        Self { x, weights, players }
    }

    pub fn players(&self) -> usize {
        self.weights.len()
    }

    /// The player of each of an encoder's features.
    pub fn owners(&self, encoder: &Encoder) -> Vec<usize> {
        encoder.columns().into_iter().map(|column| self.players[column]).collect()
    }

    /// Rows with independent columns, as a Latin hypercube.
    pub fn draw(&self, count: usize, random: &mut Random) -> Mat<f64> {
        let picks = |weights: &Vec<f64>| {
            let (mut value, mut end) = (0, weights[0]);
            let pick = |i: usize| {
                while end < (i as f64 + 0.5) / count as f64 {
                    value += 1;
                    end += weights[value];
                }
                value
            };
            let mut picks: Vec<usize> = (0..count).map(pick).collect();
            picks.shuffle(random);
            picks
        };
        let picks: Vec<Vec<usize>> = self.weights.iter().map(picks).collect();
        Mat::from_fn(count, self.x.ncols(), |i, k| self.x[(picks[self.players[k]][i], k)])
    }
}
