//! Columns of a net's Gram matrix over all rows: from a grid's table, or in cached batches.

use std::collections::{HashMap, VecDeque};

use super::run::{Run, Target};
use crate::dictionary::kernel::Dictionary;
use crate::problem::Problem;
use crate::source::Summand;
use crate::source::kernel_sums::{Frame, Job, KernelSums, Lattice, Table};
use crate::{Result, ensure};

/// A net of up to this many atoms gets its whole Gram matrix in the first pass.
const SMALL_NET: usize = 256;
/// The columns in a batch: their products cost about twice the evaluation of the atoms.
const BATCH: usize = 96;
/// The most values in a batch, and in the cache (128 MB).
const BATCH_VALUES: usize = 1 << 21;
const CACHE_VALUES: usize = 1 << 24;

/// Reads means over all rows.
pub struct Reader<'a> {
    pub problem: &'a Problem<'a>,
    pub frame: &'a Frame,
}

impl Reader<'_> {
    /// The means that a job asks for, and the target's mean square.
    fn means(&self, job: Job) -> Result<(Vec<f64>, f64)> {
        let summand = Summand::Kernel(KernelSums { frame: self.frame.clone(), job });
        let mut sums = self.problem.reduce(summand)?;
        let weight = self.problem.extent()?.weight / self.frame.weight_unit;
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
    pub passes: usize,
}

impl<'a> Gram<'a> {
    /// Makes the first pass.
    pub fn new(reader: &'a Reader<'a>, atoms: &'a Dictionary) -> Result<(Self, Target)> {
        let (cache, order) = Default::default();
        let mut gram = Self { reader, atoms, table: None, cache, order, passes: 0 };
        let Some(lattice) = Lattice::find(atoms) else {
            let first = if atoms.size() <= SMALL_NET { atoms.size() } else { 0 };
            let target = gram.fetch((0..first).collect())?;
            return Ok((gram, target));
        };
        let (sums, square) = reader.means(Job::Lattice(lattice.clone()))?;
        let (correlations, table) = lattice.unpack(atoms, sums);
        (gram.table, gram.passes) = (Some((table, vec![0.0; atoms.size()])), 1);
        Ok((gram, Target { square, correlations }))
    }

    /// Caches some columns, in one pass.
    fn fetch(&mut self, chosen: Vec<usize>) -> Result<Target> {
        let size = self.atoms.size();
        let job = Job::Columns { atoms: self.atoms.clone(), chosen: chosen.clone() };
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

    /// The next atom, and the others that are likeliest to be picked soon.
    fn batch(&self, run: &Run) -> Vec<usize> {
        let count = (BATCH_VALUES / self.atoms.size()).clamp(1, BATCH);
        let mut open: Vec<usize> =
            (0..self.atoms.size()).filter(|atom| !self.cache.contains_key(atom)).collect();
        let size = |atom: &usize| run.residual()[*atom].abs();
        if count < open.len() {
            open.select_nth_unstable_by(count, |a, b| size(b).total_cmp(&size(a)).then(a.cmp(b)));
            open.truncate(count);
        }
        open
    }

    /// The column for the run's next step.
    pub fn column(&mut self, run: &Run) -> Result<&[f64]> {
        if self.table.is_none() && !self.cache.contains_key(&run.next()) {
            self.fetch(self.batch(run))?;
        }
        let Some((table, column)) = &mut self.table else { return Ok(&self.cache[&run.next()]) };
        table.column(run.next(), column);
        Ok(column)
    }
}
