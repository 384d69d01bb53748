#!/bin/sh
# Makes .venv agree with this checkout. In a run's worktree it starts from the user's Rust build.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin"
unset VIRTUAL_ENV UV_PROJECT_ENVIRONMENT CARGO_TARGET_DIR

theirs="${DELEGATE_CHECKOUT:-.}/engine"
if [ ! -d engine/target ] && [ -d "$theirs/target/release" ]; then
    mkdir engine/target
    echo "Signature: 8a477f597d28d172789f06886806bc55" >engine/target/CACHEDIR.TAG
    cp -Rp "$theirs/target/release" engine/target/
    # cargo judges by dates. Identical sources get the user's dates, so that it judges as it would
    # there. Any others are made new, so that it never takes the copied build for theirs.
    same=yes
    for part in src build.rs Cargo.toml Cargo.lock; do
        diff -r "$theirs/$part" "engine/$part" >/dev/null 2>&1 || same=no
    done
    if [ $same = yes ]; then
        cp -Rp "$theirs/src" "$theirs/build.rs" "$theirs/Cargo.toml" "$theirs/Cargo.lock" engine/
    else
        touch engine/build.rs engine/src/lib.rs
    fi
    # PyO3 is compiled again if the path of this file changes.
    for file in "$theirs"/target/maturin/pyo3-config-*.txt; do
        [ ! -f "$file" ] || export PYO3_CONFIG_FILE="$file"
    done
fi
# UV_NO_SYNC keeps a torch that the user put in place of the locked one, for an older driver.
if [ -n "${UV_NO_SYNC:-}" ] && [ -n "$(find .venv/lib -maxdepth 3 -name torch 2>/dev/null)" ]; then
    for package in $(sed -nE 's/^name = "(torch|triton|nvidia-.*|cuda-.*)"$/\1/p' uv.lock); do
        set -- "$@" --no-install-package "$package"
    done
    set -- "$@" --inexact
fi
uv sync --locked "$@"
