#!/bin/sh
# A short match of this checkout's engine against that in $DELEGATE_BASE_DIR, at equal time.
# It prints the lead in Elo, taken as linear in the score, so that many matches can be averaged.
set -eu
cd "$(dirname "$0")/.."
games=$(mktemp -d)
trap 'rm -rf "$games"' EXIT
.venv/bin/delegate match \
    "uci:'$PWD/.venv/bin/python' -I -m delegate uci default" \
    "uci:'$DELEGATE_BASE_DIR/.venv/bin/python' -I -m delegate uci default" \
    --tc 0.4+0.004 --pairs 8 --book unbalanced --adjudicate --seed "${DELEGATE_SEED:-1}" \
    --pgn "$games/games.pgn" --json >"$games/result.json"
.venv/bin/python -c '
import json, math, sys
print(json.dumps({"elo": (json.load(sys.stdin)["score"] - 0.5) * 1600 / math.log(10)}))
' <"$games/result.json"
