//! A leaf's value once the captures that hang over it have been played out.
//!
//! A small network sees that a piece can be taken, but misjudges what follows.

use std::cmp::Reverse;

use shakmaty::{Chess, Position};

use crate::encoding::exchange;
use crate::eval::Evaluator;

/// The mover may leave `position` as it is, or make a capture that wins material, for up to `plies`.
pub(super) fn settled(evaluator: &dyn Evaluator, position: &Chess, plies: u8) -> f32 {
    between(evaluator, position, plies, -1.0, 1.0)
}

/// Alpha-beta: the mover has `secured` elsewhere, and the opponent avoids anything over `enough`.
fn between(
    evaluator: &dyn Evaluator,
    position: &Chess,
    plies: u8,
    secured: f32,
    enough: f32,
) -> f32 {
    let mut value = evaluator.value(position);
    if plies == 0 || value >= enough {
        return value;
    }
    let won = |&m: &_| exchange::outcome(position.board(), m);
    let mut captures = position.capture_moves();
    captures.retain(|m| won(m) > 0);
    captures.sort_by_key(|m| Reverse(won(m)));
    for capture in captures {
        let mut next = position.clone();
        next.play_unchecked(capture);
        let reply = between(evaluator, &next, plies - 1, -enough, -secured.max(value));
        value = value.max(-reply);
        if value >= enough {
            break;
        }
    }
    value
}
