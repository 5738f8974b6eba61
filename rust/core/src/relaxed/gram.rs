//! Columns of a net's Gram matrix over all rows: from a grid's table, or in cached batches.
//!
//! Gaussians on an even grid, steps on any grid, and small nets take one pass. Any other net takes
//! one more for each batch of columns.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::run::{Run, Target};
use super::sketch::Sketch;
use super::tuning::{
    BATCH, BATCH_VALUES, CACHE_VALUES, FORESIGHT, SMALL_NET, SPARE, TABLE_ROW_WORK,
};
use crate::dictionary::kernel::Dictionary;
use crate::passes::Summand;
use crate::passes::kernel_sums::{Job, KernelInputs, KernelSums, Lattice, Table};
use crate::problem::Problem;
use crate::{Result, ensure, vectorize};

/// Reads means over all rows.
pub struct Reader<'a> {
    pub problem: &'a Problem<'a>,
    pub inputs: &'a KernelInputs,
}

impl Reader<'_> {
    /// The means that a job asks for, and the target's mean square.
    fn means(&self, job: Job) -> Result<(Vec<f64>, f64)> {
        let summand = Summand::Kernel(KernelSums { inputs: self.inputs.clone(), job });
        let mut sums = self.problem.reduce(summand)?;
        let weight = self.problem.extent()?.weight / self.inputs.weight_unit;
        sums.iter_mut().for_each(|sum| *sum /= weight);
        ensure!(
            sums.iter().all(|sum| sum.is_finite()),
            "sums of squares of y or of the kernel overflow; scale them down"
        );
        let square = sums.pop().unwrap_or(0.0);
        Ok((sums, square))
    }
}

pub struct Gram<'a> {
    reader: &'a Reader<'a>,
    atoms: &'a Dictionary,
    /// With room for one column.
    table: Option<(Table, Vec<f64>)>,
    cache: HashMap<usize, Vec<f64>>,
    /// The cached atoms, the oldest first.
    order: VecDeque<usize>,
    sketch: Option<Sketch>,
    pub passes: usize,
}

impl<'a> Gram<'a> {
    /// Makes the first pass, for a run that may go on to step `last`.
    pub fn new(
        reader: &'a Reader<'a>,
        atoms: &'a Dictionary,
        last: usize,
    ) -> Result<(Self, Target)> {
        let (cache, order) = Default::default();
        let mut gram = Self { reader, atoms, table: None, cache, order, sketch: None, passes: 0 };
        let Some(lattice) = Lattice::find(atoms) else {
            let small = (last / 4).clamp(SMALL_NET, 4 * SMALL_NET);
            let first = if atoms.size() <= small { atoms.size() } else { 0 };
            let target = gram.fetch((0..first).collect())?;
            return Ok((gram, target));
        };
        let (sums, square) = reader.means(Job::Lattice(lattice.clone()))?;
        let (correlations, table) = lattice.unpack(atoms, sums);
        (gram.table, gram.passes) = (Some((table, vec![0.0; atoms.size()])), 1);
        Ok((gram, Target { square, correlations }))
    }

    /// About how many products the passes would take for a net like this one, of `size` atoms.
    pub fn reading(&self, rows: f64, size: f64) -> f64 {
        rows * if self.table.is_some() { TABLE_ROW_WORK } else { size * self.passes as f64 }
    }

    /// Caches some columns, in one pass.
    fn fetch(&mut self, chosen: Vec<usize>) -> Result<Target> {
        let size = self.atoms.size();
        let job = Job::columns(self.atoms, &chosen);
        let (mut sums, square) = self.reader.means(job)?;
        self.passes += 1;
        let correlations = sums.split_off(chosen.len() * size);
        while (self.order.len() + chosen.len()) * size > CACHE_VALUES
            && let Some(oldest) = self.order.pop_front()
        {
            self.cache.remove(&oldest);
        }
        self.order.extend(&chosen);
        self.cache.extend(chosen.into_iter().zip(sums.chunks_exact(size).map(<[f64]>::to_vec)));
        Ok(Target { square, correlations })
    }

    fn sketch(&self) -> Result<Sketch> {
        let sample = super::sample(self.reader.problem)?;
        Sketch::new(
            self.atoms,
            &self.reader.inputs.sampled(sample, Sketch::rows(self.atoms.size())),
        )
    }

    /// The uncached atoms that a copy of the run picks in its next `steps` steps, if it estimates
    /// their columns from the sketch; and then those that came nearest to being picked. They only fill the cache, so a wrong guess costs only time.
    fn foresee(&self, sketch: &Sketch, mut run: Run, steps: usize) -> Result<Vec<usize>> {
        let count = (BATCH_VALUES / self.atoms.size()).clamp(1, BATCH.max(self.cache.len() / 3));
        let (mut guesses, mut nearness) = (BTreeMap::new(), vec![0.0; self.atoms.size()]);
        for _ in 0..steps {
            self.reader.problem.context.check()?;
            let atom = run.next();
            let unit = 1.0 / run.residual()[atom].abs().max(f64::MIN_POSITIVE);
            vectorize!(_ => for (near, residual) in nearness.iter_mut().zip(run.residual()) {
                *near = (residual.abs() * unit).max(*near);
            });
            match self.cache.get(&atom) {
                Some(column) => run.step(column),
                None => run.step(guesses.entry(atom).or_insert_with(|| sketch.estimate(atom))),
            }
            if guesses.len() == count {
                break;
            }
        }
        let open = |atom: &usize| !self.cache.contains_key(atom) && !guesses.contains_key(atom);
        let mut others: Vec<usize> = (0..nearness.len()).filter(open).collect();
        others.sort_by(|&a, &b| nearness[b].total_cmp(&nearness[a]));
        let count = count.min(guesses.len() + SPARE);
        Ok(guesses.into_keys().chain(others).take(count).collect())
    }

    /// The column for the next step of a run that may go on to step `last`.
    pub fn column(&mut self, run: &Run, last: usize) -> Result<&[f64]> {
        if self.table.is_none() && !self.cache.contains_key(&run.next()) {
            let mut sketch = self.sketch.take().map_or_else(|| self.sketch(), Ok)?;
            let steps = (last - run.picks.len()).min(FORESIGHT);
            let batch = self.foresee(&sketch, run.clone(), steps)?;
            self.fetch(batch.clone())?;
            batch.into_iter().for_each(|atom| sketch.learn(atom, &self.cache[&atom]));
            self.sketch = Some(sketch);
        }
        let Some((table, column)) = &mut self.table else { return Ok(&self.cache[&run.next()]) };
        table.column(run.next(), column);
        Ok(column)
    }
}
