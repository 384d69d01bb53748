"""The engine's side of the UCI protocol. It only reads and writes lines: the search is Rust's."""
