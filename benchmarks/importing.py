"""Importing a large `.npz`: its rate and its peak memory.

    python benchmarks/importing.py [--gigabytes 5] [--compressed]

The file holds random games. It is made in the temporary folder, and deleted afterwards.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from training.data.synthetic import synthesize

BYTES_A_ROW = 4_972
ROWS_AT_ONCE = 1_000
TARGET_MEGABYTES = 200

MEASURE = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

COLUMNS = {
    "states": lambda batch: batch["planes"],
    "moves": lambda batch: batch["moves"][:, 0].astype(np.int64),
    "zs": lambda batch: batch["results"],
    "multipv_indices": lambda batch: batch["moves"].astype(np.int64),
    "multipv_logprobs": lambda batch: (batch["scores"] - batch["scores"][:, :1]) / 100,
}


def write_npz(path: Path, rows: int, compressed: bool) -> None:
    """The rows are shuffled, so each is a game to be remembered: the worst case for memory."""
    positions, _ = synthesize(str(path.with_suffix("")), rows).split(0, rows)
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for key, column in COLUMNS.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                for start in range(0, rows, ROWS_AT_ONCE):
                    batch = positions.batch(
                        "planes", seed=0, epoch=0, start=start, size=ROWS_AT_ONCE
                    )
                    array = column(batch)
                    if start == 0:
                        header = np.lib.format.header_data_from_array_1_0(array)
                        header["shape"] = (rows, *array.shape[1:])
                        np.lib.format.write_array_header_1_0(file, header)
                    file.write(array.tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5, help="before compression")
    parser.add_argument("--compressed", action="store_true")
    arguments = parser.parse_args()
    rows = round(arguments.gigabytes * 1e9 / BYTES_A_ROW)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npz")
        write_npz(path, rows, arguments.compressed)
        print(f"{rows:,} rows, {path.stat().st_size / 1e9:.2f} GB on disk")
        # A child's peak starts from its parent's, so a small process stands between.
        command = [
            sys.executable,
            "-c",
            MEASURE,
            sys.executable,
            "-m",
            "delegate",
            "data",
            "import",
            str(path),
            "--out",
            f"{folder}/out",
            "--temperature",
            "1",
        ]
        began = time.monotonic()
        *said, peak = subprocess.check_output(command, text=True).splitlines()
        seconds = time.monotonic() - began
    megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(said[0].partition(": ")[2])
    print(f"{seconds:.1f} s: {rows / seconds:,.0f} rows a second")
    print(f"peak resident memory: {megabytes:.0f} MB (target: under {TARGET_MEGABYTES})")


if __name__ == "__main__":
    main()
