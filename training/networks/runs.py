"""Finding checkpoints: in a file, in a run, or in a folder of `.pt` files."""

import re
from pathlib import Path
from typing import NamedTuple

from delegate.runtime.errors import InputError
from delegate.runtime.output import note
from delegate.runtime.store import Store
from training.networks.checkpoint import Checkpoint, DamagedError, read_checkpoint

RUN = "run.json"
FINISHED = "finished.json"
CHECKPOINTS = "checkpoints"
STATE_DICTS = (".pt", ".pth")
DEFAULT = "default"
"""The name of the network that is shipped, which `studies/twin-hour` made."""
EARLIER_DEFAULTS = {
    "2b1e1554b0c9b06ab73e90af6389f1ae3a14c2fa16552b33f6f07514435a95f0": "label 1922907806"
}
"""The weights that earlier releases shipped, which runs may have begun from, and their games."""
SHIPPED = Path(__file__).with_name("default.safetensors")


class Listed(NamedTuple):
    name: str
    step: int | None
    """None for a `.pt` file, which does not say."""
    location: str


def checkpoint_name(step: int) -> str:
    return f"step-{step:09}"


def checkpoint_key(step: int) -> str:
    return f"{CHECKPOINTS}/{checkpoint_name(step)}.safetensors"


def numbers_in(name: str) -> list[int]:
    """Puts checkpoints in order. A run of digits too long to be a step is read in pieces."""
    return [int(number) for number in re.findall("[0-9]{1,18}", name)]


def saved_steps(store: Store) -> list[int]:
    pattern = re.compile(rf"{CHECKPOINTS}/step-([0-9]{{9}})\.safetensors")
    return [int(found[1]) for key in store.keys(CHECKPOINTS) if (found := pattern.fullmatch(key))]


def list_checkpoints(location: str) -> list[Listed]:
    """A run's checkpoints, oldest first."""
    store = Store(location)
    if steps := saved_steps(store):
        return [Listed(checkpoint_name(n), n, store.name_of(checkpoint_key(n))) for n in steps]
    files = [key for key in store.top_keys() if key.endswith(STATE_DICTS)]
    files.sort(key=numbers_in)
    return [Listed(Path(key).stem, None, store.name_of(key)) for key in files]


def is_finished(location: str) -> bool:
    """Whether training has ended, so that no further checkpoint will come."""
    return Store(location).exists(FINISHED)


def open_checkpoint(location: str) -> Checkpoint:
    """The checkpoint in a file, a run's newest one that is intact, or the shipped one."""
    if location == DEFAULT:
        if Path(DEFAULT).exists():
            note(f"warning: {DEFAULT} is the shipped network. For the one here, write ./{DEFAULT}.")
        return read_checkpoint(SHIPPED, DEFAULT)
    if Path(location).is_file():
        return _read(Path(location), location)
    if location.endswith((".safetensors", *STATE_DICTS)) and not Path(location).is_dir():
        folder, slash, key = location.rpartition("/")
        store = Store(folder or slash or ".")
        if not store.exists(key):
            raise InputError(f"{location} does not exist. Check the path.")
        return _read(store.local(key), location)

    listed = list_checkpoints(location)
    if not listed:
        store = Store(location)
        if loose := [key for key in store.top_keys() if key.endswith(".safetensors")]:
            raise InputError(
                f"{location} is not a run's folder. Name the run, or one checkpoint, such as "
                f"{store.name_of(loose[-1])}."
            )
        raise InputError(
            f"There is no checkpoint at {location}. Name a checkpoint's file, or the folder of a "
            "run that `delegate train` has saved to."
        )
    while len(listed) > 1:
        newest = listed.pop()
        try:
            return open_checkpoint(newest.location)
        except DamagedError:
            note(f"warning: {newest.location} is damaged. Falling back to {listed[-1].name}.")
    return open_checkpoint(listed[0].location)


def _read(path: Path, source: str) -> Checkpoint:
    if path.suffix not in STATE_DICTS:
        return read_checkpoint(path, source)
    from training.networks.state_dict import read_state_dict

    return read_state_dict(path, source)
