//! What steers a search. Defaults, ranges and meanings are declared once, in `engine/settings.py`.

use std::time::Duration;

use super::time::Pace;
use crate::rules::Clock;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Params {
    pub cpuct: f32,
    pub cpuct_growth: f32,
    pub cpuct_base: f32,
    pub fpu: f32,
    pub policy_temperature: f32,
    pub settle: u8,
    pub settle_margin: f32,
    pub evasions: u8,
    pub history: f32,
    pub correction: f32,
    pub mop_up: bool,
    pub burst: f32,
    pub transpositions: bool,
    pub search_threads: usize,
    pub moves_left: f32,
    pub time_for_doubt: f64,
    pub time_for_trouble: f64,
    pub noise: f32,
    pub noise_alpha: f64,
    pub temperature: f64,
    pub temperature_plies: usize,
    pub reuse: bool,
    pub tree_mb: usize,
    pub leaves: usize,
    pub batch: usize,
    pub cache: usize,
}

impl Params {
    pub(super) fn pace(&self) -> Pace {
        Pace {
            moves_left: self.moves_left,
            time_for_doubt: self.time_for_doubt,
            time_for_trouble: self.time_for_trouble,
        }
    }
}

/// A search ends at whichever limit comes first, and with none, only on a proof.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// New simulations: those in a reused tree are not counted.
    pub simulations: Option<u64>,
    pub time: Option<Duration>,
    /// The mover's, of which the search decides how much to spend.
    pub clock: Option<Clock>,
    /// With more than one, so many of the best moves are searched alike, for analysis.
    pub lines: usize,
}
