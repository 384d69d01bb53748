//! Who plays, and what each side keeps during one game.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use shakmaty::{ByColor, Move, Position};

use crate::client::{Engine, Fault, GoLimits, ReportedScore, Summary};
use crate::data::record::Record;
use crate::rules::{Clock, Game};
use crate::search::{self, Limits, Player, Search};
use crate::selfplay::Scoring;

#[derive(Clone)]
pub enum Contestant {
    /// With a scoring, it labels each position in which it moves.
    Own(Box<Player>, Option<Scoring>),
    Outside(Arc<Outside>),
}

/// How to run a UCI engine.
pub struct Outside {
    pub command: Vec<String>,
    pub options: Vec<(String, String)>,
    pub limits: GoLimits,
    /// Silence for this long is a hang, unless the engine has a time limit.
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

/// What a player reported of a move, and the time that it took by the wall clock.
#[derive(Clone, Copy, Debug)]
pub struct Thought {
    pub summary: Summary,
    pub time: Duration,
}

/// A turn, as the player to move is told of it.
pub(super) struct Turn {
    pub began: Instant,
    pub clocks: ByColor<Option<Clock>>,
    /// The longest that the move may take, if time limits it.
    pub allowance: Option<Duration>,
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

    /// Starts our own search. An outside engine is asked only in [`Seat::answer`].
    pub(super) fn begin(&mut self, game: &Game, turn: &Turn) {
        match (self.search(), turn.clocks[game.position().turn()]) {
            (Some(search), clock @ Some(_)) => {
                let limits = Limits {
                    clock,
                    ..Limits::default()
                };
                search.begin_with(game, limits, &[]);
            }
            (Some(search), None) => search.begin(game),
            (None, _) => {}
        }
    }

    /// This side's move, or `None` while its search goes on. An outside engine is waited for.
    pub(super) fn answer(
        &mut self,
        game: &Game,
        turn: &Turn,
    ) -> Result<Option<(Move, Thought)>, Fault> {
        match self {
            Self::Own(search, _) if search.is_done() => Ok(search.choose().map(|chosen| {
                let (summary, time) = (summary(search, chosen), turn.began.elapsed());
                (chosen, Thought { summary, time })
            })),
            Self::Own(..) => Ok(None),
            Self::Outside(engine, outside) => {
                let limits = GoLimits {
                    clocks: turn.clocks,
                    ..outside.limits
                };
                let timeout = turn.allowance.unwrap_or(outside.timeout);
                let reply = engine.go(game.start(), game.moves(), &limits, timeout)?;
                let (summary, time) = (reply.summary, reply.elapsed);
                Ok(Some((reply.best, Thought { summary, time })))
            }
        }
    }
}

/// What our search would report over UCI.
fn summary(search: &Search, chosen: Move) -> Summary {
    Summary {
        score: search.score_of(chosen).map(|score| match score {
            search::Score::Value(value) => ReportedScore::Cp(search::centipawns(value)),
            search::Score::Mate(moves) => ReportedScore::Mate(moves),
        }),
        depth: search.depth(),
        nodes: search.simulations(),
    }
}
