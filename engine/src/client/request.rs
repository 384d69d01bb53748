//! What is asked of an engine: a position, and the limits of its search.

use std::fmt::Write;
use std::time::Duration;

use shakmaty::fen::Fen;
use shakmaty::{CastlingMode, Chess, EnPassantMode, Move};

/// The search ends at the first of these that it reaches.
#[derive(Debug, Default, Clone)]
pub struct Limits {
    pub depth: Option<u32>,
    pub nodes: Option<u64>,
    pub movetime: Option<Duration>,
}

/// The `position` and `go` lines together, so that the engine is woken once.
pub(super) fn search(start: &Chess, moves: &[Move], limits: &Limits) -> String {
    let mut text = String::with_capacity(200 + 5 * moves.len());
    text.push_str("position fen ");
    Fen::from_position(start, EnPassantMode::Legal).append_to_string(&mut text);
    if !moves.is_empty() {
        text.push_str(" moves");
    }
    for m in moves {
        text.push(' ');
        m.to_uci(CastlingMode::Standard).append_to_string(&mut text);
    }
    text.push_str("\ngo");
    // To many engines a time of zero means no limit.
    let time = |duration: Duration| duration.as_millis().max(1);
    for (key, value) in [
        ("depth", limits.depth.map(u128::from)),
        ("nodes", limits.nodes.map(u128::from)),
        ("movetime", limits.movetime.map(time)),
    ] {
        if let Some(value) = value {
            let _ = write!(text, " {key} {value}");
        }
    }
    text.push('\n');
    text
}
