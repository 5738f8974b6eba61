//! Where the training rows were, on a fine grid in two features: a map of the gaps.

use faer::Mat;

use crate::{Result, ensure};

/// The most cells of a grid.
pub const MOST_CELLS: usize = 1 << 19;
/// Among dense rows, an empty cell is this many cells from a full one at most, as a rule.
const USUAL_DISTANCE: f64 = 1.0;

/// Square cells, the first of which is centred on `origin`.
#[derive(Clone, Copy, Debug)]
pub struct Cells {
    /// The same twice, if there is only one.
    pub features: [usize; 2],
    pub origin: [f64; 2],
    pub side: f64,
    pub shape: [usize; 2],
}

impl Cells {
    /// A row's coordinates in cells, held within the grid.
    pub fn locate(&self, z: &Mat<f64>, row: usize) -> [f64; 2] {
        [0, 1].map(|a| {
            let place = (z[(row, self.features[a])] - self.origin[a]) / self.side;
            place.max(0.0).min((self.shape[a] - 1) as f64)
        })
    }

    pub fn index(&self, [i, j]: [usize; 2]) -> usize {
        i.min(self.shape[0] - 1) + self.shape[0] * j.min(self.shape[1] - 1)
    }
}

#[derive(Clone, Debug)]
pub struct Occupancy {
    pub cells: Cells,
    /// From each cell to the nearest that holds a row, in cells.
    distances: Vec<f32>,
}

impl Occupancy {
    /// `full` tells for each cell whether it holds a row.
    pub fn new(cells: Cells, full: impl IntoIterator<Item = bool>) -> Result<Self> {
        let [height, width] = cells.shape;
        let count = height.saturating_mul(width);
        let start = |full: bool| if full { 0.0 } else { MOST_CELLS as f32 };
        let mut distances: Vec<f32> = full.into_iter().take(count).map(start).collect();
        ensure!(
            count > 0 && distances.len() == count && cells.side > 0.0,
            "the map of gaps is malformed"
        );
        // The chamfer transform (Rosenfeld and Pfaltz, 1966): a sweep from each of two corners.
        for _ in 0..2 {
            for (j, i) in (0..width).flat_map(|j| (0..height).map(move |i| (j, i))) {
                let at = i + height * j;
                let mut least = distances[at];
                if i > 0 {
                    least = least.min(distances[at - 1] + 1.0);
                }
                if j > 0 {
                    let before = &distances[at - i - height..at - i];
                    let diagonal = before[i.saturating_sub(1)].min(before[(i + 1).min(height - 1)]);
                    least = least.min(before[i] + 1.0).min(diagonal + std::f32::consts::SQRT_2);
                }
                distances[at] = least;
            }
            distances.reverse();
        }
        Ok(Self { cells, distances })
    }

    pub fn full(&self) -> impl Iterator<Item = bool> {
        self.distances.iter().map(|&distance| distance == 0.0)
    }

    /// The distance from a row of features to the training rows, fading to zero where it is usual.
    pub fn depth(&self, z: &Mat<f64>, row: usize) -> f64 {
        let [u, v] = self.cells.locate(z, row);
        let at =
            |i, j| f64::from(self.distances[self.cells.index([u as usize + i, v as usize + j])]);
        let along = |j| at(0, j) + u.fract() * (at(1, j) - at(0, j));
        let distance = along(0) + v.fract() * (along(1) - along(0));
        (2.0 * (distance - USUAL_DISTANCE)).clamp(0.0, distance.max(0.0)) * self.cells.side
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_are_nearly_euclidean() {
        let cells = Cells { features: [0, 1], origin: [0.0; 2], side: 1.0, shape: [23, 31] };
        let full: Vec<bool> =
            (0..23 * 31).map(|at| crate::runtime::mix(at).is_multiple_of(90)).collect();
        let map = Occupancy::new(cells, full.iter().copied()).unwrap();
        assert!(map.full().eq(full.iter().copied()));
        for (at, &found) in map.distances.iter().enumerate() {
            let apart = |other: usize| {
                ((at % 23).abs_diff(other % 23) as f32).hypot((at / 23).abs_diff(other / 23) as f32)
            };
            let exact = (0..full.len()).filter(|&other| full[other]).map(apart).fold(1e9, f32::min);
            assert!(found >= exact - 1e-4 && found <= 1.09 * exact, "{at}: {found} {exact}");
        }
    }
}
