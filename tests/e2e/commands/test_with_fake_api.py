"""The commands for people, through the real kubectl, against a fake API server."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from e2e.commands.fake_api import FORBIDDEN, NOW, FakeApi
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

    def warned(self, *words):
        """Gives standard output and standard error after a success."""
        process = self.start(*words)
        output, errors = process.communicate(timeout=DEADLINE)
        assert process.returncode == 0, output + errors
        return output, errors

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


def owner(**status):
    return {"metadata": {"name": "own", "annotations": {}}, "status": status}


@pytest.mark.parametrize("kind", ["rayjob", "RayJob", "rayservice", "rayservices.ray.io"])
def test_a_rayjob_or_rayservice_stands_for_its_newest_cluster(api, user, kind):
    api.put("rayclusters", cluster("other"))
    api.put("rayjobs", owner())
    api.put("rayservices", owner())
    assert "own has no RayCluster now" in user.run("status", f"{kind}/own", code=1)
    assert '"absent" not found' in user.run("status", f"{kind}/absent", code=1)

    api.put("rayjobs", owner(rayClusterName="example"))
    active, pending = ({"rayClusterName": each} for each in ("other", "example"))
    api.put("rayservices", owner(activeServiceStatus=active, pendingServiceStatus=pending))
    assert json.loads(user.run("status", f"{kind}/own", "-o", "json"))["name"] == "example"
    assert user.run("rollout", "status", f"{kind}/own").startswith("Done")
    assert user.run("rollout", "pause", f"{kind}/own") == "raycluster/example paused\n"


def test_a_cluster_that_follows_its_rayservice_is_steered_there(api, user):
    followers = cluster(annotations={"raywarden/upgrade": "in-place"})
    followers["metadata"]["ownerReferences"] = [{"kind": "RayService", "name": "own"}]
    api.put("rayclusters", followers)
    api.put("rayservices", owner())
    assert user.run("rollout", "pause") == "rayservice/own paused\n"
    assert api.patches == [("own", "kubectl-raywarden", {"raywarden/paused": "true"})]
    api.forbidden.add("rayservices")
    assert user.report()["name"] == "example"


def test_status_shows_checks_endpoints_groups_and_waiting_pods(api, user):
    checks = [
        {"name": "gcs", "state": "ok", "gates": True, "cause": ""},
        {"name": "agent", "state": "failed", "gates": False, "cause": "no answer: 2s"},
    ]
    waiting = [{"pod": "old", "waitsFor": "2 tasks until 2041"}, {"pod": "gone", "waitsFor": "a"}]
    api.sidecar = (200, {"checks": checks, "waiting": waiting})
    api.put("rayclusters", cluster(annotations={"raywarden/pause": "1"}))
    api.put("pods", pod("queued", annotations={"raywarden/replace": "true"}))

    lines = [" ".join(line.split()) for line in user.run("status").splitlines()]

    assert {
        "Endpoints: gcs 6379",
        "Warning: annotation raywarden/pause is unknown; the nearest is raywarden/paused",
        "HeadServicesReady True Ready every check passes",
        "gcs ok true",
        "agent failed false no answer: 2s",
        "old 2 tasks until 2041",
        "queued its turn: it is annotated raywarden/replace",
    } <= set(lines)
    assert any(re.fullmatch(r"Gpu 1 2 1 0 1 false [0-9a-f]{16}", x) for x in lines)


@pytest.mark.parametrize(("strategy", "waiting"), [("None", ["old"]), ("Recreate", [])])
def test_status_promises_a_turn_only_to_pods_that_raywarden_replaces(api, user, strategy, waiting):
    changed = cluster()
    changed["spec"]["upgradeStrategy"] = {"type": strategy}
    api.put("rayclusters", changed)
    api.put("pods", pod(annotations={"raywarden/revision": "v1:unknown"}))

    assert [entry["pod"] for entry in user.report()["waiting"]] == waiting


@pytest.mark.parametrize("answer", [FORBIDDEN, (404, "404 page not found\n")])
def test_status_without_the_sidecars_route_shows_kubernetes_and_the_messages(api, user, answer):
    api.sidecar = answer
    unhealthy, draining = ("False", "Unhealthy", "gcs: refused"), ("True", "", "old waits for a")
    api.put("rayclusters", cluster(HeadServicesReady=unhealthy, WorkersDraining=draining))
    api.put("pods", pod(annotations={"raywarden/drain": f"v1:{EARLIER}"}))

    report = user.report()

    assert (report["checks"], report["stale"]) == ([], None)
    assert {"gcs: refused", "old waits for a"} <= {each["message"] for each in report["conditions"]}
    assert report["waiting"] == [{"pod": "old", "group": "Gpu", "waitsFor": "its drain to end"}]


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


@pytest.mark.parametrize(
    ("renewed", "gone"),
    [(NOW, False), (EARLIER, True), ("deleted", True), ("forbidden", False)],
)
def test_an_attached_raywarden_is_gone_once_nobody_renews_its_lease(api, user, renewed, gone):
    record = {"raywarden/revisions": 'v1:{"lease": "attached"}'}
    api.put("rayclusters", cluster(annotations=record))
    api.put("pods", head(None))
    lease = {"renewTime": renewed, "leaseDurationSeconds": 25}
    if renewed == "forbidden":
        api.forbidden.add("leases")
    elif renewed != "deleted":
        api.put("leases", {"metadata": {"name": "attached"}, "spec": lease})

    assert user.report()["stale"] == ("the attached raywarden is not running" if gone else None)
    for command in (["replace", "old"], ["rollout", "restart"]):
        assert ("`raywarden attach` again" in user.warned(*command)[1]) == gone


def test_status_warns_of_workers_without_the_hook_and_of_one_that_holds_up_the_operator(api, user):
    hooked = pod("hooked")
    hook = {"preStop": {"exec": {"command": ["/opt/raywarden/raywarden"]}}}
    hooked["spec"]["containers"] = [{"lifecycle": hook}]
    hooked["metadata"]["deletionTimestamp"] = NEXT_SECOND
    api.put("pods", hooked)

    lacking, ending = user.report()["warnings"]

    assert "1 of 2 workers lack the hook" in lacking
    assert "replaces hooked only once it is gone" in ending


def test_text_from_the_cluster_cannot_steer_the_terminal(api, user):
    api.sidecar = (200, {"checks": [{"name": "gcs", "cause": "c\x1b[2J"}, 1], "waiting": 2})
    api.put("rayclusters", cluster(WorkersUpToDate=("False", "RollingOut", "a\x1b[2J\nb\x9b")))

    assert "a?[2J b??\n" in user.run("status")
    assert "a?[2J b??\n" in user.run("rollout", "status", "--timeout=1ms", code=1)
    assert "c?[2J\n" in user.run("status")
    assert "\x1b" not in user.run("status", "-ojson")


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

    said = user.run("replace", "old", "-n", "ml", "pod/second")

    assert said == "pod/old will be replaced\npod/second will be replaced\n"
    wanted = {"raywarden/replace": "true"}
    assert api.patches == [(name, "kubectl-raywarden", wanted) for name in ("old", "second")]


def test_replace_says_what_a_head_waits_for(api, user):
    assert user.run("replace", "head").endswith("once nothing would end with it\n")
    assert api.patches == [("head", "kubectl-raywarden", {"raywarden/replace": "true"})]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("web", "not a worker"),
        ("typo", "not found"),
        ("service/old", "names none of the pods"),
        ("", "names none of the pods"),
    ],
)
def test_replace_changes_nothing_unless_all_are_rays(api, user, name, why):
    api.put("pods", {"metadata": {"name": "web"}})

    assert why in user.run("replace", "old", name, code=1)
    assert api.patches == []


def with_spec(**fields):
    made = cluster()
    made["spec"].update(fields)
    return made


OBSTACLES = [
    ("pods", head(None, created=NOW), "no raywarden sidecar; add it with `raywarden inject`"),
    ("pods", head("waiting"), "the sidecar is not running"),
    ("rayclusters", cluster() | {"status": {}}, "no raywarden sidecar has reported"),
    ("rayclusters", cluster(annotations=PAUSED), "`raywarden rollout resume example --group Gpu`"),
    ("rayclusters", cluster(annotations={"gpu.raywarden/when": "soon"}), "raywarden/when"),
    ("rayclusters", with_spec(suspend=True), "once spec.suspend is false"),
    (
        "rayclusters",
        with_spec(workerGroupSpecs=[{"groupName": "Gpu", "suspend": True}]),
        "Gpu is suspended",
    ),
    ("rayclusters", cluster(WorkersUpToDate=STALLED), "Exceeded): Gpu: ImagePullBackOff"),
]


@pytest.mark.parametrize(("resource", "change", "warning"), OBSTACLES)
def test_no_replacement_is_promised_where_none_would_begin(api, user, resource, change, warning):
    api.put(resource, change)

    for words in (["replace", "old"], ["rollout", "restart"]):
        output, errors = user.warned(*words)
        assert re.fullmatch(r"\S+ annotated, but not .* yet\n", output)
        assert warning in errors
    assert len(api.patches) == 2


def test_replace_says_what_becomes_of_a_pod_that_is_not_raywardens_to_replace(api, user):
    api.put("rayclusters", with_spec(workerGroupSpecs=[]))
    assert "its workers go and are not replaced" in user.warned("replace", "old")[1]

    going = pod()
    going["metadata"]["deletionTimestamp"] = NOW
    api.put("pods", going)
    assert user.run("replace", "old") == "pod/old is already being deleted\n"


def test_restart_names_the_paused_group_and_goes_on_with_the_others(api, user):
    two = with_spec(workerGroupSpecs=[{"groupName": "Gpu"}, {"groupName": "cpu"}])
    two["metadata"]["annotations"] = {"gpu.raywarden/paused": "true", "raywarden/restart-at": "?"}
    api.put("rayclusters", two)

    output, errors = user.warned("rollout", "restart")

    assert output == "raycluster/example restarted\n"
    assert re.fullmatch("raywarden: warning: the group Gpu is paused .*\n", errors)


def test_replace_and_restart_need_only_the_resource_that_they_change(api, user):
    api.forbidden = {"rayclusters"}
    output, errors = user.warned("replace", "old")
    assert (output, "cannot tell whether" in errors) == ("pod/old annotated\n", True)

    api.forbidden = {"pods"}
    assert user.run("rollout", "restart") == "raycluster/example restarted\n"


@pytest.mark.parametrize(
    "words",
    [
        "status -nml -ojson",
        "status -n=ml -o=json -- example",
        "-n ml status example --output json",
        "--namespace=ml -ojson status",
        "-nml rollout status",
        "rollout -n ml status",
        "rollout --timeout 1m --namespace ml status example",
    ],
)
def test_flags_are_spelled_and_placed_as_for_kubectl(user, words):
    argv = [user.binary, "--context=empty", "--kubeconfig", user.kubeconfig, *words.split()]

    said = subprocess.check_output(argv, env=user.env, text=True, timeout=DEADLINE)

    assert said.startswith("Done") if "rollout" in words else json.loads(said)["name"] == "example"


@pytest.mark.parametrize("namespace", [[], ["-n", "ml"]])
@pytest.mark.parametrize("source", ["flag", "variable", "default"])
def test_a_missing_kubeconfig_is_named(user, tmp_path, source, namespace):
    missing = tmp_path / (".kube/config" if source == "default" else "missing")
    flags = ["--kubeconfig", missing] if source == "flag" else []
    env = user.env | ({"KUBECONFIG": str(missing)} if source == "variable" else {})
    # kubectl then tries localhost:8080, which in a network of its own is nobody's.
    argv = [shutil.which("unshare"), "-rn", user.binary, "status", *flags, *namespace]

    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=DEADLINE)

    assert done.returncode == 1
    assert f"raywarden: there is no kubeconfig at {missing};" in done.stderr


def test_timeout_ends_a_login_that_never_does(api, user):
    config = json.loads(user.kubeconfig.read_text())
    login = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}
    login |= {"command": "/bin/sh", "args": ["-c", "while kill -0 $PPID; do /bin/sleep 0.1; done"]}
    config["users"] = [{"name": "slow", "user": {"exec": login}}]
    config["contexts"][0]["context"]["user"] = "slow"
    config["clusters"][0]["cluster"]["server"] = api.url.replace("http:", "https:")
    user.kubeconfig.write_text(json.dumps(config))

    assert "within --timeout" in user.run("rollout", "status", "--timeout=1ms", code=1)


def test_timeout_ends_a_kubectl_that_never_listens(user, tmp_path):
    fake = tmp_path / "kubectl"
    fake.write_text("#!/bin/sh\nexec /bin/sleep 1d\n")
    fake.chmod(0o755)

    said = user.run("rollout", "status", "-nml", "--timeout=1ms", PATH=str(tmp_path), code=1)

    assert "kubectl proxy did not answer within --timeout" in said
    assert list(user.temporary.iterdir()) == []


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


def test_the_help_of_every_command_has_an_example(binary):
    def check(*words):
        said = subprocess.run([binary, *words, "--help"], capture_output=True, text=True).stdout
        if re.search("^usage: raywarden (COMMAND|rollout VERB)", said, re.MULTILINE):
            return 1 + sum(check(*words, w) for w in re.findall(r"^  ([a-z]+)  +[A-Z]", said, re.M))
        assert "Example" in said
        return 1

    assert check() > 10
