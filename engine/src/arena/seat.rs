//! Who plays, and what each side keeps during one game.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use shakmaty::Move;

use crate::client::{Engine, Fault, Limits};
use crate::data::record::Record;
use crate::rules::Game;
use crate::search::{Player, Search};
use crate::selfplay::Scoring;

#[derive(Clone)]
pub enum Contestant {
    /// With a scoring, it labels each position in which it moves.
    Own(Player, Option<Scoring>),
    Outside(Arc<Outside>),
}

/// How to run a UCI engine.
pub struct Outside {
    pub command: Vec<String>,
    pub options: Vec<(String, String)>,
    pub limits: Limits,
    /// Silence for this long is a hang.
    pub timeout: Duration,
}

/// Loading a network can take an engine far longer than a move does.
const START_TIMEOUT: Duration = Duration::from_secs(60);

impl Outside {
    fn start(&self, stop: &Arc<AtomicBool>) -> Result<Engine, Fault> {
        let mut engine = Engine::start(&self.command, self.timeout.max(START_TIMEOUT))?;
        engine.stop_on(Arc::clone(stop));
        for (name, value) in &self.options {
            engine.set(name, value)?;
        }
        engine.new_game()?;
        Ok(engine)
    }
}

/// One side of one game.
///
/// Games never share a process: an engine's hash table outlives a move, and adds to its strength.
pub(super) enum Seat {
    Own(Box<Search>, Option<Scoring>),
    Outside(Box<Engine>, Arc<Outside>),
}

impl Seat {
    /// A seat for a new game. The process of the `last` game is used again if it still answers.
    pub(super) fn take(
        contestant: &Contestant,
        seed: u64,
        last: Option<Seat>,
        stop: &Arc<AtomicBool>,
    ) -> Result<Self, Fault> {
        match contestant {
            Contestant::Own(player, scoring) => {
                Ok(Self::Own(Box::new(player.search(seed)), *scoring))
            }
            Contestant::Outside(outside) => {
                if let Some(Self::Outside(mut engine, outside)) = last
                    && engine.new_game().is_ok()
                {
                    return Ok(Self::Outside(engine, outside));
                }
                let engine = Box::new(outside.start(stop)?);
                Ok(Self::Outside(engine, Arc::clone(outside)))
            }
        }
    }

    pub(super) fn search(&mut self) -> Option<&mut Search> {
        match self {
            Self::Own(search, _) => Some(search),
            Self::Outside(..) => None,
        }
    }

    /// The label of the position in which this side has just answered, if it makes labels.
    pub(super) fn label(&self, game: &Game) -> Option<Record> {
        match self {
            Self::Own(search, Some(scoring)) => scoring.record(game.position(), search),
            _ => None,
        }
    }

    /// This side's move, or `None` while its search goes on. An outside engine is waited for.
    pub(super) fn answer(&mut self, game: &Game) -> Result<Option<Move>, Fault> {
        match self {
            Self::Own(search, _) if search.is_done() => Ok(search.choose()),
            Self::Own(..) => Ok(None),
            Self::Outside(engine, outside) => engine
                .go(game.start(), game.moves(), &outside.limits, outside.timeout)
                .map(|reply| Some(reply.best)),
        }
    }
}
