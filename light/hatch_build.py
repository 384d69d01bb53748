"""Gives the light install the full one's version and dependencies, less those of chess."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class LightMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        full = tomllib.loads(Path(self.root, "../pyproject.toml").read_text())["project"]
        metadata.update({key: full[key] for key in metadata["dynamic"]})
        metadata["dependencies"] = [
            requirement
            for requirement in full["dependencies"]
            if Requirement(requirement).name not in self.config["leave-out"]
        ]
