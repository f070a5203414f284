"""Runs `raywarden inject`, and finds its way around what that reads and prints."""

import subprocess
from pathlib import Path

import pytest
import yaml

from e2e.harness import manifest
from e2e.harness.image import ROOT
from testbed.kube import Object

KUBERAY = ROOT.parent / "shared/kuberay"
SPEC_PATHS = {
    "RayCluster": ["spec"],
    "RayJob": ["spec", "rayClusterSpec"],
    "RayService": ["spec", "rayClusterConfig"],
    "RayCronJob": ["spec", "jobTemplate", "rayClusterSpec"],
}


def run(binary: Path, text: str | bytes, *flags: str) -> subprocess.CompletedProcess[bytes]:
    data = text.encode() if isinstance(text, str) else text
    argv = ["prlimit", f"--data={256 << 20}", str(binary), "inject", "-f", "-", *flags]
    return subprocess.run(argv, input=data, capture_output=True, timeout=60)


def inject_text(binary: Path, text: str | bytes, *flags: str) -> str:
    done = run(binary, text, *flags)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def inject(binary: Path, objects: list[Object], *flags: str) -> list[Object]:
    return parse(inject_text(binary, dump(objects), *flags))


def parse(text: str) -> list[Object]:
    return [each for each in yaml.safe_load_all(text) if each]


def dump(objects: list[Object]) -> str:
    return yaml.safe_dump_all(objects, sort_keys=False)


def wrap(kind: str, cluster: Object, **fields: object) -> Object:
    """An object of that kind with the cluster's name and spec, and `fields` in its own spec."""
    body = cluster["spec"]
    for key in reversed(SPEC_PATHS[kind][1:]):
        body = {key: body}
    return cluster | {"kind": kind, "spec": body | fields}


def unwrap(obj: Object) -> Object:
    """The cluster within an object, in the shape that `manifest`'s functions take."""
    for key in SPEC_PATHS[obj["kind"]]:
        obj = obj.get(key, {})
    return {"spec": obj}


def kuberay_samples() -> list[Path]:
    found = sorted((KUBERAY / "samples").glob("*.yaml"))
    if not found:
        pytest.skip("KubeRay's samples are not in ../shared/kuberay")
    return found


def plain_example(workers: int = 0) -> Object:
    """The test bed's example cluster, without anything of raywarden's."""
    cluster = manifest.example(workers)
    for key in ("initContainers", "volumes", "automountServiceAccountToken"):
        del manifest.pod_spec(manifest.head(cluster))[key]
    return cluster


def into_group(binary: Path, spec: Object, *flags: str) -> None:
    """Gives one worker group what `inject` would."""
    cluster = plain_example()
    cluster["spec"]["workerGroupSpecs"] = [spec]
    (injected,) = (obj for obj in inject(binary, [cluster], *flags) if obj["kind"] == "RayCluster")
    spec.update(manifest.group(injected))
