"""The commands for people, through the real kubectl, against a fake API server."""

import json
import os
import pty
import re
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from e2e.commands.fake_api import NOW, FakeApi
from e2e.harness.image import ROOT
from e2e.harness.wait import DEADLINE, until
from testbed.bed import KUBECTL

EARLIER = "2040-01-01T00:05:00Z"
NEXT_SECOND = "2040-01-01T00:10:01Z"
HEALTHY = {
    "HeadPodReady": ("True", "HeadPodRunningAndReady", ""),
    "HeadServicesReady": ("True", "Ready", "every check passes"),
    "WorkersUpToDate": ("True", "UpToDate", "no worker is waiting to be replaced"),
}


def cluster(name="example", generation=1, annotations=None, **changed):
    conditions = [
        {"type": kind, "status": status, "reason": reason, "message": message}
        | {"observedGeneration": 1, "lastTransitionTime": EARLIER}
        for kind, (status, reason, message) in (HEALTHY | changed).items()
    ]
    return {
        "metadata": {"name": name, "generation": generation, "annotations": annotations or {}},
        "spec": {"workerGroupSpecs": [{"groupName": "Gpu", "replicas": 1}]},
        "status": {"state": "ready", "endpoints": {"gcs": "6379"}, "conditions": conditions},
    }


def pod(name="old", role="worker", ready=True, created=EARLIER, annotations=None):
    labels = {"ray.io/cluster": "example", "ray.io/node-type": role, "ray.io/group": "Gpu"}
    return {
        "metadata": {"name": name, "labels": labels, "creationTimestamp": created}
        | {"annotations": annotations or {}},
        "spec": {},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]},
    }


def head(sidecar="running", created=EARLIER):
    made = pod("head", "head", created=created)
    if sidecar:
        made["spec"]["initContainers"] = [{"name": "raywarden"}]
        made["status"]["initContainerStatuses"] = [{"name": "raywarden", "state": {sidecar: {}}}]
    return made


@pytest.fixture
def api():
    server = FakeApi()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    server.put("rayclusters", cluster())
    server.put("pods", head())
    server.put("pods", pod())
    yield server
    server.close()


class User:
    def __init__(self, binary, api, home, temporary):
        self.binary, self.temporary, self.started = binary, temporary, []
        self.kubeconfig = home / "kubeconfig"
        contexts = [
            {"name": name, "context": {"cluster": "fake", "namespace": name}}
            for name in ("ml", "empty")
        ]
        clusters = [{"name": "fake", "cluster": {"server": api.url}}]
        config = {"current-context": "ml", "contexts": contexts, "clusters": clusters}
        self.kubeconfig.write_text(json.dumps(config))
        self.env = {"PATH": str(KUBECTL.parent), "HOME": str(home), "TMPDIR": str(temporary)}

    def start(self, *words, stdout=subprocess.PIPE, **env):
        argv = [self.binary, *words, "--kubeconfig", self.kubeconfig]
        options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(argv, env=self.env | env, text=True, **options))
        return self.started[-1]

    def run(self, *words, code=0, **env):
        """Gives standard output after a success, and standard error after a failure."""
        process = self.start(*words, **env)
        output, errors = process.communicate(timeout=DEADLINE)
        assert process.returncode == code, output + errors
        assert code or not errors
        return errors if code else output

    def report(self):
        return json.loads(self.run("status", "-o", "json"))

    def follow(self):
        return self.start("rollout", "status", f"--timeout={DEADLINE}s")


@pytest.fixture
def user(binary, api, tmp_path, tmp_path_factory):
    made = User(binary, api, tmp_path, tmp_path_factory.mktemp("t"))  # a socket's path is short
    yield made
    for process in made.started:
        process.kill()
        process.communicate()


