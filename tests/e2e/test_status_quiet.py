"""Five minutes in which nothing should be written. All cases share them, and the load."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from e2e.harness import manifest
from e2e.harness.console import console_in
from e2e.harness.mirror import Mirror, second_apiserver
from e2e.harness.observe import HEAD, own_writes, status_history, wait_verdict, writes
from e2e.harness.processes import frozen
from e2e.harness.removal import is_guarded
from e2e.harness.wait import until
from testbed.apiserver import CRD_VERSIONS
from testbed.kube import holds

pytestmark = pytest.mark.long

FLAPS = 23  # of 13 s each
OPERATORS_WRITE = "PUT rayclusters.ray.io/status"


def cpu_ticks():
    """The machine's idle time, and all its time."""
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return ticks[3] + ticks[4], sum(ticks)


def is_calm(servers):
    """Whether two counts in a row agree."""
    first, second = ([own_writes(kube) for kube in servers] for _ in range(2))
    return first == second


def start_mirror(stack, kube, real, binary):
    mirror = Mirror(kube, real, binary)
    mirror.add_service("head", clusterIP="None")
    raywarden = stack.enter_context(mirror.raywarden())
    until("the endpoints", lambda: len(mirror.status().get("endpoints", {})) == 4)
    return mirror, raywarden


@pytest.fixture(scope="module")
def window(create_shared, bed, binary):
    loaded = [create_shared(manifest.example(ray=version)) for version in manifest.RAY_VERSIONS]
    broken = create_shared(manifest.example())
    flapping = create_shared(manifest.example(sidecar=False))
    with ExitStack() as stack:
        servers = {each: stack.enter_context(second_apiserver(bed, each)) for each in CRD_VERSIONS}
        servers["flapping"] = stack.enter_context(second_apiserver(bed, CRD_VERSIONS[-1]))
        for cluster in (*loaded, broken):
            cluster.wait_settled()
            wait_verdict(cluster.sidecar, "client", "ok")
        flapping.wait_pods_ready()
        stack.enter_context(frozen(broken.head(), "dashboard"))
        mirrors = {
            name: start_mirror(stack, kube, flapping if name == "flapping" else loaded[0], binary)
            for name, kube in servers.items()
        }
        drivers = [stack.enter_context(console_in(cluster)) for cluster in loaded]
        for ray in drivers:
            ray(f"load = Load([full_core], {2 * len(os.sched_getaffinity(0))}, seconds=0)")
            until("the load", lambda ray=ray: ray.load_so_far().finished)
        until("the guard", lambda: all(is_guarded(each, each.head()) for each in loaded))
        broken.wait_state("unhealthy")
        until("the operator to notice", lambda: not holds(broken.get(), "HeadPodReady"))

        servers["main"] = bed.kube
        histories = [
            stack.enter_context(status_history(bed.kube, cluster.namespace))
            for cluster in (*loaded, broken)
        ]
        pod_events = [len(cluster.history.events) for cluster in loaded]
        until("the start's last writes", lambda: is_calm(servers.values()))
        before = {name: own_writes(kube) for name, kube in servers.items()}
        operators_before, (idle_before, all_before) = writes(bed.kube)[OPERATORS_WRITE], cpu_ticks()

        # The condition is read while the part flaps: a few seconds later it has rightly recovered.
        thawed = []
        for flap in range(FLAPS):
            # Fixed times, because they are the stimulus.
            with frozen(flapping.head(), "dashboard"):
                thaws_at = time.monotonic() + 10
                # An operator reconciles when an annotation changes, and would then undo raywarden.
                for cluster in (*loaded, broken):
                    cluster.annotate({"nudge": str(flap)})
                    before["main"] += 1  # a patch that is not raywarden's
                time.sleep(max(0, thaws_at - time.monotonic()))
                last_frozen = mirrors["flapping"][0].condition(HEAD)
            time.sleep(3)
            thawed.append(mirrors["flapping"][0].condition(HEAD)["reason"])

        idle, everything = cpu_ticks()
        record = SimpleNamespace(
            idle=(idle - idle_before) / (everything - all_before),
            burning=[ray("load.is_running()") and not ray.load_so_far().lost for ray in drivers],
            writes={name: own_writes(kube) - before[name] for name, kube in servers.items()},
            writes_before=before,
            operators_writes=writes(bed.kube)[OPERATORS_WRITE] - operators_before,
            reasons=[history.reasons() for history in histories],
            states=[history.states() for history in histories],
            pods=[c.history.events[since:] for c, since in zip(loaded, pod_events, strict=True)],
            running={name: each[1].process.poll() is None for name, each in mirrors.items()},
            flapping=last_frozen,
            thawed=thawed,
        )
    print(record)
    return record


def test_a_head_under_full_cpu_load_is_never_called_unhealthy(window):
    assert all(window.burning)
    assert window.idle < 0.02
    assert window.reasons[:-1] == [["Ready"]] * len(manifest.RAY_VERSIONS)
    assert all(holds(pod, "Ready") for changes in window.pods for _, pod in changes)


@pytest.mark.parametrize("version", CRD_VERSIONS)
def test_nothing_is_written_at_rest(window, version):
    assert window.running[version]
    assert window.writes_before[version] > 0
    assert window.writes[version] == 0


def test_neither_raywarden_nor_the_operator_writes_for_a_head_that_stays_as_it_is(window):
    assert window.states == [["ready"]] * len(manifest.RAY_VERSIONS) + [["unhealthy"]]
    assert (window.writes["main"], window.operators_writes) == (0, 0)


def test_a_flapping_part_causes_a_bounded_number_of_writes(window):
    # Reported one by one, each flap would be two writes of the status and two Events. The
    # probations allow six failures and five recoveries.
    assert 0 < window.writes["flapping"] <= 22
    assert window.thawed.count("Unhealthy") >= FLAPS - 5
    assert window.flapping["reason"] == "Unhealthy"
    assert "(flapping)" in window.flapping["message"]
