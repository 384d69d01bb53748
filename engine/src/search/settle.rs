//! A leaf's value after its pending captures have been played out.
//!
//! A small network sees that a piece can be taken, but misjudges what follows.

use std::cmp::Reverse;

use shakmaty::{Chess, Move, Position};

use crate::encoding::exchange;
use crate::eval::Evaluator;
use crate::rules::{each_capture, exposes_king, key};

/// Each position has one slot for its value, and the newest to need a slot gets it.
const SLOTS: usize = 4096;

#[derive(Default)]
pub(super) struct Settler {
    /// Keys and values from this search: neighbouring leaves often settle through one position.
    values: Vec<Option<(u64, f32)>>,
    /// The winning captures of each position on the line being tried, with what they win.
    captures: Vec<(i32, Move)>,
}

impl Settler {
    pub fn forget(&mut self) {
        self.values.clear();
    }

    /// The mover may leave `position` as it is, or make a capture that wins material, for up to
    /// `plies`.
    pub fn settled(&mut self, evaluator: &dyn Evaluator, position: &Chess, plies: u8) -> f32 {
        if plies == 0 || !evaluator.settles() {
            return evaluator.value(position);
        }
        self.values.resize(SLOTS, None);
        self.between(evaluator, position, plies, -1.0, 1.0)
    }

    /// Alpha-beta: the mover has `secured` elsewhere, and the opponent avoids anything over `enough`.
    fn between(
        &mut self,
        evaluator: &dyn Evaluator,
        position: &Chess,
        plies: u8,
        secured: f32,
        enough: f32,
    ) -> f32 {
        let mut value = self.value(evaluator, position);
        if plies == 0 || value >= enough {
            return value;
        }
        let first = self.captures.len();
        each_capture(position, |capture| {
            let won = exchange::outcome(position.board(), capture);
            if won > 0 && !exposes_king(position, capture) {
                self.captures.push((won, capture));
            }
        });
        self.captures[first..].sort_by_key(|&(won, _)| Reverse(won));
        for place in first..self.captures.len() {
            let mut next = position.clone();
            next.play_unchecked(self.captures[place].1);
            let reply = self.between(evaluator, &next, plies - 1, -enough, -secured.max(value));
            value = value.max(-reply);
            if value >= enough {
                break;
            }
        }
        self.captures.truncate(first);
        value
    }

    fn value(&mut self, evaluator: &dyn Evaluator, position: &Chess) -> f32 {
        let key = key(position);
        let slot = &mut self.values[key as usize % SLOTS];
        match *slot {
            Some((known, value)) if known == key => value,
            _ => slot.insert((key, evaluator.value(position))).1,
        }
    }
}
