//! Simulations with a network that answers at once: descend, evaluate a leaf, and credit the way back.

use shakmaty::{Chess, Position};

use super::Params;
use super::lessons::Lessons;
use super::node::Node;
use super::select::select;
use super::settle::Settler;
use super::transpositions::Transpositions;
use super::tree::{EDGE_BYTES, NODE_BYTES};
use super::walk::{Walk, move_code};
use crate::eval::{Evaluator, softmax};

/// A value of 1 in a node's `first`.
const UNIT: f32 = i16::MAX as f32;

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
    pub lessons: Lessons,
    settler: Settler,
    logits: Vec<f32>,
}

impl Scout {
    /// Runs from 1 to `most` simulations through `node`, which stands for `position`.
    ///
    /// A first visit asks only for a position's value. Most never get a second, which is when
    /// their moves are generated and the policy is run.
    /// `expected` is the parent's guess at the value.
    pub fn visit(
        &mut self,
        guides: &Guides,
        node: &mut Node,
        position: &Chess,
        most: u32,
        expected: Option<f32>,
    ) {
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
            self.evaluate(guides, node, position, expected);
        } else {
            if !node.is_expanded() {
                self.expand(guides, node, position);
            }
            self.visit_children(guides, node, position, most);
            if let Some(first) = node.first.filter(|_| self.lessons.is_open()) {
                let surprise = node.value as f32 - f32::from(first) / UNIT;
                self.lessons
                    .record_surprise(position, self.walk.recent(), surprise);
            }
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
            let expected = Some(-node.value as f32);
            self.visit(
                guides,
                child,
                &next,
                burst.min(goal - node.visits),
                expected,
            );
            if self.lessons.is_open() {
                let [step, last] = self.walk.recent();
                self.lessons
                    .record_move(last, step, (-child.value - node.value) as f32);
            }
            self.walk.take_back();
            node.credit(place, before);
        }
    }

    pub fn value(&mut self, guides: &Guides, position: &Chess, expected: Option<f32>) -> f32 {
        let leaf = (position, self.walk.last());
        self.settler
            .settled(guides.evaluator, guides.params, leaf, expected)
    }

    fn evaluate(
        &mut self,
        guides: &Guides,
        node: &mut Node,
        position: &Chess,
        expected: Option<f32>,
    ) {
        let mut value = self.value(guides, position, expected);
        if self.lessons.is_open() {
            node.first = Some((value * UNIT) as i16);
            // The more decided a position is, the less an error changes its value.
            let share = guides.params.correction * (1.0 - value * value);
            value += share * self.lessons.surprise(position, self.walk.recent());
        }
        node.evaluate(value.clamp(-1.0, 1.0));
    }

    // Apart, so that the list of moves is not on the stack at each step of a descent.
    #[inline(never)]
    fn expand(&mut self, guides: &Guides, node: &mut Node, position: &Chess) {
        let moves = position.legal_moves();
        self.logits.resize(moves.len(), 0.0);
        guides.evaluator.policy(position, &moves, &mut self.logits);
        if self.lessons.is_open() {
            let [last, _] = self.walk.recent();
            for (logit, &m) in self.logits.iter_mut().zip(&moves) {
                let step = move_code(position.turn(), m);
                *logit += guides.params.history * self.lessons.advantage(last, step);
            }
        }
        softmax(&mut self.logits, guides.params.policy_temperature);
        node.expand(&moves, &self.logits);
        self.grown += moves.len() * EDGE_BYTES;
    }
}
