#!/bin/sh
# What an agent's work must pass here. It tests the files as they are, committed or not:
#   no code changed            the audit of the studies that changed
#   only the engine changed    the linters, the audit, and the tests of all that plays or trains
#   anything else              all of CI
set -eu
cd "$(dirname "$0")/.."
base="${DELEGATE_BASE:-$(git merge-base HEAD main)}"

# changed PATHSPEC...: the files there that differ from the base's, or are new.
changed() {
    git diff --name-only --no-renames "$base" -- "$@"
    git ls-files --others --exclude-standard -- "$@"
}
set -- . ':!docs' ':!program' ':!studies' ':!summaries' ':!README.md' ':!SUMMARY.md'
code=$(changed "$@")
beyond_the_engine=$(changed "$@" ':!engine' ':!tests/engine')

if [ -n "$beyond_the_engine" ]; then
    exec make check
elif [ -n "$code" ]; then
    make lint
    .venv/bin/delegate study audit
    exec make test \
        TESTS="tests/engine tests/training tests/docs/test_reference.py --ignore tests/training/cloud"
fi
echo "No code has changed since $base, so only changed studies are audited." >&2
changed studies | cut -d/ -f2 | sort -u |
    while read -r study; do .venv/bin/delegate study audit "$study" || exit; done
