//! What the search asks of a network.
