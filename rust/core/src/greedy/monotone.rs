//! Monotone constraints, kept by signs.
//!
//! Gates and tanh atoms move one way along each axis. So a sum rises with a feature, for every
//! input, if each term that uses the feature is such an atom or a slope, with the right sign.

use faer::Mat;

use super::draft::Draft;
use crate::Result;
use crate::dictionary::{Atom, Family};
use crate::linalg::{Cholesky, add_gram, apply};

/// The most changes to the set of terms that are held at zero.
const PIVOTS: usize = 12;

/// For each feature: 1 if the model must rise with it, -1 if it must fall, and otherwise 0.
#[derive(Clone, Default)]
pub struct Monotone {
    pub atoms: Vec<f32>,
    pub slopes: Vec<f32>,
}

impl Monotone {
    pub fn is_free(&self) -> bool {
        self.atoms.iter().chain(&self.slopes).all(|&direction| direction == 0.0)
    }

    #[inline(always)]
    pub fn direction(&self, feature: u32) -> f32 {
        self.atoms.get(feature as usize).copied().unwrap_or(0.0)
    }

    /// The sign that an atom's coefficient must have, or 0 if it may have either.
    #[inline(always)]
    pub fn sign(&self, atom: &Atom) -> f32 {
        let mut signs = atom.axes.iter().map(|a| self.direction(a.feature) * a.scale.signum());
        signs.find(|&sign| sign != 0.0).unwrap_or(0.0)
    }

    /// The same for each term: the constant, the slopes and `atoms`.
    pub fn signs(&self, atoms: &[Atom]) -> Vec<f64> {
        let atoms = atoms.iter().map(|atom| self.sign(atom));
        [0.0].into_iter().chain(self.slopes.iter().copied()).chain(atoms).map(f64::from).collect()
    }

    /// Sets each coefficient of the wrong sign to zero. Constraints are for a single output.
    pub fn enforce(&self, draft: &mut Draft) {
        let signs = self.signs(&draft.atoms);
        let each = draft.coefficients.col_as_slice_mut(0).iter_mut().zip(signs);
        each.filter(|(c, sign)| **c * sign < 0.0).for_each(|(c, _)| *c = 0.0);
    }

    /// Makes a candidate's constrained axes agree, turning a bump on them into a gate.
    pub fn admit(&self, atom: &mut Atom, flip: bool) {
        let mut sign = self.sign(atom);
        if sign == 0.0 {
            return;
        }
        if !atom.family.is_monotone() {
            atom.family = Family::Gate;
            atom.axes.iter_mut().for_each(|axis| axis.scale *= 3.0);
            sign = if flip { -1.0 } else { 1.0 };
        }
        for axis in atom.axes.iter_mut().filter(|axis| self.direction(axis.feature) != 0.0) {
            axis.scale = axis.scale.abs() * sign * self.direction(axis.feature);
        }
    }
}

/// The change in `coefficients` that is nearest to `free`, in the norm of the matrix with this
/// factor, and leaves each with its sign. It is block principal pivoting (Judice and Pires, 1994).
pub fn within_signs(
    factor: &Cholesky,
    free: &[f64],
    coefficients: &[f64],
    signs: &[f64],
) -> Result<Vec<f64>> {
    let (size, mut change) = (free.len(), free.to_vec());
    let (mut held, mut released) = (Vec::<usize>::new(), false);
    for pivot in 0..PIVOTS {
        let crosses = |&j: &usize| (coefficients[j] + change[j]) * signs[j] < -1e-12;
        let crossing: Vec<usize> = (0..size).filter(crosses).collect();
        if crossing.is_empty() && !released {
            break;
        }
        held.extend(crossing);
        // With E the held terms' columns of the identity, the change moves by inv(G) E multipliers.
        let mut half = Mat::from_fn(size, held.len(), |j, k| f64::from(j == held[k]));
        factor.forward_in_place(half.as_mut());
        let mut block = Mat::zeros(held.len(), held.len());
        add_gram(block.as_mut(), 1.0, half.as_ref());
        let gaps: Vec<f64> = held.iter().map(|&j| -coefficients[j] - free[j]).collect();
        let multipliers = Cholesky::ridged(block.as_ref(), |_| 0.0)?.solve(&gaps);
        change = apply(half.as_ref(), &multipliers);
        factor.backward_in_place(crate::linalg::column_mut(&mut change));
        change.iter_mut().zip(free).for_each(|(change, free)| *change += free);
        held.iter().for_each(|&j| change[j] = -coefficients[j]);
        // Early on, terms that pull away from zero are let go. Holding ever more must then end.
        let mut pulls = multipliers.into_iter();
        held.retain(|&j| pulls.next().unwrap_or(0.0) * signs[j] >= 0.0 || 2 * pivot >= PIVOTS);
        released = held.len() < gaps.len();
    }
    Ok(change)
}
