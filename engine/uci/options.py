"""Settings as UCI options: `cpuct_growth` is the option `CpuctGrowth`."""

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_pascal

from delegate.runtime.errors import InputError
from delegate.runtime.settings import S, Settings, validated
from engine.settings import SearchSettings

CUSTOMARY_NAMES = {
    "search_threads": "Threads",
    "tree_mb": "Hash",
    "multipv": "MultiPV",
    "move_overhead": "Move Overhead",
    "show_wdl": "UCI_ShowWDL",
}
CLEAR_HASH, PLAYER, SYZYGY_PATH = "Clear Hash", "Player", "SyzygyPath"
"""These are not settings. lichess-bot sets the last by default, and stops if it is missing."""


class UciSettings(Settings):
    model_config = ConfigDict(title="UCI")

    multipv: int = Field(1, ge=1, le=500)
    """The number of lines to report."""
    move_overhead: int = Field(30, ge=0, le=10_000)
    """Milliseconds of the clock to hold back for delays on the way to the GUI."""
    ponder: bool = False
    """Tells a GUI that it may send `go ponder`."""
    show_wdl: bool = False
    """Give the chances of a win, a draw and a loss with each score."""
    seed: int = Field(0, ge=0, le=2**31 - 1)
    """Feeds noise and temperature. Each new game goes on to the next seed."""


def option_name(key: str) -> str:
    return CUSTOMARY_NAMES.get(key) or to_pascal(key)


def describe(settings: Settings, model: type[Settings]) -> list[str]:
    """An `option` line for each field of `model`, with its value in `settings` as the default."""
    lines = []
    for key, schema in model.model_json_schema()["properties"].items():
        value = getattr(settings, key)
        if schema.get("type") == "boolean":
            kind = f"check default {str(value).lower()}"
        elif schema.get("type") == "integer":
            kind = f"spin default {value} min {schema['minimum']} max {schema['maximum']}"
        else:
            kind = f"string default {'<empty>' if value is None else value}"
        lines.append(f"option name {option_name(key)} type {kind}")
    return lines


def name_and_value(words: list[str]) -> tuple[str, str]:
    """Of `setoption name … value …`."""
    split = words.index("value") if "value" in words else len(words)
    value = " ".join(words[split + 1 :])
    return " ".join(words[1:split]), "" if value == "<empty>" else value


def is_named(name: str, option: str) -> bool:
    return _loosely(name) == _loosely(option)


def set_option(
    name: str, value: str, search: SearchSettings, uci: UciSettings
) -> tuple[SearchSettings, UciSettings]:
    """The settings with that option changed."""
    for model in (SearchSettings, UciSettings):
        for key in model.model_fields:
            if is_named(name, key) or is_named(name, option_name(key)):
                if model is SearchSettings:
                    return _changed(search, key, value), uci
                return search, _changed(uci, key, value)
    raise InputError(f"No such option: {name[:60]!r}. `uci` lists them.")


def _loosely(name: str) -> str:
    return name.lower().replace(" ", "").replace("_", "")


def _changed(settings: S, key: str, text: str) -> S:
    values = settings.model_dump() | {key: text or None}
    return validated(type(settings), values, f"setoption {option_name(key)}")
