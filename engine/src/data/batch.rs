//! Records as the flat arrays that each family of networks trains on. Targets are made later.

use shakmaty::{Chess, Move, Position};

use super::Unreadable;
use super::record::Record;
use super::shard::Shard;
use crate::encoding::planes::{BOARD_FLOATS, move_index, write_planes};
use crate::encoding::sparse::{MAX_INPUTS, NONE, View};
use crate::encoding::{exchange, twin};
use crate::sparse::widest;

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

/// What sparse and twin networks both train on. A move has `R` rows.
#[derive(Default)]
pub struct RowsBatch<const R: usize> {
    pub labels: Labels,
    /// `[rows]`
    pub inputs: Vec<[i16; MAX_INPUTS]>,
    /// `[rows, most_moves]`: every legal move, the labelled ones first.
    pub moves: Vec<[i16; R]>,
    pub most_moves: usize,
}

/// The positions whose values a twin network learns.
#[derive(Default)]
pub struct Valued {
    pub views: Vec<[[i16; twin::MAX_INPUTS]; 2]>,
    pub phases: Vec<i16>,
    /// The place of each one's target, among those of the rows and then of all their lines.
    pub targets: Vec<i64>,
}

impl Valued {
    #[inline(always)]
    fn push(&mut self, position: &Chess, view: &View, target: usize) {
        self.views.push(view.both_views().rows);
        self.phases.push(twin::phase(position.board()) as i16);
        self.targets.push(target as i64);
    }
}

/// With `children`, also `[rows, lines]` inputs: the position after each line, which that line's
/// score labels too.
pub fn sparse(
    rows: &Rows,
    lines: usize,
    children: bool,
) -> Result<(RowsBatch<3>, Vec<[i16; MAX_INPUTS]>), Unreadable> {
    let mut after = Vec::with_capacity(usize::from(children) * rows.len() * lines);
    let batch = of_rows(
        rows,
        lines,
        #[inline(always)]
        |view, m| view.move_rows(m),
        #[inline(always)]
        |row, record, _| {
            if children {
                for &(m, _) in &record.lines {
                    after.push(View::new(&played(record, m)).inputs());
                }
                after.resize((row + 1) * lines, [NONE; MAX_INPUTS]);
            }
        },
    )?;
    Ok((batch, after))
}

/// With `children`, the positions after the lines are valued too, unless a capture wins material
/// there: the search would play that out, so their scores are only noise to the network.
pub fn twin(
    rows: &Rows,
    lines: usize,
    children: bool,
) -> Result<(RowsBatch<4>, Valued), Unreadable> {
    let mut valued = Valued::default();
    valued
        .views
        .reserve(rows.len() * (1 + usize::from(children) * lines));
    let batch = of_rows(
        rows,
        lines,
        #[inline(always)]
        |view, m| view.four_move_rows(m),
        #[inline(always)]
        |row, record, view| {
            valued.push(&record.position, view, row);
            for (line, &(m, _)) in record.lines.iter().enumerate().filter(|_| children) {
                let child = played(record, m);
                if child.is_check() || !exchange::has_winning_capture(&child) {
                    valued.push(&child, &View::new(&child), rows.len() + row * lines + line);
                }
            }
        },
    )?;
    Ok((batch, valued))
}

#[inline(always)]
fn of_rows<const R: usize>(
    rows: &Rows,
    lines: usize,
    move_rows: impl Fn(&View, Move) -> [i16; R],
    mut also: impl FnMut(usize, &Record, &View),
) -> Result<RowsBatch<R>, Unreadable> {
    let mut batch = RowsBatch::default();
    let (mut moves, mut counts) = (Vec::new(), Vec::with_capacity(rows.len()));
    widest(
        #[inline(always)]
        |_| {
            for (row, &(shard, index)) in rows.iter().enumerate() {
                let (record, legal) = shard.read(index)?;
                let view = View::new(&record.position);
                batch.inputs.push(view.inputs());
                for &m in &legal {
                    moves.push(move_rows(&view, m));
                }
                counts.push(legal.len());
                also(row, &record, &view);
                batch.labels.push(&record, lines);
            }
            Ok(())
        },
    )?;
    batch.most_moves = counts.iter().copied().fold(lines, usize::max);
    batch.moves.reserve(rows.len() * batch.most_moves);
    let mut moves = moves.into_iter();
    for count in counts {
        let row = moves.by_ref().take(count);
        extend_padded(&mut batch.moves, row, batch.most_moves, [NONE; R]);
    }
    Ok(batch)
}

#[inline(always)]
fn played(record: &Record, m: Move) -> Chess {
    let mut child = record.position.clone();
    child.play_unchecked(m);
    child
}

fn extend_padded<T: Copy>(out: &mut Vec<T>, row: impl Iterator<Item = T>, width: usize, pad: T) {
    let end = out.len() + width;
    out.extend(row);
    out.resize(end, pad);
}
