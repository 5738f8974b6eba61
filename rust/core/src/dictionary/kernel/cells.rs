//! Overlapping cells of centres, and the partition of unity that blends them.

use std::ops::Range;

use super::Family;
use super::profile::{TILE, line, squared_distances};
use crate::{Result, ensure};

/// The most cells that a file may blend at one point.
const MOST_BLENDED: usize = 16;

/// The cells as plain arrays. Points have `rank` coordinates, and follow one another.
#[derive(Clone, Debug)]
pub struct Layout {
    pub rank: usize,
    /// The cells that have weight at any one point: fewer than the cells, unless there is one.
    pub blended: usize,
    /// A point for each cell.
    pub anchors: Vec<f32>,
    pub centres: Vec<f32>,
    /// Cell `j` holds the centres named by the next `lengths[j]` of `members`.
    pub lengths: Vec<u32>,
    pub members: Vec<u32>,
}

/// With `D` the squared distance from a point to an anchor, the `blended` nearest cells have
/// weights in proportion to `D(the next nearest) - D`. A cell's weight is zero where it joins or
/// leaves them, so the blend is continuous (Franke and Nielson, 1980).
#[derive(Clone, Debug)]
pub struct Cells {
    layout: Layout,
    anchor_tiles: Vec<f32>,
    cells: Vec<Cell>,
}

#[derive(Clone, Debug)]
struct Cell {
    /// Its share of `members`.
    places: Range<usize>,
    tiles: Vec<f32>,
}

/// Buffers that outlast a point.
#[derive(Default)]
pub struct Scratch {
    line: Vec<f64>,
    /// Squared distances and cells, nearest first.
    nearest: Vec<(f64, usize)>,
}

/// The cells that have weight at a point.
pub struct Blend {
    /// Each cell with its weight. The weights sum to one.
    pub weights: Vec<(usize, f64)>,
    /// The next nearest cell, and the sum of the weights before they were scaled.
    pub edge: Option<(usize, f64)>,
}

fn tiles<'a>(rank: usize, points: impl ExactSizeIterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut tiles = vec![0.0; points.len().next_multiple_of(TILE) * rank];
    for (j, point) in points.enumerate() {
        let tile = &mut tiles[j / TILE * TILE * rank..];
        point.iter().enumerate().for_each(|(k, &value)| tile[k * TILE + j % TILE] = value);
    }
    tiles
}

impl Cells {
    pub fn new(layout: Layout) -> Result<Self> {
        let Layout { rank, blended, ref anchors, ref centres, ref lengths, ref members } = layout;
        let total: usize = lengths.iter().map(|&length| length as usize).sum();
        ensure!(
            rank > 0
                && Some(anchors.len()) == lengths.len().checked_mul(rank)
                && !lengths.is_empty()
                && (1..lengths.len().clamp(2, MOST_BLENDED + 1)).contains(&blended)
                && centres.len() % rank == 0
                && members.len() == total
                && total <= centres.len() / rank * MOST_BLENDED
                && members.iter().all(|&member| (member as usize) < centres.len() / rank)
                && anchors.iter().chain(centres).all(|value| value.is_finite()),
            "the arrays of the cells do not fit together"
        );
        let mut end = 0;
        let cell = |&length: &u32| {
            let places = end..end + length as usize;
            end = places.end;
            let centre = |&member: &u32| &centres[member as usize * rank..][..rank];
            Cell { tiles: tiles(rank, members[places.clone()].iter().map(centre)), places }
        };
        let cells = lengths.iter().map(cell).collect();
        Ok(Self { anchor_tiles: tiles(rank, anchors.chunks_exact(rank)), cells, layout })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn count(&self) -> usize {
        self.cells.len()
    }

    /// A cell's share of the layout's `members`, and of any coefficients.
    pub fn places(&self, cell: usize) -> Range<usize> {
        self.cells[cell].places.clone()
    }

    pub fn anchor(&self, cell: usize) -> &[f32] {
        &self.layout.anchors[cell * self.layout.rank..][..self.layout.rank]
    }

    /// The centre at a place in `members`.
    pub fn centre(&self, place: usize) -> &[f32] {
        let Layout { rank, centres, members, .. } = &self.layout;
        &centres[members[place] as usize * rank..][..*rank]
    }

    pub fn blend(&self, point: &[f64], scratch: &mut Scratch) -> Blend {
        if self.count() == 1 {
            return Blend { weights: vec![(0, 1.0)], edge: None };
        }
        let (Scratch { line, nearest }, blended) = (scratch, self.layout.blended);
        line.resize(self.count().next_multiple_of(TILE), 0.0);
        squared_distances(point, &self.anchor_tiles, line);
        nearest.clear();
        nearest.resize(blended + 1, (f64::MAX, 0));
        let mut reach = f64::MAX;
        for (cell, &square) in line[..self.count()].iter().enumerate() {
            if square < reach {
                let mut at = blended;
                while at > 0 && nearest[at - 1].0 > square {
                    nearest[at] = nearest[at - 1];
                    at -= 1;
                }
                nearest[at] = (square, cell);
                reach = nearest[blended].0;
            }
        }
        // The least step keeps cells that all tie from dividing zero by zero.
        let raw = nearest[..blended].iter().map(|&(square, cell)| (cell, reach - square + 1e-30));
        let total: f64 = raw.clone().map(|(_, weight)| weight).sum();
        let weights = raw.map(|(cell, weight)| (cell, weight / total)).collect();
        Blend { weights, edge: Some((nearest[blended].1, total)) }
    }

    /// `exp(-distance)` from a point to each of a cell's centres from the `first` on; or with
    /// `SLOPE`, its derivative in the squared distance.
    pub fn kernel<'a, const SLOPE: bool>(
        &self,
        cell: usize,
        first: usize,
        point: &[f64],
        scratch: &'a mut Scratch,
    ) -> &'a [f64] {
        let Cell { places, tiles } = &self.cells[cell];
        let skipped = first / TILE * TILE;
        scratch.line.resize(places.len().next_multiple_of(TILE), 0.0);
        let (tiles, out) = (&tiles[skipped * point.len()..], &mut scratch.line[skipped..]);
        line::<SLOPE>(Family::Matern12, point, tiles, out);
        &scratch.line[first..places.len()]
    }
}
