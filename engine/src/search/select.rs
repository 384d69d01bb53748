//! PUCT: which move a simulation follows.

use super::Params;
use super::node::{Node, Proof};
use crate::eval::ln;

/// The child of an expanded, unproven `node` with the best sum of value and exploration bonus.
#[inline(always)]
pub(super) fn select(node: &mut Node, params: &Params) -> usize {
    select_among(node, params, |_, child| {
        !matches!(child.proof, Some(Proof::Win(_)))
    })
}

/// The same among the untried moves, and the children that `allows` by their place.
#[inline(always)]
pub(super) fn select_among(
    node: &mut Node,
    params: &Params,
    allows: impl Fn(usize, &Node) -> bool,
) -> usize {
    let visits = (node.visits + u32::from(node.pending)) as f32;
    let cpuct = params.cpuct + params.cpuct_growth * ln(1.0 + visits / params.cpuct_base);
    let exploration = cpuct * visits.sqrt();

    let (mut best, mut best_score, mut tried_prior) = (0, f32::NEG_INFINITY, 0.0);
    for (place, child) in node.children.iter().enumerate() {
        tried_prior += child.prior;
        let (value, visits) = with_virtual_loss(child);
        let score = exploration * child.prior / (1.0 + visits) - value;
        if score > best_score && allows(place, child) {
            (best, best_score) = (place, score);
        }
    }

    if let Some(untried) = node.next_edge() {
        // First-play urgency: the more of the policy has been tried, the worse the rest is taken
        // to be.
        let urgency = node.value as f32 - params.fpu * f32::sqrt(tried_prior);
        if urgency + exploration * untried.prior > best_score {
            return node.try_next();
        }
    }
    best
}

/// A child's value and visits, as if each simulation that is under way below it had been lost by
/// the parent. That sends the next one elsewhere.
#[inline(always)]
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
