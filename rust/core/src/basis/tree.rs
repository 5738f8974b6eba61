//! Evaluating a list of terms on a block of rows.
//!
//! Each axis runs its recurrence, and each longer term is a shorter one times one factor, so a
//! term costs one multiplication. Vectors run along the rows.

use std::f64::consts::SQRT_2;

use faer::{Mat, MatMut, MatRef};
use serde::{Deserialize, Serialize};

use super::axis::sin_cos;
use super::table::{LANES, Table, UNROLL, column_of};
use super::{Axis, Family, Term, TermMap, highest_orders};
use crate::runtime::blocks;
use crate::runtime::simd::{Simd, SimdBase, SimdFloat, Vector, splat};
use crate::vectorize;

/// The functions of one axis, from order one.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ladder {
    feature: usize,
    axis: Axis,
    slots: Vec<u32>,
    /// For polynomials, `p[k] = a u p[k - 1] - b p[k - 2]`.
    steps: Vec<(f64, f64)>,
}

fn legendre_step(k: f64) -> (f64, f64) {
    let ratio = |k: f64| if k == 0.0 { 0.0 } else { k / (4.0 * k * k - 1.0).sqrt() };
    (1.0 / ratio(k), ratio(k - 1.0) / ratio(k))
}

fn chebyshev_step(k: f64) -> (f64, f64) {
    (if k == 1.0 { SQRT_2 } else { 2.0 }, if k == 2.0 { SQRT_2 } else { 1.0 })
}

impl Ladder {
    /// Fills the slots, the first of which holds each row's place on entry.
    #[inline(always)]
    fn recur<S: Simd, const N: usize>(&self, simd: S, reach: f64, table: &mut Table) {
        let lanes = Vector::<f64, S>::LEN;
        let (zero, one) = (splat::<f64, S>(simd, 0.0), splat::<f64, S>(simd, 1.0));
        for at in (0..table.height).step_by(N * lanes) {
            let places = &table.columns(self.slots[0] as usize, 1)[at..][..N * lanes];
            let mut t = [zero; N];
            for (i, t) in t.iter_mut().enumerate() {
                *t = Vector::<f64, S>::from_slice(simd, &places[i * lanes..(i + 1) * lanes]);
            }
            if self.axis.family == Family::Legendre {
                let reach = splat::<f64, S>(simd, reach);
                for t in &mut t {
                    *t = (*t + *t - one).min(reach).max(-reach);
                }
                let (mut before, mut last) = ([zero; N], [one; N]);
                for (&slot, &(a, b)) in self.slots.iter().zip(&self.steps) {
                    let (a, b) = (splat::<f64, S>(simd, a), splat::<f64, S>(simd, b));
                    for i in 0..N {
                        (before[i], last[i]) =
                            (last[i], (a * t[i]).mul_sub(last[i], b * before[i]));
                    }
                    table.store::<S, N>(slot, at, last);
                }
                continue;
            }
            // Rotation loses digits as the order; the three-term recurrence does as its square.
            let trig = self.axis.family == Family::Trig;
            let mut turn = [[zero; 2]; N];
            for i in 0..N {
                turn[i] = sin_cos(simd, t[i] * splat::<f64, S>(simd, if trig { 1.0 } else { 0.5 }));
            }
            let (mut sine, mut cosine) = ([zero; N], [splat::<f64, S>(simd, SQRT_2); N]);
            for slots in self.slots.chunks(1 + usize::from(trig)) {
                for (i, [s, c]) in turn.into_iter().enumerate() {
                    (sine[i], cosine[i]) =
                        (sine[i].mul_add(c, cosine[i] * s), cosine[i].mul_sub(c, sine[i] * s));
                }
                table.store::<S, N>(slots[0], at, cosine);
                if let Some(&slot) = slots.get(1) {
                    table.store::<S, N>(slot, at, sine);
                }
            }
        }
    }
}

