//! The solver's fast steps against slow, obvious ones.

use faer::Mat;
use rand::RngExt;

use super::draft::Draft;
use super::monotone::{Monotone, within_signs};
use super::rows::{RowBlock, Target};
use super::select::{Intake, Ridges, Select};
use super::view::View;
use crate::dictionary::fused::BLOCK;
use crate::dictionary::{Atom, Axis, Family};
use crate::linalg::{Cholesky, apply, product};
use crate::objective::{Loss, Objective};
use crate::runtime::{Context, random};

const FEATURES: usize = 4;

/// Random rows with unequal weights, and a model of random atoms on them.
pub struct Example {
    pub rows: Vec<RowBlock>,
    pub y: Mat<f64>,
    pub weights: Vec<f32>,
    pub draft: Draft,
    loss: Loss,
}

impl Example {
    pub fn new(blocks: usize, atoms: usize, loss: Loss) -> Self {
        let random = &mut random(7, 0);
        let mut block = || {
            let z = Mat::from_fn(BLOCK, FEATURES, |_, _| random.random_range(-1.7..1.7f32));
            RowBlock { linear: z.clone(), z }
        };
        let rows: Vec<RowBlock> = (0..blocks).map(|_| block()).collect();
        let mut target = |i: usize| {
            let z = rows[i / BLOCK].z.row(i % BLOCK);
            let value =
                f64::from((2.0 * z[0]).sin() + z[1] * z[2]) + random.random_range(-0.3..0.3);
            if loss.is_direct() {
                value
            } else {
                f64::from(value > 0.0) + f64::from(value > 1.0 && loss != Loss::Logistic)
            }
        };
        let y = loss.targets(&(0..blocks * BLOCK).map(&mut target).collect::<Vec<_>>());
        let weights = (0..blocks * BLOCK).map(|i| (i % 4) as f32 / 1.5).collect();
        let atom = |j: usize| {
            let axis = |k: usize| Axis {
                feature: ((j + k) % FEATURES) as u32,
                scale: random.random_range(0.5..2.0),
                centre: random.random_range(-1.5..1.5),
            };
            Atom { family: Family::ALL[j % 3], axes: (0..2).map(axis).collect() }
        };
        let atoms: Vec<Atom> = (0..atoms).map(atom).collect();
        let terms = 1 + FEATURES + atoms.len();
        let coefficients = Mat::from_fn(terms, y.ncols(), |_, _| random.random_range(-0.1..0.1));
        Self { rows, y, weights, draft: Draft { atoms, coefficients }, loss }
    }

    pub fn target(&self) -> Target<'_> {
        let objective = Objective::new(self.loss, (f64::NEG_INFINITY, f64::INFINITY));
        Target { y: self.y.as_ref(), weights: self.weights.clone(), objective, dispersion: None }
    }

    pub fn view(&self, draft: &Draft) -> View {
        View::new(&self.target(), draft.predict(&Context::new(1), &self.rows).unwrap())
    }

    /// The whole design, by the atoms' formulas.
    pub fn design(&self, draft: &Draft) -> Mat<f64> {
        Mat::from_fn(self.y.nrows(), draft.terms(), |i, term| {
            let z = |k: usize| f64::from(self.rows[i / BLOCK].z[(i % BLOCK, k)]);
            match term {
                0 => 1.0,
                _ if term <= FEATURES => z(term - 1),
                _ => draft.atoms[term - draft.fixed()].plain_value(z),
            }
        })
    }

    /// The weighted sum of the losses, by the atoms' formulas.
    pub fn loss(&self, draft: &Draft) -> f64 {
        let predictions = product(self.design(draft).as_ref(), draft.coefficients.as_ref());
        let row = |i: usize| match self.loss {
            Loss::Softmax(_) => {
                let each = || predictions.row(i).iter();
                let own: f64 = each().zip(self.y.row(i).iter()).map(|(f, y)| f * y).sum();
                2.0 * (each().map(|f| f.exp()).sum::<f64>().ln() - own)
            }
            loss => Objective::new(loss, (f64::MIN, f64::MAX))
                .value(self.y[(i, 0)], predictions[(i, 0)]),
        };
        (0..self.y.nrows()).map(|i| f64::from(self.weights[i]) * row(i)).sum()
    }
}

/// The derivative of `value` in an axis's centre (part 0) or scale (part 1), by differences.
pub fn axis_derivative(atom: &Atom, axis: usize, part: usize, value: impl Fn(Atom) -> f64) -> f64 {
    let moved = |step: f32| {
        let mut atom = atom.clone();
        let Axis { centre, scale, .. } = &mut atom.axes[axis];
        *[centre, scale][part] += step;
        value(atom)
    };
    (moved(1.0 / 512.0) - moved(-1.0 / 512.0)) * 256.0
}

