//! A leaf's value after its pending captures have been played out.
//!
//! A small network sees that a piece can be taken, but misjudges what follows.

use std::cmp::Reverse;

use shakmaty::{Chess, Move, Position};

use crate::encoding::exchange::each_winning_capture;
use crate::eval::Evaluator;
use crate::rules;

/// Each position has one slot for its value, and the newest to need a slot gets it.
const SLOTS: usize = 8192;

#[derive(Default)]
pub(super) struct Settler {
    /// The upper half of a key, and a value: neighbouring leaves often settle through one position.
    values: Vec<(u32, f32)>,
    /// The winning captures of each position on the line being tried, with what they win.
    captures: Vec<(i32, Move)>,
}

impl Settler {
    /// The mover may leave `position` as it is, or make a capture that wins material, for up to
    /// `plies`.
    pub fn settled(
        &mut self,
        evaluator: &dyn Evaluator,
        position: &Chess,
        key: u64,
        plies: u8,
        (secured, enough): (f32, f32),
    ) -> f32 {
        if plies == 0 || !evaluator.settles() {
            return evaluator.value(position);
        }
        self.values.resize(SLOTS, (0, 0.0));
        self.between(evaluator, (position, key), plies, secured, enough)
    }

    /// Alpha-beta: the mover has `secured` elsewhere, and the opponent avoids anything over `enough`.
    fn between(
        &mut self,
        evaluator: &dyn Evaluator,
        (position, key): (&Chess, u64),
        plies: u8,
        secured: f32,
        enough: f32,
    ) -> f32 {
        let mut value = self.value(evaluator, position, key);
        if plies == 0 || value >= enough {
            return value;
        }
        let first = self.captures.len();
        each_winning_capture(position, |won, capture| self.captures.push((won, capture)));
        self.captures[first..].sort_by_key(|&(won, _)| Reverse(won));
        for place in first..self.captures.len() {
            let mut next = position.clone();
            next.play_unchecked(self.captures[place].1);
            let next = (&next, rules::key(&next));
            let reply = self.between(evaluator, next, plies - 1, -enough, -secured.max(value));
            value = value.max(-reply);
            if value >= enough {
                break;
            }
        }
        self.captures.truncate(first);
        value
    }

    fn value(&mut self, evaluator: &dyn Evaluator, position: &Chess, key: u64) -> f32 {
        let (slot, check) = (&mut self.values[key as usize % SLOTS], (key >> 32) as u32);
        if slot.0 != check {
            *slot = (check, evaluator.value(position));
        }
        slot.1
    }
}
