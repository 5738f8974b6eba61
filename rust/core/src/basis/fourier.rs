//! Fast transforms between a rectangle of sine and cosine coefficients and values on a grid.
//!
//! A trig axis has its cells at `t = i / cells`, and a cosine axis at `t = (i + 1/2) / cells`,
//! where reordering makes the cosine transform one FFT of the same length (Makhoul, 1980). The
//! data are real, so each complex FFT carries two lines.

use std::f64::consts::{FRAC_PI_2, SQRT_2};
use std::sync::Arc;

use faer::{Mat, MatMut, MatRef};
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use super::{Family, column_of};
use crate::Result;
use crate::runtime::{Context, blocks};

/// Lines that are transformed together: one cache line of each column.
const BUNDLE: usize = 8;
/// About this many values make a parallel task.
const TASK_VALUES: usize = 1 << 15;

/// The least length from `least` that is a power of two times a small odd number.
pub(super) fn fast_length(least: usize) -> usize {
    let multiple = |odd: usize| odd * least.div_ceil(odd).next_power_of_two();
    [1, 3, 5, 7, 9, 27].into_iter().map(multiple).min().unwrap_or(least)
}

/// Writes the real parts to one line, and the imaginary parts to another if there is one.
#[inline(always)]
fn unzip(values: impl Iterator<Item = Complex64>, (re, im): (&mut [f64], Option<&mut [f64]>)) {
    match im {
        Some(im) => values.zip(re).zip(im).for_each(|((v, re), im)| (*re, *im) = (v.re, v.im)),
        None => values.zip(re).for_each(|(value, re)| *re = value.re),
    }
}

#[derive(Clone, Copy)]
enum Route<'a> {
    ToGrid,
    FromGrid,
    /// To the grid, times a column of weights for each line, and back.
    Weighed(MatRef<'a, f64>),
}

/// The transform along one axis.
pub(super) struct Line {
    fft: Arc<dyn Fft<f64>>,
    /// Order `j` is `phase * e(up) + conj(phase) * e(down)` in the FFT's exponentials `e`.
    waves: Vec<(Complex64, u32, u32)>,
    /// The FFT's entry for each point of the grid.
    entries: Vec<u32>,
}

impl Line {
    /// The grid's points are the cells in `points`, which may run past both ends. Each function
    /// is multiplied by `gain` of its angle per cell.
    pub(super) fn new(
        (family, orders): (Family, usize),
        cells: usize,
        points: std::ops::Range<isize>,
        gain: impl Fn(f64) -> f64,
    ) -> Self {
        let trig = family == Family::Trig;
        let wave = |order: usize| {
            let k = family.degree(order as u32) as usize;
            let angle = k as f64 * std::f64::consts::PI / cells as f64;
            let (step, shift) = match trig {
                true if order > 0 && order.is_multiple_of(2) => (2.0 * angle, -FRAC_PI_2),
                true => (2.0 * angle, 0.0),
                false => (angle, 0.5 * angle),
            };
            let size = if order == 0 { 0.5 } else { 0.5 * SQRT_2 } * gain(step);
            (Complex64::from_polar(size, shift), k as u32, ((cells - k) % cells) as u32)
        };
        let length = cells as isize;
        let entry = |point: isize| {
            let at = point.rem_euclid(2 * length);
            let mirrored = at.min(2 * length - 1 - at);
            (match mirrored % 2 {
                _ if trig => at % length,
                0 => mirrored / 2,
                _ => length - 1 - mirrored / 2,
            }) as u32
        };
        Self {
            fft: FftPlanner::new().plan_fft_inverse(cells),
            waves: (0..orders).map(wave).collect(),
            entries: points.map(entry).collect(),
        }
    }

