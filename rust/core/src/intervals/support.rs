//! Where the rows are, and how fast the function is lost away from them.

use faer::Mat;

use super::tuning::{
    BEYOND, CENTRE_VALUES, CLUSTERED_ROWS, CLUSTERS, GRID_IMPORTANCE, GRID_ROWS, GROUP_HOLDOUTS,
    HOLE, LAGS, LEAST_CLUSTERED, LEAST_IMPORTANCE, PAIRS, PLACING_COLUMNS, ROWS_PER_CLUSTER,
    WITHIN_RADIUS,
};
use crate::Result;
use crate::encode::cycle::{Shape, WEEK};
use crate::encode::{Cycle, Encoder, Input, Transform, Warp};
use crate::linalg::mean_squared_error;
use crate::model::{Cells, Hole, MOST_CELLS, Model, Occupancy, Support, Variogram};
use crate::problem::Problem;
use crate::runtime::{Context, blocks};
use crate::sample::{Holdout, Sample};

/// The rows in one parallel task.
const BLOCK: usize = 256;

/// The columns that matter, the most important first.
pub fn placing_columns(importances: &[f64]) -> Vec<usize> {
    let mut columns: Vec<usize> =
        (0..importances.len()).filter(|&k| importances[k] > LEAST_IMPORTANCE).collect();
    columns.sort_by(|&a, &b| importances[b].total_cmp(&importances[a]));
    columns.truncate(PLACING_COLUMNS);
    columns
}

/// The numeric features of `columns` in that order, each carried on beyond its range. A clock is
/// not carried on past its last date, where backtests measure the error.
fn placing_encoder(learned: &Encoder, columns: &[usize], clock: Option<usize>) -> Encoder {
    let placing = |Input { column, transform }: &Input| {
        let transform = match transform {
            Transform::Spline(spline) if !spline.is_indicator() => {
                let mut spline = spline.continued(BEYOND);
                if clock == Some(*column) {
                    spline.knots.pop();
                    spline.cubics.truncate(spline.cubics.len() - 3);
                }
                Transform::Spline(spline)
            }
            Transform::Circle { .. } => transform.clone(),
            _ => return None,
        };
        Some(Input { column: *column, transform })
    };
    let of = |&k: &usize| learned.inputs.iter().filter(move |input| input.column == k);
    Encoder { inputs: columns.iter().flat_map(of).filter_map(placing).collect() }
}

/// The scaled features of at most `most` of the first rows, in blocks of [`BLOCK`].
fn placed(
    context: &Context,
    sample: &Sample,
    support: &Support,
    most: usize,
) -> Result<Vec<Mat<f64>>> {
    let rows = blocks(0..sample.rows().min(most), BLOCK);
    context.map(rows, |rows| Ok(support.place(sample.x.get(rows, ..))))
}

/// Sets the centres by two rounds of Lloyd's algorithm.
fn cluster(context: &Context, z: &[Mat<f64>], support: &mut Support) -> Result<()> {
    let (rows, width) = (z.iter().map(|z| z.nrows()).sum::<usize>(), support.scales.len());
    let row = |i: usize| z[i / BLOCK].row(i % BLOCK);
    let count = (rows / ROWS_PER_CLUSTER).min(CLUSTERS).min(CENTRE_VALUES.div_ceil(width));
    support.centres = (0..count).flat_map(|i| row(i).iter()).map(|&z| z as f32).collect();
    for _ in 0..2 {
        let nearest = context.map(z, |z| Ok(support.nearest(z).0))?.concat();
        let mut sums = vec![(0.0, vec![0.0; width]); count];
        for (i, j) in nearest.into_iter().enumerate() {
            let (size, sum) = &mut sums[j as usize];
            *size += 1.0;
            sum.iter_mut().zip(row(i).iter()).for_each(|(sum, z)| *sum += z);
        }
        // A cluster of one would store a row.
        let clusters = sums.iter().filter(|(size, _)| *size > 1.0);
        support.centres =
            clusters.flat_map(|(size, sum)| sum.iter().map(move |z| (z / size) as f32)).collect();
    }
    Ok(())
}

