//! A row of Lichess's database of evaluations, as a record.
//!
//! Its scores are from White's side, and it writes castling as the king taking its rook.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::Deserialize;
use shakmaty::{Chess, Move, Position};

use super::record::{Record, centipawns};
use crate::client::ReportedScore;
use crate::rules;

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(borrow)]
    fen: Cow<'a, str>,
    #[serde(borrow)]
    evals: Vec<Analysis<'a>>,
}

#[derive(Deserialize)]
struct Analysis<'a> {
    #[serde(default)]
    depth: i64,
    #[serde(borrow)]
    pvs: Vec<Variation<'a>>,
}

#[derive(Deserialize)]
struct Variation<'a> {
    /// A row that has been through a data frame has `5.0` for `5`.
    cp: Option<f64>,
    mate: Option<f64>,
    #[serde(borrow)]
    line: Cow<'a, str>,
}

/// The deepest analysis whose moves are legal, since scores of different depths do not compare.
///
/// `None` without one. Users set the board up as they like, so some positions are impossible.
pub fn record_of(text: &str) -> serde_json::Result<Option<Record>> {
    let mut row: Row = serde_json::from_str(text)?;
    let Ok(position) = rules::parse_fen(&row.fen) else {
        return Ok(None);
    };
    row.evals
        .sort_by_key(|each| Reverse((each.depth, each.pvs.len())));
    let lines = row.evals.iter().find_map(|each| each.lines(&position));
    Ok(lines.map(|lines| Record {
        position,
        lines,
        result: None,
    }))
}

impl Analysis<'_> {
    fn lines(&self, position: &Chess) -> Option<Vec<(Move, i16)>> {
        let mut lines: Vec<(Move, i16)> = Vec::with_capacity(self.pvs.len());
        let for_mover = |score: f64| (score * position.turn().fold_wb(1.0, -1.0)).round() as i32;
        for variation in &self.pvs {
            let first = variation.line.split_ascii_whitespace().next()?;
            let m = rules::parse_move(position, first).ok()?;
            let score = match variation.mate {
                Some(moves) => ReportedScore::Mate(for_mover(moves)),
                None => ReportedScore::Cp(for_mover(variation.cp?)),
            };
            if lines.iter().all(|&(other, _)| other != m) {
                lines.push((m, centipawns(score)));
            }
        }
        lines.sort_by_key(|&(_, score)| Reverse(score));
        (!lines.is_empty()).then_some(lines)
    }
}