def test_status_shows_checks_endpoints_groups_and_waiting_pods(api, user):
    api.readyz = (503, "[+]gcs ok\n[-]agent failed: no answer: 2s\nreadyz check failed\n")
    draining = ("True", "Draining", "old waits for 2 tasks until 2041; other waits for objects")
    api.put("rayclusters", cluster(WorkersDraining=draining, annotations={"raywarden/pause": "1"}))
    api.put("pods", pod("queued", annotations={"raywarden/replace": "true"}))

    lines = [" ".join(line.split()) for line in user.run("status").splitlines()]

    assert {
        "Endpoints: gcs 6379",
        "Warning: annotation raywarden/pause is unknown; the nearest is raywarden/paused",
        "HeadServicesReady True Ready every check passes",
        "gcs ok",
        "agent failed no answer: 2s",
        "Gpu 1 2 1 1 false",
        "old 2 tasks until 2041",
        "queued its turn: it is annotated raywarden/replace",
    } <= set(lines)


@pytest.mark.parametrize(("strategy", "waiting"), [("None", ["old"]), ("Recreate", [])])
def test_status_promises_a_turn_only_to_pods_that_raywarden_replaces(api, user, strategy, waiting):
    changed = cluster()
    changed["spec"]["upgradeStrategy"] = {"type": strategy}
    api.put("rayclusters", changed)
    api.put("pods", pod(annotations={"raywarden/revision": "v1:unknown"}))

    assert [entry["pod"] for entry in user.report()["waiting"]] == waiting


def test_status_without_the_pod_proxy_still_names_the_failing_check(api, user):
    api.put("rayclusters", cluster(HeadServicesReady=("False", "Unhealthy", "gcs: refused")))

    report = user.report()

    assert (report["checks"], report["stale"]) == ([], None)
    assert report["conditions"][0]["message"] == "gcs: refused"


@pytest.mark.parametrize(
    ("head_pod", "operator_says", "why"),
    [
        (head(), "HeadPodNotFound", "there is no head pod"),
        (head("waiting"), "CrashLoopBackOff", "the sidecar is not running"),
        (head(), "NodeNotReady", "the operator says that the head pod is not ready"),
        (head(None, created=NOW), "Unknown", "the head pod has no raywarden sidecar"),
    ],
)
def test_conditions_that_nobody_keeps_are_stale_and_no_success(
    api, user, head_pod, operator_says, why
):
    api.put("pods", head_pod)
    api.put("rayclusters", cluster(HeadPodReady=("False", operator_says, "")))

    assert re.search(rf"Stale: +{why}\n.*CONDITION \(STALE\)", user.run("status"), re.DOTALL)
    assert why in user.run("rollout", "status", "--timeout=1ms", code=1)


def test_text_from_the_cluster_cannot_steer_the_terminal(api, user):
    api.readyz = (200, "[-]gcs failed: \x1b[2J\n[\n[] \n")
    api.put("rayclusters", cluster(WorkersUpToDate=("False", "RollingOut", "a\x1b[2J\nb\x9b")))

    assert "a?[2J b??\n" in user.run("status")
    assert "a?[2J b??\n" in user.run("rollout", "status", "--timeout=1ms", code=1)
    assert user.report()["checks"] == [{"name": "gcs", "state": "failed", "cause": "?[2J"}]


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_terminal_gets_colour_unless_it_declines(user, env, coloured):
    ours, theirs = pty.openpty()
    assert user.start("status", stdout=theirs, **env).wait(DEADLINE) == 0
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece

    assert b"UpToDate" in shown
    assert (b"\x1b[32mUpToDate\x1b[0m" in shown) == (b"\x1b" in shown) == coloured


def test_cluster_must_be_named_only_among_several(api, user):
    api.put("rayclusters", cluster("second"))

    assert "name one: example, second" in user.run("status", code=1)
    assert "second" in user.run("status", "raycluster.ray.io/second")
    assert '"third" not found' in user.run("status", "third", code=1)


