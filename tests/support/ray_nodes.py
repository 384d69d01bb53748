"""Starts Ray nodes: one for each line of input, which holds its environment as JSON.

Each is answered with the head's address and the raylet's process id. `ray start` cannot add nodes
under the setting that keeps Ray from asking an outside host for its own address.
"""

import json
import os
import sys
from contextlib import suppress

import psutil
from ray.cluster_utils import Cluster

ATTEMPTS = 3
LEAN = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}


def add_node(cluster, attempts=ATTEMPTS):
    before = set(psutil.Process().children(recursive=True))
    try:
        return cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", **LEAN)
    except Exception as error:
        # Ray gives a node 30 seconds, which a machine under heavy load can miss.
        if attempts == 1 or "timed out during startup" not in str(error):
            raise
    for process in set(psutil.Process().children(recursive=True)) - before:
        with suppress(psutil.NoSuchProcess):
            if process.environ().get("NODE") == os.environ["NODE"]:
                process.kill()
    return add_node(cluster, attempts - 1)


cluster, plain = Cluster(), dict(os.environ)
for line in sys.stdin:
    os.environ.update(json.loads(line))
    node = add_node(cluster)
    print("started", cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
    os.environ.clear()
    os.environ.update(plain)
