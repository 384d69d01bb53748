//! The tree as a whole: what is kept from move to move, and how it stays within its memory.

use std::mem;

use shakmaty::Move;

use super::node::{Edge, Node};

/// A node costs about twice its size, since a list of children has room to grow.
pub(super) const NODE_BYTES: usize = 2 * size_of::<Node>();
pub(super) const EDGE_BYTES: usize = size_of::<Edge>();

pub(super) struct Tree {
    pub root: Node,
    pub bytes: usize,
    pub capacity: usize,
}

impl Tree {
    pub fn new(capacity: usize) -> Self {
        Self {
            root: Node::default(),
            bytes: 0,
            capacity,
        }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }

    /// Keeps only what lies below `moves`.
    pub fn advance(&mut self, moves: &[Move]) {
        for &m in moves {
            let mut tried = self.root.edges.iter().zip(&mut self.root.children);
            let child = tried.find(|(edge, child)| edge.step == m && child.is_expanded());
            self.root = child.map(|(_, child)| mem::take(child)).unwrap_or_default();
        }
        if !moves.is_empty() {
            self.bytes = self.bytes_by_magnitude().iter().sum();
        }
    }

    /// If the tree is full, frees at least half of it: the least visited nodes forget their
    /// children, and keep their own statistics.
    pub fn make_room(&mut self) {
        if self.bytes < self.capacity {
            return;
        }
        let mut kept = 0;
        let too_many = self.bytes_by_magnitude().iter().rposition(|bytes| {
            kept += bytes;
            kept > self.capacity / 2
        });
        let least_visits = too_many.map_or(0, |magnitude| 2u64 << magnitude);
        prune_below(&mut self.root, least_visits);
        self.bytes = self.bytes_by_magnitude().iter().sum();
    }

    /// What the nodes' edges and children take up, by the logarithm of the nodes' visits.
    fn bytes_by_magnitude(&self) -> [usize; 32] {
        let mut bytes = [0; 32];
        let mut waiting = vec![&self.root];
        while let Some(node) = waiting.pop() {
            bytes[node.visits.max(1).ilog2() as usize] +=
                node.edges.len() * EDGE_BYTES + node.children.len() * NODE_BYTES;
            waiting.extend(node.children.iter().filter(|child| child.is_expanded()));
        }
        bytes
    }
}

fn prune_below(node: &mut Node, least_visits: u64) {
    for child in &mut node.children {
        if u64::from(child.visits) < least_visits {
            child.take_branch();
        } else {
            prune_below(child, least_visits);
        }
    }
}
