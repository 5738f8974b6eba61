//! Which moments a Gram matrix needs, and its assembly from them.
//!
//! A product of two cosines, sines or Chebyshev polynomials is a sum of two others, so each entry
//! is a short sum of moments. Legendre polynomials follow by a change of basis.

use faer::Mat;

use super::stairs::{Stairs, Step, TILE};
use crate::Result;
use crate::basis::{Axis, Family, Listing, Term, TermMap, Tree, highest_orders};
use crate::runtime::Context;
use crate::runtime::simd::add_scaled;

/// The most pairs of parts, and the most products, that one half may list.
const MOST_PAIRS: usize = 1 << 20;
const MOST_PRODUCTS: usize = 1 << 14;

/// The terms' factors on half of the axes.
struct Half {
    /// Each term's part, as an index among the distinct parts.
    parts: Vec<usize>,
    /// Every function that a product of two parts holds, by rising degree.
    products: Vec<Term>,
    /// For each pair of parts in turn, its products with their factors.
    sums: Vec<(u32, f64)>,
    starts: Vec<usize>,
}

/// Calls `visit` with each function in the product of `a` and `b`, appended to `term`.
fn expand(
    axes: &[Axis],
    [a, b]: [&[(u32, u32)]; 2],
    (term, factor): (&mut Term, f64),
    visit: &mut impl FnMut(&Term, f64),
) {
    let Some(axis) = a.first().into_iter().chain(b.first()).map(|factor| factor.0).min() else {
        return visit(term, factor);
    };
    let [(first, a), (second, b)] = [a, b].map(|part| match part {
        [head, rest @ ..] if head.0 == axis => (head.1, rest),
        _ => (0, part),
    });
    let length = term.len();
    for (order, share) in axes[axis as usize].family.product(first, second) {
        if share != 0.0 {
            term.extend((order > 0).then_some((axis, order)));
            expand(axes, [a, b], (term, factor * share), visit);
            term.truncate(length);
        }
    }
}

impl Half {
    /// `None` if there are too many products to list.
    fn new<'a>(axes: &[Axis], parts: impl Iterator<Item = &'a [(u32, u32)]>) -> Option<Self> {
        let (mut distinct, mut found) = (Listing::default(), Listing::default());
        let parts = parts.map(|part| distinct.place(part)).collect();
        if distinct.terms.len().pow(2) > 2 * MOST_PAIRS {
            return None;
        }
        let (mut sums, mut starts, mut scratch) = (Vec::new(), vec![0], Vec::new());
        for (i, a) in distinct.terms.iter().enumerate() {
            for b in &distinct.terms[..=i] {
                let mut record =
                    |term: &Term, factor| sums.push((found.place(term) as u32, factor));
                expand(axes, [a, b], (&mut scratch, 1.0), &mut record);
                starts.push(sums.len());
            }
            if found.terms.len() > MOST_PRODUCTS || sums.len() > 4 * MOST_PAIRS {
                return None;
            }
        }
        let mut products = found.terms.clone();
        let degree = |&(axis, order): &(u32, u32)| axes[axis as usize].family.degree(order);
        products.sort_by_key(|term| term.iter().map(degree).sum::<u32>());
        let mut ranks = vec![0; products.len()];
        products.iter().zip(0..).for_each(|(term, rank)| ranks[found.place(term)] = rank);
        sums.iter_mut().for_each(|entry| entry.0 = ranks[entry.0 as usize]);
        Some(Self { parts, products, sums, starts })
    }

    /// The product of the parts of terms `i` and `j`.
    #[inline]
    fn product(&self, i: usize, j: usize) -> &[(u32, f64)] {
        let (high, low) = (self.parts[i].max(self.parts[j]), self.parts[i].min(self.parts[j]));
        let pair = high * (high + 1) / 2 + low;
        &self.sums[self.starts[pair]..self.starts[pair + 1]]
    }
}

/// The moments for a graded set of terms, the first of which is the constant.
pub struct Layout {
    halves: [Half; 2],
    pub stairs: Stairs,
    /// Where each left product's moments start: those of the weights, and those of `y`.
    offsets: [Vec<usize>; 2],
}

