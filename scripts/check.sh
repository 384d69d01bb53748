#!/bin/sh
# What an agent's commit must pass here. One that changes no code needs only the studies' audit.
set -eu
cd "$(dirname "$0")/.."
.venv/bin/delegate study audit
if [ -z "${DELEGATE_BASE:-}" ] || ! git diff --quiet "$DELEGATE_BASE" HEAD -- . \
    ':!docs' ':!program' ':!studies' ':!summaries' ':!README.md'; then
    make lint test
fi