/// A plan for evaluating distinct terms. Axis `k` reads feature `k`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    terms: usize,
    slots: usize,
    constant: Option<u32>,
    ladders: Vec<Ladder>,
    /// The slots of a product and of its two factors, each factor before its uses.
    products: Vec<[u32; 3]>,
    /// Polynomials are flat beyond this, in [-1, 1] units, where they would soon overflow.
    reach: f64,
}

fn reach_of(terms: &[Term]) -> f64 {
    let degree = |term: &Term| term.iter().map(|factor| f64::from(factor.1)).sum();
    (400.0 / terms.iter().map(degree).fold(1.0, f64::max)).cosh()
}

impl Tree {
    pub fn new(axes: &[Axis], terms: &[Term]) -> Self {
        Self::with_steps(axes, terms, legendre_step)
    }

    /// With `sqrt(2) T_k` in place of each Legendre polynomial.
    pub fn chebyshev(axes: &[Axis], terms: &[Term]) -> Self {
        Self::with_steps(axes, terms, chebyshev_step)
    }

    fn with_steps(axes: &[Axis], terms: &[Term], step: fn(f64) -> (f64, f64)) -> Self {
        const FREE: u32 = u32::MAX;
        let tops = highest_orders(terms, axes.len());
        let mut rungs: Vec<Vec<u32>> = tops.iter().map(|&top| vec![FREE; top as usize]).collect();
        let (mut constant, mut slots) = (None, terms.len() as u32);
        let mut longer = TermMap::with_capacity_and_hasher(terms.len(), Default::default());
        for (term, slot) in terms.iter().zip(0..) {
            match term[..] {
                [] => constant = Some(slot),
                [(axis, order)] => rungs[axis as usize][order as usize - 1] = slot,
                _ => drop(longer.insert(&term[..], (slot, false))),
            }
        }
        let mut fresh = || {
            slots += 1;
            slots - 1
        };
        rungs.iter_mut().flatten().filter(|slot| **slot == FREE).for_each(|slot| *slot = fresh());
        let mut products = Vec::new();
        for term in terms.iter().filter(|term| term.len() > 1) {
            let rung = |i: usize| rungs[term[i].0 as usize][term[i].1 as usize - 1];
            let mut stem = rung(0);
            for i in 1..term.len() {
                let (slot, made) = longer.entry(&term[..=i]).or_insert_with(|| (fresh(), false));
                if !std::mem::replace(made, true) {
                    products.push([*slot, stem, rung(i)]);
                }
                stem = *slot;
            }
        }
        let used = rungs.into_iter().enumerate().filter(|(_, slots)| !slots.is_empty());
        let ladder = |(feature, slots): (usize, Vec<u32>)| {
            let axis: Axis = axes[feature];
            let count = if axis.family == Family::Legendre { slots.len() } else { 0 };
            Ladder { feature, axis, slots, steps: (1..=count).map(|k| step(k as f64)).collect() }
        };
        let reach = reach_of(terms);
        let ladders = used.map(ladder).collect();
        Self { terms: terms.len(), slots: slots as usize, constant, ladders, products, reach }
    }

    /// The same plan, with polynomials that turn flat where those of `terms` do.
    pub fn flat_as_for(self, terms: &[Term]) -> Self {
        Self { reach: reach_of(terms), ..self }
    }

    pub fn terms(&self) -> usize {
        self.terms
    }

    /// The columns that a table needs.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Evaluates the terms at the rows of `z`, which is stored by columns.
    pub fn fill(&self, z: MatRef<f64>, table: &mut Table) {
        vectorize!(simd => {
            if let Some(slot) = self.constant {
                table.column_mut(slot as usize).fill(1.0);
            }
            for ladder in &self.ladders {
                let (places, rest) =
                    table.column_mut(ladder.slots[0] as usize).split_at_mut(z.nrows());
                let axis = ladder.axis;
                for (place, &z) in places.iter_mut().zip(column_of(z, ladder.feature)) {
                    *place = axis.place(z);
                }
                rest.fill(0.0);
                if table.height.is_multiple_of(LANES * UNROLL) {
                    ladder.recur::<_, UNROLL>(simd, self.reach, table);
                } else {
                    ladder.recur::<_, 1>(simd, self.reach, table);
                }
            }
            for &slots in &self.products {
                table.multiply(slots);
            }
        })
    }

