"""Runs in the head pod: a Ray driver that takes Python from stdin, one JSON string a line.

Answers each with one line: the value of an expression, null for statements, or the error.
Nothing that it starts is ever retried or restarted, so every interruption shows.
"""

import json
import os
import sys
import time
import traceback
from typing import Any

import ray  # type: ignore[import-not-found]

ANSWER = "answer: "


def work() -> tuple[str, float]:
    """Runs until the test releases its pod. Gives the pod's name, and the time at its end."""
    while not os.path.exists("/tmp/release"):
        time.sleep(0.02)
    return os.environ["RAY_CLOUD_INSTANCE_ID"], time.time()


class Keeper:
    def pod(self) -> str:
        return os.environ["RAY_CLOUD_INSTANCE_ID"]


def on(ip: str, code: Any) -> Any:
    """A function or class, bound to the node with that address."""
    once = {"max_restarts": 0, "num_cpus": 0} if isinstance(code, type) else {"max_retries": 0}
    return ray.remote(resources={f"node:{ip}": 0.01}, **once)(code)


def main() -> None:
    ray.init(log_to_driver=False, logging_level="ERROR")
    scope = dict(globals())
    for line in sys.stdin:
        source = json.loads(line)
        try:
            try:
                code = compile(source, "<test>", "eval")
            except SyntaxError:
                code = compile(source, "<test>", "exec")
            answer = json.dumps({"value": eval(code, scope)}, default=repr)
        except Exception:
            answer = json.dumps({"error": traceback.format_exc()})
        print(ANSWER + answer, flush=True)


if __name__ == "__main__":
    main()
