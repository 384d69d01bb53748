//! Rows of planes and move indices, turned back into games.
//!
//! Such data has no game ids. A row continues a game when it is what the last row's move leads
//! to, and a game's id is a hash of its content, so that a repeated game is recognised.

use shakmaty::{CastlingMode, Chess, Move, Position};
use xxhash_rust::xxh3::xxh3_64;

use super::record::{Record, SCORE_LIMIT, bytes_of};
use super::remembered::Remembered;
use super::shard::Shard;
use crate::encoding::planes::{move_index, read_planes};

/// A longer chain of rows is cut into several games.
const MOST_PLIES: usize = 2_000;

pub struct Row<'a> {
    pub planes: &'a [f32],
    pub played: i64,
    pub result: f32,
    pub indices: &'a [i64],
    pub log_probabilities: &'a [f32],
}

pub struct ImportedGame {
    pub rows: usize,
    /// Empty if the game is a repeat.
    pub records: Vec<u8>,
}

pub struct Importer {
    lines: usize,
    seen: Remembered,
    game: Vec<Record>,
}

impl Importer {
    pub fn new(lines: usize) -> Importer {
        Importer {
            lines,
            seen: Remembered::default(),
            game: Vec::new(),
        }
    }

    /// Takes note of games that an earlier attempt imported.
    pub fn remember(&mut self, shard: &Shard) {
        for index in 0..shard.positions() {
            self.seen.is_new(shard.game(index));
        }
    }

    /// Takes a row, whose probabilities were a softmax at `temperature` centipawns.
    /// Gives the game before it, if it starts a new one; or else what is wrong with it.
    pub fn push(&mut self, row: &Row, temperature: f32) -> Result<Option<ImportedGame>, String> {
        let record = record_of(row, temperature)?;
        let follows = self.game.last().is_some_and(|last| {
            let mut next = last.position.clone();
            next.play_unchecked(last.lines[0].0);
            next == record.position
        });
        let goes_on = follows && self.game.len() < MOST_PLIES;
        let ended = if goes_on { None } else { self.end_game() };
        self.game.push(record);
        Ok(ended)
    }

    pub fn end_game(&mut self) -> Option<ImportedGame> {
        let game = std::mem::take(&mut self.game);
        let rows = Some(game.len()).filter(|&rows| rows > 0)?;
        // The id covers the positions and the moves played, and not how they were scored.
        let bare = |record: &Record| Record {
            position: record.position.clone(),
            lines: vec![(record.lines[0].0, 0)],
            result: None,
        };
        let id = xxh3_64(&bytes_of(&game.iter().map(bare).collect::<Vec<_>>(), 0, 1));
        let records = if self.seen.is_new(id) {
            bytes_of(&game, id, self.lines)
        } else {
            Vec::new()
        };
        Some(ImportedGame { rows, records })
    }
}

/// The move played comes first, as the hard target. Scores are gaps from the likeliest move.
fn record_of(row: &Row, temperature: f32) -> Result<Record, String> {
    let setup = read_planes(row.planes).ok_or("`states` does not hold a chess board")?;
    let position: Chess = setup
        .position(CastlingMode::Standard)
        .map_err(|error| format!("`states` holds an {error}"))?;
    let legal = position.legal_moves();
    let move_at = |index: i64, key: &str| -> Result<Move, String> {
        let found = legal.iter().find(|&&m| i64::from(move_index(m)) == index);
        let illegal = || format!("`{key}` holds {index}, which is no legal move");
        found.copied().ok_or_else(illegal)
    };
    if ![-1.0, 0.0, 1.0].contains(&row.result) {
        return Err(format!("`zs` holds {}, and not 1, 0 or -1", row.result));
    }
    let logs = row.log_probabilities.iter().copied();
    let listed = row.indices.iter().zip(logs);
    let listed = listed.filter(|&(&index, log)| index != -1 && log != f32::NEG_INFINITY);
    let top = listed.clone().map(|(_, log)| log).fold(f32::MIN, f32::max);

    let mut lines = vec![(move_at(row.played, "moves")?, 0)];
    for (&index, log) in listed {
        if !log.is_finite() {
            return Err(format!("`multipv_logprobs` holds {log}"));
        }
        let m = move_at(index, "multipv_indices")?;
        let gap = (((log - top) * temperature).round() as i16).max(-SCORE_LIMIT);
        match lines.iter_mut().find(|line| line.0 == m) {
            Some(line) => line.1 = gap,
            None => lines.push((m, gap)),
        }
    }
    lines[1..].sort_by_key(|&(_, gap)| -gap);
    Ok(Record {
        position,
        lines,
        result: Some(row.result as i8),
    })
}
