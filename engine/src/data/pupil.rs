//! A network that makes the moves between two labels.
//!
//! A move of its own costs a tenth of a label. So the labels come from many more games, and from
//! positions that are like those which the network will meet.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Random;
use shakmaty::{Chess, KnownOutcome, Move, Position};

use crate::eval::Evaluator;
use crate::rules::Game;
use crate::search::{self, Limits, Params, Score, Search};

/// The share of a pupil's games that end on a [`verdict`]. The others teach how to convert a lead.
pub(super) const CUT_SHORT: f64 = 0.9;
const DECIDED: i16 = 500;
/// The chance, at each ply of a decided game, that it ends there.
const GIVING_UP: f64 = 0.15;
/// Plies without a capture or a pawn's move.
const STALLED: u32 = 30;

pub struct Pupil {
    pub evaluator: Arc<dyn Evaluator>,
    pub params: Params,
    pub limits: Limits,
}

/// A pupil at one game.
pub(super) struct Seat<'a> {
    evaluator: &'a dyn Evaluator,
    search: Search,
}

impl Pupil {
    pub(super) fn seat(&self) -> Seat<'_> {
        Seat {
            evaluator: self.evaluator.as_ref(),
            search: Search::new(self.params, self.limits, 0).without_mate_search(),
        }
    }
}

impl Seat<'_> {
    /// Its move in a `game` that goes on, and the score in centipawns.
    pub fn best_line(&mut self, game: &Game) -> (Move, i16) {
        self.search.begin(game);
        while !self.search.is_done() {
            self.search.step(self.evaluator);
        }
        let best = self
            .search
            .choose()
            .expect("a game that goes on has a move");
        let value = match self.search.score_of(best) {
            Some(Score::Value(value)) => value,
            Some(Score::Mate(moves)) => moves.signum() as f32,
            None => 0.0,
        };
        (best, search::centipawns(value) as i16)
    }
}

/// The result of a game whose mover has `score`, if playing on would teach little.
pub(super) fn verdict(position: &Chess, score: i16, random: &mut Random) -> Option<KnownOutcome> {
    if score.abs() < DECIDED {
        return (position.halfmoves() > STALLED).then_some(KnownOutcome::Draw);
    }
    let winner = position.turn() ^ (score < 0);
    let is_given_up = random.random_bool(GIVING_UP);
    is_given_up.then_some(KnownOutcome::Decisive { winner })
}
