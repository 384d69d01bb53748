#!/bin/sh
# Installs delegate outside the checkout, and uses it as a newcomer would.
#   wheel   from a wheel, built here on the engine that is already compiled
#   git     from this repository's last commit as a git URL, which compiles everything again
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin"
unset VIRTUAL_ENV PYTHONPATH PYTHONDONTWRITEBYTECODE DELEGATE_STORE
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

say() { echo "try-install: $*" >&2; }
quietly() { "$@" >"$scratch/said" 2>&1 || { cat "$scratch/said" >&2; say "failed: $*"; exit 1; }; }

# expect TEXT ARGUMENT...: the installed command succeeds, and says TEXT.
expect() {
    text=$1
    shift
    say "delegate $*"
    quietly "$scratch/bin/delegate" "$@"
    grep -qF -- "$text" "$scratch/said" || { cat "$scratch/said" >&2; say "no '$text'"; exit 1; }
}

# holds_only WHAT PATH...: standard input lists the files that git knows under these paths.
holds_only() {
    what=$1
    shift
    sort >"$scratch/held"
    git ls-files --cached --others --exclude-standard -- "$@" | sort | diff - "$scratch/held" >&2 ||
        { say "the $what lacks the files marked <, and should not have those marked >"; exit 1; }
}

case "${1:-}" in
wheel)
    quietly uv build --sdist --wheel --out-dir "$scratch"
    package=$(echo "$scratch"/*.whl)
    tar -tzf "$scratch"/*.tar.gz | cut -d/ -f2- | grep -vx PKG-INFO |
        holds_only sdist delegate training engine pyproject.toml README.md LICENSE
    .venv/bin/python -m zipfile -l "$package" | awk 'NR > 1 { print $1 }' |
        grep -v -e '\.dist-info/' -e '^engine/_native\.abi3\.so$' |
        holds_only wheel delegate training engine
    ;;
git) package="git+file://$checkout@$(git rev-parse HEAD)" ;;
*) say "say wheel or git"; exit 2 ;;
esac

# At the locked versions, which uv has at hand, but only what the package itself asks for.
uv export --locked --quiet --no-hashes --no-emit-project >"$scratch/locked.txt"
say "uv tool install $package"
UV_TOOL_DIR="$scratch/tools" UV_TOOL_BIN_DIR="$scratch/bin" quietly uv tool install "$package" \
    --python "$checkout/.venv/bin/python" --constraints "$scratch/locked.txt"
export XDG_CACHE_HOME="$scratch/cache" GIT_CONFIG_GLOBAL="$scratch/gitconfig"
# As in the tests: inside another sandbox there may be none, which only CI takes for a failure.
[ -n "${CI:-}" ] || bwrap --ro-bind / / --proc /proc --unshare-pid --unshare-net true 2>/dev/null ||
    export DELEGATE_SANDBOX=off
git config --global user.name Newcomer
git config --global user.email newcomer@example.invalid

say "in a repository that has nothing to do with chess"
git init --quiet --initial-branch=main "$scratch/a bakery"
cd "$scratch/a bakery"
# Modules of its own that bear the names of ours.
echo 'raise SystemExit("a module of the repository was imported")' | tee engine.py >training.py
expect "Created delegate.toml" init
expect "studies/sugar/study.toml" study new sugar --theory sugar
cat >bake.sh <<'END'
echo "{\"score\": $(echo "$DELEGATE_PARAMS" | tr -cd 0-9).$DELEGATE_SEED}"
END
sed -i.old 's/^run = .*/run = "sh bake.sh"/' studies/sugar/study.toml
sed -i.old 's/^  P1: .*/  P1: More sugar scores higher, in bake.sh./' program/theories/sugar.md
rm studies/sugar/study.toml.old program/theories/sugar.md.old
echo 'checks = ["test -f bake.sh"]' >delegate.toml
git add --all
git commit --quiet --message "Bake"
expect '"ok": true' doctor --json
expect '`test -f bake.sh` passed' run briefs/example.md --rehearse
expect '"verdict": "supported"' study run sugar --json
expect sugar study audit
expect supported status

say "in an empty folder"
mkdir "$scratch/empty"
cd "$scratch/empty"
expect '"positions"' data label data/d2 --positions 2000 --depth 2 --json
expect '"checkpoint"' train data/d2 --network sparse-32 --epochs 1 --out runs/a --json
expect '"games": 4' match runs/a stockfish:1350 --sims 16 --pairs 2 --max-plies 20 --json
expect '"games": 2' match default material --sims 16 --pairs 1 --max-plies 20 --json
say "all of it works"
