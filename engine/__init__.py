"""The typed Python face of the Rust engine."""