impl Layout {
    /// `None` where moments cost more than the Gram matrix itself.
    pub fn new(axes: &[Axis], terms: &[Term]) -> Option<Self> {
        let cut = |term: &Term| term.partition_point(|factor| (factor.0 as usize) < axes.len() / 2);
        let left = Half::new(axes, terms.iter().map(|term| &term[..cut(term)]))?;
        let right = Half::new(axes, terms.iter().map(|term| &term[cut(term)..]))?;
        let mut reaches = [(); 2].map(|()| vec![0; left.products.len()]);
        let mut need = |by_y: usize, i: usize, j: usize| {
            let reach = right.product(i, j).iter().fold(0, |reach, entry| reach.max(entry.0 + 1));
            for &(product, _) in left.product(i, j) {
                let entry = &mut reaches[by_y][product as usize];
                *entry = (*entry).max(reach as usize);
            }
        };
        for i in 0..terms.len() {
            need(1, i, 0);
            (0..=i).for_each(|j| need(0, i, j));
        }
        let reach = |&(left, by_y): &(usize, bool)| reaches[usize::from(by_y)][left];
        let all = (0..left.products.len()).flat_map(|left| [(left, false), (left, true)]);
        let mut lefts: Vec<_> = all.filter(|left| reach(left) > 0).collect();
        lefts.sort_by_key(|left| std::cmp::Reverse(reach(left)));
        let step = |lefts: &[(usize, bool)]| Step {
            lefts: lefts.to_vec(),
            reach: reach(&lefts[0]).next_multiple_of(TILE),
        };
        let steps: Vec<Step> = lefts.chunks(TILE).map(step).collect();
        let (mut offsets, mut size) = (reaches, 0);
        for step in &steps {
            for &(left, by_y) in &step.lefts {
                offsets[usize::from(by_y)][left] = size;
                size += step.reach;
            }
        }
        // Making a column costs about as much as eight multiply-adds.
        let columns = left.products.len() + right.products.len();
        let cheaper = size + 8 * columns < terms.len() * (terms.len() + 48) / 2;
        let halves = [&left, &right].map(|half| Tree::chebyshev(axes, &half.products));
        cheaper.then_some(Self { halves: [left, right], stairs: Stairs { halves, steps }, offsets })
    }

    /// The Gram matrix of the terms, with their correlations with `y` as one more row and column.
    pub fn assemble(
        &self,
        context: &Context,
        (axes, terms): (&[Axis], &[Term]),
        moments: &[f64],
    ) -> Result<Mat<f64>> {
        let entry = |by_y: usize, i: usize, j: usize| {
            let rights = self.halves[1].product(i, j);
            let lefts = self.halves[0].product(i, j).iter().map(|&(left, factor)| {
                let run = &moments[self.offsets[by_y][left as usize]..];
                factor * rights.iter().map(|&(at, share)| share * run[at as usize]).sum::<f64>()
            });
            lefts.sum::<f64>()
        };
        let size = terms.len();
        let mut gram = Mat::zeros(size + 1, size + 1);
        for j in 0..size {
            context.check()?;
            for i in j..=size {
                let value = if i < size { entry(0, i, j) } else { entry(1, j, 0) };
                (gram[(i, j)], gram[(j, i)]) = (value, value);
            }
        }
        to_legendre(context, axes, terms, &mut gram)?;
        gram = gram.transpose().to_owned();
        to_legendre(context, axes, terms, &mut gram)?;
        Ok(gram)
    }
}

/// Turns the columns of Chebyshev terms into those of Legendre terms, one axis at a time, by
/// `P_n = sum(g[i] g[n - i] T_|n - 2i|)` with `g[i] = binomial(2i, i) / 4^i`.
fn to_legendre(
    context: &Context,
    axes: &[Axis],
    terms: &[Term],
    gram: &mut Mat<f64>,
) -> Result<()> {
    let places: TermMap<&[(u32, u32)], usize> =
        terms.iter().map(|term| &term[..]).zip(0..).collect();
    let mut g = vec![1.0];
    for i in 1..=highest_orders(terms, axes.len()).into_iter().max().unwrap_or(0) {
        g.push(g[g.len() - 1] * (1.0 - 0.5 / f64::from(i)));
    }
    let mut sum = vec![0.0; gram.nrows()];
    for axis in (0..axes.len()).filter(|&k| axes[k].family == Family::Legendre) {
        // Lower terms come earlier, so going backwards reads only columns not yet changed.
        for (j, term) in terms.iter().enumerate().rev() {
            let Some(at) = term.iter().position(|factor| factor.0 == axis as u32) else { continue };
            context.check()?;
            let (n, mut lower) = (term[at].1 as usize, term.clone());
            sum.fill(0.0);
            for i in 0..=n / 2 {
                let mut factor = g[i] * g[n - i] * ((2 * n + 1) as f64).sqrt();
                if 2 * i == n {
                    lower.remove(at);
                } else {
                    lower[at].1 = (n - 2 * i) as u32;
                    factor *= std::f64::consts::SQRT_2;
                }
                add_scaled(&mut sum, factor, gram.col_as_slice(places[&lower[..]]));
            }
            gram.col_as_slice_mut(j).copy_from_slice(&sum);
        }
    }
    Ok(())
}
