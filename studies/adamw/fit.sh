# Labels and trains with the commit's own `delegate`, and prints the last epoch's figures.
set -eu
cd "$DELEGATE_OUT"
delegate data label data --positions 30000 --depth 2 --seed "$DELEGATE_SEED" >&2
delegate train data --network sparse-64 --epochs 3 --seed "$DELEGATE_SEED" --out net --json |
    python -c 'import json, sys; print(json.dumps({"val_loss": json.load(sys.stdin)["last_epoch"]["val_loss"]}))'
