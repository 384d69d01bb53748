//! A leaf's value after its pending captures have been played out.
//!
//! A small network sees that a piece can be taken, but misjudges what follows.

use std::cmp::Reverse;

use shakmaty::{Chess, Move, Position};

use super::Params;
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
    /// The policy's logits for the answers to a check.
    logits: Vec<f32>,
}

impl Settler {
    /// The mover may leave `position` as it is, or make a capture that wins material.
    ///
    /// Far above what its parent `expected`, the value is only a lower bound: the move that led
    /// here is bad, and it matters little how bad.
    pub fn settled(
        &mut self,
        evaluator: &dyn Evaluator,
        params: &Params,
        (position, key): (&Chess, u64),
        expected: Option<f32>,
    ) -> f32 {
        if params.settle == 0 || !evaluator.settles() {
            return evaluator.value(position);
        }
        self.values.resize(SLOTS, (0, 0.0));
        let enough = expected.map_or(1.0, |value| (value + params.settle_margin).min(1.0));
        if params.evasions > 0 && position.is_check() {
            return self.evaded(evaluator, params, position, enough);
        }
        self.between(evaluator, (position, key), params.settle, -1.0, enough)
    }

    /// A check cannot be left as it is, so it is worth the best of its likeliest answers.
    fn evaded(
        &mut self,
        evaluator: &dyn Evaluator,
        params: &Params,
        position: &Chess,
        enough: f32,
    ) -> f32 {
        let (moves, most) = (position.legal_moves(), usize::from(params.evasions));
        self.logits.clear();
        self.logits.resize(moves.len(), 0.0);
        if moves.len() > most {
            evaluator.policy(position, &moves, &mut self.logits);
        }
        let mut best = -1.0_f32;
        for _ in 0..moves.len().min(most) {
            let likeliest =
                (0..moves.len()).max_by(|&a, &b| self.logits[a].total_cmp(&self.logits[b]));
            let Some(place) = likeliest.filter(|_| best < enough) else {
                break;
            };
            self.logits[place] = f32::NEG_INFINITY;
            let mut next = position.clone();
            next.play_unchecked(moves[place]);
            let next = (&next, rules::key(&next));
            best = best.max(-self.between(evaluator, next, params.settle, -enough, -best));
        }
        best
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
