#!/bin/sh
# Where a delegate command spends its time in the engine, as in: sh scripts/profile.sh bench --only cpu
# py-spy watches a child of its own, which needs no privilege, where many systems refuse `perf`.
set -eu
cd "$(dirname "$0")/.."
samples=$(mktemp)
trap 'rm -f "$samples"' EXIT
sh scripts/sync.sh
# py-spy can fail at reaping a command that has ended well, so the samples decide.
.venv/bin/py-spy record --native --rate 200 --format raw --output "$samples" -- \
    .venv/bin/python -m delegate "$@" >/dev/null || [ -s "$samples" ]
echo "Share of the engine's samples, by function:"
awk '/_native/ {
    count = $NF
    sub(/ [0-9]+$/, "")
    gsub(/::h[0-9a-f]+| \([^;]*\)/, "")
    depth = split($0, frames, ";")
    spent[frames[depth]] += count
    total += count
}
END { for (each in spent) printf "%5.1f%%  %s\n", 100 * spent[each] / total, each }' "$samples" |
    sort -rn | head -30
