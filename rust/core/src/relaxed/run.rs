//! The relaxed greedy algorithm RGA(theta), on inner products alone.
//!
//! Running on `y / b` and multiplying by `b` is the same as stretching every atom by `b`. A step
//! needs one column of the Gram matrix, and the risk follows by a recurrence.

use crate::vectorize;

/// The inner products of a target with itself and with each atom.
#[derive(Clone, Debug)]
pub struct Target {
    pub square: f64,
    pub correlations: Vec<f64>,
}

/// The approximation `G` after some steps.
#[derive(Clone)]
pub struct Run<'a> {
    target: &'a Target,
    budget: f64,
    theta: f64,
    /// The correlation of each atom with `y - G`.
    residual: Vec<f64>,
    /// The atom with the greatest of those in size; on a tie, the first.
    next: usize,
    /// `<y, G>` and `<G, G>`.
    cross: f64,
    square: f64,
    /// The atom and the sign of each step.
    pub picks: Vec<(usize, f64)>,
}

fn greatest(values: &[f64]) -> usize {
    // The bits of a magnitude order as the magnitude does, and integer maxima vectorise.
    let size = |value: &f64| value.abs().to_bits();
    let (mut best, mut start) = (0, 0);
    vectorize!(_ => for (index, chunk) in values.chunks(128).enumerate() {
        let most = chunk.iter().map(size).fold(0, u64::max);
        if most > best {
            (best, start) = (most, 128 * index);
        }
    });
    start + values[start..].iter().position(|value| size(value) == best).unwrap_or(0)
}

impl<'a> Run<'a> {
    /// Starts from zero. The target must have an atom.
    pub fn new(target: &'a Target, budget: f64, theta: f64) -> Self {
        let residual = target.correlations.clone();
        let next = greatest(&residual);
        Self { target, budget, theta, residual, next, cross: 0.0, square: 0.0, picks: Vec::new() }
    }

    /// The atom that the next step takes.
    pub fn next(&self) -> usize {
        self.next
    }

    /// The correlation of each atom with `y - G`.
    pub fn residual(&self) -> &[f64] {
        &self.residual
    }

    /// The share `t` of the atom in step `number`, counted from one.
    fn share(&self, number: usize) -> f64 {
        self.theta / (number as f64 + self.theta)
    }

    /// Takes a step, given the Gram matrix's column for [`Self::next`].
    pub fn step(&mut self, column: &[f64]) {
        let (atom, correlations) = (self.next, &self.target.correlations);
        let sign = if self.residual[atom] < 0.0 { -1.0 } else { 1.0 };
        self.picks.push((atom, sign));
        let t = self.share(self.picks.len());
        let (keep, added) = (1.0 - t, t * sign * self.budget);
        let overlap = correlations[atom] - self.residual[atom];
        self.square =
            keep * keep * self.square + added * (2.0 * keep * overlap + added * column[atom]);
        self.cross = keep * self.cross + added * correlations[atom];
        let each = self.residual.iter_mut().zip(correlations).zip(column);
        vectorize!(_ => for ((residual, correlation), entry) in each {
            *residual = keep * *residual + (t * correlation - added * entry);
        });
        self.next = greatest(&self.residual);
    }

    /// The squared norm of `y - G`.
    pub fn risk(&self) -> f64 {
        let risk = self.target.square - 2.0 * self.cross + self.square;
        if risk < 0.0 { 0.0 } else { risk }
    }

    /// The duality gap: a bound on how far the risk lies above the least in the atoms' hull.
    pub fn gap(&self) -> f64 {
        2.0 * (self.budget * self.residual[self.next].abs() - (self.cross - self.square)).max(0.0)
    }

    /// Each atom's coefficient after the first `steps` steps.
    pub fn coefficients(&self, steps: usize) -> Vec<f64> {
        let (mut coefficients, mut kept) = (vec![0.0; self.residual.len()], self.budget);
        for (index, &(atom, sign)) in self.picks[..steps].iter().enumerate().rev() {
            let t = self.share(index + 1);
            coefficients[atom] += sign * t * kept;
            kept *= 1.0 - t;
        }
        coefficients
    }
}
