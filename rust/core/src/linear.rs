//! Ridge regression on unwarped features, with its strength chosen by held-out risk.

use faer::{Mat, MatRef};

use crate::Result;
use crate::encode::Encoder;
use crate::linalg::{add_gram, apply, eigen, mean_and_variance, product};
use crate::sample::Sample;

/// The most values of the design that the choice reads.
const VALUES: usize = 1 << 19;

/// A ridge fit to the first rows of a sample.
pub struct LinearFit {
    /// The penalty on the squared slopes, against a sum of squares with weights of mean one.
    pub ridge: f64,
    pub intercept: f64,
    pub slopes: Vec<f64>,
    /// For each row read, the prediction without that row.
    pub held_out: Vec<f64>,
    /// The leave-one-out risk.
    pub risk: f64,
}

/// `design = U diag(sqrt(squares)) V'`, from the smaller of its two Gram matrices.
fn left_singular(design: MatRef<f64>) -> Result<(Mat<f64>, Vec<f64>)> {
    let tall = design.nrows() >= design.ncols();
    let side = if tall { design } else { design.transpose() };
    if side.ncols() == 0 {
        return Ok((Mat::zeros(design.nrows(), 0), Vec::new()));
    }
    let mut gram = Mat::zeros(side.ncols(), side.ncols());
    add_gram(gram.as_mut(), 1.0, side);
    let (squares, vectors) = eigen(gram.as_ref())?;
    let least = 1e-13 * squares.last().copied().unwrap_or(0.0);
    let first = squares.partition_point(|&square| square <= least);
    let (squares, vectors) = (squares[first..].to_vec(), vectors.get(.., first..));
    if !tall {
        return Ok((vectors.to_owned(), squares));
    }
    let scaled =
        Mat::from_fn(vectors.nrows(), squares.len(), |i, j| vectors[(i, j)] / squares[j].sqrt());
    Ok((product(design, scaled.as_ref()), squares))
}

impl LinearFit {
    /// Chooses the ridge by leave-one-out risk, which the singular vectors give for every ridge
    /// at once.
    pub fn new(sample: &Sample, encoder: &Encoder) -> Result<Self> {
        let width = encoder.width();
        let rows = sample.rows().min((VALUES / width.max(1)).clamp(2048, 16384));
        let (y, weights) = (&sample.y[..rows], &sample.weights[..rows]);
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let (total, level) = (weights.iter().sum::<f64>(), mean_and_variance(y, weights).0);
        let mut design = sample.encode(encoder, rows);
        let means: Vec<f64> =
            (0..width).map(|k| mean_and_variance(design.col_as_slice(k), weights).0).collect();
        for (k, mean) in means.iter().enumerate() {
            design
                .col_as_slice_mut(k)
                .iter_mut()
                .zip(&roots)
                .for_each(|(z, root)| *z = (*z - mean) * root);
        }
        let target: Vec<f64> = y.iter().zip(&roots).map(|(y, root)| (y - level) * root).collect();
        let (left, squares) = left_singular(design.as_ref())?;
        let along = apply(left.transpose(), &target);

        // Means over very many copies need no shrinking.
        let first = if sample.repeats { 25 } else { 0 };
        let ridges: Vec<f64> = (first..40).map(|step| total * 1e4 * 0.4f64.powi(step)).collect();
        let kept =
            Mat::from_fn(squares.len(), ridges.len(), |j, r| squares[j] / (squares[j] + ridges[r]));
        let fitted = Mat::from_fn(squares.len(), ridges.len(), |j, r| kept[(j, r)] * along[j]);
        let fitted = product(left.as_ref(), fitted.as_ref());
        let shares = Mat::from_fn(rows, squares.len(), |i, j| left[(i, j)].powi(2));
        let leverage = product(shares.as_ref(), kept.as_ref());
        let error = |i: usize, r: usize| {
            (target[i] - fitted[(i, r)]) / (1.0 - weights[i] / total - leverage[(i, r)]).max(1e-9)
        };
        let risks =
            (0..ridges.len()).map(|r| (r, (0..rows).map(|i| error(i, r).powi(2)).sum::<f64>()));
        let best = risks
            .reduce(|best, next| if next.1 < best.1 { next } else { best })
            .map_or(0, |best| best.0);

        let dual: Vec<f64> =
            along.iter().zip(&squares).map(|(a, square)| a / (square + ridges[best])).collect();
        let slopes = apply(design.transpose(), &apply(left.as_ref(), &dual));
        let intercept =
            level - slopes.iter().zip(&means).map(|(slope, mean)| slope * mean).sum::<f64>();
        let risk =
            ((0..rows).map(|i| error(i, best).powi(2)).sum::<f64>() / total).clamp(1e-12, 2.0);
        let held_out = (0..rows).map(|i| y[i] - error(i, best) / roots[i]).collect();
        Ok(Self { ridge: ridges[best], intercept, slopes, held_out, risk })
    }

    /// The inputs of `encoder` with the largest slopes, up to `room` features in all.
    pub fn strongest(&self, encoder: Encoder, mut room: usize) -> Encoder {
        let mut slopes = self.slopes.iter();
        let mut strength =
            |width: usize| slopes.by_ref().take(width).map(|s| s * s).sum::<f64>() / width as f64;
        let mut inputs: Vec<_> = encoder
            .inputs
            .into_iter()
            .map(|input| (strength(input.transform.width()), input))
            .collect();
        inputs.sort_by(|a, b| b.0.total_cmp(&a.0));
        inputs.retain(|(_, input)| {
            room.checked_sub(input.transform.width()).map(|left| room = left).is_some()
        });
        Encoder { inputs: inputs.into_iter().map(|(_, input)| input).collect() }
    }
}
