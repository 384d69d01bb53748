//! One game, from its opening to its result.

use shakmaty::{Color, Position};

use super::seat::Seat;
use crate::client::Fault;
use crate::data::record::Record;
use crate::data::teacher::set_result;
use crate::rules::{Ending, Game};
use crate::search::Search;

/// A game to be played. Sides are numbered: 0 is the first contestant and 1 the second.
#[derive(Clone)]
pub struct Fixture {
    pub opening: Game,
    pub white: usize,
    pub seed: u64,
}

pub enum Outcome {
    Ended(Ending),
    /// Drawn, because it went on too long.
    PlyCap,
    /// Lost by the side to move, whose engine crashed, hung or played an illegal move.
    Forfeit(Fault),
}

pub struct Played {
    /// The fixture's place in the tournament's list.
    pub fixture: usize,
    pub game: Game,
    pub outcome: Outcome,
    /// What its players labelled. A game that was cut off gives them no result.
    pub labels: Vec<Record>,
}

impl Played {
    pub fn result(&self) -> &'static str {
        let winner = match &self.outcome {
            Outcome::Ended(ending) => ending.winner(),
            Outcome::PlyCap => None,
            Outcome::Forfeit(_) => Some(!self.game.position().turn()),
        };
        match winner {
            Some(Color::White) => "1-0",
            Some(Color::Black) => "0-1",
            None => "1/2-1/2",
        }
    }

    pub fn ending(&self) -> &'static str {
        match &self.outcome {
            Outcome::Ended(ending) => ending.name(),
            Outcome::PlyCap => "ply_cap",
            Outcome::Forfeit(Fault::Hung(_)) => "hang",
            Outcome::Forfeit(Fault::IllegalMove(_)) => "illegal_move",
            Outcome::Forfeit(_) => "crash",
        }
    }
}

pub(super) struct Table {
    fixture: usize,
    game: Game,
    white: usize,
    last_ply: usize,
    seats: [Seat; 2],
    outcome: Option<Outcome>,
    labels: Vec<Record>,
}

impl Table {
    pub(super) fn new(index: usize, fixture: &Fixture, seats: [Seat; 2], max_plies: usize) -> Self {
        let mut table = Self {
            fixture: index,
            game: fixture.opening.clone(),
            white: fixture.white,
            last_ply: fixture.opening.moves().len() + max_plies,
            seats,
            outcome: None,
            labels: Vec::new(),
        };
        table.begin_turn();
        table
    }

    pub(super) fn is_over(&self) -> bool {
        self.outcome.is_some()
    }

    /// The search that `side` must advance before this game can go on.
    pub(super) fn search_of(&mut self, side: usize) -> Option<&mut Search> {
        let thinking = !self.is_over() && self.mover() == side;
        self.seats[side].search().filter(|_| thinking)
    }

    /// Plays the next move if it is ready, and tells whose it was.
    pub(super) fn advance(&mut self) -> Option<usize> {
        if self.is_over() {
            return None;
        }
        let side = self.mover();
        match self.seats[side].answer(&self.game) {
            Ok(answer) => {
                let chosen = answer?;
                self.labels.extend(self.seats[side].label(&self.game));
                self.game.play(chosen);
                self.begin_turn();
                Some(side)
            }
            Err(fault) => {
                self.outcome = Some(Outcome::Forfeit(fault));
                None
            }
        }
    }

    /// The game, if it is over, and the seats that are fit for another.
    pub(super) fn clear(self) -> (Option<Played>, [Option<Seat>; 2]) {
        let mover = self.mover();
        let mut seats = self.seats.map(Some);
        if matches!(self.outcome, Some(Outcome::Forfeit(_))) {
            seats[mover] = None;
        }
        let played = self.outcome.map(|outcome| Played {
            fixture: self.fixture,
            game: self.game,
            outcome,
            labels: self.labels,
        });
        (played, seats)
    }

    fn mover(&self) -> usize {
        let turn = self.game.position().turn();
        turn.fold_wb(self.white, 1 - self.white)
    }

    fn begin_turn(&mut self) {
        let mover = self.mover();
        if let Some(ending) = self.game.ending() {
            set_result(&mut self.labels, ending.winner());
            self.outcome = Some(Outcome::Ended(ending));
        } else if self.game.moves().len() >= self.last_ply {
            self.outcome = Some(Outcome::PlyCap);
        } else if let Some(search) = self.seats[mover].search() {
            search.begin(&self.game);
        }
    }
}