/// The distance from the centres within which nearly all rows of `z` lie.
fn radius(context: &Context, z: &[Mat<f64>], support: &Support) -> Result<f64> {
    let mut distances = context.map(z, |z| Ok(support.nearest(z).1))?.concat();
    let rank = (WITHIN_RADIUS * distances.len() as f64) as usize;
    Ok(*distances.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// A grid of about a cell for each row, in the first two features, if they are most of what matters.
fn occupancy(context: &Context, sample: &Sample, support: &Support) -> Result<Option<Occupancy>> {
    let share: f64 = support.scales.iter().take(2).map(|scale| scale * scale).sum();
    if sample.rows() < GRID_ROWS || share < GRID_IMPORTANCE {
        return Ok(None);
    }
    let z = placed(context, sample, support, MOST_CELLS)?;
    let features = [0, 1.min(support.scales.len() - 1)];
    let ranges = features.map(|k| {
        let values = z.iter().flat_map(|z| z.col_as_slice(k));
        values.fold((f64::MAX, f64::MIN), |(low, high), &z| (low.min(z), high.max(z)))
    });
    let count = sample.rows().min(MOST_CELLS / 2) as f64;
    let mut lengths = ranges.map(|(low, high)| high - low);
    lengths[1] *= features[1] as f64;
    let side =
        (lengths[0] * lengths[1] / count).sqrt().max((lengths[0] + lengths[1]) / count).max(1e-12);
    let shape = lengths.map(|length| (length / side).round() as usize + 1);
    let cells = Cells { features, origin: ranges.map(|range| range.0), side, shape };
    let mut full = vec![false; shape[0] * shape[1]];
    for z in &z {
        for row in 0..z.nrows() {
            full[cells.index(cells.locate(z, row).map(|place| (place + 0.5) as usize))] = true;
        }
    }
    Occupancy::new(cells, full).map(Some)
}

/// A date moves by whole weeks or days, since its short cycles are known however far it is from the
/// rows.
fn stride(inputs: &[Input], column: usize) -> Option<f64> {
    let stride = |input: &Input| match &input.transform {
        Transform::Cycle(Cycle { shape: Shape::Weekday, .. }) => Some(WEEK),
        Transform::Cycle(Cycle { shape: Shape::Position(period), .. }) => Some(*period),
        _ => None,
    };
    inputs.iter().filter(|input| input.column == column).filter_map(stride).reduce(f64::max)
}

/// The holes in each feature. Many columns hide them from the clusters and the grid.
fn holes(context: &Context, z: &[Mat<f64>], support: &Support) -> Result<Vec<Hole>> {
    let found = context.map(0..support.scales.len(), |feature| {
        let mut values: Vec<f64> =
            z.iter().flat_map(|z| z.col_as_slice(feature)).copied().collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let mut spacings: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
        spacings.sort_unstable_by(f64::total_cmp);
        let usual = spacings.get(spacings.len() / 2).copied().unwrap_or(0.0);
        let least = (HOLE.0 * usual).max(HOLE.1 * spacings.iter().sum::<f64>());
        let wide = values.windows(2).filter(|pair| pair[1] - pair[0] > least);
        Ok(wide.map(|pair| Hole { feature, low: pair[0], high: pair[1] }).collect::<Vec<_>>())
    })?;
    Ok(found.concat())
}

/// How much the model changes as rows move part of the way to other rows. That is the error of
/// taking its value from so far away.
fn variogram(problem: &Problem, model: &Model, support: &Support) -> Result<Variogram> {
    let sample = problem.sample()?;
    let (pairs, weights) = (PAIRS.min(sample.rows()), &sample.weights);
    let x = sample.x.get(..pairs, ..).to_owned();
    let (values, z) = (model.standardised(&x)?, support.place(x.as_ref()));
    let mut moving = support.encoder.columns();
    moving.dedup();
    let inputs = &problem.encoder(Warp::WhereUneven)?.inputs;
    let points = problem.context.map((0..LAGS).rev(), |lag| {
        let (share, mut moved) = (3f64.powi(-lag), x.clone());
        for &k in &moving {
            let stride = stride(inputs, k);
            for (i, value) in moved.col_as_slice_mut(k).iter_mut().enumerate() {
                let between = (1.0 - share) * *value + share * x[((i + 1) % pairs, k)];
                let whole = |stride: f64| *value + ((between - *value) / stride).round() * stride;
                let between = stride.map_or(between, whole);
                *value = if between.is_nan() { *value } else { between };
            }
        }
        let distance =
            ((support.place(moved.as_ref()) - &z).squared_norm_l2() / pairs as f64).sqrt();
        Ok((distance, mean_squared_error(&model.standardised(&moved)?, &values, weights).sqrt()))
    })?;
    // Both rise, so that no row is trusted more for being further away.
    let rising = points.into_iter().scan((0.0, 0.0), |last, (distance, change)| {
        *last = (distance.max(last.0), change.max(last.1));
        Some(*last)
    });
    let (distances, deviations) = [(0.0, 0.0)].into_iter().chain(rising).unzip();
    Ok(Variogram { distances, deviations })
}

/// Distances are in the features of `columns`, each weighted by its importance.
pub fn learn(
    problem: &Problem,
    model: &Model,
    importances: &[f64],
    columns: &[usize],
) -> Result<Option<Support>> {
    let (context, sample) = (problem.context, problem.sample()?);
    let clock = model.sum.forecast.as_ref().map(|forecast| forecast.column);
    let encoder = placing_encoder(problem.encoder(Warp::WhereUneven)?, columns, clock);
    if encoder.width() == 0 || sample.rows() < LEAST_CLUSTERED {
        return Ok(None);
    }
    let scales = encoder.columns().into_iter().map(|k| importances[k].sqrt()).collect();
    let mut support = Support { encoder, scales, ..Support::default() };
    let z = placed(context, sample, &support, CLUSTERED_ROWS)?;
    let grouped = sample.folds.holdouts(sample.rows().min(CLUSTERED_ROWS), GROUP_HOLDOUTS).next();
    match grouped
        .filter(|each| sample.folds.group(0).is_some() && each.train.len() >= LEAST_CLUSTERED)
    {
        // Held-out residuals already hold the cost of a new group's usual distance.
        Some(Holdout { train, test }) => {
            let train = placed(context, &sample.select(&train), &support, CLUSTERED_ROWS)?;
            let test = placed(context, &sample.select(&test), &support, CLUSTERED_ROWS)?;
            cluster(context, &train, &mut support)?;
            support.radius = radius(context, &test, &support)?;
            cluster(context, &z, &mut support)?;
        }
        None => {
            cluster(context, &z, &mut support)?;
            support.gaps = occupancy(context, sample, &support)?;
        }
    }
    support.radius = support.radius.max(radius(context, &z, &support)?);
    support.holes = holes(context, &z, &support)?;
    support.variogram = variogram(problem, model, &support)?;
    Ok(Some(support))
}
