"""The engine and Stockfish on a machine. Ours are sent, and used wherever they run."""

from pathlib import Path

from training.stockfish import Stockfish

_APT = (
    "sudo apt-get update -qq; sudo DEBIAN_FRONTEND=noninteractive"
    " apt-get -o DPkg::Lock::Timeout=300 install -y -qq"
)
_RUSTUP = (
    "curl --proto '=https' -sSf https://sh.rustup.rs"
    " | sh -s -- -y --no-modify-path --profile minimal"
)
_SENT = "programs/stockfish"


def engine_lines(code_folder: str) -> list[str]:
    """A build for another system or processor does not load. A new one costs a few minutes."""
    crate = f"{code_folder}/engine"
    return [
        "if ! python -P -c 'import engine._native as built; built.SOURCES' 2>/dev/null; then",
        f"  command -v cc >/dev/null || {{ {_APT} build-essential; }}",
        f"  command -v cargo >/dev/null || {_RUSTUP}",
        "  PYO3_BUILD_EXTENSION_MODULE=1 cargo build --quiet --release --locked --features python"
        f" --manifest-path {crate}/Cargo.toml --target-dir build",
        f"  rm -f {crate}/*.so && cp build/release/libengine.so {crate}/_native.abi3.so",
        "fi",
    ]


def compiler_lines() -> list[str]:
    """For torch.compile. A Python that uv fetched has its headers, and the system's may not."""
    headers = "import sysconfig; open(sysconfig.get_path('include') + '/Python.h')"
    return [
        f"command -v gcc >/dev/null || {{ {_APT} build-essential; }}",
        f'python -c "{headers}" 2>/dev/null || {{ {_APT} python3-dev; }}',
    ]


def stockfish_files(stockfish: Stockfish) -> dict[str, Path]:
    """The same binary gives the same labels and the same scale of ratings."""
    with stockfish.path.open("rb") as file:
        is_for_linux = file.read(4) == b"\x7fELF"
    return {_SENT: stockfish.path.resolve()} if is_for_linux else {}


def stockfish_lines() -> list[str]:
    return [
        f"if {_SENT} quit >/dev/null 2>&1; then",
        f'  ln -sf "$PWD/{_SENT}" .venv/bin/stockfish',
        "else",
        f"  {_APT} stockfish",
        "fi",
    ]
