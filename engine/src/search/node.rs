//! A position in the tree. Each node owns what lies below it, so a thread can borrow a branch whole.

use std::mem;

use shakmaty::Move;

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

/// A legal move, and the policy's probability for it.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub step: Move,
    pub prior: f32,
}

/// A node's statistics at one moment.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    visits: u32,
    value: f64,
}

#[derive(Default)]
pub(super) struct Node {
    /// The mean result for the side to move here. Single precision stalls after a million visits.
    pub value: f64,
    pub visits: u32,
    /// That of the edge which leads here, kept where selection reads it.
    pub prior: f32,
    /// The uncorrected value of the first visit, if that asked the network.
    pub first: Option<i16>,
    /// Simulations through here that are under way.
    pub pending: u16,
    pub proof: Option<Proof>,
    /// The moves that have been tried come first, and then the likeliest of the others, so that
    /// selection need not look at the rest. Empty until the node is expanded.
    pub edges: Box<[Edge]>,
    /// One for each edge that has been tried.
    pub children: Vec<Node>,
}

impl Node {
    pub fn is_expanded(&self) -> bool {
        !self.edges.is_empty()
    }

    /// The likeliest move that has not been tried.
    pub fn next_edge(&self) -> Option<&Edge> {
        self.edges.get(self.children.len())
    }

    pub fn expand(&mut self, moves: &[Move], priors: &[f32]) {
        let edge = |(&step, &prior)| Edge { step, prior };
        self.edges = moves.iter().zip(priors).map(edge).collect();
        self.line_up_next();
    }

    /// Gives the next edge its child, and returns its place.
    pub fn try_next(&mut self) -> usize {
        let tried = self.children.len();
        if tried == self.children.capacity() {
            // Most nodes never try a third move.
            let room = (3 * tried).max(2).min(self.edges.len());
            self.children.reserve_exact(room - tried);
        }
        self.children.push(Node {
            prior: self.edges[tried].prior,
            ..Node::default()
        });
        self.line_up_next();
        tried
    }

    /// Puts the likeliest untried edge first among the untried.
    pub fn line_up_next(&mut self) {
        let untried = &mut self.edges[self.children.len()..];
        // Positive floats order as their bits do, and integers need no branch to compare.
        // No position has more than 218 legal moves, so a place fits in the low byte.
        let rank = |(place, edge): (usize, &Edge)| (edge.prior.to_bits() | 0xff) ^ place as u32;
        if let Some(best) = untried.iter().enumerate().map(rank).max() {
            untried.swap(0, usize::from(!(best as u8)));
        }
    }

    /// Takes the branch away, and leaves its statistics.
    pub fn take_branch(&mut self) -> Node {
        Node {
            edges: mem::take(&mut self.edges),
            children: mem::take(&mut self.children),
            pending: 0,
            ..*self
        }
    }

    pub fn tally(&self) -> Tally {
        Tally {
            visits: self.visits,
            value: self.value,
        }
    }

    /// Records the first visit, which ends here.
    pub fn evaluate(&mut self, value: f32) {
        (self.visits, self.value) = (1, value.into());
    }

    /// Takes in what has been learnt of a child since it stood at `before`.
    #[inline]
    pub fn credit(&mut self, child: usize, before: Tally) {
        let child = &self.children[child];
        let added = child.visits - before.visits;
        let (old_visits, new_visits) = (f64::from(before.visits), f64::from(added));
        // A move that is proven to lose is just avoided, so its earlier visits are not held against it.
        let revised = match child.proof {
            Some(Proof::Win(_)) => 0.0,
            _ => old_visits * (child.value - before.value),
        };
        self.visits += added;
        let change = -revised - new_visits * (child.value + self.value);
        self.value = (self.value + change / f64::from(self.visits)).clamp(-1.0, 1.0);
        if child.proof.is_some() {
            self.proof = self.proof_from_children();
        }
        if let Some(proof) = self.proof {
            self.value = proof.value().into();
        }
    }

    fn proof_from_children(&self) -> Option<Proof> {
        let mut all_proven = self.next_edge().is_none();
        let (mut quickest_win, mut slowest_loss, mut draw) = (None::<u8>, 0, false);
        for child in &self.children {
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
}