#[test]
fn a_step_is_the_ridge_fit_of_the_terms_that_move() {
    // Exact; in single precision; from some of the rows; and with the older atoms at rest.
    for (blocks, atoms, latest) in [(4, 30, 30), (12, 220, 220), (66, 220, 220), (4, 40, 15)] {
        let example = Example::new(blocks, atoms, Loss::Squared);
        let ridges = Ridges { fixed: vec![0.5; 1 + FEATURES], atom: 2.0 };
        let objective = |draft: &Draft| example.loss(draft) + ridges.penalty(draft);
        let step = |threads: usize| {
            let (context, mut draft) = (&Context::new(threads), example.draft.clone());
            let (view, monotone) = (&example.view(&draft), &Monotone::default());
            let select = Select {
                context,
                rows: &example.rows,
                view,
                monotone,
                ridges: &ridges,
                effects: 0,
            };
            let terms = select.run(&mut draft, latest, Intake::default()).unwrap().terms;
            (draft, terms)
        };
        let (fast, terms) = step(1);
        assert_eq!(terms.len(), 1 + FEATURES + latest);
        assert!(fast.coefficients == step(3).0.coefficients);

        let (mut slow, design) = (example.draft.clone(), example.design(&example.draft));
        let fitted = apply(design.as_ref(), slow.coefficients.col_as_slice(0));
        let residuals: Vec<f64> =
            fitted.iter().enumerate().map(|(i, f)| example.y[(i, 0)] - f).collect();
        let moving = Mat::from_fn(design.nrows(), terms.len(), |i, j| design[(i, terms[j])]);
        let weighted = Mat::from_fn(terms.len(), design.nrows(), |j, i| {
            moving[(i, j)] * f64::from(example.weights[i])
        });
        let mut right = apply(weighted.as_ref(), &residuals);
        ridges.add_to(&mut right, -1.0, &terms, &slow.gather(&terms));
        let gram = product(weighted.as_ref(), moving.as_ref());
        slow.shift(
            &terms,
            &Cholesky::ridged(gram.as_ref(), |j| ridges.of(terms[j])).unwrap().solve(&right),
        );

        let excess =
            (objective(&fast) - objective(&slow)) / (objective(&example.draft) - objective(&slow));
        assert!((-1e-6..4e-3).contains(&excess), "{blocks} blocks, {atoms} atoms: {excess}");
    }
}

#[test]
fn steps_of_the_slopes_alone_reach_their_ridge_fit() {
    let example = Example::new(4, 0, Loss::Squared);
    let (context, ridges) =
        (&Context::new(1), &Ridges { fixed: vec![30.0; 1 + FEATURES], atom: 1.0 });
    let (view, monotone) = (&example.view(&example.draft), &Monotone::default());
    let select = Select { context, rows: &example.rows, view, monotone, ridges, effects: 0 };
    let (mut iterated, mut solved) = (example.draft.clone(), example.draft.clone());
    select.move_slopes(&mut iterated).unwrap();
    select.run(&mut solved, 0, Intake::default()).unwrap();
    assert!((&iterated.coefficients - &solved.coefficients).norm_max() < 0.01);
}

#[test]
fn signs_are_kept_at_the_least_cost() {
    let gram = Mat::from_fn(6, 6, |i, j| 0.7f64.powi(i.abs_diff(j) as i32));
    let (factor, signs) = (Cholesky::new(gram.clone()).unwrap(), [1.0, -1.0, 0.0, 1.0, 1.0, -1.0]);
    for seed in 0..20 {
        let random = &mut random(seed, 0);
        let free: Vec<f64> = (0..6).map(|_| random.random_range(-2.0..2.0)).collect();
        let start: Vec<f64> =
            signs.iter().map(|sign| sign * random.random_range(0.0..1.0)).collect();
        let fast = within_signs(&factor, &free, &start, &signs).unwrap();
        let mut slow = [0.0; 6];
        for j in (0..6).cycle().take(6000) {
            slow[j] -= (0..6).map(|k| gram[(j, k)] * (slow[k] - free[k])).sum::<f64>();
            if (start[j] + slow[j]) * signs[j] < 0.0 {
                slow[j] = -start[j];
            }
        }
        assert!(fast.iter().zip(slow).all(|(a, b)| (a - b).abs() < 1e-8), "{fast:?} {slow:?}");
    }
}
