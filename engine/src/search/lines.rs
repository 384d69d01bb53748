//! What a search has found: its moves in order of merit, and the one to play.

use rand::distr::weighted::WeightedIndex;
use rand_distr::Distribution;
use shakmaty::Move;

use super::Search;
use super::tree::{Node, Proof};

/// A tree has no single depth, so each reported depth stands for a doubling of the simulations.
pub const SIMULATIONS_AT_DEPTH_ZERO: u64 = 16;
/// The scale on which networks are trained, and `material` counts.
const CENTIPAWNS_PER_LOGIT: f64 = 300.0;
/// Keeps the logit of a value of 1 finite.
const SUREST_VALUE: f64 = 0.9999;

/// An expected result, from -1 to 1, as UCI and PGN show it.
pub fn centipawns(value: f32) -> i32 {
    let logit = 2.0 * f64::from(value).clamp(-SUREST_VALUE, SUREST_VALUE).atanh();
    (CENTIPAWNS_PER_LOGIT * logit).round() as i32
}

/// For the side to move at the root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    /// The expected result, from -1 to 1.
    Value(f32),
    /// Moves until mate, negative when being mated.
    Mate(i32),
}

#[derive(Clone, Debug)]
pub struct Line {
    /// A move of the root, and the play that is expected to follow.
    pub moves: Vec<Move>,
    pub score: Score,
    pub visits: u32,
}

impl Search {
    /// The best `count` lines, best first.
    pub fn lines(&self, count: usize) -> Vec<Line> {
        let ranked = self.ranked(self.tree.root());
        let (mating, others): (Vec<&Node>, Vec<&Node>) = ranked
            .into_iter()
            .partition(|child| Some(&child.step) == self.mate.first());
        let mate = (!self.mate.is_empty()).then(|| Line {
            moves: self.mate.clone(),
            score: self.mate_score(),
            visits: mating.first().map_or(0, |child| child.visits),
        });
        let others = others.into_iter().map(|child| self.line(child));
        mate.into_iter().chain(others).take(count).collect()
    }

    /// The move to play: the best, or under a temperature, one drawn by its visits.
    /// `None` only where there is no legal move.
    pub fn choose(&mut self) -> Option<Move> {
        if let Some(&mating) = self.mate.first() {
            return Some(mating);
        }
        let options: Vec<Node> = self.ranked(self.tree.root()).into_iter().copied().collect();
        let mut choice = 0;
        if self.params.temperature > 0.0
            && self.game.moves().len() < self.params.temperature_plies
            && self.tree.root().proof.is_none()
        {
            let visits = |child: &Node| match child.proof {
                Some(Proof::Win(_)) => 0.0,
                _ => f64::from(child.visits),
            };
            let most = options.iter().map(visits).fold(1.0, f64::max);
            let weight = |child| (visits(child) / most).powf(self.params.temperature.recip());
            if let Ok(weights) = WeightedIndex::new(options.iter().map(weight)) {
                choice = weights.sample(&mut self.random);
            }
        }
        let chosen = options.get(choice).map(|child| child.step);
        chosen.or(self.candidates.first().copied())
    }

    /// The score of a move of the root. `None` before the root has been evaluated.
    pub fn score_of(&self, played: Move) -> Option<Score> {
        if self.mate.first() == Some(&played) {
            return Some(self.mate_score());
        }
        let children = &self.tree.nodes[self.tree.root().children()];
        let child = children.iter().find(|child| child.step == played)?;
        Some(self.score(child))
    }

    /// The depth to report: see [`SIMULATIONS_AT_DEPTH_ZERO`].
    pub fn depth(&self) -> u32 {
        (self.simulations / SIMULATIONS_AT_DEPTH_ZERO)
            .max(2)
            .ilog2()
    }

    fn line(&self, first: &Node) -> Line {
        let reply = |node: &&Node| self.ranked(node).first().copied().filter(|n| n.visits > 0);
        let nodes = std::iter::successors(Some(first), reply);
        Line {
            moves: nodes.map(|node| node.step).collect(),
            score: self.score(first),
            visits: first.visits,
        }
    }

    fn score(&self, child: &Node) -> Score {
        match child.proof {
            Some(Proof::Loss(plies)) => Score::Mate(i32::from(plies) / 2 + 1),
            Some(Proof::Win(plies)) => Score::Mate(-(i32::from(plies) + 1) / 2),
            _ if child.visits == 0 => Score::Value(self.tree.root().value as f32),
            _ => Score::Value(-child.value as f32),
        }
    }

    fn mate_score(&self) -> Score {
        Score::Mate(self.mate.len().div_ceil(2) as i32)
    }

    /// The children of `parent`: quick wins first, slow losses last, and the others by visits. A
    /// certain draw comes before those unless their best looks better than a draw.
    pub(super) fn ranked(&self, parent: &Node) -> Vec<&Node> {
        let mut children: Vec<&Node> = self.tree.nodes[parent.children()].iter().collect();
        children.sort_by(|a, b| {
            let by_value = a.value.total_cmp(&b.value);
            (b.visits.cmp(&a.visits).then(by_value)).then(b.prior.total_cmp(&a.prior))
        });
        let favourite = children.iter().find(|child| child.proof.is_none());
        let ahead = favourite.is_some_and(|child| child.value < 0.0);
        children.sort_by_key(|child| match child.proof {
            Some(Proof::Loss(plies)) => (0, i16::from(plies)),
            Some(Proof::Draw) if !ahead => (1, 0),
            None => (2, 0),
            Some(Proof::Draw) => (3, 0),
            Some(Proof::Win(plies)) => (4, -i16::from(plies)),
        });
        children
    }
}
