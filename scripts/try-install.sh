#!/bin/sh
# Installs delegate outside the checkout, and uses it as a newcomer would: the light install, then
# the full one over it, then the light one again.
#   wheel   from wheels, built here on the engine that is already compiled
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

# refused ARGUMENT...: the installed command fails, and says how to add chess.
refused() {
    say "delegate $*"
    status=0
    "$scratch/bin/delegate" "$@" >"$scratch/said" 2>&1 || status=$?
    [ $status = 2 ] && grep -qF 'uv tool install .' "$scratch/said" ||
        { cat "$scratch/said" >&2; say "it was not refused with the cure"; exit 1; }
}

# holds_only WHAT PATH...: standard input lists the files that git knows under these paths.
holds_only() {
    what=$1
    shift
    sort >"$scratch/held"
    git ls-files --cached --others --exclude-standard -- "$@" | sort | diff - "$scratch/held" >&2 ||
        { say "the $what lacks the files marked <, and should not have those marked >"; exit 1; }
}

files_in_sdist() { tar -tzf "$1"/*.tar.gz | cut -d/ -f2- | grep -vx PKG-INFO; }
files_in_wheel() {
    .venv/bin/python -m zipfile -l "$1"/*.whl | awk 'NR > 1 { print $1 }' | grep -v '\.dist-info/'
}

# install_from PATH PACKAGE: at the locked versions, which uv has at hand, but only what the package
# itself asks for.
install_from() {
    say "uv tool install $2"
    quietly env PATH="$1" UV_TOOL_DIR="$scratch/tools" UV_TOOL_BIN_DIR="$scratch/bin" \
        XDG_CACHE_HOME="$own_cache" uv tool install "$2" \
        --python "$checkout/.venv/bin/python" --constraints "$scratch/locked.txt"
}

install_light() {
    install_from "$scratch/no-compiler" "$light"
    megabytes=$(($(du -sk "$scratch/tools" | cut -f1) * 1024 / 1000000))
    say "the light install takes $megabytes MB"
    [ $megabytes -lt 250 ] || { say "it should take under 250 MB"; exit 1; }
}

# bake FOLDER: a run and a study, in a new repository that has nothing to do with chess.
bake() {
    say "in $1"
    git init --quiet --initial-branch=main "$scratch/$1"
    cd "$scratch/$1"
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
    quietly test -s studies/sugar/figures/registration-1-test-1.svg
}

case "${1:-}" in
wheel)
    # The light wheel is built from its sdist, which shows that the sdist is whole.
    quietly uv build light --out-dir "$scratch/light"
    files_in_wheel "$scratch/light" | holds_only "light wheel" delegate
    quietly uv build --sdist --wheel --out-dir "$scratch/full"
    files_in_sdist "$scratch/full" |
        holds_only sdist delegate training engine pyproject.toml README.md LICENSE
    files_in_wheel "$scratch/full" | grep -vx 'engine/_native\.abi3\.so' |
        holds_only wheel delegate training engine
    light=$(echo "$scratch"/light/*.whl)
    full=$(echo "$scratch"/full/*.whl)
    ;;
git)
    full="git+file://$checkout@$(git rev-parse HEAD)"
    light="$full#subdirectory=light"
    ;;
*) say "say wheel or git"; exit 2 ;;
esac

uv export --locked --quiet --no-hashes --no-emit-project >"$scratch/locked.txt"
mkdir "$scratch/no-compiler"
# The last three are for git's own scripts.
for program in uv git basename sed uname; do
    ln -s "$(command -v $program)" "$scratch/no-compiler"
done
own_cache=${XDG_CACHE_HOME:-$HOME/.cache}
export XDG_CACHE_HOME="$scratch/cache" GIT_CONFIG_GLOBAL="$scratch/gitconfig"
# As in the tests: inside another sandbox there may be none, which only CI takes for a failure.
[ -n "${CI:-}" ] || bwrap --ro-bind / / --proc /proc --unshare-pid --unshare-net true 2>/dev/null ||
    export DELEGATE_SANDBOX=off
git config --global user.name Newcomer
git config --global user.email newcomer@example.invalid

install_light
bake "a light bakery"
expect watch watch --help
{ "$scratch/bin/delegate" --help; "$scratch/bin/delegate" doctor; cat studies/sugar/study.toml; } \
    >"$scratch/offered"
if grep -iwE 'chess|stockfish|torch|rust|cargo|train|selfplay|skypilot' "$scratch/offered" >&2; then
    say "the light install offers chess"
    exit 1
fi
refused train data/d2
mkdir studies/duel
sed 's/^kind = .*/kind = "match"/' studies/sugar/study.toml >studies/duel/study.toml
refused study check duel

install_from "$PATH" "$full"
bake "a bakery"

say "in an empty folder"
mkdir "$scratch/empty"
cd "$scratch/empty"
expect '"positions"' data label data/d2 --positions 2000 --depth 2 --json
expect '"checkpoint"' train data/d2 --network sparse-32 --epochs 1 --out runs/a --json
expect '"games": 4' match runs/a stockfish:1350 --sims 16 --pairs 2 --max-plies 20 --json
expect '"games": 2' match default material --sims 16 --pairs 1 --max-plies 20 --json

install_light
refused match default material
expect "delegate " --version
say "all of it works"
