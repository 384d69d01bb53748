"""The benchmark's figures as a table, each beside its target."""

from delegate.runtime.output import table
from training.bench.measure import MOST_ERROR, RATIOS, TRAINED_TWIN, BenchResult, BenchSettings

TARGETS = {
    "tree_vs_peer": (4.0, "the peer"),
    "default_vs_peer": (3.0, "the peer"),
    "shared_vs_one": (1.7, "one thread"),
    "sparse_vs_peer": (1.5, "the peer"),
    "two_threads_vs_one": (1.8, "one thread"),
    "resnet_vs_forward": (0.9, "the forward pass"),
    "resnet_training_vs_step": (0.9, "the bare step"),
    "twin_training_vs_step": (0.9, "the bare step"),
}
PATHS = {
    "forward_error": "A ResNet's forward pass",
    "resnet_step_error": "A ResNet's training",
    "sparse_step_error": "A sparse network's training",
    "twin_step_error": "A twin network's training",
}
MOST_CLIENT_US = 80


def report(result: BenchResult, settings: BenchSettings) -> str:
    labels = {
        "peer_nodes_per_s": (str(result.peer), "nodes/s"),
        "tree_sims_per_s": ("Tree alone", "simulations/s"),
        "default_sims_per_s": ("default", "simulations/s"),
        "unshared_sims_per_s": ("default, long searches", "simulations/s"),
        "shared_sims_per_s": ("default, two threads on one tree", "simulations/s"),
        "sparse_sims_per_s": (settings.sparse, "simulations/s"),
        "sparse_sims_per_cpu_s": (settings.sparse, "simulations/s of CPU time"),
        "two_threads_sims_per_s": (f"{settings.sparse}, two threads", "simulations/s"),
        "forward_evals_per_s": (f"{settings.resnet}, bare forward pass", "evaluations/s"),
        "resnet_evals_per_s": (f"{settings.resnet}, many games", "evaluations/s"),
        "resnet_step_per_s": (f"{settings.resnet}, bare training step", "positions/s"),
        "resnet_training_per_s": (f"{settings.resnet}, training", "positions/s"),
        "twin_step_per_s": (f"{TRAINED_TWIN}, bare training step", "positions/s"),
        "twin_training_per_s": (f"{TRAINED_TWIN}, training", "positions/s"),
    }
    figures = result.figures
    rows = [
        [label, f"{figures[key]:,.0f} {unit}", *_comparison(key, result)]
        for key, (label, unit) in labels.items()
        if key in figures
    ]
    if (own := figures.get("client_us_per_position")) is not None:
        target = _verdict(f"under {MOST_CLIENT_US}", own < MOST_CLIENT_US)
        rows.append(["UCI client", f"{own:.0f} microseconds a position", "", target])
    for key, path in PATHS.items():
        if key in figures:
            target = _verdict(f"at most {MOST_ERROR[key]:.1%}", key not in result.unequal)
            rows.append([path, f"{figures[key]:.2%} from the CPU's", "", target])
    if "arena_games" in figures:
        rows.append(["The arena", f"{figures['arena_games']:.0f} games played", "", ""])
    if result.signature:
        rows.append(["Signature", result.signature, "", ""])
    return table(rows)


def _comparison(key: str, result: BenchResult) -> list[str]:
    figures = result.figures
    for ratio, (target, yardstick) in TARGETS.items():
        if RATIOS[ratio][0] == key and ratio in figures:
            # Another engine's nodes are other work, so a target says nothing of them.
            judged = not ratio.endswith("_vs_peer") or "lc0" in str(result.peer).lower()
            verdict = _verdict(f"{target:g}x", figures[ratio] >= target) if judged else ""
            return [f"{figures[ratio]:.2f}x {yardstick}", verdict]
    return ["", ""]


def _verdict(target: str, met: bool) -> str:
    return f"target {target}: {'met' if met else 'missed'}"
