//! An outside engine as the source of labels.
//!
//! The engine forgets everything between games and searches to a depth or a count of nodes, so a
//! game's records depend on nothing but the game: not on the worker, nor on what it did before.

use std::cmp::Reverse;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use shakmaty::{Chess, Color, Move, Position};

use super::hash::mix;
use super::record::{Record, centipawns};
use crate::client::{Engine, Fault, GoLimits};
use crate::eval::exp;
use crate::rules::{self, Game};

/// A game that lasts this long is left without a result.
const MOST_PLIES: usize = 300;
/// In a game with comebacks, a side with a lower score than this plays its best move.
const BEHIND: i16 = -100;
/// And a side with a higher score than this plays [`CARELESS`] of its moves at random.
const AHEAD: i16 = 200;
const CARELESS: f64 = 0.35;

/// How the teacher's own games are made to differ. Defaults, ranges and meanings are declared
/// once, in `training/data/settings.py`.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Variety {
    pub opening_plies: usize,
    pub play_temperature: f64,
    pub random_moves: f64,
    pub comebacks: f64,
}

impl Variety {
    /// The next move of a game whose mover has `lines`, or `None` for a random one.
    ///
    /// Without comebacks a game is soon decided, and its later positions teach little.
    fn choose(&self, lines: &[(Move, i16)], comeback: bool, random: &mut Random) -> Option<Move> {
        let (best, lead) = lines[0];
        if comeback && lead < BEHIND {
            return Some(best);
        }
        let careless = comeback && lead > AHEAD;
        let chance = if careless {
            CARELESS
        } else {
            self.random_moves
        };
        let centipawns = (100.0 * self.play_temperature) as f32;
        (!random.random_bool(chance)).then(|| draw(lines, centipawns, random))
    }
}

pub struct Teacher {
    pub engine: Engine,
    pub limits: GoLimits,
    pub timeout: Duration,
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
    /// Plays a game against itself, and labels every position after the opening.
    pub fn play(&mut self, id: u64, variety: &Variety) -> Result<Vec<Record>, Fault> {
        self.engine.new_game()?;
        let mut random = Random::seed_from_u64(id);
        let opening = random.random_range(variety.opening_plies / 2..=variety.opening_plies);
        // With comebacks off, no random number is drawn, so those datasets keep their games.
        let comeback = variety.comebacks > 0.0 && random.random_bool(variety.comebacks);
        let (mut game, mut records) = (Game::default(), Vec::new());
        for ply in 0..opening + MOST_PLIES {
            if let Some(ending) = game.ending() {
                set_result(&mut records, ending.winner());
                break;
            }
            let mut chosen = None;
            if ply >= opening {
                let record = self.label(&game)?;
                chosen = variety.choose(&record.lines, comeback, &mut random);
                records.push(record);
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
        let reply = self
            .engine
            .go(game.start(), game.moves(), &self.limits, self.timeout)?;
        let mut lines: Vec<(Move, i16)> = Vec::with_capacity(reply.lines.len());
        for line in reply.lines {
            // A search cut short by its nodes can name a move in an old line and in a new one.
            if lines.iter().all(|&(m, _)| m != line.first) {
                lines.push((line.first, centipawns(line.score)));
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

fn draw(lines: &[(Move, i16)], temperature: f32, random: &mut Random) -> Move {
    let (best, top) = lines[0];
    if temperature == 0.0 {
        return best;
    }
    let weight = |line: &(Move, i16)| exp((f32::from(line.1) - f32::from(top)) / temperature);
    lines
        .choose_weighted(random, weight)
        .map_or(best, |line| line.0)
}
