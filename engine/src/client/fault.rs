//! The ways in which an outside engine fails.

/// Why an engine gave no answer. Each holds a whole message for the user.
///
/// After `Crashed`, `Hung` or `Interrupted` the process is gone, and another must be started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Launch(String),
    #[error("{0}")]
    BadOption(String),
    #[error("{0}")]
    Crashed(String),
    #[error("{0}")]
    Hung(String),
    #[error("{0}")]
    IllegalMove(String),
    #[error("interrupted")]
    Interrupted,
}
