//! Risk against size, and the rule that picks one.

/// Temlyakov's (2005) penalty `A j ln(m) / m` for a model of size `j` on `m` rows.
pub fn size_penalty(strength: f64, size: usize, rows: f64) -> f64 {
    strength * size as f64 * rows.ln().max(0.0) / rows
}

/// Why a path ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stop {
    /// Every size that was asked for is on it.
    #[default]
    Complete,
    /// The held-out risk had stopped falling.
    HeldOutRisk,
    /// No larger size could repay its penalty.
    Penalty,
    /// The rows, or the solver's own limit, allow no more terms.
    SizeLimit,
    MaxTerms,
    MaxTime,
    /// The held-out risk fell too slowly to repay a larger round.
    Effort,
    /// At its pace it would not have come near another model.
    Rival,
}

/// Mean squared errors of a growing family of models, in the units of `y` squared once it leaves
/// the solver. NaN marks what was not measured.
#[derive(Clone, Debug, Default)]
pub struct Path {
    pub size: Vec<usize>,
    /// On the training rows.
    pub risk: Vec<f64>,
    pub held_out_risk: Vec<f64>,
    pub penalty: Vec<f64>,
    /// The index of the point chosen.
    pub chosen: usize,
    pub stop: Stop,
}

impl Path {
    /// What the choice minimises at a point: the penalised risk if there is a penalty, and
    /// otherwise the held-out risk.
    pub fn score(&self, point: usize) -> f64 {
        let penalty = self.penalty[point];
        if penalty.is_nan() { self.held_out_risk[point] } else { self.risk[point] + penalty }
    }

    /// Appends a point. The caller says whether it is now the one chosen.
    pub fn record(&mut self, size: usize, risk: f64, held_out_risk: f64, chosen: bool) {
        if chosen {
            self.chosen = self.size.len();
        }
        self.size.push(size);
        self.risk.push(risk);
        self.held_out_risk.push(held_out_risk);
        self.penalty.push(f64::NAN);
    }

    /// Appends a point, and chooses it if it scores best. Ties go to the earlier point.
    pub fn push(&mut self, size: usize, risk: f64, held_out_risk: f64, penalty: f64) -> bool {
        let point = self.size.len();
        self.record(size, risk, held_out_risk, false);
        self.penalty[point] = penalty;
        let best = point == 0 || self.score(point) < self.score(self.chosen);
        if best {
            self.chosen = point;
        }
        best
    }

    /// Keeps the first `dense` points, then one each time that the size has grown by the share
    /// `spacing`, and the chosen and the last.
    pub fn thin(&mut self, dense: usize, spacing: f64) {
        let (mut thinned, mut next) = (Self { stop: self.stop, ..Self::default() }, 0.0);
        for (point, &size) in self.size.iter().enumerate() {
            let chosen = point == self.chosen;
            if point < dense || size as f64 >= next || chosen || point + 1 == self.size.len() {
                thinned.record(size, self.risk[point], self.held_out_risk[point], chosen);
                thinned.penalty[thinned.size.len() - 1] = self.penalty[point];
                next = size as f64 * (1.0 + spacing);
            }
        }
        *self = thinned;
    }

    /// Converts from standardised `y` to `y` of standard deviation `scale`.
    pub fn rescale(&mut self, scale: f64) {
        let values = self.risk.iter_mut().chain(&mut self.held_out_risk).chain(&mut self.penalty);
        values.for_each(|value| *value = *value * scale * scale);
    }
}
