"""Runs in the head pod: SLOTS tasks of SECONDS, none with a retry, renewed until stdin ends.

Prints one line for each task: "finished POD", or "lost" and the error's type.
"""

import os
import select
import sys
import time

import ray  # type: ignore[import-not-found]


def work(seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not os.path.exists("/tmp/release"):
        time.sleep(0.1)
    return os.environ["RAY_CLOUD_INSTANCE_ID"]


def main(slots: int, seconds: float, repeat: bool) -> None:
    ray.init(log_to_driver=False, logging_level="ERROR")
    task = ray.remote(num_cpus=1, max_retries=0)(work)
    pending = [task.remote(seconds) for _ in range(slots)]
    while pending:
        (done,), pending = ray.wait(pending)
        try:
            print("finished", ray.get(done), flush=True)
        except ray.exceptions.RayError as error:
            print("lost", type(error).__name__, flush=True)
        if repeat and not select.select([sys.stdin], [], [], 0)[0]:
            pending.append(task.remote(seconds))


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3] == "True")
