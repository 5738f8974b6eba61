//! One member of the average: a model that grows by rounds on the rows that its fold trains on.

use std::borrow::Cow;

use faer::Mat;
use rand::RngExt;

use super::draft::Draft;
use super::features::Features;
use super::levels::Vectors;
use super::levels::update::Step;
use super::polish::Polish;
use super::propose::{Candidate, importance};
use super::rows::{RowBlock, Target};
use super::search::Search;
use super::select::{Intake, Ridges, Select, Selected};
use super::stretch::Stretch;
use super::tuning::Tuning;
use super::view::View;
use crate::Result;
use crate::linalg::weighted_quantiles;
use crate::objective::{Loss, Objective};
use crate::runtime::{Context, Random, random};

/// What a polish's rate is multiplied by after it helps, and after it does harm.
const RATE_CHANGES: (f64, f64) = (1.2, 0.4);
/// Once its rate has fallen to this share, polishing has nothing left to give.
const LEAST_RATE: f64 = 0.003;
/// Beyond this many steps, a polish takes two for each block of rows.
const MANY_STEPS: f64 = 1500.0;
/// Beyond this many, it takes one.
const MOST_STEPS: f64 = 20_000.0;
/// A Newton step that raises the loss is halved, at most this often.
const HALVINGS: usize = 6;
/// The most steps of the linear part before any atom, and the share of the loss that one must save.
const LINEAR_STEPS: (usize, f64) = (8, 0.003);
/// Under a link, this ridge keeps the constant finite where a class or a count never occurs.
const LINKED_CONSTANT_RIDGE: f64 = 0.02;
/// The most atoms in the last solve, whose Gram matrix is held whole.
const MOST_SOLVED: usize = 2600;

/// What all members share.
pub struct Shared<'a> {
    pub context: &'a Context<'a>,
    pub features: &'a Features,
    pub rows: &'a [RowBlock],
    pub tuning: &'a Tuning,
}

/// All that a member needs to return to a round.
#[derive(Clone)]
pub struct State {
    pub draft: Draft,
    pub vectors: Vectors,
    pub objective: Objective,
    /// The prior variance of each slope, once there are atoms.
    slope_variances: Vec<f64>,
    /// The share of the usual rate that a polish takes.
    rate: f64,
    /// The share of the training risk that the last round saved.
    gain: f64,
}

pub struct Member<'a> {
    shared: &'a Shared<'a>,
    /// The fold that it holds out.
    pub fold: Option<usize>,
    pub state: State,
    target: Target<'a>,
    /// Its own copy, once it has vectors to fill in.
    rows: Cow<'a, [RowBlock]>,
    /// Of the current model, on as many blocks as are being read.
    pub view: View,
    /// The risk of the constant.
    first_risk: f64,
    /// Atoms on the coordinates that have just started.
    hints: Vec<Candidate>,
    /// The training risk after each atom of the last round.
    pub step_risks: Vec<f64>,
    /// The share of its candidates that are gates from trees.
    tree_share: f64,
    random: Random,
}

impl<'a> Member<'a> {
    /// The constant, as the member with this number.
    pub fn new(
        shared: &'a Shared,
        fold: Option<usize>,
        target: Target<'a>,
        (seed, number): (u64, usize),
    ) -> Self {
        let weights: Vec<f64> = target.weights.iter().map(|&weight| weight.into()).collect();
        let mut coefficients = Mat::zeros(1 + shared.features.slopes(), target.y.ncols());
        for (output, y) in target.y.col_iter().enumerate() {
            let y: Vec<f64> = y.iter().copied().collect();
            coefficients[(0, output)] = target.objective.loss.start(&y, &weights);
        }
        let state = State {
            draft: Draft { atoms: Vec::new(), coefficients },
            vectors: Vectors::new(&shared.features.categories),
            objective: target.objective,
            slope_variances: Vec::new(),
            rate: 1.0,
            gain: 1.0,
        };
        let (view, hints, step_risks) = Default::default();
        let rows = Cow::Borrowed(shared.rows);
        let tree_share = if number.is_multiple_of(2) { shared.tuning.tree_share } else { 0.0 };
        let random = random(seed, number as u64);
        Self {
            shared,
            fold,
            state,
            target,
            rows,
            view,
            first_risk: 1.0,
            hints,
            step_risks,
            tree_share,
            random,
        }
    }

