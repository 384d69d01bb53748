//! Positions, games and their endings.
