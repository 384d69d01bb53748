//! Simulations in two halves, so that many of them can share one forward pass.

use shakmaty::Position;

use super::Search;
use super::cache::Cache;
use super::root::Request;
use crate::eval::{BatchEvaluator, EvalError, Leaf};

/// A search whose leaves are all known goes on for this many rounds without the others.
const MOST_FREE_ROUNDS: usize = 64;

impl Search {
    /// Starts a round of simulations. It ends early if one runs into the leaf of another.
    fn gather(&mut self) {
        for _ in 0..self.params.leaves {
            if self.simulations_left() <= self.requests.len() as u64 {
                return;
            }
            let mut position = self.start_at_root();
            let leaf = self.descend(&mut position);
            let node = &self.tree.nodes[leaf];
            if let Some(proof) = node.proof {
                self.back_up(proof.value());
                continue;
            }
            if node.pending > 0 {
                return;
            }
            for &index in &self.path {
                self.tree.nodes[index].pending += 1;
            }
            self.requests.push(Request {
                path: self.path.clone(),
                leaf: Leaf {
                    moves: position.legal_moves(),
                    position,
                    ..Leaf::default()
                },
                answered: false,
            });
        }
    }

    /// Finishes a round whose requests have all been answered.
    fn absorb(&mut self) {
        let mut requests = std::mem::take(&mut self.requests);
        for Request { path, mut leaf, .. } in requests.drain(..) {
            for &index in &path {
                self.tree.nodes[index].pending -= 1;
            }
            self.expand(path[path.len() - 1], &leaf.moves, &mut leaf.logits);
            self.path = path;
            self.back_up(leaf.value);
        }
        self.requests = requests;
        self.check_limits();
    }
}

pub(super) struct Batcher {
    pub evaluator: Box<dyn BatchEvaluator>,
    pub capacity: usize,
    pub cache: Cache,
}

impl Batcher {
    /// Takes every unfinished search through one round that needs the network.
    ///
    /// A cached answer waits for its round to end like any other, so no search depends on what is
    /// in the cache, or on the searches beside it.
    pub fn step(&mut self, searches: &mut [&mut Search]) -> Result<(), EvalError> {
        for search in searches.iter_mut() {
            self.run_to_unknown_leaf(search);
        }
        let requests = searches.iter_mut().flat_map(|search| &mut search.requests);
        let mut unknown: Vec<&mut Leaf> = requests
            .filter_map(|request| (!request.answered).then_some(&mut request.leaf))
            .collect();
        for batch in unknown.chunks_mut(self.capacity) {
            self.evaluator.evaluate(batch)?;
            batch.iter().for_each(|leaf| self.cache.store(leaf));
        }
        for search in searches.iter_mut().filter(|s| !s.requests.is_empty()) {
            search.absorb();
        }
        Ok(())
    }

    fn run_to_unknown_leaf(&self, search: &mut Search) {
        for _ in 0..MOST_FREE_ROUNDS {
            if search.is_done() || !search.requests.is_empty() {
                return;
            }
            search.gather();
            for request in &mut search.requests {
                request.answered = self.cache.answer(&mut request.leaf);
            }
            if search.requests.iter().all(|request| request.answered) {
                search.absorb();
            }
        }
    }
}
