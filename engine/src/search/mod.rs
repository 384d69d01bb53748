//! Monte Carlo tree search.
//!
//! A [`Player`] is a network with its constants. It makes one [`Search`] for each game, which owns
//! a tree, and one [`Searcher`] for each thread, which advances any number of searches together.

mod batch;
mod cache;
mod errand;
mod lessons;
mod lines;
mod mate;
mod node;
mod params;
mod ranking;
mod root;
mod searcher;
mod select;
mod settle;
mod simulation;
mod step;
mod threads;
mod time;
mod transpositions;
mod tree;
mod walk;

pub use lines::{Line, SIMULATIONS_AT_DEPTH_ZERO, Score, centipawns};
pub use params::{Limits, Params};
pub use root::{QUICK_MATE, Search};
pub use searcher::{Player, Searcher};
