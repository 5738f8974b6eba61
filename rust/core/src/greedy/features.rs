//! The features that the linear part and the atoms read.

use super::Settings;
use super::levels::{Categories, Category, Slot, Vectors};
use super::monotone::Monotone;
use crate::Result;
use crate::encode::{Encoder, Input, Levels, Transform, Warp};
use crate::linear::LinearFit;
use crate::objective::Loss;
use crate::problem::Problem;
use crate::sample::FOLDS;

/// Under `max_terms`, one term in so many may be a slope.
const TERMS_PER_SLOPE: usize = 3;
/// The rows that choose those slopes.
const CHOOSING_ROWS: usize = 16_384;
/// The most effects of a level, which several outputs combine.
const MOST_EFFECTS: usize = 3;

/// Each encoder's features are followed by coordinates of the categories' vectors.
pub struct Features {
    pub linear: Encoder,
    pub warped: Encoder,
    pub categories: Categories,
    pub monotone: Monotone,
    /// The first penalty on the squared slopes, for rows of curvature one.
    pub ridge: f64,
    /// The noise variance that the linear part leaves on held-out rows, if that is known.
    pub noise: Option<f64>,
}

impl Levels {
    /// A table of learned features, with a last row for missing and unseen levels.
    pub fn learned(codes: Vec<f64>, table: Vec<f64>) -> Self {
        let width = table.len() / (codes.len() + 1);
        Self { codes, width, table, indicated: Vec::new(), cross_fitted: Vec::new() }
    }

    fn has_mean(&self) -> bool {
        self.width > self.indicated.len()
    }
}

fn levels_of(input: &Input) -> Option<&Levels> {
    if let Transform::Levels(levels) = &input.transform { Some(levels) } else { None }
}

/// The encoder without its target means, whose place the vectors take.
fn without_means(encoder: Encoder) -> Encoder {
    let strip = |mut input: Input| {
        if let Transform::Levels(levels) = &mut input.transform {
            let kept = levels.indicated.len();
            let rows = levels.table.chunks(levels.width);
            levels.table = rows.flat_map(|row| &row[..kept]).copied().collect();
            (levels.width, levels.cross_fitted) = (kept, Vec::new());
        }
        (input.transform.width() > 0).then_some(input)
    };
    Encoder { inputs: encoder.inputs.into_iter().filter_map(strip).collect() }
}

/// A copy without the inputs through which a constrained column could turn the model back.
fn admitted(encoder: &Encoder, directions: &[f32]) -> Encoder {
    let is_admitted = |input: &&Input| match input.transform {
        Transform::Spline(_) | Transform::Identity | Transform::Missing => true,
        _ => directions.get(input.column).is_none_or(|&way| way == 0.0),
    };
    Encoder { inputs: encoder.inputs.iter().filter(is_admitted).cloned().collect() }
}

/// For each feature and then `more` free ones, the way that the model must move with it.
fn directions(encoder: &Encoder, by_column: &[f32], more: usize) -> Vec<f32> {
    let each = |input: &Input| {
        let rise = match &input.transform {
            Transform::Spline(spline) => spline.cubics.iter().sum::<f64>().signum() as f32,
            Transform::Identity => 1.0,
            _ => 0.0,
        };
        vec![rise * by_column.get(input.column).unwrap_or(&0.0); input.transform.width()]
    };
    encoder.inputs.iter().flat_map(each).chain(vec![0.0; more]).collect()
}