def test_namespace_comes_from_the_flag_and_then_the_context(user):
    assert 'no RayCluster in "empty"' in user.run("status", "--context=empty", code=1)
    assert "example" in user.run("status", "--context=empty", "-n", "ml")
    assert "nowhere" in user.run("status", "--context=nowhere", code=1)
    assert "nowhere" in user.run("status", "--context=nowhere", "-n", "ml", code=1)


def test_missing_kubectl_and_stopped_server_are_explained(api, user, tmp_path):
    assert "cannot run kubectl" in user.run("status", "-n", "ml", PATH=str(tmp_path), code=1)
    api.close()
    assert "connection refused" in user.run("status", code=1)
    assert list(user.temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("resource", "change"),
    [
        ("rayclusters", cluster(generation=2)),
        ("rayclusters", cluster(annotations={"raywarden/restart-at": NEXT_SECOND})),
        ("rayclusters", cluster(annotations={"gpu.raywarden/restart-at": NOW})),
        ("pods", pod(annotations={"raywarden/replace": "true"})),
    ],
)
def test_rollout_status_takes_no_condition_that_predates_a_change(api, user, resource, change):
    assert user.run("rollout", "status") == "Done: every worker is up to date\n"
    api.put(resource, change)

    assert "not done after" in user.run("rollout", "status", "--timeout=1ms", code=1)


def test_rollout_status_does_not_wait_for_a_restart_that_is_scheduled_for_later(api, user):
    api.put("rayclusters", cluster(annotations={"raywarden/restart-at": "2040-01-02T00:00:00Z"}))

    assert user.run("rollout", "status").startswith("Done")


def test_rollout_status_waits_for_the_successor_though_the_condition_never_moves(api, user):
    api.put("pods", pod(annotations={"raywarden/replace": "true"}))
    process = user.follow()
    assert process.stdout.readline() == "Waiting: Gpu: 0 of 1 up to date\n"

    api.put("pods", pod(), "DELETED")
    assert process.stdout.readline() == "Waiting: Gpu: 0 of 1 ready\n"
    api.put("pods", pod("new", created=NOW))

    assert process.stdout.readline().startswith("Done")
    assert process.wait(DEADLINE) == 0


STALLED = ("False", "ProgressDeadlineExceeded", "Gpu: ImagePullBackOff")


@pytest.mark.parametrize(
    ("resource", "change", "said"),
    [
        ("rayclusters", cluster(WorkersUpToDate=STALLED), "Exceeded): Gpu: ImagePullBackOff"),
        ("rayclusters", cluster(annotations={"raywarden/when": "soon"}), "(InvalidSetting)"),
        ("pods", pod(ready=False, created="2039-01-01T00:00:00Z"), "old is not available after"),
    ],
)
def test_rollout_status_fails_on_a_stall(api, user, resource, change, said):
    api.put(resource, change)

    assert said in user.run("rollout", "status", code=1)


def test_rollout_status_takes_no_stall_that_predates_its_mending(api, user):
    for mended in (
        cluster(WorkersUpToDate=("False", "InvalidSetting", "raywarden/when is soon")),
        cluster(WorkersUpToDate=STALLED, generation=2),
    ):
        api.put("rayclusters", mended)
        assert "not done after" in user.run("rollout", "status", "--timeout=1ms", code=1)


def test_rollout_status_ends_with_the_cluster(api, user):
    api.put("rayclusters", cluster(generation=2))
    process = user.follow()
    assert process.stdout.readline().startswith("Waiting")

    api.put("rayclusters", cluster(), "DELETED")

    assert "the cluster is gone" in process.stderr.read()
    assert process.wait(DEADLINE) == 1


PAUSED = {"raywarden/paused": "true"}


