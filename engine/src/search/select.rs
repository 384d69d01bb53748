//! PUCT: which move a simulation follows.

use super::Params;
use super::tree::{Index, Node, Proof, Tree};
use crate::eval::ln;

/// The child of an expanded, unproven `parent` with the best sum of value and exploration bonus.
#[inline]
pub(super) fn select(tree: &mut Tree, parent: Index, params: &Params) -> Index {
    let node = &tree.nodes[parent];
    let visits = (node.visits + u32::from(node.pending)) as f32;
    let cpuct = params.cpuct + params.cpuct_growth * ln(1.0 + visits / params.cpuct_base);
    let exploration = cpuct * visits.sqrt();

    let tried = node.tried();
    let (mut best, mut best_score, mut tried_prior) = (tried.start, f32::NEG_INFINITY, 0.0);
    for (index, child) in tried.clone().zip(&tree.nodes[tried.clone()]) {
        tried_prior += child.prior;
        let (value, visits) = with_virtual_loss(child);
        let score = exploration * child.prior / (1.0 + visits) - value;
        if score > best_score && !matches!(child.proof, Some(Proof::Win(_))) {
            (best, best_score) = (index, score);
        }
    }

    let untried = tried.end;
    if untried < node.children().end {
        // First-play urgency: the more of the policy has been tried, the worse the rest is taken
        // to be.
        let urgency = node.value as f32 - params.fpu * f32::sqrt(tried_prior);
        if urgency + exploration * tree.nodes[untried].prior > best_score {
            tree.try_next(parent);
            return untried;
        }
    }
    best
}

/// A child's value and visits, as if each simulation that waits below it had been lost by the
/// parent. That sends the next one elsewhere.
#[inline]
fn with_virtual_loss(child: &Node) -> (f32, f32) {
    let (value, visits) = (child.value as f32, child.visits as f32);
    if child.pending == 0 {
        return (value, visits);
    }
    let pending = f32::from(child.pending);
    (
        (value * visits + pending) / (visits + pending),
        visits + pending,
    )
}
