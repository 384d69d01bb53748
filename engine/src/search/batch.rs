//! Simulations in two halves, so that many of them can share one forward pass.

use std::thread;

use shakmaty::{Chess, Position};

use super::Search;
use super::cache::Cache;
use super::errand::{Errand, Request};
use super::node::Node;
use super::tree::{EDGE_BYTES, NODE_BYTES};
use crate::eval::{BatchEvaluator, EvalError, Leaf, softmax};

/// A search whose leaves are all known goes on for this many rounds without the others.
const MOST_FREE_ROUNDS: usize = 64;

impl Search {
    /// Starts a round of simulations. It ends early if one runs into the leaf of another.
    fn gather(&mut self) {
        if !self.tree.root.is_expanded() {
            return self.request(None, self.game.position().clone());
        }
        for _ in 0..self.params.leaves * self.params.search_threads {
            if self.simulations_left() as usize <= self.requests.len() {
                return;
            }
            let (root, walk) = (&mut self.tree.root, &mut self.scouts[0].walk);
            let mut position = self.game.position().clone();
            let (way, lines) = ((&mut position, &mut *walk), self.limits.lines);
            let errand = Errand::set_out(root, &self.params, lines, way, |_| false);
            let ending = errand.as_ref().and_then(|_| walk.ending(&position));
            walk.rewind(self.game.keys().len());
            let Some(mut errand) = errand else {
                return;
            };
            match errand.end(root).proof.or(ending) {
                Some(proof) => errand.come_back(root, |node| {
                    node.proof = Some(proof);
                    (node.visits, node.value) = (node.visits + 1, proof.value().into());
                }),
                None => {
                    errand.announce(root, 1);
                    self.request(Some(errand), position);
                }
            }
        }
    }

    fn request(&mut self, errand: Option<Errand>, position: Chess) {
        let leaf = Leaf {
            moves: position.legal_moves(),
            position,
            ..Leaf::default()
        };
        let answered = false;
        self.requests.push(Request {
            errand,
            leaf,
            answered,
        });
    }

    /// Finishes a round whose requests have all been answered.
    fn absorb(&mut self) {
        let mut requests = std::mem::take(&mut self.requests);
        for Request {
            errand, mut leaf, ..
        } in requests.drain(..)
        {
            let Some(errand) = errand else {
                self.open_root(leaf.value, &leaf.moves, &leaf.logits);
                continue;
            };
            softmax(&mut leaf.logits, self.params.policy_temperature);
            self.tree.bytes += NODE_BYTES + leaf.moves.len() * EDGE_BYTES;
            errand.come_back(&mut self.tree.root, |node: &mut Node| {
                node.expand(&leaf.moves, &leaf.logits);
                // A node that was pruned has visits already.
                node.visits += 1;
                node.value += (f64::from(leaf.value) - node.value) / f64::from(node.visits);
            });
        }
        self.requests = requests;
        self.check_limits();
    }
}

pub(super) struct Batcher {
    /// One for each thread.
    pub evaluators: Vec<Box<dyn BatchEvaluator>>,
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
        self.evaluate(&mut unknown)?;
        unknown.iter().for_each(|leaf| self.cache.store(leaf));
        for search in searches.iter_mut().filter(|s| !s.requests.is_empty()) {
            search.absorb();
        }
        Ok(())
    }

    /// Gives each thread an equal share of `leaves`.
    fn evaluate(&mut self, leaves: &mut [&mut Leaf]) -> Result<(), EvalError> {
        let (capacity, share) = (self.capacity, leaves.len().div_ceil(self.evaluators.len()));
        let work = |(evaluator, leaves): (&mut Box<dyn BatchEvaluator>, &mut [&mut Leaf])| {
            let mut batches = leaves.chunks_mut(capacity);
            batches.try_for_each(|batch| evaluator.evaluate(batch))
        };
        let mut shares = self
            .evaluators
            .iter_mut()
            .zip(leaves.chunks_mut(share.max(1)));
        let own = shares.next();
        thread::scope(|scope| {
            let others: Vec<_> = shares
                .map(|share| scope.spawn(move || work(share)))
                .collect();
            own.map_or(Ok(()), work)?;
            let mut ended = others.into_iter().map(|other| other.join());
            ended.try_for_each(|result| result.expect("no thread of a search panics"))
        })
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
