//! Scratch space for the values of terms on a block of rows.

use faer::MatRef;

use crate::runtime::simd::{Simd, SimdBase, Vector};

/// The widest vector. Columns hold a whole number of these.
pub(super) const LANES: usize = 8;
/// Vectors in flight: enough to hide the latency of a recurrence.
pub(super) const UNROLL: usize = 4;

/// A column of a matrix that is stored by columns.
#[inline(always)]
pub fn column_of(matrix: MatRef<'_, f64>, j: usize) -> &[f64] {
    matrix.col(j).try_as_col_major().expect("stored by columns").as_slice()
}

/// Aligned columns of values, one for each slot of a [`super::Tree`]. The terms come first, in order.
pub struct Table {
    values: Vec<f64>,
    start: usize,
    pub(super) height: usize,
}

impl Table {
    /// Zeros, for blocks of up to `rows` rows.
    pub fn new(rows: usize, columns: usize) -> Self {
        let height = rows.max(1).next_multiple_of(if rows > 64 { LANES * UNROLL } else { LANES });
        let values = vec![0.0; height * columns + LANES];
        let start = values.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES);
        Self { values, start, height }
    }

    /// `count` whole columns from `first`, end to end.
    #[inline(always)]
    pub fn columns(&self, first: usize, count: usize) -> &[f64] {
        &self.values[self.start + first * self.height..][..count * self.height]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, slot: usize) -> &mut [f64] {
        &mut self.values[self.start + slot * self.height..][..self.height]
    }

    /// The leading rows and columns.
    pub fn view(&self, rows: usize, columns: usize) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.columns(0, columns), self.height, columns)
            .get(..rows, ..)
    }

    #[inline(always)]
    pub(super) fn multiply(&mut self, slots: [u32; 3]) {
        let start = |slot: u32| self.start + slot as usize * self.height;
        let ranges = slots.map(|slot| start(slot)..start(slot) + self.height);
        let [to, a, b] = self.values.get_disjoint_mut(ranges).expect("slots are distinct");
        let (to, a, b) =
            (to.as_chunks_mut::<LANES>().0, a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
        for ((to, a), b) in to.iter_mut().zip(a.0).zip(b.0) {
            *to = std::array::from_fn(|i| a[i] * b[i]);
        }
    }

    #[inline(always)]
    pub(super) fn store<S: Simd, const N: usize>(
        &mut self,
        slot: u32,
        at: usize,
        from: [Vector<f64, S>; N],
    ) {
        let lanes = Vector::<f64, S>::LEN;
        let to = &mut self.values[self.start + slot as usize * self.height + at..][..N * lanes];
        for (i, vector) in from.into_iter().enumerate() {
            vector.store_slice(&mut to[i * lanes..(i + 1) * lanes]);
        }
    }
}
