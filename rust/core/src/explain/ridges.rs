//! The game of a sum of ridges `tanh(s)`, where `s` is a sum of each player's argument.
//!
//! On `|s| < L`, away from the ends, `tanh(s) = sum(b(w) sin(w s))` over the odd multiples `w` of
//! `pi / L`, with `b(w) = 2 pi / (L sinh(pi w / 2))`. Each `exp(i w s)` is a product over the
//! players. What the first harmonics leave out varies quickly, so it shows only once all the players
//! that move `s` are known, and they share it equally.

use std::f64::consts::{PI, TAU};

use faer::Mat;

use super::background::Background;
use super::owen::{self, Complex, Factor, Number};
use super::products::{Axis, Term, credit};
use crate::basis::sin_cos;
use crate::dictionary::fused::{load, store};
use crate::linalg::mean_and_variance;
use crate::runtime::simd::{self, Simd, SimdBase, SimdFloat, splat};
use crate::vectorize;

/// The worst error of one term's series, over the standard deviation of the predictions.
const TOLERANCE: f64 = 2e-3;
const MOST_HARMONICS: usize = 24;
/// The most nodes of the quadrature. A ridge in many columns is smooth along Owen's diagonal.
const NODES: usize = 3;

/// One player's argument, over the background.
#[derive(Clone, Copy)]
struct Argument {
    mean: f64,
    variance: f64,
    /// The series reads the argument within these ends.
    low: f64,
    high: f64,
}

struct Ridge {
    term: Term,
    arguments: Vec<Argument>,
    /// The lowest frequency, in turns.
    turns: f64,
    /// Each harmonic's `b(w)`, times the term's coefficient.
    amplitudes: Vec<f64>,
    /// For each harmonic, each player's mean of `exp(i w argument)`.
    means: Vec<[f64; 2]>,
    mean: f64,
}

#[inline(always)]
fn argument<S: Simd>(simd: S, axes: &[Axis], z: &Mat<f64>, vector: usize) -> S::f64s {
    let mut sum = S::f64s::splat(simd, 0.0);
    for axis in axes {
        sum += axis.at(simd, z, vector);
    }
    sum
}

#[inline(always)]
fn turned<S: Simd>(simd: S, turns: S::f64s) -> Complex<S> {
    let [im, re] = sin_cos(simd, turns);
    Complex { re, im }
}

impl Argument {
    fn new(values: &[f64], weights: &[f64]) -> Self {
        let (mean, variance) = mean_and_variance(values, weights);
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        // New rows reach a little beyond the background.
        let margin = 0.1 * (high - low);
        Self { mean, variance, low: low - margin, high: high + margin }
    }
}

/// A bound on `|s|`: the lesser of its extremes, and one player's extreme plus the others' spread.
fn reach(arguments: &[Argument]) -> f64 {
    let sum = |read: fn(&Argument) -> f64| arguments.iter().map(read).sum::<f64>();
    let deviation = |each: &Argument| (each.high - each.mean).max(each.mean - each.low);
    let widest = arguments.iter().map(deviation).fold(0.0, f64::max);
    let likely = sum(|each| each.mean).abs() + widest + 3.0 * sum(|each| each.variance).sqrt();
    likely.min(sum(|each| each.high).max(-sum(|each| each.low)))
}

impl Ridge {
    #[inline(always)]
    fn new<S: Simd>(
        simd: S,
        term: Term,
        background: &Background,
        z: &Mat<f64>,
        spread: f64,
    ) -> Self {
        let (mut values, mut arguments) = (Vec::new(), Vec::new());
        for (player, axes) in term.players() {
            let weights = &background.weights[player];
            let mut own = vec![0.0; weights.len()];
            for vector in 0..own.len() / S::f64s::LEN {
                store::<f64, S>(argument(simd, axes, z, vector), &mut own, vector);
            }
            arguments.push(Argument::new(&own, weights));
            values.push((own, weights));
        }
        if let [(own, weights)] = &values[..] {
            let each = own.iter().zip(*weights).map(|(s, weight)| weight * s.tanh());
            let mean = term.coefficient * each.sum::<f64>();
            return Self { term, arguments, turns: 1.0, amplitudes: vec![], means: vec![], mean };
        }
        let error = (TOLERANCE * spread / term.coefficient.abs()).clamp(1e-6, 0.3);
        let half_period = reach(&arguments) + 0.5 * (2.0 / error).ln();
        let highest = (2.0 / error).ln() * 2.0 / PI;
        let count = ((0.5 * highest * half_period / PI).round() as usize).clamp(1, MOST_HARMONICS);
        let amplitude = |j: usize| {
            let frequency = (2 * j + 1) as f64 * PI / half_period;
            term.coefficient * TAU / (half_period * (0.5 * PI * frequency).sinh())
        };
        let amplitudes: Vec<f64> = (0..count).map(amplitude).collect();
        let (turns, size) = (0.5 / half_period, term.size());
        let mut means = vec![[0.0; 2]; count * size];
        for (k, (own, weights)) in values.iter().enumerate() {
            let mut sums = [Complex::<S>::real(simd, 0.0); MOST_HARMONICS];
            for vector in 0..own.len() / S::f64s::LEN {
                let mut wave = turned(simd, load(simd, own, vector) * turns);
                let step = wave.times(wave);
                for sum in &mut sums[..count] {
                    *sum = wave.scaled_plus(load(simd, weights, vector), *sum);
                    wave = wave.times(step);
                }
            }
            for (j, sum) in sums[..count].iter().enumerate() {
                means[j * size + k] = [sum.re.reduce_sum(), sum.im.reduce_sum()];
            }
        }
        let times = |[a, b]: [f64; 2], [c, d]: &[f64; 2]| [a * c - b * d, a * d + b * c];
        let sines = means.chunks(size.max(1)).map(|means| means.iter().fold([1.0, 0.0], times)[1]);
        let mean = sines.zip(&amplitudes).map(|(sine, amplitude)| sine * amplitude).sum();
        Self { term, arguments, turns, amplitudes, means, mean }
    }
}

