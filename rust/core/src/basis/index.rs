//! Terms, and the sets of them that a degree names.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use serde::Deserialize;

use super::Family;
use crate::runtime::mix;
use crate::{Error, Result};

/// A product of functions, each an axis and an order above zero, by rising axis.
pub type Term = Vec<(u32, u32)>;

/// A quick hasher for keys made of small integers.
#[derive(Default)]
pub struct Mixer(u64);

impl Hasher for Mixer {
    fn finish(&self) -> u64 {
        mix(self.0)
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    fn write_u32(&mut self, value: u32) {
        self.0 = (self.0.rotate_left(23) ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn write_usize(&mut self, value: usize) {
        self.write_u32(value as u32);
    }
}

pub type TermMap<K, V> = HashMap<K, V, BuildHasherDefault<Mixer>>;

/// Terms without repeats, in the order of their first appearance.
#[derive(Default)]
pub struct Listing {
    pub terms: Vec<Term>,
    places: TermMap<Term, usize>,
}

impl Listing {
    /// Where a term is, once added if it was new.
    pub fn place(&mut self, term: &[(u32, u32)]) -> usize {
        self.places.get(term).copied().unwrap_or_else(|| {
            self.places.insert(term.to_vec(), self.terms.len());
            self.terms.push(term.to_vec());
            self.terms.len() - 1
        })
    }
}

/// The highest order that `terms` use on each axis.
pub fn highest_orders(terms: &[Term], axes: usize) -> Vec<u32> {
    let mut tops = vec![0; axes];
    for &(axis, order) in terms.iter().flatten() {
        tops[axis as usize] = order.max(tops[axis as usize]);
    }
    tops
}

/// How the degrees `k` of a term's factors make its level.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// `sum(k)`.
    Total,
    /// `max(k)`.
    Tensor,
    /// `prod(1 + k) - 1`.
    Hyperbolic,
}

impl Shape {
    fn join(self, level: u64, degree: u64) -> u64 {
        match self {
            Self::Total => level + degree,
            Self::Tensor => level.max(degree),
            Self::Hyperbolic => (level + 1).saturating_mul(degree + 1) - 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    /// Every term up to this level.
    Degree(u32),
    /// The first terms, the constant among them.
    Terms(usize),
}

/// The most terms that are listed in order to take the first few.
const MOST_LISTED: usize = 1 << 21;

/// All terms in graded order: by level, then total degree, then lexicographically. So every
/// prefix holds each polynomial below any of its members.
pub struct IndexSet {
    pub shape: Shape,
    /// Each axis's family and highest order.
    pub axes: Vec<(Family, u32)>,
    /// The most factors in a term.
    pub interactions: usize,
}

impl IndexSet {
    /// Visits `term` and its extensions up to level `top`, until `visit` returns false.
    fn walk(
        &self,
        term: &mut Term,
        (level, top): (u64, u64),
        visit: &mut impl FnMut(&Term, u64) -> bool,
    ) -> bool {
        if !visit(term, level) {
            return false;
        }
        if term.len() >= self.interactions || self.shape.join(level, 1) > top {
            return true;
        }
        // Last axes first: the lexicographic order, which also keeps the recursion shallow.
        for axis in (term.last().map_or(0, |last| last.0 as usize + 1)..self.axes.len()).rev() {
            let (family, limit) = self.axes[axis];
            for order in 1..=limit {
                let level = self.shape.join(level, family.degree(order).into());
                if level > top {
                    break;
                }
                term.push((axis as u32, order));
                let goes_on = self.walk(term, (level, top), visit);
                term.pop();
                if !goes_on {
                    return false;
                }
            }
        }
        true
    }

    /// The number of terms up to a level, or `cap` if that is less.
    fn count(&self, level: u32, cap: usize) -> usize {
        let mut count = 0;
        self.walk(&mut Vec::new(), (0, level.into()), &mut |_, _| {
            count += 1;
            count < cap
        });
        count
    }

    /// The size of a set that is too large to count, in words.
    fn spell(&self, level: u32, most: usize) -> String {
        let free = self.axes.iter().filter(|axis| axis.1 >= level).zip(1..);
        let level = f64::from(level);
        let size: f64 = match self.shape {
            _ if self.interactions < self.axes.len() => 0.0,
            Shape::Total => free.map(|(_, i)| level / f64::from(i) + 1.0).product(),
            Shape::Tensor => free.map(|_| level + 1.0).product(),
            Shape::Hyperbolic => 0.0,
        };
        let exact = self.axes.iter().all(|axis| axis.0 != Family::Trig && axis.1 == u32::MAX);
        let hedge = if exact { "" } else { "at least " };
        match size.min(f64::MAX) {
            size if size < most as f64 + 0.5 => format!("more than {most}"),
            size if size < 1e9 => format!("{hedge}{size:.0}"),
            size => format!("{hedge}{size:.2e}"),
        }
    }

    /// The terms of a size, which is refused if it passes `most`.
    pub fn terms(&self, size: Size, most: usize) -> Result<Vec<Term>> {
        let refuse = |asked: String, most: usize| {
            Err(Error::Invalid(format!(
                "{asked} terms, and the limit is {most}; lower degree or n_terms, set \
                 interaction_order, or use index_set=\"hyperbolic\" or \"sparse\""
            )))
        };
        let columns = self.axes.len();
        let (level, kept, listed) = match size {
            Size::Degree(level) => (level, most, most),
            Size::Terms(count) if count > most => {
                return refuse(format!("n_terms asks for {count}"), most);
            }
            Size::Terms(count) => {
                let (mut low, mut high) = (0, count as u32);
                while low < high {
                    let middle = low.midpoint(high);
                    let enough = self.count(middle, count) >= count;
                    (low, high) = if enough { (low, middle) } else { (middle + 1, high) };
                }
                (low, count, MOST_LISTED)
            }
        };
        if self.count(level, listed + 1) > listed {
            let size = self.spell(level, listed);
            return refuse(format!("degree {level} in {columns} columns has {size}"), listed);
        }
        let mut graded = Vec::new();
        self.walk(&mut Vec::new(), (0, level.into()), &mut |term, level| {
            let degrees =
                term.iter().map(|&(axis, order)| self.axes[axis as usize].0.degree(order));
            graded.push(((level, degrees.sum::<u32>()), term.clone()));
            true
        });
        graded.sort_by_key(|entry| entry.0);
        Ok(graded.into_iter().take(kept).map(|entry| entry.1).collect())
    }
}
