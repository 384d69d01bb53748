"""Projects of cargo, Go and make."""

import re

from delegate.harness.scaffold.folder import ProjectFolder, Toolset

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # In make's own order.
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*):(?!:?=)(.*)", re.MULTILINE)


def cargo(folder: ProjectFolder) -> Toolset | None:
    if "Cargo.toml" not in folder.files:
        return None
    is_workspace = "workspace" in folder.toml("Cargo.toml")
    return Toolset(
        kinds=["cargo"],
        setup=["cargo fetch --locked" if "Cargo.lock" in folder.tracked else "cargo fetch"],
        checks=["cargo test --workspace" if is_workspace else "cargo test"],
        protected=[".cargo", *folder.at_top("rust-toolchain*")],
    )


def go(folder: ProjectFolder) -> Toolset | None:
    if "go.mod" not in folder.files:
        return None
    return Toolset(
        kinds=["go"],
        setup=[] if "vendor/modules.txt" in folder.files else ["go mod download"],
        checks=["go test ./..."],
        protected=["go.work"],
    )


def make(folder: ProjectFolder) -> Toolset | None:
    """Only targets with the usual names are run: the default one might install or deploy."""
    name = next((each for each in _MAKEFILES if each in folder.files), None)
    if not name:
        return None
    # Its comments may be in any encoding.
    text = (folder.path / name).read_text("utf-8-sig", "replace").replace("\\\n", " ")
    rules = _RULE.findall(text)
    targets = {target for left, _ in rules for target in left.split()}
    phony = {target for left, right in rules if ".PHONY" in left for target in right.split()}

    def first_of(*usual: str) -> list[str]:
        for target in (each for each in usual if each in targets):
            # make would take a folder named `test` for the target, and pass without running it.
            is_hidden = target not in phony and folder.anywhere(target, f"{target}/*")
            return [f"make --always-make {target}" if is_hidden else f"make {target}"]
        return []

    tests, build = first_of("test", "check", "tests"), first_of("build", "all")
    if not (tests or build):
        return None
    return Toolset(
        kinds=["make"],
        setup=first_of("setup", "deps", "bootstrap"),
        checks=tests or build,
        protected=[name],
        notes=[] if tests else [f"{name} has no `test` target, so only the build is checked."],
    )
