"""Projects of npm and pnpm."""

import re

from delegate.harness.scaffold.folder import ProjectFolder, Toolset, table_at

_SETTINGS_OF_TESTS = ("jest.config.*", "vitest.config.*", ".mocharc*", "ava.config.*")
_PLACEHOLDER = "no test specified"
_WATCHES_UNLESS_CI = re.compile(r"\b(react-scripts|craco) test")


def toolset(folder: ProjectFolder) -> Toolset | None:
    if "package.json" not in folder.files:
        return None
    package = folder.json("package.json")
    scripts = table_at(package, "scripts")
    names_pnpm = re.search(r'"packageManager"\s*:\s*"pnpm', folder.text("package.json"))
    if names_pnpm or folder.at_top("pnpm-lock.yaml", "pnpm-workspace.yaml"):
        tool, in_each_member = "pnpm", "pnpm --recursive --if-present run {}"
        is_locked = "pnpm-lock.yaml" in folder.tracked
        install = f"pnpm install --{'' if is_locked else 'no-'}frozen-lockfile"
        has_members = "pnpm-workspace.yaml" in folder.files
    else:
        tool, in_each_member = "npm", "npm run {} --workspaces --if-present"
        is_locked = any(f in folder.tracked for f in ("package-lock.json", "npm-shrinkwrap.json"))
        install = "npm ci" if is_locked else "npm install --no-package-lock"
        has_members = isinstance(package, dict) and "workspaces" in package

    members = map(folder.text, folder.anywhere("*/package.json") if has_members else [])
    of_members = "\n".join(members)
    checks = []
    for name, command in (("build", f"{tool} run build"), ("test", f"{tool} test")):
        if _does_something(script := str(scripts.get(name, ""))):
            checks.append(f"CI=true {command}" if _WATCHES_UNLESS_CI.search(script) else command)
        elif any(map(_does_something, re.findall(rf'"{name}"\s*:\s*"(.*)"', of_members))):
            checks.append(in_each_member.format(name))
    is_only_built = checks and "test" not in checks[-1]
    return Toolset(
        kinds=[tool],
        setup=[install],
        checks=checks,
        protected=[".npmrc", *folder.at_top(*_SETTINGS_OF_TESTS)],
        notes=["package.json has no `test` script, so only its build is checked."]
        if is_only_built
        else [],
    )


def _does_something(script: str) -> bool:
    return bool(script.strip()) and _PLACEHOLDER not in script
