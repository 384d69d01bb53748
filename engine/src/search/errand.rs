//! Simulations that leave the tree and come back, so that others can set out meanwhile.
//!
//! A batched network's leaves wait in this way, and so does each thread's branch.

use shakmaty::Chess;

use super::Params;
use super::node::Node;
use super::ranking::neglected_line;
use super::select::select;
use super::walk::Walk;
use crate::eval::Leaf;

/// The way from the root to a node, and the simulations that are to pass along it.
pub(super) struct Errand {
    /// The place of each node among its parent's children.
    path: Vec<u8>,
    pub simulations: u16,
}

/// A simulation that waits at its leaf for a batched network.
pub(super) struct Request {
    /// `None` for the root.
    pub errand: Option<Errand>,
    pub leaf: Leaf,
    pub answered: bool,
}

impl Errand {
    /// Descends from an expanded `root` to the first node that `ends` the way or cannot be passed.
    /// `position` and `walk` follow. `None` if another errand is there, or all `lines` are proven.
    pub fn set_out(
        root: &mut Node,
        params: &Params,
        lines: usize,
        (position, walk): (&mut Chess, &mut Walk),
        ends: impl Fn(&Node) -> bool,
    ) -> Option<Self> {
        let mut place = match lines {
            ..=1 => select(root, params),
            _ => neglected_line(root, params, lines)?,
        };
        let (mut node, mut path) = (root, Vec::new());
        loop {
            path.push(place as u8);
            walk.play(position, node.edges[place].step);
            node = &mut node.children[place];
            if !node.is_expanded() || node.proof.is_some() || ends(node) {
                let simulations = 0;
                return (node.pending == 0).then_some(Self { path, simulations });
            }
            place = select(node, params);
        }
    }

    pub fn end<'a>(&self, root: &'a mut Node) -> &'a mut Node {
        let child = |node: &'a mut Node, &place| &mut node.children[usize::from(place)];
        self.path.iter().fold(root, child)
    }

    /// Announces its `simulations` along the way, which turns other errands aside.
    pub fn announce(&mut self, root: &mut Node, simulations: u16) {
        self.simulations = simulations;
        let mut node = root;
        node.pending += simulations;
        for &place in &self.path {
            node = &mut node.children[usize::from(place)];
            node.pending += simulations;
        }
    }

    /// Applies `update` to the node at the end, and credits the way back with what that changed.
    pub fn come_back(self, root: &mut Node, update: impl FnOnce(&mut Node)) {
        credit_along(root, &self.path, self.simulations, update);
    }
}

fn credit_along(node: &mut Node, path: &[u8], announced: u16, update: impl FnOnce(&mut Node)) {
    node.pending -= announced;
    let Some((&place, rest)) = path.split_first() else {
        return update(node);
    };
    let child = &mut node.children[usize::from(place)];
    let before = child.tally();
    credit_along(child, rest, announced, update);
    node.credit(place.into(), before);
}
