//! What a search has found: its moves in order of merit, and the one to play.

use rand::distr::weighted::WeightedIndex;
use rand_distr::Distribution;
use shakmaty::Move;

use super::Search;
use super::node::Proof;
use super::ranking::{Choice, ranked};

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
    /// Whether the score is proven.
    pub certain: bool,
}

impl Search {
    /// The best `count` lines, best first.
    pub fn lines(&self, count: usize) -> Vec<Line> {
        let (mating, others): (Vec<Choice>, Vec<Choice>) = self
            .choices()
            .into_iter()
            .partition(|choice| Some(&choice.step) == self.mate.first());
        let mate = (!self.mate.is_empty()).then(|| Line {
            moves: self.mate.clone(),
            score: self.mate_score(),
            visits: mating.first().map_or(0, |choice| choice.visits),
            certain: true,
        });
        let others = others.into_iter().map(line);
        mate.into_iter().chain(others).take(count).collect()
    }

    /// The move to play: the best, or under a temperature, one drawn by its visits.
    /// `None` only where there is no legal move.
    pub fn choose(&mut self) -> Option<Move> {
        if let Some(&mating) = self.mate.first() {
            return Some(mating);
        }
        let options = ranked(&self.tree.root, self.limits.lines);
        let mut choice = 0;
        if self.params.temperature > 0.0
            && self.game.moves().len() < self.params.temperature_plies
            && self.tree.root.proof.is_none()
        {
            let visits = |child: &Choice| match child.proof {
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
        let choices = self.choices();
        choices
            .iter()
            .find(|choice| choice.step == played)
            .map(score)
    }

    /// The depth to report: see [`SIMULATIONS_AT_DEPTH_ZERO`].
    pub fn depth(&self) -> u32 {
        self.doublings().max(1)
    }

    pub(super) fn doublings(&self) -> u32 {
        (self.simulations() / SIMULATIONS_AT_DEPTH_ZERO)
            .max(1)
            .ilog2()
    }

    /// The simulations that the next depth lacks.
    pub(super) fn until_next_depth(&self) -> u32 {
        let next = SIMULATIONS_AT_DEPTH_ZERO << (self.doublings() + 1);
        u32::try_from(next - self.simulations()).unwrap_or(u32::MAX)
    }

    fn choices(&self) -> Vec<Choice<'_>> {
        ranked(&self.tree.root, self.limits.lines)
    }

    fn mate_score(&self) -> Score {
        Score::Mate(self.mate.len().div_ceil(2) as i32)
    }
}

fn line(first: Choice) -> Line {
    let choices = std::iter::successors(Some(first), |choice| {
        let replies = ranked(choice.child?, 1);
        replies.first().copied().filter(|reply| reply.visits > 0)
    });
    Line {
        moves: choices.map(|choice| choice.step).collect(),
        score: score(&first),
        visits: first.visits,
        certain: first.proof.is_some(),
    }
}

fn score(choice: &Choice) -> Score {
    match choice.proof {
        Some(Proof::Loss(plies)) => Score::Mate(i32::from(plies) / 2 + 1),
        Some(Proof::Win(plies)) => Score::Mate(-(i32::from(plies) + 1) / 2),
        _ => Score::Value(choice.value as f32),
    }
}
