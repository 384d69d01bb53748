"""Settings as UCI options: `cpuct_growth` is the option `CpuctGrowth`."""

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_pascal

from delegate.runtime.errors import InputError
from delegate.runtime.settings import S, Settings, validated
from engine.settings import SearchSettings

CUSTOMARY_NAMES = {"tree_mb": "Hash", "multipv": "MultiPV", "move_overhead": "Move Overhead"}


class UciSettings(Settings):
    model_config = ConfigDict(title="UCI")

    multipv: int = Field(1, ge=1, le=256)
    """The number of lines to report."""
    move_overhead: int = Field(30, ge=0, le=10_000)
    """Milliseconds of the clock to hold back for delays on the way to the GUI."""
    ponder: bool = False
    """Suggest a reply with each move, for the GUI to have it thought about."""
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


def set_option(
    words: list[str], search: SearchSettings, uci: UciSettings
) -> tuple[SearchSettings, UciSettings]:
    """The settings after `setoption name … value …`."""
    split = words.index("value") if "value" in words else len(words)
    name, value = " ".join(words[1:split]), " ".join(words[split + 1 :])
    for model in (SearchSettings, UciSettings):
        for key in model.model_fields:
            if _loosely(name) in (_loosely(key), _loosely(option_name(key))):
                if model is SearchSettings:
                    return _changed(search, key, value), uci
                return search, _changed(uci, key, value)
    raise InputError(f"No such option: {name[:60]!r}. `uci` lists them.")


def _loosely(name: str) -> str:
    return name.lower().replace(" ", "").replace("_", "")


def _changed(settings: S, key: str, text: str) -> S:
    values = settings.model_dump() | {key: None if text in ("", "<empty>") else text}
    return validated(type(settings), values, "setoption")
