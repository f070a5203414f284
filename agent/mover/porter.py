"""Runs when a mover has ended with the head's doors shut, and opens them.

They stay shut if its last report says that the head is closed, since raywarden evicts the head on
that word, and so also if the report cannot be read.
"""

import os
import signal
import sys

import ray
from ray.experimental import internal_kv

from . import loop


def main(gcs: str, head: str, *doors: str) -> None:
    internal_kv._initialize_internal_kv(ray._raylet.GcsClient(address=gcs))
    if loop.read(loop.REPORT).get("head", {}).get("closed") != head:
        for pid in doors:
            os.kill(int(pid), signal.SIGCONT)


if __name__ == "__main__":
    main(*sys.argv[1:])
