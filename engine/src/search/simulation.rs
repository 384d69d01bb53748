//! One simulation: descend to a leaf, evaluate it, and carry its value back to the root.

use shakmaty::{Chess, Move, Position};

use super::Search;
use super::select::select;
use super::tree::{Index, ROOT};
use crate::eval::{Evaluator, softmax};

impl Search {
    /// A first visit asks only for a position's value. Most never get a second, which is when
    /// their moves are generated and the policy is run.
    pub(super) fn simulate(&mut self, evaluator: &dyn Evaluator) {
        let mut position = self.start_at_root();
        let value = loop {
            let leaf = self.descend(&mut position);
            let node = &self.tree.nodes[leaf];
            if let Some(proof) = node.proof {
                break proof.value();
            }
            if node.visits == 0 {
                let plies = self.params.settle;
                break self.settler.settled(evaluator, &position, plies);
            }
            let moves = position.legal_moves();
            let mut logits = std::mem::take(&mut self.logits);
            logits.resize(moves.len(), 0.0);
            evaluator.policy(&position, &moves, &mut logits);
            self.expand(leaf, &moves, &mut logits);
            self.logits = logits;
        };
        self.back_up(value);
    }

    pub(super) fn start_at_root(&mut self) -> Chess {
        self.path.clear();
        self.path.push(ROOT);
        self.walk.rewind(self.game.keys().len());
        self.game.position().clone()
    }

    /// Extends the path to a node that is proven or has no children, and returns it.
    #[inline]
    pub(super) fn descend(&mut self, position: &mut Chess) -> Index {
        let mut index = self.path[self.path.len() - 1];
        while self.tree.nodes[index].is_expanded() && self.tree.nodes[index].proof.is_none() {
            index = select(&mut self.tree, index, &self.params);
            self.path.push(index);
            self.walk.play(position, self.tree.nodes[index].step);
        }
        // The root is searched even if it is a draw already.
        if self.tree.nodes[index].visits == 0 && index != ROOT {
            self.tree.nodes[index].proof = self.walk.ending(position);
        }
        index
    }

    /// Gives `leaf` its children. The logits are overwritten.
    pub(super) fn expand(&mut self, leaf: Index, moves: &[Move], logits: &mut [f32]) {
        if leaf == ROOT {
            return self.expand_root(moves, logits);
        }
        softmax(logits, self.params.policy_temperature);
        self.tree.expand(leaf, moves, logits);
    }

    /// Credits the path with `value`, which is for the side to move at its end.
    pub(super) fn back_up(&mut self, mut value: f32) {
        let mut child_proven = false;
        for &index in self.path.iter().rev() {
            if child_proven && self.tree.nodes[index].proof.is_none() {
                self.tree.nodes[index].proof = self.tree.proof_from_children(index);
            }
            let node = &mut self.tree.nodes[index];
            node.visits += 1;
            if let Some(proof) = node.proof {
                value = proof.value();
                node.value = value.into();
            } else {
                node.value += (f64::from(value) - node.value) / f64::from(node.visits);
            }
            child_proven = node.proof.is_some();
            value = -value;
        }
        // Evaluating the root tries no move, so it is not counted.
        self.simulations += u64::from(self.path.len() > 1);
    }
}