    /// Transforms each row of `from` into a column of `to`.
    fn run(&self, from: MatRef<f64>, mut to: MatMut<f64>, route: Route) {
        let cells = self.fft.len();
        let mut buffer = vec![Complex64::ZERO; cells * from.nrows().min(BUNDLE).div_ceil(2)];
        let mut scratch = vec![Complex64::ZERO; self.fft.get_inplace_scratch_len()];
        for lines in blocks(0..from.nrows(), BUNDLE) {
            let pairs = lines.len().div_ceil(2);
            let buffer = &mut buffer[..cells * pairs];
            buffer.fill(Complex64::ZERO);
            for (j, column) in from.get(lines.clone(), ..).col_iter().enumerate() {
                let mut values = [0.0; BUNDLE];
                match column.try_as_col_major().and_then(|run| run.as_slice().first_chunk()) {
                    Some(run) => values = *run,
                    None => values.iter_mut().zip(column.iter()).for_each(|(to, from)| *to = *from),
                }
                for (pair, &[re, im]) in values.as_chunks().0[..pairs].iter().enumerate() {
                    let (value, start) = (Complex64::new(re, im), pair * cells);
                    if let Route::FromGrid = route {
                        buffer[start + self.entries[j] as usize] += value;
                    } else {
                        let (phase, up, down) = self.waves[j];
                        buffer[start + up as usize] += phase * value;
                        buffer[start + down as usize] += phase.conj() * value;
                    }
                }
            }
            for (found, lines) in buffer.chunks_mut(cells).zip(blocks(lines, 2)) {
                self.fft.process_with_scratch(found, &mut scratch);
                if let Route::Weighed(weights) = route {
                    let [re, im] =
                        [lines.start, lines.end - 1].map(|line| column_of(weights, line));
                    for ((&entry, re), im) in self.entries.iter().zip(re).zip(im) {
                        let value = &mut found[entry as usize];
                        *value = Complex64::new(value.re * re, value.im * im);
                    }
                    self.fft.process_with_scratch(found, &mut scratch);
                }
                let mut outs = to.as_mut().get_mut(.., lines).col_iter_mut().map(|out| {
                    out.try_as_col_major_mut().expect("stored by columns").as_slice_mut()
                });
                let outs = (outs.next().unwrap_or_default(), outs.next());
                if let Route::ToGrid = route {
                    unzip(self.entries.iter().map(|&entry| found[entry as usize]), outs);
                } else {
                    let sum = |&(phase, up, down): &(Complex64, u32, u32)| {
                        phase * found[up as usize] + phase.conj() * found[down as usize]
                    };
                    unzip(self.waves.iter().map(sum), outs);
                }
            }
        }
    }

    /// Fills a column of `length` for each row of `from`. `work` gets the first row of its share.
    fn in_parallel(
        &self,
        context: &Context,
        from: MatRef<f64>,
        length: usize,
        work: impl Fn(usize, MatRef<f64>, MatMut<f64>) + Sync,
    ) -> Result<Mat<f64>> {
        let mut to = Mat::zeros(length, from.nrows());
        let lines = TASK_VALUES.div_ceil(self.fft.len()).next_multiple_of(BUNDLE);
        let (mut rest, mut tasks) = (to.as_mut(), Vec::new());
        for lines in blocks(0..from.nrows(), lines) {
            let (task, others) = rest.split_at_col_mut(lines.len());
            tasks.push((lines.start, from.get(lines, ..), task));
            rest = others;
        }
        context.map(tasks, |(first, from, to)| {
            work(first, from, to);
            Ok(())
        })?;
        Ok(to)
    }

    /// Transforms each row into a column: coefficients to the grid, or the transpose of that.
    pub(super) fn apply(
        &self,
        context: &Context,
        to_grid: bool,
        from: MatRef<f64>,
    ) -> Result<Mat<f64>> {
        if self.fft.len() == 1 {
            return Ok(from.transpose().to_owned());
        }
        let (route, length) = match to_grid {
            true => (Route::ToGrid, self.entries.len()),
            false => (Route::FromGrid, self.waves.len()),
        };
        self.in_parallel(context, from, length, |_, from, to| self.run(from, to, route))
    }
}

/// The transform along two axes. One of a single order and a single cell stands for no axis.
pub struct Plane(pub(super) [Line; 2]);

impl Plane {
    /// For each axis's family and number of orders, on at least `least` cells.
    pub fn new(axes: [(Family, usize); 2], least: [usize; 2]) -> Self {
        Self([0, 1].map(|k| {
            let cells = fast_length(least[k]);
            Line::new(axes[k], cells, 0..cells as isize, |_| 1.0)
        }))
    }

    /// The series' value at each point of the grid.
    pub fn synthesise(&self, context: &Context, coefficients: MatRef<f64>) -> Result<Mat<f64>> {
        let half = self.0[1].apply(context, true, coefficients)?;
        self.0[0].apply(context, true, half.as_ref())
    }

    /// Each function's sum, over the grid, against `weights` times the series. The lines of the
    /// last axis go there and back while they are in the cache.
    pub fn weigh(
        &self,
        context: &Context,
        coefficients: MatRef<f64>,
        weights: MatRef<f64>,
    ) -> Result<Mat<f64>> {
        let [along, across] = &self.0;
        let half = across.apply(context, true, coefficients)?;
        let half =
            along.in_parallel(context, half.as_ref(), along.waves.len(), |first, from, to| {
                along.run(from, to, Route::Weighed(weights.get(.., first..)));
            })?;
        Ok(across.apply(context, false, half.as_ref())?.transpose().to_owned())
    }
}
