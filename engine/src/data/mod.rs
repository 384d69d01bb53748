//! Labelled positions: making, storing and decoding them.