    /// The blocks being read.
    fn rows(&self) -> &[RowBlock] {
        &self.rows[..self.view.blocks.len()]
    }

    fn look(&self, draft: &Draft) -> Result<View> {
        Ok(View::new(&self.target, draft.predict(self.shared.context, self.rows())?))
    }

    /// Reads `blocks` blocks afresh, with new draws of the vectors.
    fn refresh(&mut self, blocks: usize) -> Result<()> {
        let Shared { context, features, .. } = self.shared;
        if !features.categories.slots.is_empty() {
            let rows = &mut self.rows.to_mut()[..blocks];
            self.state.vectors.write(&features.categories, &self.target, rows, &mut self.random);
        }
        let predictions = self.state.draft.predict(context, &self.rows[..blocks])?;
        self.view = View::new(&self.target, predictions);
        Ok(())
    }

    /// Reads `blocks` blocks from now on.
    fn read(&mut self, blocks: usize) -> Result<()> {
        if blocks == self.view.blocks.len() {
            return Ok(());
        }
        self.refresh(blocks)?;
        self.update_vectors(false)
    }

    /// Each ridge is the noise variance over the coefficient's prior variance.
    pub fn ridges(&self) -> Ridges {
        let (features, loss) = (self.shared.features, self.target.objective.loss);
        let signal = loss.signal();
        let mut noise = self.view.dispersion;
        let mut fixed = vec![if loss.is_direct() { 1e-9 } else { LINKED_CONSTANT_RIDGE }];
        if self.state.slope_variances.is_empty() {
            // A linear part with more slopes than rows fits them exactly, whatever the noise.
            noise = noise.max(features.noise.unwrap_or(0.0));
            let ridge = features.ridge * self.view.curvature / self.view.total.max(1e-30);
            fixed.resize(1 + features.linear.width(), ridge + 1e-12);
        }
        fixed.extend(self.state.slope_variances.iter().map(|variance| noise / variance));
        fixed.resize(1 + features.slopes(), noise / signal);
        Ridges { fixed, atom: noise * self.shared.tuning.shrinkage / signal }
    }

    /// Re-estimates the slopes' priors: idle ones shrink as the atoms take over.
    fn update_priors(&mut self) {
        let (draft, slopes) = (&self.state.draft, 1..=self.shared.features.linear.width());
        let squares = slopes.map(|term| draft.square(term) / draft.outputs() as f64);
        let median = weighted_quantiles(squares.clone().map(|s| (s, 1.0)).collect(), [0.5]);
        let typical = median.map_or(0.0, |[square]| square) + 1e-12;
        self.state.slope_variances = squares.map(|square| typical + square).collect();
    }

    fn select<'b>(&'b self, ridges: &'b Ridges) -> Select<'b> {
        let Shared { context, features, .. } = self.shared;
        let (monotone, effects) = (&features.monotone, features.slopes() - features.linear.width());
        Select { context, rows: self.rows(), view: &self.view, monotone, ridges, effects }
    }

    /// Moves to `draft`, whose coefficients alone differ, or as far towards it as lowers the loss.
    fn approach(&mut self, mut draft: Draft, ridges: &Ridges) -> Result<()> {
        let added = draft.atoms[self.state.draft.atoms.len()..].to_vec();
        self.state.draft.extend(added);
        if let Loss::Softmax(_) = self.target.objective.loss {
            let moved = draft.predict(self.shared.context, self.rows())?;
            let (from, view, target) = (&self.state.draft, &self.view, &self.target);
            Stretch { from, view, target, ridges }.run(&mut draft, &moved);
        }
        // Rounding must not undo a step that gains nothing.
        let limit = (self.view.loss + ridges.penalty(&self.state.draft)) * (1.0 + 1e-6);
        for _ in 0..=HALVINGS {
            let view = self.look(&draft)?;
            if view.loss + ridges.penalty(&draft) <= limit {
                (self.state.draft, self.view) = (draft, view);
                break;
            }
            draft.coefficients = (&draft.coefficients + &self.state.draft.coefficients) * 0.5;
        }
        Ok(())
    }

