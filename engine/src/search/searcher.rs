//! Players, and what each thread needs to run their searches.

use std::sync::Arc;

use super::batch::Batcher;
use super::cache::Cache;
use super::{Limits, Params, Search};
use crate::eval::{AnyNetwork, EvalError, Evaluator, MoppingUp};

#[derive(Clone)]
pub struct Player {
    pub network: AnyNetwork,
    pub params: Params,
    pub limits: Limits,
}

impl Player {
    /// Whether it is quicker with many games at once.
    pub fn is_batched(&self) -> bool {
        matches!(self.network, AnyNetwork::Batched(_))
    }

    /// A search for one side of one game. The seed feeds only noise and temperature.
    pub fn search(&self, seed: u64) -> Search {
        Search::new(self.params, self.limits, seed)
    }

    /// What one thread needs to advance up to `games` of this player's searches together.
    pub fn searcher(&self, games: usize) -> Result<Searcher, EvalError> {
        Ok(Searcher(match &self.network {
            AnyNetwork::Direct(evaluator) if self.params.mop_up => {
                Kind::Direct(Arc::new(MoppingUp(evaluator.clone())))
            }
            AnyNetwork::Direct(evaluator) => Kind::Direct(evaluator.clone()),
            AnyNetwork::Batched(open) => {
                let leaves = games.saturating_mul(self.params.leaves);
                let capacity = leaves.min(self.params.batch).max(1);
                let evaluators = (0..self.params.search_threads).map(|_| open(capacity));
                Kind::Batched(Batcher {
                    evaluators: evaluators.collect::<Result<_, _>>()?,
                    capacity,
                    cache: Cache::new(self.params.cache),
                })
            }
        }))
    }
}

pub struct Searcher(Kind);

enum Kind {
    Direct(Arc<dyn Evaluator>),
    Batched(Batcher),
}

impl Searcher {
    /// Advances every unfinished search a little. A batched network gets their leaves together.
    pub fn step(&mut self, searches: &mut [&mut Search]) -> Result<(), EvalError> {
        match &mut self.0 {
            Kind::Batched(batcher) => batcher.step(searches)?,
            Kind::Direct(evaluator) => {
                for search in searches {
                    search.step(evaluator.as_ref());
                }
            }
        }
        Ok(())
    }
}
