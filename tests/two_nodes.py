"""Run neurovec on a Ray cluster of two nodes on loopback.

Usage: two_nodes.py keep|kill ARGUMENT...
The nodes have 1 and 2 in NODE. With `kill`, the second dies once m.jsonl names two versions of clang.
The classes of the actors that ran are left in the file `actors`.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from neurovec.agents.ray_session import ray_session


def clangs():
    output = Path("m.jsonl")
    return set(re.findall(r'"clang":"(\d+)', output.read_text())) if output.exists() else set()


def add_node(address):
    """As Ray's own tests do it, since `ray start` adds no node to a cluster that is kept on loopback."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    hardware = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 100 << 20}
    ports = {"node_manager_port": 0, "min_worker_port": 0, "max_worker_port": 0}
    settings = RayParams(gcs_address=address, node_ip_address="127.0.0.1", **hardware, **ports)
    settings.dashboard_agent_listen_port = None
    with mock.patch.dict(os.environ, NODE="2"):
        return Node(settings, head=False)


def main(fate, *arguments):
    os.environ.update(NODE="1", RAY_health_check_period_ms="500", RAY_health_check_initial_delay_ms="0")
    # A head that is started in any other way sends one report, even with reports off.
    with ray_session():
        import ray

        address = ray.get_runtime_context().gcs_address
        second = add_node(address)
        try:
            while len(ray.nodes()) < 2:
                time.sleep(0.1)
            command = [sys.executable, "-m", "neurovec", *arguments, "--ray-address", address]
            with subprocess.Popen(command) as neurovec:
                if fate == "kill":
                    while neurovec.poll() is None and len(clangs()) < 2:
                        time.sleep(0.05)
                    Path("before.jsonl").write_bytes(Path("m.jsonl").read_bytes())
                    second.kill_all_processes(allow_graceful=False)
            Path("actors").write_text(
                " ".join(x["ActorClassName"] for x in ray._private.state.actors().values())
            )
            return neurovec.returncode
        finally:
            second.kill_all_processes(check_alive=False, allow_graceful=False)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