    /// A Newton step in the linear part and the `latest` atoms, which may add atoms.
    fn step(&mut self, latest: usize, intake: Intake) -> Result<Selected> {
        let ridges = self.ridges();
        if self.select(&ridges).is_wide() && intake.most == 0 {
            let mut draft = self.state.draft.clone();
            self.select(&ridges).move_slopes(&mut draft)?;
            self.approach(draft, &ridges)?;
        }
        let mut draft = self.state.draft.clone();
        let selected = self.select(&ridges).run(&mut draft, latest, intake)?;
        self.approach(draft, &ridges)?;
        Ok(selected)
    }

    /// A polish on `rows`, which are this share of all that the model is fitted to.
    pub fn polisher<'b>(
        &'b self,
        rows: &'b [RowBlock],
        target: &'b Target,
        share: f64,
    ) -> Polish<'b> {
        let Shared { features, tuning, .. } = self.shared;
        let blocks = rows.len() as f64 / share;
        let long = (MANY_STEPS + 2.0 * blocks).min(MOST_STEPS.max(blocks));
        let steps = (share * (tuning.epochs * blocks).min(long)) as usize;
        // A closer fit is more easily disturbed.
        let unexplained = (self.view.risk() / self.first_risk).clamp(1e-13, 1.0);
        let rate = (self.state.rate * tuning.polish_rate * unexplained.powf(0.25)) as f32;
        // Many steps that follow mostly noise wander, unless they are short.
        let calm = tuning.calm_steps * (self.state.gain / tuning.calm_gain).max(1.0);
        let rate = rate * (calm * share / steps as f64).min(1.0).cbrt() as f32;
        // The more features there are, the better the best of them fits the noise.
        let choices = (features.warped.width() as f64 / 12.0).clamp(1.0, 8.0);
        Polish {
            rows,
            target,
            monotone: &features.monotone,
            steps: tuning.least_steps + steps,
            course: 0.0..1.0,
            rate,
            coefficient_rate: tuning.coefficient_rate,
            ridge: (share * self.ridges().atom) as f32,
            smoothing: (share * tuning.smoothing * choices * self.view.dispersion) as f32,
        }
    }

    /// Whether a polish has anything to give.
    pub fn is_polishable(&self) -> bool {
        !self.state.draft.atoms.is_empty() && self.state.rate >= LEAST_RATE
    }

    /// Polishes the atoms for `length` times the usual steps, and undoes that if it did harm.
    fn polish(&mut self, length: usize) -> Result<()> {
        if !self.is_polishable() {
            return Ok(());
        }
        let (ridges, random) = (self.ridges(), &mut random(self.random.random(), 0));
        let mut polish = self.polisher(self.rows(), &self.target, 1.0);
        polish.steps *= length;
        let mut draft = self.state.draft.clone();
        polish.run(self.shared.context, &mut draft, random)?;
        let view = self.look(&draft)?;
        if view.loss + ridges.penalty(&draft) < self.view.loss + ridges.penalty(&self.state.draft) {
            (self.state.draft, self.view) = (draft, view);
            self.state.rate = (self.state.rate * RATE_CHANGES.0).min(1.0);
        } else {
            self.state.rate *= RATE_CHANGES.1;
        }
        Ok(())
    }

    /// Moves the levels' vectors, and starts coordinates that the residuals call for.
    fn update_vectors(&mut self, interactions: bool) -> Result<()> {
        let Shared { context, features, tuning, .. } = self.shared;
        let (categories, blocks) = (&features.categories, self.view.blocks.len());
        if categories.slots.is_empty() {
            return Ok(());
        }
        let quadratic = self.target.objective.loss == Loss::Squared;
        let (rows, draft) = (&self.rows[..blocks], &self.state.draft);
        let step = Step { categories, rows, draft, quadratic, tuning };
        step.run(context, &mut self.state.vectors, &mut self.view)?;
        let partners = interactions.then(|| importance(rows, &self.view, draft, &self.usable()));
        let (vectors, random) = (&mut self.state.vectors, &mut self.random);
        self.hints.extend(step.start(vectors, &self.view, partners.as_deref(), random)?);
        self.refresh(blocks)
    }

    /// Which of the atoms' features have values.
    fn usable(&self) -> Vec<bool> {
        let coordinates = self.state.vectors.0.iter().map(Option::is_some);
        std::iter::repeat_n(true, self.shared.features.warped.width()).chain(coordinates).collect()
    }

    /// The first round: fits the linear part and the levels' effects on `blocks` blocks.
    pub fn begin(&mut self, blocks: usize) -> Result<()> {
        self.refresh(blocks)?;
        self.first_risk = self.view.risk().max(1e-30);
        let exact = self.target.objective.loss == Loss::Squared
            && self.shared.features.categories.slots.is_empty();
        for step in 0..if exact { 1 } else { LINEAR_STEPS.0 } {
            let before = self.view.loss;
            if step > 0 {
                self.update_vectors(false)?;
            }
            self.solve_linear()?;
            if step > 1 && self.view.loss >= (1.0 - LINEAR_STEPS.1) * before {
                break;
            }
        }
        self.update_vectors(true)
    }

    /// One round on `blocks` blocks: adds up to `batch` atoms that each lower the risk by more than
    /// `least_gain`.
    pub fn grow(&mut self, blocks: usize, batch: usize, least_gain: f64) -> Result<()> {
        let Shared { context, features, tuning, .. } = self.shared;
        self.read(blocks)?;
        let (usable, ridges, before) = (self.usable(), self.ridges(), self.view.loss);
        let mut hints = std::mem::take(&mut self.hints);
        hints.retain(|hint| hint.atom.axes.iter().all(|axis| usable[axis.feature as usize]));
        let (rows, view, draft) = (&self.rows[..blocks], &self.view, &self.state.draft);
        let (parents, monotone) = (&draft.atoms[..], &features.monotone);
        let search = Search {
            context,
            rows,
            view,
            parents,
            monotone,
            tuning,
            ridge: ridges.atom,
            tree_share: self.tree_share,
        };
        let importance = importance(rows, view, draft, &usable);
        let pool = match usable.contains(&true) {
            true => search.candidates(importance, hints, batch, &mut self.random)?,
            false => Vec::new(),
        };
        self.step_risks =
            self.step(tuning.refitted_atoms, Intake { pool, most: batch, least_gain })?.risks;
        self.polish(1)?;
        self.state.draft.prune();
        self.state.gain = 1.0 - self.view.loss / before.max(1e-300);
        self.update_priors();
        if self.select(&ridges).is_wide() {
            self.solve_linear()?;
        }
        self.update_vectors(true)
    }

    pub fn set_objective(&mut self, objective: Objective) {
        (self.state.objective, self.target.objective) = (objective, objective);
        self.view = View::new(&self.target, self.view.predictions());
    }

    /// Returns to an earlier round, and from now on trains on `blocks` blocks with these weights.
    pub fn reclaim(&mut self, state: State, weights: &[f32], blocks: usize) -> Result<()> {
        (self.target.objective, self.state) = (state.objective, state);
        self.target.weights = weights.to_vec();
        self.refresh(blocks)?;
        self.update_vectors(false)
    }

    /// Polishes for `length` times the usual steps, and lets the levels' vectors follow.
    pub fn settle(&mut self, length: usize) -> Result<()> {
        self.polish(length)?;
        self.update_vectors(false)
    }

    /// Refits the constant and the slopes.
    pub fn solve_linear(&mut self) -> Result<()> {
        self.step(0, Intake::default()).map(drop)
    }

    /// The normal matrix on `blocks` blocks. The coefficients stay as they are.
    pub fn factor(&mut self, blocks: usize) -> Result<Selected> {
        self.refresh(blocks)?;
        let draft = &mut self.state.draft.clone();
        self.select(&self.ridges()).run(draft, MOST_SOLVED, Intake::default())
    }

    /// Refits the coefficients.
    pub fn solve(&mut self) -> Result<Selected> {
        self.step(MOST_SOLVED, Intake::default())
    }
}
