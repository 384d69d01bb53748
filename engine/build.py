"""Whether the loaded extension was built from the Rust sources that lie beside it."""

import zlib
from pathlib import Path

from delegate.runtime.errors import SetupError
from engine._native import SOURCES


def require_fresh_build(crate: Path = Path(__file__).parent) -> None:
    """A build with no sources beside it counts as fresh."""
    if not (crate / "src").is_dir():
        return
    files = sorted([crate / "Cargo.toml", *(crate / "src").rglob("*.rs")])
    if f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}" != SOURCES:
        raise SetupError(
            f"The engine's build is stale: the Rust sources in {crate} have changed since it was "
            "made. Run `uv sync --reinstall-package delegate`."
        )
