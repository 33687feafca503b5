"""A cluster of workers on this machine."""

import contextlib
import json
import os
import socket


def worker_environments(count: int) -> list[dict[str, str]]:
    """Each worker's environment, with a `TF_CONFIG` on free ports unless it is alone."""
    alone = {name: value for name, value in os.environ.items() if name != "TF_CONFIG"}
    if count == 1:
        return [alone]
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    tasks = [{"type": "worker", "index": index} for index in range(count)]
    direct = alone | {"no_proxy": "127.0.0.1"}  # gRPC obeys a proxy even on loopback.
    return [direct | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": t})} for t in tasks]
