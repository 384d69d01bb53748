//! The error of every reader of data.

/// A stored or imported file is damaged or foreign. Holds a whole message for the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);
