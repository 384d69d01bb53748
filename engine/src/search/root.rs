//! One game's search from move to move: where it starts, and when it stops.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Gamma};
use shakmaty::{Move, MoveList, Position};

use super::errand::Request;
use super::mate::shortest_mate;
use super::node::Proof;
use super::ranking::is_decided;
use super::simulation::Scout;
use super::time::Budget;
use super::transpositions::Transpositions;
use super::tree::{EDGE_BYTES, Tree};
use super::walk::Walk;
use super::{Limits, Params};
use crate::eval::softmax;
use crate::rules::Game;

/// Mates of this many moves are looked for at the start of every search, in some 50 µs.
pub const QUICK_MATE: u8 = 2;
/// These take a few milliseconds, and wait until a mate is known or this many simulations have run.
const SLOW_MATE: u8 = 3;
const SIMULATIONS_BEFORE_SLOW_MATE: u64 = 4096;
/// On a clock they wait so many times as long, since they would take a tenth of a fast move.
const ON_A_CLOCK: u64 = 16;
/// Keeps visit counts within their 32 bits.
const MOST_VISITS: u32 = u32::MAX / 2;

pub struct Search {
    pub(super) params: Params,
    pub(super) game: Game,
    pub(super) tree: Tree,
    pub(super) random: Xoshiro256PlusPlus,
    /// The main line of a mate that the exhaustive search found, or nothing.
    pub(super) mate: Vec<Move>,
    pub(super) candidates: MoveList,
    pub(super) requests: Vec<Request>,
    pub(super) transpositions: Transpositions,
    /// One for each thread.
    pub(super) scouts: Vec<Scout>,
    pub(super) limits: Limits,

    usual_limits: Limits,
    /// The root's visits that are not this search's simulations.
    earlier_visits: u32,
    budget: Option<Budget>,
    started: Instant,
    /// The longest mate that has been looked for at this root.
    mate_horizon: u8,
    looks_for_mates: bool,
    /// Whether the root lacks some legal moves, or has noise, so that it cannot be searched again.
    altered_root: bool,
    done: bool,
}

impl Search {
    pub(crate) fn new(params: Params, limits: Limits, seed: u64) -> Self {
        Self {
            params,
            game: Game::default(),
            // The rest is for transpositions, and for what a round adds to a full tree.
            tree: Tree::new((params.tree_mb << 20) / 8 * 7),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            earlier_visits: 1,
            mate: Vec::new(),
            candidates: MoveList::new(),
            requests: Vec::new(),
            transpositions: Transpositions::default(),
            scouts: (0..params.search_threads)
                .map(|_| Scout::default())
                .collect(),
            usual_limits: limits,
            limits,
            budget: None,
            started: Instant::now(),
            mate_horizon: 0,
            looks_for_mates: true,
            altered_root: false,
            done: true,
        }
    }

    /// Drops the exhaustive search for short mates, which costs as much as some 30 simulations.
    pub fn without_mate_search(self) -> Self {
        Self {
            looks_for_mates: false,
            ..self
        }
    }

    /// Starts to think about `game`, within the player's own limits.
    pub fn begin(&mut self, game: &Game) {
        self.begin_with(game, self.usual_limits, &[]);
    }

    /// Starts to think about `game`, keeping what the last search found if `game` continues its
    /// own. If any of `only` are legal, no other move is considered.
    pub fn begin_with(&mut self, game: &Game, limits: Limits, only: &[Move]) {
        (self.started, self.limits) = (Instant::now(), limits);
        self.candidates = game.position().legal_moves();
        let restricted = only.iter().any(|m| self.candidates.contains(m));
        self.candidates.retain(|m| !restricted || only.contains(m));

        let played = game.since(&self.game);
        let promised = played.and_then(|moves| self.promise(moves.len()));
        self.budget = limits
            .clock
            .map(|clock| Budget::new(clock, self.params.pace(), promised));
        let mating = played.is_some() && !self.mate.is_empty();
        let reusable = self.params.reuse && !restricted && self.requests.is_empty();
        match played {
            Some([]) if self.altered_root => self.tree.clear(),
            Some(moves) if reusable => self.tree.advance(moves),
            _ => self.tree.clear(),
        }
        let keeps_lessons = self.params.reuse && played.is_some();
        self.altered_root = restricted || self.params.noise > 0.0;
        self.game.clone_from(game);
        // Evaluating the root tries no move, so it is not counted.
        self.earlier_visits = self.tree.root.visits.max(1);
        for scout in &mut self.scouts {
            scout.walk = Walk::new(game);
            if !keeps_lessons {
                scout.lessons.close();
            }
        }
        self.requests.clear();
        self.transpositions.forget();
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
        self.tree
            .root
            .visits
            .saturating_sub(self.earlier_visits)
            .into()
    }

