"""What a new worker image costs a RayService that serves a language model.
Run as `scripts/bench upgrades`."""

import json
import statistics
import sys
import time
import urllib.request
from functools import partial
from pathlib import Path

from bench.drains import print_table
from e2e.harness import inject, manifest, moves
from e2e.harness.image import image_dir
from e2e.harness.service import IN_PLACE, Clients, Outcome, Service, example
from e2e.harness.wait import until
from testbed.bed import Bed, running_bed
from testbed.operators import REAL_OPERATOR, running_operator

WORKERS = 2
IMAGES = ("ray:ml-next", "ray:ml")
PROMPTS = ("The capital of France is", "Once upon a time")
WAYS = {
    "kuberay": "KubeRay's second cluster",
    "surge": "In place, with a surge of one",
    "no-room": "In place, with no room",
}


def ask(prompt: str, address: str) -> bytes:
    body = json.dumps({"prompt": prompt}).encode()
    with urllib.request.urlopen(f"http://{address}:8000/", body, timeout=90) as reply:
        return bytes(reply.read())


def check(prompt: str, right: bytes, address: str) -> None:
    answer = ask(prompt, address)
    assert answer == right, f"a cut stream: {answer!r}"


def start(bed: Bed, binary: Path, way: str) -> Service:
    spec = example(bed, "llm_serving", WORKERS)
    moves.add_libraries(inject.unwrap(spec))
    if way == "kuberay":
        spec["spec"].update(
            upgradeStrategy={"type": "NewCluster"}, rayClusterDeletionDelaySeconds=10
        )
        return Service(bed, None, spec)
    spec["metadata"]["annotations"] = dict(IN_PLACE)
    if way == "surge":
        spec["metadata"]["annotations"]["raywarden/max-surge"] = "1"
        manifest.group(inject.unwrap(spec))["maxReplicas"] += 1
    return Service(bed, binary, spec)


def measure(service: Service, way: str, upgrades: int) -> list[str]:
    service.wait_serving()
    address = service.endpoints()[0]["addresses"][0]
    requests = [partial(check, each, ask(each, address)) for each in PROMPTS]
    outcomes: list[Outcome] = []
    seconds = []
    for number in range(upgrades):
        clients, old, began = Clients(service, *requests), service.workers(), time.monotonic()
        manifest.container(service.group)["image"] = IMAGES[number % 2]
        service.apply()
        service.wait_serving(instead_of=old)
        seconds.append(time.monotonic() - began)
        until("the old workers to go", lambda: len(service.workers()) == WORKERS)
        outcomes.append(clients.finish())
        print(f"{way}: {seconds[-1]:.0f} s, {outcomes[-1]}")
    service.delete()
    failed = sum(len(each.failures) for each in outcomes)
    return [
        WAYS[way],
        f"{failed} of {failed + sum(each.answered for each in outcomes)}",
        f"{statistics.median(seconds):.0f} s / {max(seconds):.0f} s",
        str(max(each.peak_workers for each in outcomes)),
        str(min(each.fewest_replicas for each in outcomes)),
    ]


def main(words: list[str]) -> None:
    upgrades = int(words.pop(0)) if words and words[0].isdecimal() else 5
    if not upgrades or not set(words) <= set(WAYS):
        sys.exit(f"bench upgrades: give a number above 0, then any of {', '.join(WAYS)}")
    if not REAL_OPERATOR:
        sys.exit("bench upgrades: a RayService needs KUBERAY_OPERATOR and KUBERAY_CRDS")
    image = image_dir()
    with running_bed() as bed, running_operator(bed):
        bed.import_image(image / "raywarden.tar")
        bed.tag_image(IMAGES[1], IMAGES[0])
        rows = [
            measure(start(bed, image / "raywarden", way), way, upgrades) for way in words or WAYS
        ]
    heading = ["Way", "Failed requests", "Time, median / most", "Peak workers", "Fewest replicas"]
    print_table(heading, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
