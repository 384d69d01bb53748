//! The engine's side of the UCI protocol.
