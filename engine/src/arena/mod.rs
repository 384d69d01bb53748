//! Plays games between two players.
