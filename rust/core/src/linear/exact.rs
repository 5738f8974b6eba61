//! Every ridge at once, from the singular vectors of the design.

use faer::Mat;

use super::{RidgePath, Table, stacked};
use crate::Result;
use crate::linalg::{add_outer, apply, eigen, mean_and_variance, product, scale_rows};
use crate::runtime::Context;
use crate::sample::Holdout;
use crate::table::{pick, pick_rows};

/// A ridge that leaves a row less freedom than this is ruled out: its error there is all rounding.
const LEAST_FREE: f64 = 1e-9;

/// Some rows, centred and scaled by the roots of their weights: `U diag(sqrt(squares)) V'`.
struct Spectrum {
    design: Mat<f64>,
    means: Vec<f64>,
    level: f64,
    target: Vec<f64>,
    squares: Vec<f64>,
    /// `V` if the design is tall, and otherwise `U`.
    vectors: Mat<f64>,
}

impl Spectrum {
    fn new(context: &Context, table: &Table, rows: &[usize]) -> Result<Self> {
        let (y, weights) = (pick(table.y, rows), pick(table.weights, rows));
        let mut design = pick_rows(table.design.as_ref(), rows);
        let mut means = Vec::new();
        for k in 0..design.ncols() {
            let feature = design.col_as_slice_mut(k);
            means.push(mean_and_variance(feature, &weights).0);
            feature.iter_mut().for_each(|value| *value -= means[k]);
        }
        scale_rows(design.as_mut(), &weights);
        let level = mean_and_variance(&y, &weights).0;
        let target = y.iter().zip(&weights).map(|(y, w)| (y - level) * w.sqrt()).collect();

        let tall = design.nrows() >= design.ncols();
        let side = if tall { design.transpose() } else { design.as_ref() };
        let (mut squares, mut vectors) = (Vec::new(), Mat::zeros(side.nrows(), 0));
        if side.nrows() > 0 {
            let mut gram = Mat::zeros(side.nrows(), side.nrows());
            add_outer(context, gram.as_mut(), 1.0, side)?;
            let (all, found) = eigen(gram.as_ref())?;
            let first = all.partition_point(|&square| square <= 1e-13 * all[all.len() - 1]);
            (squares, vectors) = (all[first..].to_vec(), found.get(.., first..).to_owned());
        }
        Ok(Self { design, means, level, target, squares, vectors })
    }

    fn is_tall(&self) -> bool {
        self.design.nrows() >= self.design.ncols()
    }

    /// A column of slopes for each ridge.
    fn slopes(&self, ridges: &[f64]) -> Mat<f64> {
        let solve = |right: &[f64]| {
            let along = apply(self.vectors.transpose(), right);
            let shrunk = |j: usize, r: usize| along[j] / (self.squares[j] + ridges[r]);
            product(self.vectors.as_ref(), Mat::from_fn(along.len(), ridges.len(), shrunk).as_ref())
        };
        if self.is_tall() {
            solve(&apply(self.design.transpose(), &self.target))
        } else {
            product(self.design.transpose(), solve(&self.target).as_ref())
        }
    }

    /// Each row's leverage under each ridge, without the intercept's.
    fn leverages(&self, ridges: &[f64]) -> Mat<f64> {
        let (tall, squares) = (self.is_tall(), &self.squares);
        let mut left = match tall {
            true => product(self.design.as_ref(), self.vectors.as_ref()),
            false => self.vectors.clone(),
        };
        for j in 0..left.ncols() {
            left.col_as_slice_mut(j).iter_mut().for_each(|value| *value *= *value);
        }
        let kept =
            |j: usize, r: usize| if tall { 1.0 } else { squares[j] } / (squares[j] + ridges[r]);
        product(left.as_ref(), Mat::from_fn(squares.len(), ridges.len(), kept).as_ref())
    }
}

pub fn leaving_one_out(context: &Context, table: &Table) -> Result<RidgePath> {
    let Table { y, weights, ridges, .. } = table;
    let tested: Vec<usize> = (0..y.len()).collect();
    let spectrum = Spectrum::new(context, table, &tested)?;
    let (slopes, leverages) = (spectrum.slopes(ridges), spectrum.leverages(ridges));
    let (fitted, total) =
        (product(table.design.as_ref(), slopes.as_ref()), weights.iter().sum::<f64>());
    let predictions = Mat::from_fn(y.len(), ridges.len(), |i, r| {
        let free = 1.0 - weights[i] / total - leverages[(i, r)];
        if free < LEAST_FREE {
            f64::MAX
        } else {
            y[i] - (y[i] - spectrum.level - fitted[(i, r)]) / free
        }
    });
    Ok(RidgePath { slopes, tested, predictions })
}

pub fn by_folds(context: &Context, table: &Table, holdouts: Vec<Holdout>) -> Result<RidgePath> {
    let each = context.map(&holdouts, |Holdout { train, test }| {
        let spectrum = Spectrum::new(context, table, train)?;
        let centred = |i: usize, k: usize| table.design[(test[i], k)] - spectrum.means[k];
        let design = Mat::from_fn(test.len(), spectrum.means.len(), centred);
        let values = product(design.as_ref(), spectrum.slopes(&table.ridges).as_ref());
        Ok(Mat::from_fn(test.len(), values.ncols(), |i, r| spectrum.level + values[(i, r)]))
    })?;
    let (tested, predictions) = stacked(&holdouts, &each, table.ridges.len());
    let all = Spectrum::new(context, table, &Vec::from_iter(0..table.y.len()))?;
    Ok(RidgePath { slopes: all.slopes(&table.ridges), tested, predictions })
}