@pytest.mark.parametrize(
    ("words", "stored", "written"),
    [
        ("restart", {}, {"raywarden/restart-at": NEXT_SECOND}),
        ("restart --group Gpu", {}, {"gpu.raywarden/restart-at": NEXT_SECOND}),
        (
            "restart",
            {"gpu.raywarden/restart-at": EARLIER, "gpu.raywarden/when": "idle"},
            {"raywarden/restart-at": NEXT_SECOND, "gpu.raywarden/restart-at": None},
        ),
        ("pause", {"gpu.raywarden/paused": "false"}, PAUSED | {"gpu.raywarden/paused": None}),
        ("pause --group gpu", {}, {"gpu.raywarden/paused": "true"}),
        ("resume", PAUSED, {"raywarden/paused": None}),
        ("resume --group Gpu", PAUSED, {"gpu.raywarden/paused": "false"}),
        ("resume --group Gpu", {"gpu.raywarden/paused": "true"}, {"gpu.raywarden/paused": None}),
    ],
)
def test_steering_writes_annotations_that_take_effect(api, user, words, stored, written):
    api.put("rayclusters", cluster(annotations=stored))

    user.run("rollout", *words.split())

    assert api.patches == [("example", "kubectl-raywarden", written)]


def test_unknown_group_is_refused(api, user):
    assert "it has: Gpu" in user.run("rollout", "restart", "--group=cpu", code=1)
    assert api.patches == []


def test_replace_annotates_each_worker(api, user):
    api.put("pods", pod("second"))

    user.run("replace", "old", "-n", "ml", "pod/second")

    wanted = {"raywarden/replace": "true"}
    assert api.patches == [(name, "kubectl-raywarden", wanted) for name in ("old", "second")]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("head", "is a head"),
        ("web", "not a worker"),
        ("typo", "not found"),
        ("service/old", "names none of the pods"),
        ("", "names none of the pods"),
    ],
)
def test_replace_changes_nothing_unless_all_are_workers(api, user, name, why):
    api.put("pods", {"metadata": {"name": "web"}})

    assert why in user.run("replace", "old", name, code=1)
    assert api.patches == []


def proxy_of(process):
    assert process.stdout.readline().startswith("Waiting")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if stat.read_text().rpartition(")")[2].split()[1] == str(process.pid):
                return int(stat.parent.name)
    raise AssertionError("the command has no child")


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, None])
def test_proxy_is_private_and_ends_with_the_command(api, user, ending):
    api.put("rayclusters", cluster(generation=2))
    process = user.follow()
    proxy = proxy_of(process)
    assert list(user.temporary.iterdir()) == []

    if ending:
        process.send_signal(ending)
    else:
        api.put("rayclusters", cluster())

    assert process.wait(DEADLINE) == (-ending if ending else 0)
    until("the proxy to end", lambda: not is_running(proxy))


def test_command_ends_with_its_proxy(api, user):
    api.put("rayclusters", cluster(generation=2))
    process = user.follow()

    os.kill(proxy_of(process), signal.SIGKILL)

    assert "kubectl proxy has ended" in process.stderr.read()
    assert process.wait(DEADLINE) == 1


@pytest.mark.parametrize(
    "words", ["replace", "rollout", "rollout undo", "status a b", "rollout status --timeout=5"]
)
def test_bad_usage_is_one_line_and_code_2(user, words):
    assert re.fullmatch("raywarden: .*\n", user.run(*words.split(), code=2))


@pytest.mark.parametrize("page", ["raywarden.1", "commands.md"])
def test_manual_names_every_command_and_flag(binary, page):
    manual = (ROOT / "docs" / page).read_text().replace("\\-", "-")

    def check(*words):
        said = subprocess.run([binary, *words, "--help"], capture_output=True, text=True).stdout
        assert " ".join(words) in manual
        for flag in re.findall(r"^  (?:-\w, )?(--[\w-]+)", said, re.MULTILINE):
            assert flag in manual
        if re.search("^usage: raywarden (COMMAND|rollout VERB)", said, re.MULTILINE):
            return 1 + sum(check(*words, w) for w in re.findall(r"^  ([a-z]+)  +[A-Z]", said, re.M))
        assert "Example" in said
        return 1

    assert check() > 10
