//! One game, from its opening to its result.

use std::time::Instant;

use shakmaty::{ByColor, Color, Position};

use super::seat::{Seat, Thought, Turn};
use super::timer::Timer;
use super::{Adjudication, Terms};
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
    /// Lost by the side to move, which overstepped its clock or its time for a move.
    OutOfTime {
        on_clock: bool,
        complaint: String,
    },
    /// Both players' scores agreed on this winner, or on a draw.
    Adjudicated(Option<Color>),
}

pub struct Played {
    /// The fixture's place in the tournament's list.
    pub fixture: usize,
    pub game: Game,
    pub outcome: Outcome,
    /// One for each move after the opening.
    pub thoughts: Vec<Thought>,
    /// What its players labelled. A game that was cut off gives them no result.
    pub labels: Vec<Record>,
}

impl Played {
    pub fn result(&self) -> &'static str {
        let winner = match &self.outcome {
            Outcome::Ended(ending) => ending.winner(),
            Outcome::PlyCap => None,
            Outcome::Adjudicated(winner) => *winner,
            Outcome::Forfeit(_) | Outcome::OutOfTime { .. } => Some(!self.game.position().turn()),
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
            Outcome::OutOfTime { on_clock: true, .. } => "time_forfeit",
            Outcome::OutOfTime {
                on_clock: false, ..
            } => "movetime_forfeit",
            Outcome::Adjudicated(Some(_)) => "adjudicated_win",
            Outcome::Adjudicated(None) => "adjudicated_draw",
        }
    }
}

pub(super) struct Table {
    fixture: usize,
    game: Game,
    white: usize,
    last_ply: usize,
    adjudication: Option<Adjudication>,
    seats: [Seat; 2],
    timers: [Option<Timer>; 2],
    turn_began: Instant,
    thoughts: Vec<Thought>,
    outcome: Option<Outcome>,
    labels: Vec<Record>,
}

impl Table {
    pub(super) fn new(index: usize, fixture: &Fixture, seats: [Seat; 2], terms: &Terms) -> Self {
        let mut table = Self {
            fixture: index,
            game: fixture.opening.clone(),
            white: fixture.white,
            last_ply: fixture.opening.moves().len() + terms.max_plies,
            adjudication: terms.adjudication,
            seats,
            timers: terms.time_limits.map(|limit| limit.map(Timer::new)),
            turn_began: Instant::now(),
            thoughts: Vec::new(),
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
        let (side, turn) = (self.mover(), self.turn());
        let answer = self.seats[side].answer(&self.game, &turn).transpose()?;
        let is_late = |allowance| match &answer {
            Ok((_, thought)) => thought.time > allowance,
            Err(fault) => matches!(fault, Fault::Hung(_)),
        };
        if let Some(timer) = &self.timers[side]
            && is_late(timer.allowance())
        {
            let (on_clock, complaint) = (timer.clock().is_some(), timer.complaint());
            self.outcome = Some(Outcome::OutOfTime {
                on_clock,
                complaint,
            });
            return None;
        }
        match answer {
            Ok((chosen, thought)) => {
                if let Some(timer) = &mut self.timers[side] {
                    timer.charge(thought.time);
                }
                self.thoughts.push(thought);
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

    /// The game, if it is over, and the seats whose engines can play another.
    pub(super) fn clear(self) -> (Option<Played>, [Option<Seat>; 2]) {
        let mover = self.mover();
        let mut seats = self.seats.map(Some);
        if matches!(
            self.outcome,
            Some(Outcome::Forfeit(_) | Outcome::OutOfTime { .. })
        ) {
            seats[mover] = None;
        }
        let played = self.outcome.map(|outcome| Played {
            fixture: self.fixture,
            game: self.game,
            outcome,
            thoughts: self.thoughts,
            labels: self.labels,
        });
        (played, seats)
    }

    fn side_of(&self, color: Color) -> usize {
        color.fold_wb(self.white, 1 - self.white)
    }

    fn mover(&self) -> usize {
        self.side_of(self.game.position().turn())
    }

    fn turn(&self) -> Turn {
        Turn {
            began: self.turn_began,
            clocks: ByColor::new_with(|color| self.timers[self.side_of(color)].as_ref()?.clock()),
            allowance: self.timers[self.mover()].as_ref().map(Timer::allowance),
        }
    }

    fn begin_turn(&mut self) {
        if let Some(ending) = self.game.ending() {
            set_result(&mut self.labels, ending.winner());
            self.outcome = Some(Outcome::Ended(ending));
        } else if let Some(outcome) = self.adjudicate() {
            self.outcome = Some(outcome);
        } else if self.game.moves().len() >= self.last_ply {
            self.outcome = Some(Outcome::PlyCap);
        } else {
            self.turn_began = Instant::now();
            let (mover, turn) = (self.mover(), self.turn());
            self.seats[mover].begin(&self.game, &turn);
        }
    }

    fn adjudicate(&self) -> Option<Outcome> {
        let (rule, position) = (self.adjudication?, self.game.position());
        let winner = rule.winner(position, &self.thoughts);
        let is_decided = winner.is_some() || rule.is_drawn(position, &self.thoughts);
        is_decided.then_some(Outcome::Adjudicated(winner))
    }
}
