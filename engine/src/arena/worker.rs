//! One thread's share of a tournament.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;

use super::seat::{Contestant, Seat};
use super::shared::{Report, Shared};
use super::table::{Outcome, Table};
use super::{ArenaError, Played};
use crate::client::Fault;
use crate::eval::EvalError;
use crate::rules::Game;
use crate::search::{Limits, Player, Search, Searcher};

const WARM_UP_SIMULATIONS: u64 = 64;

pub(super) struct Worker<'a> {
    number: usize,
    shared: &'a Shared,
    /// `None` for an outside engine.
    searchers: [Option<Searcher>; 2],
    tables: Vec<Table>,
    /// The seats of finished games, whose processes can play again.
    vacated: Vec<[Option<Seat>; 2]>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(number: usize, shared: &'a Shared) -> Result<Self, ArenaError> {
        let searcher = |side: usize| match &shared.terms.contestants[side] {
            Contestant::Own(player, _) => {
                let mut searcher = player.searcher(shared.terms.max_width)?;
                if shared.terms.time_limits[side].is_some() {
                    warm_up(player, &mut searcher)?;
                }
                Ok(Some(searcher))
            }
            Contestant::Outside(_) => Ok(None),
        };
        Ok(Self {
            number,
            shared,
            searchers: [
                searcher(0).map_err(ArenaError::Network)?,
                searcher(1).map_err(ArenaError::Network)?,
            ],
            tables: Vec::new(),
            vacated: Vec::new(),
        })
    }

    pub(super) fn run(mut self, reports: &Sender<Report>) -> Result<(), ArenaError> {
        while !self.is_stopped() {
            match self.fill_tables() {
                Err(Fault::Interrupted) => break,
                filled => filled.map_err(ArenaError::Engine)?,
            }
            if self.tables.is_empty() {
                break;
            }
            for side in 0..2 {
                self.think(side)?;
                self.play_ready_moves();
            }
            for played in self.clear_tables() {
                self.shared.progress.finished.fetch_add(1, Relaxed);
                reports.send(Ok(played)).ok();
            }
        }
        Ok(())
    }

    fn is_stopped(&self) -> bool {
        self.shared.stop.load(Relaxed)
    }

    fn fill_tables(&mut self) -> Result<(), Fault> {
        let shared = self.shared;
        while self.number < shared.threads.load(Relaxed)
            && self.tables.len() < shared.width.load(Relaxed)
            && !self.is_stopped()
        {
            let index = shared.next.fetch_add(1, Relaxed);
            let Some(fixture) = shared.fixtures.get(index) else {
                break;
            };
            let mut last = self.vacated.pop().unwrap_or_default();
            let mut seat = |side: usize| {
                let contestant = &shared.terms.contestants[side];
                let seed = fixture.seed.wrapping_add(side as u64);
                Seat::take(contestant, seed, last[side].take(), &shared.stop)
            };
            let seats = [seat(0)?, seat(1)?];
            let table = Table::new(index, fixture, seats, &shared.terms);
            self.tables.push(table);
            shared.progress.started.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// One step of every search in which `side` is to move.
    fn think(&mut self, side: usize) -> Result<(), ArenaError> {
        let Some(searcher) = &mut self.searchers[side] else {
            return Ok(());
        };
        let tables = self.tables.iter_mut();
        let mut searches: Vec<_> = tables.filter_map(|table| table.search_of(side)).collect();
        if searches.is_empty() {
            return Ok(());
        }
        let total = |searches: &[&mut Search]| searches.iter().map(|s| s.simulations()).sum();
        let before: u64 = total(&searches);
        searcher.step(&mut searches).map_err(ArenaError::Network)?;
        let after: u64 = total(&searches);
        self.shared.progress.simulations[side].fetch_add(after - before, Relaxed);
        Ok(())
    }

    fn play_ready_moves(&mut self) {
        for side in self.tables.iter_mut().filter_map(Table::advance) {
            self.shared.progress.moves[side].fetch_add(1, Relaxed);
        }
    }

    fn clear_tables(&mut self) -> Vec<Played> {
        let mut finished = Vec::new();
        for table in self.tables.extract_if(.., |table| table.is_over()) {
            let (played, seats) = table.clear();
            self.vacated.push(seats);
            finished.extend(played);
        }
        finished.retain(|played| !matches!(played.outcome, Outcome::Forfeit(Fault::Interrupted)));
        finished
    }
}

/// A network's first forward passes are slow, and must not be charged to a game's clock.
fn warm_up(player: &Player, searcher: &mut Searcher) -> Result<(), EvalError> {
    let limits = Limits {
        simulations: Some(WARM_UP_SIMULATIONS),
        ..Limits::default()
    };
    let mut search = player.search(0);
    search.begin_with(&Game::default(), limits, &[]);
    while !search.is_done() {
        searcher.step(&mut [&mut search])?;
    }
    Ok(())
}
