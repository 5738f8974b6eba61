//! Weights for averaging fits, from their predictions on the rows that all of them held out.

use faer::Mat;

use super::tuning::{ENTRY_FEE, PRIOR_ROWS, STEPS};
use crate::linalg::{apply, product};
use crate::problem::Fit;
use crate::runtime::simd::dot;
use crate::validate::Scorer;

pub struct Stack {
    pub weights: Vec<f64>,
    /// Of each fit alone, on the shared rows.
    pub risks: Vec<f64>,
}

/// Every way to deal `total` steps to `count` fits.
fn deals(count: usize, total: usize) -> Vec<Vec<usize>> {
    if count == 1 {
        return vec![vec![total]];
    }
    let with = |first| {
        deals(count - 1, total - first).into_iter().map(move |rest| [vec![first], rest].concat())
    };
    (0..=total).flat_map(with).collect()
}

/// The best average with at most `max_terms` terms, which every fit alone must respect.
pub fn stack(scorer: &Scorer, fits: &[&Fit], max_terms: usize) -> Stack {
    let sample = scorer.sample;
    let known = |i: &usize| fits.iter().all(|fit| fit.held_out.get(*i).is_some());
    let rows: Vec<usize> = fits[0].held_out.iter().map(|pair| pair.0).filter(known).collect();
    let total: f64 = rows.iter().map(|&i| sample.weights[i]).sum();
    let errors = Mat::from_fn(rows.len(), fits.len(), |at, j| {
        let i = rows[at];
        fits[j].held_out.get(i).map_or(0.0, |value| scorer.truncate(value) - sample.y[i])
            * (sample.weights[i] / total).sqrt()
    });
    let gram = product(errors.transpose(), errors.as_ref());
    let score = |weights: &Vec<f64>| {
        let used = || fits.iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
        let fits = used().map(|(fit, _)| fit.sum.size()).sum::<usize>() <= max_terms;
        let charge = ENTRY_FEE * used().count() as f64
            + PRIOR_ROWS / (rows.len() as f64 + PRIOR_ROWS) * dot(weights, weights);
        let risk = dot(weights, &apply(gram.as_ref(), weights)).max(1e-30);
        if fits { risk * (1.0 + charge) } else { f64::INFINITY }
    };
    let shares =
        |deal: Vec<usize>| deal.into_iter().map(|steps| steps as f64 / STEPS as f64).collect();
    let best = deals(fits.len(), STEPS)
        .into_iter()
        .map(shares)
        .min_by(|a, b| score(a).total_cmp(&score(b)));
    Stack {
        weights: best.expect("there is a fit"),
        risks: (0..fits.len()).map(|j| gram[(j, j)]).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::{Bound, Problem, Task};
    use crate::runtime::{Context, mix};
    use crate::sample::Split;
    use crate::table::{Batch, Column, Kind, Matrix, Schema};

    #[test]
    fn independent_errors_are_weighted_by_their_precision() {
        let noise = |i: usize| mix(i as u64 + 1) as f64 / u64::MAX as f64 - 0.5;
        let x = Mat::from_fn(20_000, 1, |i, _| noise(i));
        let (x, columns) = (Matrix::Double(x.as_ref()), vec![Column::new("x", Kind::Number)]);
        let schema = Schema { columns, target: "y".into(), missing: true };
        let bound = Bound::Range(f64::MIN, f64::MAX);
        let task = Task {
            schema,
            split: Split::Random,
            bound,
            loss: Default::default(),
            seed: 0,
            memory: 1 << 30,
        };
        let (context, batch) = (Context::new(1), Batch { x, y: x, weights: None, keys: None });
        let problem = Problem::new(&context, &task, &batch);
        let sample = problem.sample().unwrap();
        let fit = |(number, size): (usize, f64)| Fit {
            sum: Default::default(),
            units: sample.units,
            held_out: (0..20_000)
                .map(|i| (i, sample.y[i] + size * noise(i + 20_000 * number)))
                .collect(),
            path: Default::default(),
            details: Default::default(),
        };
        let fits = [(1, 1.0), (2, 2.0), (3, 30.0)].map(fit);
        let found = stack(&problem.scorer().unwrap(), &fits.each_ref(), usize::MAX);
        assert_eq!(found.weights, [0.8, 0.2, 0.0]);
        assert!((found.risks[1] - 4.0 / 12.0).abs() < 0.01);
    }
}
