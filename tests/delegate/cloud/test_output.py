"""Why a command failed, read from what the real torchrun prints."""

import os
import socket
import subprocess
import sys

import pytest

from delegate.cloud.machine import output

RANKS = """
import os, sys, time
if os.environ["RANK"] == "0":
    {failure}
time.sleep(60)
"""


@pytest.mark.parametrize(
    ("failure", "code", "cause"),
    [
        ("sys.exit('error: The GPU is out of memory.')", 1, "The GPU is out of memory."),
        ("os.kill(os.getpid(), 9)", 137, "a process exited with 137."),
    ],
)
def test_torchruns_report_hides_neither_the_cause_nor_a_kill(tmp_path, failure, code, cause):
    (tmp_path / "ranks.py").write_text(RANKS.format(failure=failure))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} ranks.py"
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *flags.split()],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert output.exit_code(done.stdout, done.returncode) == code, done.stdout
    assert output.cause(done.stdout) == cause, done.stdout


def test_without_torchrun_the_last_error_or_line_is_the_cause():
    assert output.cause("error: a\nretrying\nerror: b\nand its cure\n") == "b\nand its cure"
    assert output.cause("one\ntwo\n") == "two"
    assert output.exit_code("exitcode : -9", 1) == 1