/// What a player carries from one harmonic to the next.
#[derive(Clone, Copy)]
struct Player<S: Simd> {
    wave: Complex<S>,
    step: Complex<S>,
    value: S::f64s,
    /// Its claim on the remainder: one if it moves `s` by more than the series resolves.
    claim: S::f64s,
}

impl Ridge {
    #[inline(always)]
    fn play<S: Simd>(
        &self,
        simd: S,
        (z, vector): (&Mat<f64>, usize),
        (players, factors): (&mut [Player<S>], &mut [Factor<Complex<S>>]),
        out: &mut Mat<f64>,
    ) {
        let resolution = (TAU * self.turns * (2 * self.amplitudes.len() + 1) as f64).powi(2);
        let (mut s, mut claims) = (splat::<f64, S>(simd, 0.0), splat::<f64, S>(simd, 0.0));
        for ((player, (_, axes)), known) in
            players.iter_mut().zip(self.term.players()).zip(&self.arguments)
        {
            let own = argument(simd, axes, z, vector);
            let excess = own - known.mean;
            player.claim = (excess.mul_add(excess, splat::<f64, S>(simd, known.variance))
                * resolution)
                .min(splat::<f64, S>(simd, 1.0));
            (s, claims, player.value) =
                (s + own, claims + player.claim, splat::<f64, S>(simd, 0.0));
            if !self.amplitudes.is_empty() {
                player.wave = turned(
                    simd,
                    own.max(splat::<f64, S>(simd, known.low))
                        .min(splat::<f64, S>(simd, known.high))
                        * self.turns,
                );
                player.step = player.wave.times(player.wave);
            }
        }
        let rule = owen::rule(players.len(), NODES);
        for (&amplitude, means) in self.amplitudes.iter().zip(self.means.chunks(players.len())) {
            for ((factor, player), &[re, im]) in factors.iter_mut().zip(&mut *players).zip(means) {
                factor.mean =
                    Complex { re: splat::<f64, S>(simd, re), im: splat::<f64, S>(simd, im) };
                factor.excess = Complex { re: player.wave.re - re, im: player.wave.im - im };
                player.wave = player.wave.times(player.step);
            }
            owen::integrate(simd, rule, factors);
            for (factor, player) in factors.iter().zip(&mut *players) {
                let share = factor.excess.times(factor.integral).im;
                player.value = share.mul_add(splat::<f64, S>(simd, amplitude), player.value);
            }
        }
        let mut remainder = simd::tanh::<f64, S>(simd, s) * self.term.coefficient - self.mean;
        for player in &*players {
            remainder -= player.value;
        }
        let rate = remainder / claims.max(splat::<f64, S>(simd, 1e-100));
        for (player, (index, _)) in players.iter().zip(self.term.players()) {
            credit(simd, out, index, vector, player.claim.mul_add(rate, player.value));
        }
    }
}

pub struct Ridges(Vec<Ridge>);

impl Ridges {
    /// `z` has the features of the background's values, and `spread` is the standard deviation of
    /// the predictions. Each term must have an axis.
    pub fn new(terms: Vec<Term>, background: &Background, z: &Mat<f64>, spread: f64) -> Self {
        let ridge = |term| vectorize!(simd => Ridge::new(simd, term, background, z, spread));
        Self(terms.into_iter().map(ridge).collect())
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().map(|ridge| ridge.mean).sum()
    }

    #[inline(always)]
    fn play<S: Simd>(&self, simd: S, z: &Mat<f64>, out: &mut Mat<f64>) {
        let zero = Complex::<S>::real(simd, 0.0);
        let blank = Player { wave: zero, step: zero, value: zero.re, claim: zero.re };
        let (mut players, mut factors) =
            (vec![blank; out.ncols()], Factor::scratch(simd, out.ncols()));
        for ridge in &self.0 {
            let size = ridge.term.size();
            for vector in 0..z.nrows() / S::f64s::LEN {
                ridge.play(simd, (z, vector), (&mut players[..size], &mut factors[..size]), out);
            }
        }
    }

    /// Adds each player's value to its column of `out`.
    pub fn add(&self, z: &Mat<f64>, out: &mut Mat<f64>) {
        vectorize!(simd => self.play(simd, z, out));
    }
}
