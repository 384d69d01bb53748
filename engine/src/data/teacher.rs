//! An outside engine as the source of labels.
//!
//! The engine forgets everything between lessons and searches to a depth or a count of nodes, so a
//! lesson's records depend on nothing else: not on the worker, nor on what it did before.

use std::cmp::Reverse;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use shakmaty::{Chess, Color, Move, Position};

use super::hash::mix;
use super::pupil::{self, Pupil};
use super::record::{Record, centipawns};
use super::variety::Variety;
use crate::client::{Engine, Fault, GoLimits, ReportedScore};
use crate::rules::{self, Game};

/// A game that lasts this long is left without a result.
const MOST_PLIES: usize = 300;

pub struct Teacher {
    pub engine: Engine,
    pub limits: GoLimits,
    pub timeout: Duration,
    /// What its centipawns are multiplied by.
    pub factor: f64,
}

/// The id of the `number`th game of a seed, from which all its random choices follow.
pub fn game_id(seed: u64, number: u64) -> u64 {
    mix(seed, number)
}

/// Gives each record the result of its game: a win for `winner`, or else a draw.
pub fn set_result(records: &mut [Record], winner: Option<Color>) {
    for record in records {
        let for_mover = |winner| {
            if winner == record.position.turn() {
                1
            } else {
                -1
            }
        };
        record.result = Some(winner.map_or(0, for_mover));
    }
}

impl Teacher {
    /// Plays a game against itself, and labels every position after the opening. A `pupil` makes
    /// most of the moves in its place, and those get no label.
    /// The caller must send `ucinewgame` first.
    pub fn play(
        &mut self,
        id: u64,
        variety: &Variety,
        pupil: Option<&Pupil>,
    ) -> Result<Vec<Record>, Fault> {
        let mut random = Random::seed_from_u64(id);
        let opening = random.random_range(variety.opening_plies / 2..=variety.opening_plies);
        // With comebacks off, no random number is drawn, so those datasets keep their games.
        let comeback = variety.comebacks > 0.0 && random.random_bool(variety.comebacks);
        let is_cut_short = pupil.is_some() && random.random_bool(pupil::CUT_SHORT);
        let mut seat = pupil.map(Pupil::seat);
        let (mut game, mut records) = (Game::default(), Vec::new());
        for ply in 0..opening + MOST_PLIES {
            if let Some(ending) = game.ending() {
                set_result(&mut records, ending.winner());
                break;
            }
            let mut chosen = None;
            if ply >= opening {
                let lines = if let Some(seat) = &mut seat
                    && !random.random_bool(variety.label_share)
                {
                    &[seat.best_line(&game)][..]
                } else {
                    &records.push_mut(self.label(&game)?).lines
                };
                if is_cut_short
                    && let Some(outcome) = pupil::verdict(game.position(), lines[0].1, &mut random)
                {
                    set_result(&mut records, outcome.winner());
                    break;
                }
                chosen = variety.choose(lines, comeback, &mut random);
            }
            let chosen =
                chosen.or_else(|| game.position().legal_moves().choose(&mut random).copied());
            advance(&mut game, chosen.expect("a game that goes on has a move"));
        }
        Ok(records)
    }

    /// Labels the position before each of `moves`, or `start` itself if there are none.
    /// The moves must be legal, and `None` is an analyst's null move.
    /// The caller must send `ucinewgame` first.
    pub fn annotate(&mut self, start: Chess, moves: &[Option<Move>]) -> Result<Vec<Record>, Fault> {
        let (mut game, mut records) = (Game::new(start), Vec::new());
        for &m in if moves.is_empty() { &[None] } else { moves } {
            if !game.position().legal_moves().is_empty() {
                records.push(self.label(&game)?);
            }
            match m {
                Some(m) => advance(&mut game, m),
                None => match game.position().clone().swap_turn() {
                    Ok(passed) => game = Game::new(passed),
                    Err(_) => break,
                },
            }
        }
        Ok(records)
    }

    fn label(&mut self, game: &Game) -> Result<Record, Fault> {
        let mut search = |limits: &GoLimits| {
            self.engine
                .go(game.start(), game.moves(), limits, self.timeout)
        };
        let mut reply = search(&self.limits)?;
        // Its nodes may have run out before it had scored its lines even once.
        let least = GoLimits {
            depth: Some(1),
            ..GoLimits::default()
        };
        if reply.lines.is_empty() {
            reply = search(&least)?;
        }
        let converted = |score| match score {
            ReportedScore::Cp(cp) => {
                ReportedScore::Cp((f64::from(cp) * self.factor).round() as i32)
            }
            mate => mate,
        };
        let mut lines: Vec<(Move, i16)> = Vec::with_capacity(reply.lines.len());
        for line in reply.lines {
            if lines.iter().all(|&(m, _)| m != line.first) {
                lines.push((line.first, centipawns(converted(line.score))));
            }
        }
        if lines.is_empty() {
            return Err(Fault::IllegalMove(format!(
                "{} gave no scored legal move for {}.",
                self.engine.name(),
                rules::fen(game.position())
            )));
        }
        lines.sort_by_key(|&(_, score)| Reverse(score));
        Ok(Record {
            position: game.position().clone(),
            lines,
            result: None,
        })
    }
}

/// Plays a move, and forgets what can no longer repeat, so that requests stay short.
fn advance(game: &mut Game, m: Move) {
    game.play(m);
    if m.is_zeroing() {
        *game = Game::new(game.position().clone());
    }
}
