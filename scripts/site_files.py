"""A hook for MkDocs. The site is laid out as the repository is, so that one link works in both."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
LINK = re.compile(r"\]\(([^)#:]+)[)#]")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The theme's files, the manual's, and all that those link to."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    found = [f"docs/{file.src_uri}" for file in files if file not in theme]
    for path in found:
        if path.endswith(".md"):
            links = LINK.findall((ROOT / path).read_text())
            targets = {posixpath.normpath(f"{path}/../{link}") for link in links}
            found += sorted(each for each in targets - {*found} if (ROOT / each).is_file())
    own = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in found]
    return Files([*theme, *own])
