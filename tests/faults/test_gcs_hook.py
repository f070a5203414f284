"""`raywarden drain`, as a worker's hook and by hand, while GCS misbehaves."""

import subprocess

import pytest

from e2e.harness.wait import until
from fakes import lies
from fakes.listener import own_address

POD = "worker-a"
FAULT_TOLERANT = {"RAY_gcs_rpc_server_reconnect_timeout_s": "600"}  # as KubeRay sets it
LIES = {name: lie for name, (lie, _) in lies.BROKEN.items()} | lies.HOLLOW


@pytest.fixture
def start(binary, head):
    """Gives the head a busy worker, and starts `raywarden drain` in that worker's surroundings."""
    head.add_node("head", head.ip, head=True)
    head.add_node(POD, own_address(), busy=True).started_at -= 60_000
    started = []

    def start_drain(*arguments, **variables):
        variables |= {"RAY_ADDRESS": f"{head.ip}:6379", "RAY_CLOUD_INSTANCE_ID": POD}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen([binary, "drain", *arguments], env=variables, **output))
        return started[-1]

    yield start_drain
    for process in started:
        process.kill()
        process.communicate()


def goes_on(process, head, method, calls):
    """Waits for more calls of a method, which a process that has ended does not make."""
    goal = head.calls[method] + calls
    until(f"calls of {method}", lambda: head.calls[method] >= goal or process.poll() is not None)
    assert process.poll() is None, process.stdout.read()


def ending(process):
    output = process.communicate(timeout=90)[0]
    return process.returncode, output


def waits_for_the_task(process, head):
    until("the drain", lambda: head.node(POD).draining or process.poll() is not None)
    goes_on(process, head, "CheckAlive", 2)
    head.finish(POD)
    assert ending(process) == (0, f"Ray has released {POD}\n")


def test_hook_does_not_hold_up_the_deletion_of_a_cluster_whose_gcs_cannot_come_back(start, head):
    hook = start("--self", "--grace", "1h")
    until("the drain", lambda: head.node(POD).draining)
    head.gcs.stop()

    code, output = ending(hook)
    assert code == 0
    assert "connection refused" in output


def test_hook_waits_through_a_restart_of_a_fault_tolerant_gcs(start, head):
    hook = start("--self", **FAULT_TOLERANT)
    goes_on(hook, head, "Check", 1)

    head.gcs.stop()
    goes_on(hook, head, "Check", 15)
    head.gcs.start()

    waits_for_the_task(hook, head)


def test_hook_that_starts_while_a_fault_tolerant_gcs_restarts_drains_once_it_is_back(start, head):
    head.gcs.stop()
    hook = start("--self", **FAULT_TOLERANT)
    for _ in range(3):  # it outlasts three hooks that have no such hope
        assert "connection refused" in ending(start("--self"))[1]
    head.gcs.start()

    waits_for_the_task(hook, head)


@pytest.mark.parametrize("grace", ["5s", "1h"])
def test_hook_gives_up_on_a_fault_tolerant_gcs_that_stays_away(start, head, grace):
    head.gcs.stop()

    code, output = ending(start("--self", "--grace", grace, **FAULT_TOLERANT))
    assert code == 0
    assert "connection refused" in output


def test_hook_sees_its_task_end_while_gcs_is_frozen(start, head):
    hook = start("--self")
    goes_on(hook, head, "Check", 1)

    head.freeze()
    goes_on(hook, head, "Check", 10)
    head.finish(POD)

    assert ending(hook) == (0, f"Ray has released {POD}\n")


def test_hook_gives_up_on_a_gcs_that_stays_frozen(start, head):
    hook = start("--self", "--grace", "1h")
    goes_on(hook, head, "Check", 1)
    head.freeze()

    code, output = ending(hook)
    assert code == 0
    assert "no answer in time" in output


@pytest.mark.parametrize("lie", LIES)
def test_hook_asks_again_after_a_wrong_answer(start, head, lie):
    def lie_once(answer):
        head.tamper = None
        return LIES[lie](answer)

    head.tamper = lies.about("GetAllNodeInfo", lie_once)

    waits_for_the_task(start("--self"), head)
    assert head.tamper is None


def test_hook_of_a_pod_that_never_joined_has_nothing_to_wait_for(start, head):
    head.change(POD, known=False)

    code, output = ending(start("--self", "--grace", "1h", **FAULT_TOLERANT))
    assert code == 0
    assert "is not a node of this Ray cluster" in output


def test_drain_by_hand_does_not_call_a_node_released_that_gcs_has_forgotten(start, head):
    drain = start(POD)
    until("the drain", lambda: head.node(POD).draining)
    head.change(POD, known=False)

    code, output = ending(drain)
    assert code == 1
    assert "no longer lists the node" in output
