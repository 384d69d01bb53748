from typing import Literal

class EngineOption:
    kind: Literal["check", "spin", "combo", "button", "string"]
    default: str | None
    min: int | None
    max: int | None
    choices: list[str]

class EngineInfo:
    name: str
    options: dict[str, EngineOption]

def probe_engine(command: list[str], timeout: float = 10.0) -> EngineInfo:
    """An engine's reply to `uci`. Raises `SetupError` if it gives none."""

def client_overhead(
    command: list[str], positions: int = 2000, depth: int = 4, lines: int = 8
) -> float:
    """Our own CPU seconds a position, while the engine plays itself."""
