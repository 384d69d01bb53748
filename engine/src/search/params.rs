//! What steers a search. Defaults, ranges and meanings are declared once, in `engine/settings.py`.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Params {
    pub cpuct: f32,
    pub cpuct_growth: f32,
    pub cpuct_base: f32,
    pub fpu: f32,
    pub policy_temperature: f32,
    pub settle: u8,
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

/// A search ends at whichever limit comes first, and with neither, only on a proof.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// New simulations: those in a reused tree are not counted.
    pub simulations: Option<u64>,
    pub time: Option<Duration>,
    /// Whether to stop once the best move is certain, since the time saved can be used later.
    pub saves_time: bool,
}
