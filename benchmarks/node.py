"""One Ray node on loopback, where `ray start` refuses a second. Usage: node.py ADDRESS CPUS|head"""

import os
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

from mas.runtime.ray.processes import patient_start


def main(address: str, cpus: str) -> None:
    head = cpus == "head"
    where = {"gcs_server_port": int(address.rpartition(":")[2])} if head else {"gcs_address": address}
    settings = resolve_name("ray._private.parameter:RayParams")(
        **where,
        node_ip_address="127.0.0.1",
        num_cpus=0 if head else int(cpus),
        num_gpus=0,
        memory=4 * 10**9,
        object_store_memory=100_000_000,
        min_worker_port=0,
        max_worker_port=0,
        include_dashboard=False,
        dashboard_agent_listen_port=0,
    )
    if code := os.environ.get("NODE_PYTHONPATH"):  # for its workers alone
        os.environ["PYTHONPATH"] = code
    with patient_start(Path.cwd()):
        node = resolve_name("ray._private.node:Node")(settings, head=head)
    print(f"started {node.node_id}", flush=True)
    time.sleep(3600)


if __name__ == "__main__":
    main(*sys.argv[1:])
