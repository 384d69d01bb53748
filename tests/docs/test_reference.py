"""What the manual says of commands, flags, defaults and other pages is so."""

import re
import runpy
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from delegate.harness.config import Config
from training.trainer.settings import Rules, sparse_defaults

ROOT = Path(__file__).parents[2]
PACKAGES = ("delegate", "training", "engine")
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
OF_OTHER_PROGRAMS = {
    "--disable-usage-stats",
    "--max-restarts",
    "--num-cpus",
    "--secret",
    "--user-callchains",
    "--with-executables-from",
}
OF_FAMILIES = [*Rules().families.values(), sparse_defaults(1000)]
VALUE = r"[−-]?\d[\d,]*(?:\.\d+)?|`[\w.-]+`"  # noqa: RUF001


@cache
def generator():
    return runpy.run_path(str(ROOT / "scripts/reference.py"))


@cache
def commands():
    return dict(generator()["walk"]())


def path_of(words):
    return max((path for path in commands() if tuple(words[: len(path)]) == path), key=len)


def options(path):
    parameters = commands()[path].params
    return {name: each for each in parameters for name in each.opts + each.secondary_opts}


def parse(words):
    path = path_of(words)
    rest = words[len(path) :]
    assert path or rest[0].startswith("-"), f"there is no command `{words[0]}`"
    if "--help" not in rest:
        commands()[path].make_context(" ".join(path), rest)
    if hasattr(commands()[path], "list_commands"):
        assert all(word.startswith("-") for word in rest), f"`{' '.join(words)}` is no command"


def mentions(page):
    """Commands named in running text or in a table of commands, which may be mere sketches."""
    spans = [node.content for node in page.nodes("code_inline")]
    named = [found[1] for span in spans if (found := re.match(r"(?:uv run )?delegate (.+)", span))]
    cells = [row["Command"] for table in page.tables for row in table if "Command" in row]
    listed = [span for cell in cells for span in re.findall("`([^`]+)`", cell)]
    return [text.split() for text in named + listed if path_of(text.split()) or text in named]


def test_every_command_line_parses(page):
    for words in page.command_lines:
        parse(words)


def test_every_command_and_flag_that_is_mentioned_exists(page):
    everywhere = {"--help", *(flag for path in commands() for flag in options(path))}
    for words in mentions(page):
        path = path_of(words)
        is_group = hasattr(commands()[path], "list_commands")
        following = "".join(words[len(path) :][:1])
        assert not (is_group and re.fullmatch("[a-z]+", following)), " ".join(words)
        known = everywhere if is_group or path[0] == "cloud" else {"--help", *options(path)}
        assert set(FLAG.findall(" ".join(words))) <= known, " ".join(words)
    spans = (node.content for node in page.nodes("code_inline"))
    alone = {found[0] for span in spans if (found := FLAG.match(span))}
    assert alone - everywhere - OF_OTHER_PROGRAMS == set()


def stated_defaults(page):
    """From a table's column of defaults, and from the form "`--flag` (value)"."""
    yield from re.findall(rf"`(--[\w-]+|limits\.\w+)`\s\(({VALUE})\)", page.text)
    for row in (row for table in page.tables for row in table):
        cell = next((text for title, text in row.items() if title.startswith("Default")), "")
        names, values = re.findall(r"`([\w.-]+)[^`]*`", next(iter(row.values()))), cell.split(", ")
        if all(re.fullmatch(VALUE, value) for value in values):
            if len(names) == 1:
                yield from ((names[0], value) for value in values)
            elif len(names) == len(values):
                yield from zip(names, values, strict=True)


def true_defaults(name, paths):
    """Those that a key or flag has in any of the commands. None stands for one that is computed."""
    if not name.startswith("--"):
        values = Config().model_dump()
        for key in name.split("."):
            values = values.get(key) if isinstance(values, dict) else None
        return [values]
    key = name[2:].replace("-", "_")
    found = [options(path)[name] for path in paths if name in options(path)]
    shown = [each.show_default if each.default is None else each.default for each in found]
    of_families = [values[key] for values in OF_FAMILIES if key in values]
    return of_families + [None if isinstance(value, bool) else value for value in shown]


def plain(value):
    text = str(value).strip("`").replace(",", "").replace("\u2212", "-").lower()
    return float(text) if re.fullmatch(r"-?[\d.]+(e-?\d+)?", text) else text


def test_the_defaults_are_those_of_the_settings(page):
    paths = {path_of(words) for words in page.command_lines + mentions(page)}
    wrong, is_generated = {}, page.path.parent.name == "reference"
    for name, stated in () if is_generated else stated_defaults(page):
        defaults = true_defaults(name, paths)
        known = [plain(value) for value in defaults if value is not None]
        is_computed = None in defaults and not any(
            name[2:].replace("-", "_") in values for values in OF_FAMILIES
        )
        if known and not is_computed and plain(stated) not in known:
            wrong[name] = f"{stated}, not {known}"
    assert wrong == {}


def test_links_lead_somewhere(page, page_at):
    for node in page.nodes("link", "image"):
        link = urlsplit(node.attrs.get("href") or node.attrs["src"])
        if not link.scheme:
            target = page.path.parent / link.path if link.path else page.path
            assert target.exists(), link.path
            assert not link.fragment or link.fragment in page_at(target).anchors, link.geturl()


def test_the_contents_and_the_site_list_every_page(page_at):
    contents, site = page_at("docs/README.md"), page_at("mkdocs.yml").text
    folder = contents.path.parent
    pages = {str(path.relative_to(folder)) for path in folder.rglob("*.md")}

    assert pages - {node.attrs["href"] for node in contents.nodes("link")} == {"README.md"}
    assert [page for page in pages if f"docs/{page}\n" not in site] == []


def test_the_generated_pages_are_current():
    stored = {path.name: path.read_text() for path in generator()["FOLDER"].iterdir()}

    assert stored == generator()["pages"](), "Run `make reference`."


def test_every_message_in_troubleshooting_is_one_that_we_print(page_at):
    files = (file for top in PACKAGES for file in ROOT.glob(f"{top}/**/*.py"))
    # A long message is several string literals in a row.
    source = re.sub(r'"\s+f?"', "", "".join(file.read_text() for file in files))
    rows = [row for table in page_at("docs/troubleshooting.md").tables for row in table]

    assert len(rows) > 20
    assert [row["Message"] for row in rows if row["Message"].strip("`") not in source] == []
