//! Positions and moves as network inputs and outputs.
