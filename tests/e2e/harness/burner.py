"""Runs in the head pod: keeps every core busy with Ray tasks, twice over, until stdin ends."""

import os
import select
import sys
import time

import ray  # type: ignore[import-not-found]


def burn() -> None:
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        pass


def main() -> None:
    ray.init(log_to_driver=False, logging_level="ERROR")
    task = ray.remote(num_cpus=0)(burn)
    pending = [task.remote() for _ in range(2 * len(os.sched_getaffinity(0)))]
    ray.wait(pending)
    print("burning", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        done, pending = ray.wait(pending)
        ray.get(done)
        pending.append(task.remote())


if __name__ == "__main__":
    main()