/// The linear part's encoder and its ridge fit. Under `max_terms` it keeps its strongest inputs.
fn linear_start(
    problem: &Problem,
    settings: &Settings,
    outputs: usize,
) -> Result<(Encoder, LinearFit)> {
    let numbers = problem.encoder(Warp::Linear)?.inputs.iter().filter(|i| levels_of(i).is_none());
    let categories =
        problem.encoder(Warp::WhereUneven)?.inputs.iter().filter(|i| levels_of(i).is_some());
    let inputs = numbers.chain(categories).cloned().collect();
    let mut encoder = admitted(&Encoder { inputs }, &settings.monotone);
    let (sample, out_of_time) = (problem.sample()?, || problem.time_left(&settings.limits) < 0.0);
    let fit = |sample, encoder: &Encoder| {
        LinearFit::until(problem.context, sample, encoder, &out_of_time)
    };
    let room = settings.limits.max_terms.map(|terms| (terms / outputs).div_ceil(TERMS_PER_SLOPE));
    let room = room.filter(|&room| room < encoder.width());
    // The rows that choose the slopes must not be those that judge them.
    let holdout =
        room.and_then(|_| sample.folds.holdouts(sample.rows().min(CHOOSING_ROWS), FOLDS).next());
    let training = holdout.map(|holdout| sample.select(&holdout.train));
    if let Some(room) = room {
        encoder = fit(training.as_ref().unwrap_or(sample), &encoder)?.strongest(encoder, room);
    }
    let start = fit(sample, &encoder)?;
    Ok((encoder, start))
}

impl Features {
    pub fn new(problem: &Problem, settings: &Settings, outputs: usize) -> Result<Self> {
        let (sample, tuning) = (problem.sample()?, &settings.tuning);
        let (linear, start) = linear_start(problem, settings, outputs)?;
        let large = |input: &&Input| levels_of(input).is_some_and(Levels::has_mean);
        let columns: Vec<usize> = linear.inputs.iter().filter(large).map(|i| i.column).collect();
        let each =
            problem.context.map(columns, |k| Ok(Category::new(k, sample.x.col_as_slice(k))))?;
        let mut linear = without_means(linear);
        let mut warped =
            without_means(admitted(problem.encoder(Warp::WhereUneven)?, &settings.monotone));

        for frequency in each.iter().filter_map(|category| category.frequency(&sample.weights)) {
            linear.inputs.extend(settings.limits.max_terms.is_none().then(|| frequency.clone()));
            warped.inputs.push(frequency);
        }

        let effects = outputs.min(MOST_EFFECTS);
        let mut slots = Vec::new();
        for category in 0..each.len() {
            for place in 0..effects + tuning.interaction_coordinates {
                let slope = (place < effects).then(|| linear.width() + category * effects + place);
                slots.push(Slot { category, feature: warped.width() + slots.len(), slope });
            }
        }
        let monotone = Monotone {
            atoms: directions(&warped, &settings.monotone, slots.len()),
            slopes: directions(&linear, &settings.monotone, each.len() * effects),
        };
        // The ridge fit is of one column of numbers, which says nothing of several outputs.
        let ridge = if outputs == 1 { start.ridge } else { linear.width() as f64 };
        let noise = (outputs == 1 && problem.task.loss == Loss::Squared).then_some(start.risk);
        Ok(Self { linear, warped, categories: Categories { each, slots }, monotone, ridge, noise })
    }

    /// The encoders of the linear part and of the atoms, with one member's vectors.
    pub fn encoders(&self, vectors: &Vectors) -> (Encoder, Encoder) {
        let (mut linear, mut warped) = (self.linear.clone(), self.warped.clone());
        for (slot, coordinate) in self.categories.slots.iter().zip(&vectors.0) {
            let input = match coordinate {
                Some(coordinate) => self.categories.each[slot.category].input(&[&coordinate.means]),
                None => {
                    let zero = Levels::learned(Vec::new(), vec![0.0]);
                    Input { column: 0, transform: Transform::Levels(zero) }
                }
            };
            linear.inputs.extend(slot.slope.map(|_| input.clone()));
            warped.inputs.push(input);
        }
        (linear, warped)
    }

    /// The number of the atoms' features.
    pub fn width(&self) -> usize {
        self.monotone.atoms.len()
    }

    /// The number of the linear part's features.
    pub fn slopes(&self) -> usize {
        self.monotone.slopes.len()
    }
}
