//! A few milliseconds of search with a network that answers at once, after which the caller can
//! report, or answer a stop.

use std::mem;
use std::time::{Duration, Instant};

use shakmaty::Position;

use super::Search;
use super::simulation::Guides;
use super::threads::Stretch;
use crate::eval::Evaluator;

const ROUNDS_PER_STEP: usize = 12;
/// The clock and the tree's size are looked at once a round.
const SIMULATIONS_PER_ROUND: u32 = 128;
/// A smaller tree has too few branches to share out.
const LEAST_SHARED_VISITS: u32 = 256;
/// Starting the threads takes some 50 µs.
const SHARED_STEP: Duration = Duration::from_millis(4);

impl Search {
    pub(crate) fn step(&mut self, evaluator: &dyn Evaluator) {
        if evaluator.settles() && (self.params.history > 0.0 || self.params.correction > 0.0) {
            for scout in &mut self.scouts {
                scout.lessons.open();
            }
        }
        let depth = self.doublings();
        for _ in 0..ROUNDS_PER_STEP {
            if self.is_done() || self.doublings() > depth {
                return;
            }
            let is_shared = self.scouts.len() > 1 && self.tree.root.visits >= LEAST_SHARED_VISITS;
            self.round(evaluator, is_shared);
            let grown = self
                .scouts
                .iter_mut()
                .map(|scout| mem::take(&mut scout.grown));
            self.tree.bytes += grown.sum::<usize>();
            self.check_limits();
            if is_shared {
                return;
            }
        }
    }

    fn round(&mut self, evaluator: &dyn Evaluator, is_shared: bool) {
        if self.params.transpositions {
            let visits = self.tree.root.visits;
            self.transpositions.fit(visits, self.tree.capacity / 16);
        }
        let left = self.simulations_left().min(self.until_next_depth());
        let deadline = Instant::now() + SHARED_STEP.min(self.time_left());
        let (root, position) = (&mut self.tree.root, self.game.position());
        let guides = Guides {
            evaluator,
            params: &self.params,
            transpositions: &self.transpositions,
        };
        if !root.is_expanded() {
            let moves = position.legal_moves();
            let mut logits = vec![0.0; moves.len()];
            evaluator.policy(position, &moves, &mut logits);
            let value = self.scouts[0].value(&guides, position, None);
            return self.open_root(value, &moves, &logits);
        }
        let (threads, count) = match is_shared {
            true => (self.scouts.len(), left),
            false => (1, left.min(SIMULATIONS_PER_ROUND)),
        };
        if threads == 1 && self.limits.lines <= 1 {
            return self.scouts[0].visit_children(&guides, root, position, count);
        }
        let stretch = Stretch {
            guides,
            position,
            lines: self.limits.lines,
            goal: root.visits + count,
            // One thread heeds no clock within a round, so that its search can be repeated.
            deadline: is_shared.then_some(deadline),
        };
        stretch.run(root, &mut self.scouts[..threads]);
    }
}
