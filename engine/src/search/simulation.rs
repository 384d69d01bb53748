//! Simulations with a network that answers at once: descend, evaluate a leaf, and credit the way back.

use shakmaty::{Chess, Position};

use super::Params;
use super::node::Node;
use super::select::select;
use super::settle::Settler;
use super::transpositions::Transpositions;
use super::tree::{EDGE_BYTES, NODE_BYTES};
use super::walk::Walk;
use crate::eval::{Evaluator, softmax};

/// What all the threads of a search consult.
#[derive(Clone, Copy)]
pub(super) struct Guides<'a> {
    pub evaluator: &'a dyn Evaluator,
    pub params: &'a Params,
    pub transpositions: &'a Transpositions,
}

/// What one thread needs to run simulations.
#[derive(Default)]
pub(super) struct Scout {
    /// The way to the node in hand.
    pub walk: Walk,
    /// The bytes that it has added to the tree since this was last taken.
    pub grown: usize,
    settler: Settler,
    logits: Vec<f32>,
}

impl Scout {
    /// Runs from 1 to `most` simulations through `node`, which stands for `position`.
    ///
    /// A first visit asks only for a position's value. Most never get a second, which is when
    /// their moves are generated and the policy is run.
    pub fn visit(&mut self, guides: &Guides, node: &mut Node, position: &Chess, most: u32) {
        if node.visits == 0 {
            self.grown += NODE_BYTES;
            node.proof = self.walk.ending(position);
        }
        if let Some(proof) = node.proof {
            (node.visits, node.value) = (node.visits + most, proof.value().into());
            return;
        }
        let slot = guides.transpositions.slot(self.walk.last(), position);
        if let Some(value) = slot.as_ref().and_then(|slot| slot.beyond(node.visits)) {
            (node.visits, node.value) = (node.visits + 1, value);
        } else if node.visits == 0 {
            node.evaluate(self.value(guides, position));
        } else {
            if !node.is_expanded() {
                self.expand(guides, node, position);
            }
            self.visit_children(guides, node, position, most);
            slot.inspect(|slot| slot.record(node));
        }
    }

    /// Runs `count` simulations through the children of `node`, or fewer if they prove it.
    pub fn visit_children(
        &mut self,
        guides: &Guides,
        node: &mut Node,
        position: &Chess,
        count: u32,
    ) {
        let goal = node.visits + count;
        while node.visits < goal && node.proof.is_none() {
            let place = select(node, guides.params);
            let child = &mut node.children[place];
            // A choice between well-visited moves would not change for a while, so it is made once.
            let burst = 1 + (child.visits as f32 * guides.params.burst) as u32;
            let (before, mut next) = (child.tally(), position.clone());
            self.walk.play(&mut next, node.edges[place].step);
            self.visit(guides, child, &next, burst.min(goal - node.visits));
            self.walk.take_back();
            node.credit(place, before);
        }
    }

    pub fn value(&mut self, guides: &Guides, position: &Chess) -> f32 {
        let (key, plies) = (self.walk.last(), guides.params.settle);
        self.settler.settled(guides.evaluator, position, key, plies)
    }

    // Apart, so that the list of moves is not on the stack at each step of a descent.
    #[inline(never)]
    fn expand(&mut self, guides: &Guides, node: &mut Node, position: &Chess) {
        let moves = position.legal_moves();
        self.logits.resize(moves.len(), 0.0);
        guides.evaluator.policy(position, &moves, &mut self.logits);
        softmax(&mut self.logits, guides.params.policy_temperature);
        node.expand(&moves, &self.logits);
        self.grown += moves.len() * EDGE_BYTES;
    }
}
