//! What is asked of an engine: a position, and the limits of its search.

use std::fmt::Write;
use std::time::Duration;

use shakmaty::fen::Fen;
use shakmaty::{ByColor, CastlingMode, Chess, Color, EnPassantMode, Move, Position};

use crate::rules::Clock;

/// The search ends at the first of these that it reaches.
#[derive(Debug, Default, Clone)]
pub struct GoLimits {
    pub depth: Option<u32>,
    pub nodes: Option<u64>,
    pub movetime: Option<Duration>,
    pub clocks: ByColor<Option<Clock>>,
}

/// The `position` and `go` lines together, so that the engine is woken once.
pub(super) fn search(start: &Chess, moves: &[Move], limits: &GoLimits) -> String {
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
    let (white, black) = (limits.clocks.white, limits.clocks.black);
    let mover = Color::from_white(start.turn().is_white() == moves.len().is_multiple_of(2));
    let moves_to_go = limits.clocks[mover].and_then(|clock| clock.moves_to_go);
    for (key, value) in [
        ("wtime", white.map(|clock| time(clock.left))),
        ("btime", black.map(|clock| time(clock.left))),
        ("winc", white.map(|clock| clock.increment.as_millis())),
        ("binc", black.map(|clock| clock.increment.as_millis())),
        ("movestogo", moves_to_go.map(u128::from)),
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
