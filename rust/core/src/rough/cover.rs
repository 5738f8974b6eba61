//! Covering the rows with overlapping cells.

use std::ops::Range;

use super::budget::Budget;
use super::neighbours::Points;
use super::tuning::Tuning;
use crate::Result;
use crate::dictionary::kernel::{Cells, Layout};
use crate::runtime::blocks;
use crate::runtime::simd::add_scaled;

/// The rows in one parallel task.
const TASK: usize = 1024;
/// The rows for each anchor that Lloyd's algorithm reads.
const LLOYD_ROWS: usize = 24;

pub struct Cover {
    pub cells: Cells,
    /// For each cell, the rows that it fits. They start with its members, in order.
    pub rows: Vec<Vec<u32>>,
}

/// The `count` nearest anchors of each of the first `rows` points.
fn assign(
    budget: Budget,
    points: &Points,
    rows: usize,
    anchors: &Points,
    count: usize,
) -> Result<Vec<u32>> {
    let all: Vec<u32> = (0..anchors.count() as u32).collect();
    let block = |rows: Range<usize>| {
        Ok(anchors.nearest(&all, &rows.map(|row| points.at(row)).collect::<Vec<_>>(), count))
    };
    Ok(budget.map(blocks(0..rows, TASK), block)?.concat())
}

/// At most `count` cluster means, by Lloyd's algorithm from the first points.
fn anchors(budget: Budget, points: &Points, count: usize, rounds: usize) -> Result<Points> {
    let (rank, rows) = (points.rank, points.count().min(LLOYD_ROWS * count));
    let mut anchors = Points::new(rank, points.values[..count * rank].to_vec());
    for _ in 0..rounds {
        let mut sums = vec![(0.0, vec![0.0; rank]); anchors.count()];
        for (row, anchor) in assign(budget, points, rows, &anchors, 1)?.into_iter().enumerate() {
            let (size, sum) = &mut sums[anchor as usize];
            *size += 1.0;
            add_scaled(sum, 1.0, points.at(row));
        }
        // Of anchors that coincide, only the first gets any rows.
        let filled = sums.iter().filter(|(size, _)| *size > 0.0);
        let means = filled.flat_map(|(size, sum)| sum.iter().map(move |u| u / size));
        anchors = Points::new(rank, means.collect());
    }
    Ok(anchors)
}

impl Cover {
    /// The first `centres` points may be members. Within a cell, those marked `last` come last.
    pub fn new(
        budget: Budget,
        points: &Points,
        centres: usize,
        last: &[bool],
        tuning: &Tuning,
    ) -> Result<Self> {
        let (rank, count) = (points.rank, points.count());
        let wanted = if count <= tuning.one_cell { 1 } else { centres / tuning.centres_per_anchor };
        let mut anchors = anchors(budget, points, wanted.max(1), tuning.lloyd_rounds)?;
        let (mut overlap, mut limit) = (tuning.overlap, tuning.cell_limit);
        if anchors.count() <= overlap {
            (anchors, overlap, limit) = (Points::new(rank, vec![0.0; rank]), 1, tuning.one_cell);
        }

        // The rows are in random order, so a full cell's members are spread over all its rows.
        let nearest = assign(budget, points, count, &anchors, overlap)?;
        let (mut rows, mut others) = (vec![vec![]; anchors.count()], vec![vec![]; anchors.count()]);
        for (row, cells) in nearest.chunks_exact(overlap).enumerate() {
            for cell in cells.iter().map(|&cell| cell as usize) {
                let joins = row < centres && rows[cell].len() < limit;
                (if joins { &mut rows } else { &mut others })[cell].push(row as u32);
            }
        }
        rows.iter_mut().for_each(|members| members.sort_by_key(|&row| last[row as usize]));

        // Only rows that are members somewhere are stored.
        let (mut names, mut stored) = (vec![None; centres], Vec::new());
        let name = |&row: &u32| {
            *names[row as usize].get_or_insert_with(|| {
                stored.extend_from_slice(points.at(row as usize));
                (stored.len() / rank - 1) as u32
            })
        };
        let members = rows.iter().flatten().map(name).collect();
        let lengths = rows.iter().map(|members| members.len() as u32).collect();
        let anchors = anchors.values;
        let layout = Layout { rank, blended: overlap, anchors, centres: stored, lengths, members };
        rows.iter_mut().zip(others).for_each(|(rows, others)| rows.extend(others));
        Ok(Self { cells: Cells::new(layout)?, rows })
    }
}