    /// Calls `visit` with the first row and the design of each block of at most `rows` rows.
    pub fn each_block(
        &self,
        z: MatRef<f64>,
        rows: usize,
        mut visit: impl FnMut(usize, MatRef<f64>),
    ) {
        let rows = rows.min(((1 << 21) / self.slots.max(1)).max(LANES));
        let mut table = Table::new(rows.min(z.nrows()), self.slots);
        for block in blocks(0..z.nrows(), rows) {
            self.fill(z.get(block.clone(), ..), &mut table);
            visit(block.start, table.view(block.len(), self.terms));
        }
    }

    /// Writes the design matrix, which is stored by columns, with each column times its scale.
    pub fn write_design(&self, z: MatRef<f64>, scales: &[f64], mut design: MatMut<f64>) {
        self.each_block(z, 256, |at, block| {
            let columns = design.as_mut().subrows_mut(at, block.nrows()).col_iter_mut();
            vectorize!(_ => for (j, (to, &scale)) in columns.zip(scales).enumerate() {
                let to = to.try_as_col_major_mut().expect("stored by columns").as_slice_mut();
                to.iter_mut().zip(column_of(block, j)).for_each(|(to, from)| *to = scale * from);
            })
        });
    }

    /// A row for each row of `z`, and a column for each term.
    pub fn design(&self, z: MatRef<f64>) -> Mat<f64> {
        let mut design = Mat::zeros(z.nrows(), self.terms);
        self.write_design(z, &vec![1.0; self.terms], design.as_mut());
        design
    }

    /// Adds the sum of the terms with these coefficients to `values`.
    pub fn add_values(&self, z: MatRef<f64>, coefficients: &[f64], values: &mut [f64]) {
        self.each_block(z, 64, |at, design| {
            let values = &mut values[at..at + design.nrows()];
            vectorize!(_ => for (j, &coefficient) in coefficients.iter().enumerate() {
                let column = column_of(design, j);
                values.iter_mut().zip(column).for_each(|(sum, value)| *sum += coefficient * value);
            })
        });
    }

    /// Adds the gradient of that sum, by one sweep back through the products.
    pub fn add_gradient(&self, z: &Mat<f64>, coefficients: &[f64], gradient: &mut Mat<f64>) {
        let rows = ((1 << 20) / self.slots.max(1)).clamp(LANES, 64).min(z.nrows().max(1));
        let [mut table, mut shares] = [(); 2].map(|()| Table::new(rows, self.slots));
        let mut share = vec![0.0; table.height];
        let add = |to: &mut [f64], a: &[f64], b: &[f64]| {
            vectorize!(_ => to.iter_mut().zip(a).zip(b).for_each(|((to, a), b)| *to += a * b));
        };
        for block in blocks(0..z.nrows(), rows) {
            self.fill(z.get(block.clone(), ..), &mut table);
            for slot in 0..self.slots {
                shares.column_mut(slot).fill(coefficients.get(slot).copied().unwrap_or(0.0));
            }
            for slots in self.products.iter().rev() {
                let [product, a, b] = slots.map(|slot| slot as usize);
                share.copy_from_slice(shares.columns(product, 1));
                add(shares.column_mut(a), &share, table.columns(b, 1));
                add(shares.column_mut(b), &share, table.columns(a, 1));
            }
            for Ladder { feature, axis, slots, .. } in &self.ladders {
                let values = &z.col_as_slice(*feature)[block.clone()];
                let slopes = vectorize!(_ => axis.slopes(values, slots.len(), self.reach));
                let total = &mut gradient.col_as_slice_mut(*feature)[block.clone()];
                for (k, &slot) in slots.iter().enumerate() {
                    add(total, shares.columns(slot as usize, 1), slopes.col_as_slice(k));
                }
            }
        }
    }
}
