"""Starts Ray nodes: one for each line of input, which holds its environment as JSON.

Each is answered with the head's address and the raylet's process id. `ray start` cannot add nodes
under the setting that keeps Ray from asking an outside host for its own address.
"""

import json
import os
import sys

from ray.cluster_utils import Cluster

cluster, plain = Cluster(), dict(os.environ)
for line in sys.stdin:
    os.environ.update(json.loads(line))
    node = cluster.add_node(
        num_cpus=1,
        node_ip_address="127.0.0.1",
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
    )
    print("started", cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
    os.environ.clear()
    os.environ.update(plain)
