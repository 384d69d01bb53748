//! One game's search from move to move: where it starts, and when it stops.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Gamma};
use shakmaty::{Move, MoveList, Position};

use super::mate::shortest_mate;
use super::settle::Settler;
use super::tree::{Index, Proof, ROOT, Tree};
use super::walk::Walk;
use super::{Limits, Params};
use crate::eval::{Leaf, softmax};
use crate::rules::Game;

/// Mates of this many moves are looked for at the start of every search, in some 50 µs.
const QUICK_MATE: u8 = 2;
/// These take a few milliseconds, and wait until a mate is known or this many simulations have run.
const SLOW_MATE: u8 = 3;
const SIMULATIONS_BEFORE_SLOW_MATE: u64 = 4096;
/// Keeps visit counts within their 32 bits.
const MOST_VISITS: u32 = u32::MAX / 2;

/// A simulation that waits at its leaf for a batched network.
pub(super) struct Request {
    pub path: Vec<Index>,
    pub leaf: Leaf,
    pub answered: bool,
}

pub struct Search {
    pub(super) params: Params,
    pub(super) game: Game,
    pub(super) tree: Tree,
    pub(super) random: Xoshiro256PlusPlus,
    pub(super) simulations: u64,
    /// The main line of a mate that the exhaustive search found, or nothing.
    pub(super) mate: Vec<Move>,
    pub(super) candidates: MoveList,
    pub(super) requests: Vec<Request>,
    pub(super) settler: Settler,

    // Scratch space of the simulation under way.
    pub(super) path: Vec<Index>,
    pub(super) walk: Walk,
    pub(super) logits: Vec<f32>,

    usual_limits: Limits,
    limits: Limits,
    started: Instant,
    /// The longest mate that has been looked for at this root.
    mate_horizon: u8,
    /// Whether the root lacks some legal moves, or has noise, so that it cannot be searched again.
    altered_root: bool,
    done: bool,
}

impl Search {
    pub(super) fn new(params: Params, limits: Limits, seed: u64) -> Self {
        Self {
            params,
            game: Game::default(),
            tree: Tree::new(params.tree_mb),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            simulations: 0,
            mate: Vec::new(),
            candidates: MoveList::new(),
            requests: Vec::new(),
            settler: Settler::default(),
            path: Vec::new(),
            walk: Walk::default(),
            logits: Vec::new(),
            usual_limits: limits,
            limits,
            started: Instant::now(),
            mate_horizon: 0,
            altered_root: false,
            done: true,
        }
    }

    /// Starts to think about `game`, within the player's own limits.
    pub fn begin(&mut self, game: &Game) {
        self.begin_with(game, self.usual_limits, &[]);
    }

    /// Starts to think about `game`, keeping what the last search found if `game` continues its
    /// own. If any of `only` are legal, no other move is considered.
    pub fn begin_with(&mut self, game: &Game, limits: Limits, only: &[Move]) {
        (self.started, self.limits, self.simulations) = (Instant::now(), limits, 0);
        self.candidates = game.position().legal_moves();
        let restricted = only.iter().any(|m| self.candidates.contains(m));
        self.candidates.retain(|m| !restricted || only.contains(m));

        let played = game.since(&self.game);
        let mating = played.is_some() && !self.mate.is_empty();
        let reusable = self.params.reuse && !restricted && self.requests.is_empty();
        match played {
            Some([]) if self.altered_root => self.tree.clear(),
            Some(moves) if reusable => self.tree.advance(moves),
            _ => self.tree.clear(),
        }
        self.altered_root = restricted || self.params.noise > 0.0;
        self.game.clone_from(game);
        self.walk = Walk::new(game);
        self.requests.clear();
        self.settler.forget();
        self.add_noise();

        self.mate.clear();
        self.mate_horizon = 0;
        self.look_for_mate(if mating { SLOW_MATE } else { QUICK_MATE });
        self.check_limits();
    }

    /// Whether a limit is reached or the result is certain.
    pub fn is_done(&self) -> bool {
        self.done
    }

    /// The simulations run since the search began.
    pub fn simulations(&self) -> u64 {
        self.simulations
    }

    /// The bytes that the tree's nodes take up.
    pub fn tree_bytes(&self) -> usize {
        size_of_val(self.tree.nodes.as_slice())
    }

    /// How many more simulations may run, with no regard to time.
    pub(super) fn simulations_left(&self) -> u64 {
        if self.tree.root().proof.is_some() {
            return 0;
        }
        let limit = self.limits.simulations.unwrap_or(u64::MAX);
        limit.saturating_sub(self.simulations)
    }

    /// Sets `done`, and prunes a full tree. Called when no simulation is under way.
    pub(super) fn check_limits(&mut self) {
        let root = *self.tree.root();
        if let Some(Proof::Win(plies)) = root.proof {
            self.look_for_mate(SLOW_MATE.min(plies / 2));
        } else if self.simulations >= SIMULATIONS_BEFORE_SLOW_MATE {
            self.look_for_mate(SLOW_MATE);
        }
        let late = |time| root.is_expanded() && self.has_used(time);
        self.done = self.candidates.is_empty()
            || !self.mate.is_empty()
            || self.simulations_left() == 0
            || self.limits.time.is_some_and(late)
            || root.visits >= MOST_VISITS;
        self.tree.make_room();
    }

    /// Whether `time` is up or, on a clock, no move could overtake the best in the rest of it.
    fn has_used(&self, time: Duration) -> bool {
        let elapsed = self.started.elapsed();
        let Some(left) = time.checked_sub(elapsed) else {
            return true;
        };
        if !self.limits.saves_time || self.simulations == 0 {
            return false;
        }
        let to_come = self.simulations as f64 * left.div_duration_f64(elapsed);
        match self.ranked(self.tree.root())[..] {
            [best, second, ..] => f64::from(best.visits) - f64::from(second.visits) > to_come,
            _ => true,
        }
    }

    pub(super) fn expand_root(&mut self, moves: &[Move], logits: &[f32]) {
        let allowed = |(m, &logit)| self.candidates.contains(m).then_some(logit);
        let mut priors: Vec<f32> = moves.iter().zip(logits).filter_map(allowed).collect();
        softmax(&mut priors, self.params.policy_temperature);
        self.tree.expand(ROOT, &self.candidates, &priors);
        self.add_noise();
    }

    /// Mixes a draw from a Dirichlet distribution into the root's priors.
    fn add_noise(&mut self) {
        let (share, children) = (self.params.noise, self.tree.root().children());
        let gamma = Gamma::new(self.params.noise_alpha, 1.0);
        let (true, Ok(gamma)) = (share > 0.0, gamma) else {
            return;
        };
        let draw = |_| gamma.sample(&mut self.random).max(f64::MIN_POSITIVE);
        let noise: Vec<f64> = children.clone().map(draw).collect();
        let total: f64 = noise.iter().sum();
        for (child, noise) in self.tree.nodes[children].iter_mut().zip(noise) {
            child.prior = (1.0 - share) * child.prior + share * (noise / total) as f32;
        }
        self.tree.line_up_next(ROOT);
    }

    fn look_for_mate(&mut self, moves: u8) {
        if moves > self.mate_horizon && self.mate.is_empty() {
            self.mate_horizon = moves;
            let position = self.start_at_root();
            self.mate = shortest_mate(&mut self.walk, &position, &self.candidates, moves)
                .unwrap_or_default();
        }
    }
}
