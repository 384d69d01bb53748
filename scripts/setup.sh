#!/bin/sh
# Installs what is missing, and says what it installs. `--tests` adds what only the tests need.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/usr/games"

has() { command -v "$1" >/dev/null 2>&1; }
say() { echo "setup: $*" >&2; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

is_first=
[ -d .venv ] || is_first=yes
began=$(date +%s)
# stage NUMBER TEXT: shown only the first time, when there is a wait.
stage() { [ -z "$is_first" ] || say "[$1/4, $(($(date +%s) - began)) s] $2"; }
[ -z "$is_first" ] || say "the first setup takes about 2 minutes on two cores, plus a download of" \
    "up to 3.5 GB, most of it torch. Later ones take seconds."

stage 1 "checking system packages, Rust and uv"
# Each is PROGRAM:PACKAGE.
wanted="git:git rg:ripgrep stockfish:stockfish"
[ "$(uname)" != Linux ] || wanted="$wanted cc:build-essential curl:curl bwrap:bubblewrap bsdtar:libarchive-tools"
[ "${1:-}" != --tests ] || wanted="$wanted git-lfs:git-lfs"
packages=
for each in $wanted; do has "${each%:*}" || packages="$packages ${each#*:}"; done
# On a GPU, torch.compile builds against the headers of a Python that may be the system's.
if has nvidia-smi && has apt-get && [ -x /usr/bin/python3 ] && ! has python3-config; then
    packages="$packages python3-dev"
fi
if [ -n "$packages" ]; then
    say "installing$packages"
    if has apt-get; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages >&2
    elif has brew; then
        brew install $packages >&2
    else
        say "there is neither apt-get nor brew here. Install$packages, and run this again."
        exit 2
    fi
fi

if ! has cargo; then
    say "installing Rust, with rustup"
    curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
fi

if ! has uv; then
    say "installing uv into ~/.local/bin"
    tools="$HOME/.local/share/delegate/uv"
    if python3 -m pip install --quiet --upgrade --target "$tools" uv 2>/dev/null; then
        mkdir -p "$HOME/.local/bin"
        ln -sf "$tools/bin/uv" "$HOME/.local/bin/uv"
    else
        curl --proto '=https' -LsSf https://astral.sh/uv/install.sh | UV_NO_MODIFY_PATH=1 sh >&2
    fi
fi

# A tool of its own, because it holds back libraries that we use. Only its parser is tested.
skypilot=0.14.1
sky="$HOME/.local/share/delegate/skypilot-$skypilot"
if [ "${1:-}" = --tests ] && [ ! -x "$sky/bin/sky" ]; then
    say "installing SkyPilot $skypilot into $sky"
    UV_TOOL_DIR="$sky" UV_TOOL_BIN_DIR="$sky/bin" \
        uv tool install --quiet --python 3.11 "skypilot[aws]==$skypilot"
fi

# provide PROGRAM PACKAGE VERSION: links PROGRAM, of that version or later, into a folder of its own,
# which a test can put on PATH (tests/support/programs.py). It is the system's, or else conda-forge's.
provide() {
    folder="$HOME/.local/share/delegate/programs/$1"
    if is_at_least "$folder/bin/$1" "$3"; then
        return
    elif is_at_least "$1" "$3"; then
        program=$(command -v "$1")
    elif has micromamba; then
        say "installing $2 $3 or later from conda-forge into $folder"
        micromamba create --quiet --yes --override-channels --channel conda-forge \
            --prefix "$folder/conda" "$2>=$3" >&2
        program="$folder/conda/bin/$1"
    else
        say "some tests need $1 $3 or later. Install it, or micromamba, and run this again."
        return
    fi
    mkdir -p "$folder/bin"
    ln -sf "$program" "$folder/bin/$1"
}
is_at_least() {
    found=$({ "$1" --version || "$1" version; } 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)+' | head -1)
    [ -n "$found" ] && printf '%s\n' "$2" "$found" | sort --check=quiet --version-sort
}
# from_npm NAME PACKAGE: installs a program from npm into a folder of its own, for the tests.
from_npm() {
    folder="$HOME/.local/share/delegate/programs/$1"
    [ "$(cat "$folder/package" 2>/dev/null)" != "$2" ] || return 0
    say "installing $2 into $folder"
    node=$(dirname "$(readlink -f "$folder/../node/bin/node")")
    PATH="$PATH:$node" npm install --silent --no-fund --no-audit --global --prefix "$folder" "$2" >&2
    echo "$2" >"$folder/package"
}
if [ "${1:-}" = --tests ]; then
    provide node nodejs 20
    from_npm claude-agent-acp @agentclientprotocol/claude-agent-acp@0.117.1
    from_npm prettier prettier@3.6.2
    if [ "${2:-}" = --soak ]; then
        from_npm codex-acp @agentclientprotocol/codex-acp@2.13.0
        from_npm gemini @google/gemini-cli@0.72.0
        from_npm opencode @opencode/cli@2.2.5
    fi
    provide gitea gitea 1.25
    provide weed seaweedfs 4.0
    provide git git 2.54 # For reftable, and hooks that are declared in config.
    [ "$(uname)" != Linux ] || provide bwrap bubblewrap 0.11 # For overlays.
fi

stage 2 "installing Python packages into .venv, and building the engine"
# Compiled now, so that commands start quickly even where Python may not write its caches.
sh scripts/sync.sh --compile-bytecode $([ -n "$is_first" ] || echo --quiet)
stage 3 "compiling the Python sources"
.venv/bin/python -m compileall -q -x engine/target delegate training engine
stage 4 "checking for opencode"
.venv/bin/delegate doctor --install >/dev/null
[ -z "$is_first" ] || say "done, in $(($(date +%s) - began)) s"
