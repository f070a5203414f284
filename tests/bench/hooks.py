"""What GCS is asked when the hooks of many workers start at once. Ray is a fake."""

import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from bench.usage import row, table
from e2e.harness.wait import until
from fakes.head import GCS_PORT, fake_head
from fakes.listener import own_address

HOOKS, NODES = 500, 5000


def measure(binary: Path) -> None:
    """Call `private_network` first."""
    with fake_head() as head, ExitStack() as stack:
        head.add_node("head", head.ip, head=True)
        nodes = [head.add_node(f"worker-{n}", own_address(), busy=n % 2 == 0) for n in range(NODES)]
        hooks = []
        gate, opener = os.pipe()  # each waits for its end, so that they all start together
        for node in nodes[:HOOKS]:
            node.started_at -= 60_000
            env = {"RAY_ADDRESS": f"{head.ip}:{GCS_PORT}", "RAY_CLOUD_INSTANCE_ID": node.pod}
            env["RAYWARDEN_NODE_IP"] = node.ip  # on loopback, every connection is from 127.0.0.1
            # Real hooks do not share GCS's cores.
            argv = [
                "/usr/bin/nice",
                "-n19",
                "/bin/sh",
                "-c",
                'read _; exec "$0" drain --self',
                str(binary),
            ]
            hooks.append(subprocess.Popen(argv, stdin=gate, stdout=subprocess.DEVNULL, env=env))
            stack.callback(hooks[-1].kill)
        began = time.monotonic()
        os.close(gate)
        os.close(opener)

        def have_ended() -> bool:
            for node in nodes[:HOOKS]:
                if node.draining and node.busy:
                    head.finish(node.pod)
            return all(hook.poll() is not None for hook in hooks)

        until("the hooks to end", have_ended, 600)

        table(f"{HOOKS} hooks that start in one second, among {NODES:,} workers, half busy", "")
        row("Workers drained", sum(not node.alive for node in nodes))
        row("Seconds until the last hook has ended", f"{time.monotonic() - began:.1f}")
        row("Whole node lists", head.node_lists["whole"])
        row("GCS calls", head.gcs_calls)
        row("MB from GCS", f"{head.bytes_sent / 1e6:,.2f}")
