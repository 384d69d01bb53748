#!/bin/sh
# What an agent's commit must pass here: all of CI or, if it changes no code, its studies' audit.
set -eu
cd "$(dirname "$0")/.."
base="${DELEGATE_BASE:?names the commit that the work sits on}"
git diff --quiet "$base" HEAD -- . ':!docs' ':!program' ':!studies' ':!summaries' ':!README.md' ||
    exec bash .ci/run
git diff --name-only --no-renames "$base" HEAD -- studies | cut -d/ -f2 | uniq |
    while read -r study; do .venv/bin/delegate study audit "$study" || exit; done
