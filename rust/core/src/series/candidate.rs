//! From chosen index sets to coefficients on all rows.
//!
//! Each split's set is refitted to all rows and the fits are averaged, which on small tables does
//! better than their held-out risk says.

use faer::Mat;

use super::normal::{Normal, guarded, method, summand};
use super::solution::Solution;
use super::sparse::Found;
use super::split_fit::Choice;
use super::{Axes, MOST_DENSE, Settings};
use crate::Result;
use crate::basis::Listing;
use crate::linalg::Factor;
use crate::problem::Problem;
use crate::table::pick;

/// Index sets, and their axes, that await their coefficients.
pub struct Candidate {
    pub method: &'static str,
    pub axes: Axes,
    pub found: Found,
}

impl Candidate {
    /// Fits each split's terms to all rows, in one pass, and averages the fits.
    pub fn refit(
        self,
        problem: &Problem,
        settings: &Settings,
        most_terms: usize,
    ) -> Result<Solution> {
        let (Candidate { method: name, axes, found }, context) = (self, problem.context);
        let sample = problem.sample()?;
        let (mut union, mut fits) = (Listing::default(), Vec::new());
        union.place(&[]);
        for Choice { terms, ridge } in found.choices {
            let known = union.terms.len();
            let places: Vec<usize> = terms.iter().map(|term| union.place(term)).collect();
            if union.terms.len() > most_terms.min(MOST_DENSE) && !fits.is_empty() {
                union.terms.truncate(known);
                break;
            }
            fits.push((places, ridge));
        }
        if fits.is_empty() {
            fits.push((vec![0], vec![0.0]));
        }
        let (terms, penalty) = (union.terms, settings.penalty());
        let sums = problem.reduce(summand(&axes, sample.units, method(&axes, &terms, None)))?;
        let normal = Normal::new(context, (&axes, &terms), None, &sums)?;
        let mut coefficients = vec![0.0; terms.len()];
        for (places, ridge) in &fits {
            let entry = |i: usize, j: usize| {
                normal.gram[(places[i].max(places[j]), places[i].min(places[j]))]
            };
            let gram = Mat::from_fn(places.len(), places.len(), entry);
            let each = |(&place, ridge): (&usize, &f64)| match penalty {
                Some(penalty) => penalty.of(&axes.each, &terms[place]),
                None => ridge * sample.weight_unit / normal.weight,
            };
            let ridge: Vec<f64> = places.iter().zip(ridge).map(each).collect();
            let factor = Factor::new(
                context,
                gram.as_ref(),
                &guarded(&ridge),
                &pick(&normal.right, places),
            )?;
            for (&place, coefficient) in places.iter().zip(factor.coefficients(places.len())) {
                coefficients[place] += coefficient / fits.len() as f64;
            }
        }
        let Found { held_out, path, .. } = found;
        Ok(Solution {
            method: name,
            axes,
            terms,
            coefficients,
            penalty,
            held_out,
            path,
            ..Default::default()
        })
    }
}
