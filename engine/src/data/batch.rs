//! Records as the flat arrays that each family of networks trains on. Targets are made later.

use shakmaty::Position;

use super::Unreadable;
use super::record::Record;
use super::shard::Shard;
use crate::encoding::planes::{BOARD_FLOATS, move_index, write_planes};
use crate::encoding::sparse::{MAX_INPUTS, NONE, View};

/// Where each row of a batch lies.
pub type Rows<'a> = [(&'a Shard, usize)];

#[derive(Default)]
pub struct Labels {
    /// `[rows, lines]`, padded with negative infinity.
    pub scores: Vec<f32>,
    /// `[rows]`, NaN where the game has none.
    pub results: Vec<f32>,
}

impl Labels {
    fn push(&mut self, record: &Record, lines: usize) {
        let scores = record.lines.iter().map(|&(_, score)| f32::from(score));
        extend_padded(&mut self.scores, scores, lines, f32::NEG_INFINITY);
        self.results.push(record.result.map_or(f32::NAN, f32::from));
    }
}

pub struct PlanesBatch {
    pub labels: Labels,
    /// `[rows, 19, 8, 8]`
    pub planes: Vec<f32>,
    /// `[rows, lines]`
    pub moves: Vec<i16>,
}

pub fn planes(rows: &Rows, lines: usize) -> Result<PlanesBatch, Unreadable> {
    let mut batch = PlanesBatch {
        labels: Labels::default(),
        planes: vec![0.0; rows.len() * BOARD_FLOATS],
        moves: Vec::with_capacity(rows.len() * lines),
    };
    for (&(shard, index), planes) in rows.iter().zip(batch.planes.chunks_mut(BOARD_FLOATS)) {
        let (record, _) = shard.read(index)?;
        write_planes(&record.position, planes);
        let moves = record.lines.iter().map(|&(m, _)| move_index(m) as i16);
        extend_padded(&mut batch.moves, moves, lines, NONE);
        batch.labels.push(&record, lines);
    }
    Ok(batch)
}

#[derive(Default)]
pub struct SparseBatch {
    pub labels: Labels,
    /// `[rows]`
    pub inputs: Vec<[i16; MAX_INPUTS]>,
    /// `[rows, most_moves]`: every legal move, the labelled ones first.
    pub moves: Vec<[i16; 3]>,
    pub most_moves: usize,
    /// `[rows, lines]`: the position after each line, which that line's score also labels.
    pub children: Vec<[i16; MAX_INPUTS]>,
}

pub fn sparse(rows: &Rows, lines: usize, children: bool) -> Result<SparseBatch, Unreadable> {
    let mut batch = SparseBatch::default();
    batch
        .children
        .reserve(usize::from(children) * rows.len() * lines);
    let (mut moves, mut counts) = (Vec::new(), Vec::with_capacity(rows.len()));
    for &(shard, index) in rows {
        let (record, legal) = shard.read(index)?;
        let view = View::new(&record.position);
        batch.inputs.push(view.inputs());
        moves.extend(legal.iter().map(|&m| view.move_rows(m)));
        counts.push(legal.len());
        if children {
            let inputs = record.lines.iter().map(|&(m, _)| {
                let mut child = record.position.clone();
                child.play_unchecked(m);
                View::new(&child).inputs()
            });
            extend_padded(&mut batch.children, inputs, lines, [NONE; MAX_INPUTS]);
        }
        batch.labels.push(&record, lines);
    }
    batch.most_moves = counts.iter().copied().fold(lines, usize::max);
    batch.moves.reserve(rows.len() * batch.most_moves);
    let mut moves = moves.into_iter();
    for count in counts {
        let row = moves.by_ref().take(count);
        extend_padded(&mut batch.moves, row, batch.most_moves, [NONE; 3]);
    }
    Ok(batch)
}

fn extend_padded<T: Copy>(out: &mut Vec<T>, row: impl Iterator<Item = T>, width: usize, pad: T) {
    let end = out.len() + width;
    out.extend(row);
    out.resize(end, pad);
}
