SOURCES: str
"""A checksum of the Rust sources that this extension was built from."""