    /// The bytes that the tree takes up.
    pub fn tree_bytes(&self) -> usize {
        self.tree.bytes
    }

    /// The share of its room that the tree takes up.
    pub fn fullness(&self) -> f64 {
        self.tree.bytes as f64 / self.tree.capacity as f64
    }

    /// How many more simulations may run, with no regard to time.
    pub(super) fn simulations_left(&self) -> u32 {
        if is_decided(&self.tree.root, self.limits.lines) {
            return 0;
        }
        let room = MOST_VISITS.saturating_sub(self.tree.root.visits);
        let limit = self.limits.simulations.unwrap_or(u64::MAX);
        limit.saturating_sub(self.simulations()).min(room.into()) as u32
    }

    /// Until the latest moment to move.
    pub(super) fn time_left(&self) -> Duration {
        let limits = [self.limits.time, self.budget.map(|budget| budget.most)];
        let most = limits.into_iter().flatten().min().unwrap_or(Duration::MAX);
        most.saturating_sub(self.started.elapsed())
    }

    /// Sets `done`, and prunes a full tree. Called when no simulation is under way.
    pub(super) fn check_limits(&mut self) {
        let patience = self.budget.map_or(1, |_| ON_A_CLOCK);
        if let Some(Proof::Win(plies)) = self.tree.root.proof {
            self.look_for_mate(SLOW_MATE.min(plies / 2));
        } else if self.simulations() >= patience * SIMULATIONS_BEFORE_SLOW_MATE {
            self.look_for_mate(SLOW_MATE);
        }
        self.done = self.candidates.is_empty()
            || !self.mate.is_empty() && self.limits.lines <= 1
            || self.simulations_left() == 0
            || self.tree.root.is_expanded() && self.is_late();
        self.tree.make_room();
    }

    fn is_late(&self) -> bool {
        let (elapsed, root) = (self.started.elapsed(), &self.tree.root);
        let is_spent = |time: Budget| time.is_spent(elapsed, self.simulations(), root);
        self.limits.time.is_some_and(|time| elapsed >= time) || self.budget.is_some_and(is_spent)
    }

    /// The value of the last search's best move, for the side to move so many `plies` later.
    fn promise(&self, plies: usize) -> Option<f64> {
        let best = self
            .tree
            .root
            .children
            .iter()
            .max_by_key(|child| child.visits)?;
        Some(if plies.is_multiple_of(2) {
            -best.value
        } else {
            best.value
        })
    }

    /// Gives the root its value and its edges, from the logits of all legal `moves`.
    pub(super) fn open_root(&mut self, value: f32, moves: &[Move], logits: &[f32]) {
        let allowed = |(m, &logit)| self.candidates.contains(m).then_some(logit);
        let mut priors: Vec<f32> = moves.iter().zip(logits).filter_map(allowed).collect();
        softmax(&mut priors, self.params.policy_temperature);
        self.tree.root.evaluate(value);
        self.tree.root.expand(&self.candidates, &priors);
        self.tree.bytes += priors.len() * EDGE_BYTES;
        self.add_noise();
    }

    /// Mixes a draw from a Dirichlet distribution into the root's priors.
    fn add_noise(&mut self) {
        let (share, root) = (self.params.noise, &mut self.tree.root);
        let gamma = Gamma::new(self.params.noise_alpha, 1.0);
        let (true, Ok(gamma)) = (share > 0.0, gamma) else {
            return;
        };
        let draw = |_| gamma.sample(&mut self.random).max(f64::MIN_POSITIVE);
        let noise: Vec<f64> = root.edges.iter().map(draw).collect();
        let total: f64 = noise.iter().sum();
        for (edge, noise) in root.edges.iter_mut().zip(noise) {
            edge.prior = (1.0 - share) * edge.prior + share * (noise / total) as f32;
        }
        for (child, edge) in root.children.iter_mut().zip(&root.edges) {
            child.prior = edge.prior;
        }
        root.line_up_next();
    }

    fn look_for_mate(&mut self, moves: u8) {
        if self.looks_for_mates && moves > self.mate_horizon && self.mate.is_empty() {
            self.mate_horizon = moves;
            let (mut walk, position) = (Walk::new(&self.game), self.game.position());
            self.mate =
                shortest_mate(&mut walk, position, &self.candidates, moves).unwrap_or_default();
        }
    }
}
