//! The tree: nodes in one array, with the children of each side by side.

use std::ops::Range;

use shakmaty::{Move, Role, Square};

pub(super) type Index = usize;
pub(super) const ROOT: Index = 0;

/// A result that is certain for the side to move, with the plies until mate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Proof {
    Win(u8),
    Draw,
    Loss(u8),
}

impl Proof {
    pub fn value(self) -> f32 {
        match self {
            Self::Win(_) => 1.0,
            Self::Draw => 0.0,
            Self::Loss(_) => -1.0,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    /// The mean result for the side to move here. Single precision stalls after a million visits.
    pub value: f64,
    pub visits: u32,
    pub prior: f32,
    first_child: u32,
    /// Simulations through here that still wait for the network.
    pub pending: u16,
    pub proof: Option<Proof>,
    children: u8,
    /// The children that have been tried come first, and then the likeliest of the others, so
    /// that selection need not look at the rest.
    tried: u8,
    /// The move that leads here.
    pub step: Move,
}

impl Node {
    fn new(step: Move, prior: f32) -> Self {
        Self {
            value: 0.0,
            visits: 0,
            prior,
            first_child: 0,
            pending: 0,
            proof: None,
            children: 0,
            tried: 0,
            step,
        }
    }

    pub fn is_expanded(&self) -> bool {
        self.children > 0
    }

    pub fn children(&self) -> Range<Index> {
        let first = self.first_child as Index;
        first..first + self.children as Index
    }

    pub fn tried(&self) -> Range<Index> {
        let first = self.first_child as Index;
        first..first + self.tried as Index
    }
}

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    capacity: usize,
}

impl Tree {
    pub fn new(megabytes: usize) -> Self {
        let mut tree = Self {
            nodes: Vec::new(),
            // Half is left for the copy that pruning makes.
            capacity: (megabytes << 20) / 2 / size_of::<Node>(),
        };
        tree.clear();
        tree
    }

    pub fn clear(&mut self) {
        let no_move = Move::Put {
            role: Role::King,
            to: Square::A1,
        };
        self.nodes.clear();
        self.nodes.push(Node::new(no_move, 1.0));
    }

    pub fn root(&self) -> &Node {
        &self.nodes[ROOT]
    }

    pub fn expand(&mut self, parent: Index, moves: &[Move], priors: &[f32]) {
        let first_child = self.nodes.len() as u32;
        let node = &mut self.nodes[parent];
        // No position has more than 218 legal moves.
        (node.first_child, node.children, node.tried) = (first_child, moves.len() as u8, 0);
        let children = moves.iter().zip(priors);
        self.nodes.extend(children.map(|(&m, &p)| Node::new(m, p)));
        self.line_up_next(parent);
    }

    /// Counts the likeliest untried child of `parent` as tried.
    pub fn try_next(&mut self, parent: Index) {
        self.nodes[parent].tried += 1;
        self.line_up_next(parent);
    }

    /// Puts the likeliest untried child first among the untried.
    pub fn line_up_next(&mut self, parent: Index) {
        let node = &self.nodes[parent];
        let range = node.tried().end..node.children().end;
        let untried = &mut self.nodes[range];
        // Positive floats order as their bits do, and integers need no branch to compare.
        let rank = |(place, child): (usize, &Node)| {
            u64::from(child.prior.to_bits()) << 8 | u64::from(!(place as u8))
        };
        if let Some(best) = untried.iter().enumerate().map(rank).max() {
            untried.swap(0, !(best as u8) as usize);
        }
    }

    /// What the children of `parent` prove about it.
    pub fn proof_from_children(&self, parent: Index) -> Option<Proof> {
        let node = &self.nodes[parent];
        let mut all_proven = node.tried == node.children;
        let (mut quickest_win, mut slowest_loss, mut draw) = (None::<u8>, 0, false);
        for child in &self.nodes[node.tried()] {
            match child.proof {
                Some(Proof::Loss(plies)) => {
                    quickest_win = Some(quickest_win.map_or(plies, |best| best.min(plies)));
                }
                Some(Proof::Win(plies)) => slowest_loss = slowest_loss.max(plies),
                Some(Proof::Draw) => draw = true,
                None => all_proven = false,
            }
        }
        match quickest_win {
            Some(plies) => Some(Proof::Win(plies.saturating_add(1))),
            None if !all_proven => None,
            None if draw => Some(Proof::Draw),
            None => Some(Proof::Loss(slowest_loss.saturating_add(1))),
        }
    }

    /// Keeps only what lies below `moves`.
    pub fn advance(&mut self, moves: &[Move]) {
        let child = |parent: Index, &m: &Move| {
            let mut tried = self.nodes[parent].tried();
            tried.find(|&child| self.nodes[child].step == m)
        };
        match moves.iter().try_fold(ROOT, child) {
            Some(ROOT) => {}
            Some(root) if self.nodes[root].is_expanded() => self.keep(root, 0),
            _ => self.clear(),
        }
    }

    /// If the tree is full, frees at least half of it: the least visited nodes forget their
    /// children, and keep their own statistics.
    pub fn make_room(&mut self) {
        if self.nodes.len() < self.capacity {
            return;
        }
        let mut children_by_magnitude = [0; 32];
        for node in &self.nodes {
            children_by_magnitude[node.visits.max(1).ilog2() as usize] += node.children().len();
        }
        let mut kept = 0;
        let too_many = children_by_magnitude.iter().rposition(|children| {
            kept += children;
            kept > self.capacity / 2
        });
        let least_visits = too_many.map_or(0, |magnitude| 2u64 << magnitude);
        self.keep(ROOT, least_visits.min(self.root().visits.into()) as u32);
    }

    fn keep(&mut self, root: Index, least_visits: u32) {
        let mut kept = Vec::with_capacity(self.nodes.len());
        kept.push(self.nodes[root]);
        let mut next = ROOT;
        while next < kept.len() {
            let first_child = kept.len() as u32;
            let node: &mut Node = &mut kept[next];
            if node.visits < least_visits {
                (node.first_child, node.children, node.tried) = (0, 0, 0);
            } else if node.is_expanded() {
                let children = node.children();
                node.first_child = first_child;
                kept.extend_from_slice(&self.nodes[children]);
            }
            next += 1;
        }
        self.nodes = kept;
    }
}
