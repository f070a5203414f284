"""Injected manifests before a real API server, and running where `restricted` is enforced."""

import json
import re
import shlex

import pytest

from e2e.conftest import CLUSTERS
from e2e.harness import http, manifest, processes, redis
from e2e.harness.cluster import Cluster, annotation
from e2e.harness.image import ROOT
from e2e.harness.inject import (
    KUBERAY,
    dump,
    inject,
    inject_text,
    kuberay_samples,
    parse,
    plain_example,
    wrap,
)
from e2e.harness.manifest import container, group, head, pod_spec
from e2e.harness.wait import until
from e2e.test_install import assert_untouched, revisions, wait_for_a_new_verdict
from testbed import operators
from testbed.kube import ApiError, path

CONDITIONS = {"HeadServicesReady", "WorkersJoined", "WorkersUpToDate", "WorkersDraining"}

needs_kuberay = pytest.mark.skipif(
    not operators.REAL_OPERATOR,
    reason="only KubeRay's own operator does this, and not the stand-in",
)


class Restricted(Cluster):
    """A namespace that enforces `restricted`, and holds only what a test applies."""

    def __init__(self, bed):
        self.make_namespace(bed, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.follow("example")

    def apply(self, objects):
        self.kubectl("apply", "-f", "-", stdin=dump(objects))


@pytest.fixture
def cluster(request, bed, operator):
    made = Restricted(bed)
    alive = request.config.stash.setdefault(CLUSTERS, [])
    alive.append(made)
    yield made
    alive.remove(made)
    made.delete()


def restricted_example():
    spec = plain_example(workers=1)
    for each in (head(spec), group(spec)):
        container(each)["securityContext"] = {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }
    return spec


def documented_removal():
    """The kubectl commands that follow `inject --remove` in docs/install.md."""
    section = (ROOT / "docs/install.md").read_text().split("## Removing raywarden")[1]
    commands = re.findall(r"^    kubectl (.*)", section.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(command) for command in commands]


def test_an_injected_cluster_runs_takes_a_new_image_and_is_left_clean(cluster, binary):
    plain = restricted_example()
    injected = inject(binary, [plain])
    cluster.apply(injected)
    cluster.wait_settled()
    until("an endpoint of raywarden's", lambda: "dashboard-agent" in cluster.status()["endpoints"])
    before = revisions(cluster)

    cluster.apply(inject(binary, injected, "--image=localhost/raywarden:next", "--grace=3m"))
    wait_for_a_new_verdict(cluster)
    assert revisions(cluster) == before
    assert_untouched(cluster, list(before))

    cluster.apply(inject(binary, injected, "--remove"))
    wait_for_a_new_verdict(cluster)
    assert_untouched(cluster, list(before))

    with processes.frozen(cluster.head(), "gcs"):
        cluster.wait_state("unhealthy")
        for command in documented_removal():
            cluster.kubectl(*command)
    assert cluster.status().get("state") != "unhealthy"
    cluster.wait_condition("HeadPodReady", True)
    status = cluster.status()
    assert not CONDITIONS & {each["type"] for each in status["conditions"]}
    assert "dashboard-agent" not in status["endpoints"]
    assert "dashboard" in status["endpoints"]
    assert "raywarden" not in json.dumps([status, cluster.get()["spec"], cluster.head()["spec"]])
    assert not annotation(cluster.get(), "raywarden/revisions")
    assert not any(revisions(cluster).values())
    assert "raywarden" not in cluster.kubectl("get", "serviceaccount,secret,role,rolebinding")


def test_injected_pods_keep_their_class_under_a_quota_and_a_limit_range(cluster, binary):
    hard = {
        "limits.cpu": "3",
        "limits.memory": "5Gi",
        "requests.cpu": "3",
        "requests.memory": "5Gi",
    }
    limit = {"type": "Container", "maxLimitRequestRatio": {"cpu": "1", "memory": "1"}}
    rules = {"ResourceQuota": {"hard": hard}, "LimitRange": {"limits": [limit]}}
    named = {"apiVersion": "v1", "metadata": {"name": "rules"}}
    cluster.apply([named | {"kind": kind, "spec": spec} for kind, spec in rules.items()])
    plain = restricted_example()
    for each in (head(plain), group(plain)):
        container(each)["resources"] = {"limits": {"cpu": "1", "memory": "2Gi"}}
        pod_spec(each)["nodeSelector"] = {"testbed/none": "true"}  # admission is all that counts
    until("the quota", lambda: cluster.kubectl("get", "quota/rules", "-ojsonpath={.status.used}"))

    cluster.apply(inject(binary, [plain]))

    until("both pods", lambda: len(cluster.pods()) == 2)
    assert [pod["status"]["qosClass"] for pod in cluster.pods()] == ["Guaranteed"] * 2


PATCH_OWN_POD = """
import os, ssl, urllib.error, urllib.request
files = "/var/run/secrets/kubernetes.io/serviceaccount/"
url = f"https://10.96.0.1/api/v1/namespaces/{open(files + 'namespace').read()}/pods/"
headers = {
    "Authorization": "Bearer " + open(files + "token").read(),
    "Content-Type": "application/merge-patch+json",
}
request = urllib.request.Request(url + os.uname().nodename, b"{}", headers, method="PATCH")
try:
    urllib.request.urlopen(request, context=ssl.create_default_context(cafile=files + "ca.crt"))
except urllib.error.HTTPError as error:
    print(error.code)
"""


def test_the_code_that_ray_runs_gains_no_right(cluster, binary):
    plain = restricted_example()
    group(plain)["replicas"] = 0
    pod_spec(head(plain))["serviceAccountName"] = "mine"
    cluster.kubectl("create", "serviceaccount", "mine")

    cluster.apply(inject(binary, [plain]))

    cluster.wait_settled()
    assert cluster.python(PATCH_OWN_POD).strip() == "403"


def assert_accepted(bed, manifests):
    """Checks the Ray objects and their RBAC against KubeRay's CRDs, which get a group of their own
    so that the operator's stay as they are."""
    crds = sorted((KUBERAY / "crds/v1.7.0").glob("*.yaml"))
    renamed = "\n".join(crd.read_text() for crd in crds)
    renamed = re.sub(r"(?m)^(  (?:name|group): \S*)ray\.io$", r"\1strict.example", renamed)
    documents = [each for text in manifests for each in re.split(r"(?m)^---\n", text)]
    ours = "---\n".join(each for each in documents if "raywarden" in each)
    ours = ours.replace("apiVersion: ray.io/", "apiVersion: strict.example/")
    names = bed.kubectl("create", "-f", "-", "-o", "name", stdin=renamed).split()
    try:
        bed.kubectl("wait", "--for=condition=Established", "--timeout=90s", *names)
        until(
            "the new kinds",
            lambda: len(bed.kube.get("/apis/strict.example/v1")["resources"]) == 2 * len(crds),
        )
        flags = ["--dry-run=server", "--validate=strict"]
        accepted = bed.kubectl("create", *flags, "-f", "-", stdin=ours)
        assert accepted.count("created") == len(re.findall(r"(?m)^kind:", ours)) > len(manifests)
    finally:
        bed.kubectl("delete", *names)


@pytest.mark.long
def test_kuberays_samples_pass_strict_validation(request, binary):
    manifests = [inject_text(binary, sample.read_bytes()) for sample in kuberay_samples()]
    assert_accepted(request.getfixturevalue("bed"), manifests)


def without_defaults(admitted, expected):
    """`admitted` without the fields that the API server fills into a PodTemplate."""
    defaults = {"imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy", "scheme"}
    defaults |= {"protocol", "apiVersion", "successThreshold", "defaultMode", "expirationSeconds"}
    if isinstance(admitted, list):
        return [without_defaults(*pair) for pair in zip(admitted, expected, strict=True)]
    if isinstance(admitted, dict):
        kept = (key for key in admitted if key in expected or key not in defaults)
        return {key: without_defaults(admitted[key], expected.get(key, {})) for key in kept}
    return admitted


@pytest.mark.parametrize("kind", ["requests", "limits"])
def test_the_admission_policy_adds_what_inject_adds(cluster, binary, kind):
    def admit(obj):
        url = path("rayclusters", cluster.namespace, dryRun="All")
        return cluster.kube.call("POST", url, obj)["spec"]

    def admit_once_loaded():
        try:
            spec = admit(labelled)
        except ApiError as error:  # until the API server has the CRD's schema and the template
            print(error)
            return None
        return spec if "raywarden" in json.dumps(spec) else None

    plain = plain_example()
    plain["spec"]["authOptions"] = {"mode": "token"}
    container(head(plain))["resources"] = {kind: {"cpu": "1", "memory": "2Gi"}}
    pod_spec(head(plain))["initContainers"] = [{"name": "mine", "image": "mine:1"}]
    own = manifest.add_group(plain, "own", 0)
    pod_spec(own).update(
        terminationGracePeriodSeconds=7200, volumes=[{"name": "a", "emptyDir": {}}]
    )
    container(own)["lifecycle"] = {"preStop": {"exec": {"command": ["ray", "stop"]}}}
    del pod_spec(group(plain))["terminationGracePeriodSeconds"]
    labelled = plain | {"metadata": {"name": "example", "labels": {"raywarden/inject": "true"}}}

    text = inject_text(binary, dump([plain]))
    for old, new in [("example-raywarden", "raywarden"), ("=1h", "=3600s"), ("=2h", "=7200s")]:
        text = text.replace(old, new)
    _account, role, binding, token, injected = parse(text)
    for each in (head(injected), group(injected), group(injected, 1)):  # as in namespace.yaml
        pod_spec(each)["initContainers"][-1]["securityContext"].update(
            runAsUser=65532, runAsGroup=65532
        )
    for rule in role["rules"]:
        rule.pop("resourceNames", None)
    assert manifest.load("admission/namespace.yaml")[2:] == [role, binding, token]

    policy = str(ROOT / "container/admission/policy.yaml")
    cluster.kubectl("apply", "-f", str(ROOT / "container/admission"))
    try:
        admitted = until("the policy to act", admit_once_loaded)
        expected = admit(injected)
        assert without_defaults(admitted, expected) == expected
        assert admit(labelled | {"spec": admitted}) == admitted
        assert "raywarden" not in json.dumps(admit(plain))
    finally:
        cluster.kubectl("delete", "-f", policy)


@pytest.fixture
def _operator_that_cleans_redis_up(bed, _operator_asleep):
    flags = ["--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"]
    env = {"ENABLE_INIT_CONTAINER_INJECTION": "false"}
    with bed.process(operators.LOG, operators.REAL_OPERATOR, *flags, **env):
        yield


@needs_kuberay
@pytest.mark.long
@pytest.mark.usefixtures("_operator_that_cleans_redis_up")
def test_a_fault_tolerant_cluster_is_deleted_together_with_its_account(cluster, binary):
    plain = restricted_example()
    group(plain)["replicas"] = 0
    redis.enable(plain)
    objects = inject(binary, [plain])
    with redis.running_redis(cluster.bed):
        cluster.apply(objects)
        cluster.wait_settled()

        # Kubernetes deletes the Secret with its account.
        cluster.kubectl("delete", "--wait=false", "--ignore-not-found", "-f-", stdin=dump(objects))

        until("the cluster to go", lambda: not cluster.kube.items("rayclusters", cluster.namespace))


def with_whole_dashboard():
    spec = restricted_example()
    manifest.set_env(container(head(spec)), TESTBED_DASHBOARD_MODULES="")
    return spec


JOB = """
import os, time, ray
while not os.path.exists("/tmp/go"):
    time.sleep(0.2)
assert ray.get(ray.remote(lambda: os.path.exists("/opt/raywarden/raywarden")).remote())
"""


@needs_kuberay
@pytest.mark.long
def test_an_injected_job_finishes_and_is_cleaned_up(cluster, binary):
    job = wrap(
        "RayJob",
        with_whole_dashboard(),
        entrypoint=shlex.join(["python", "-c", JOB]),
        submissionMode="HTTPMode",
        shutdownAfterJobFinishes=True,
    )
    cluster.apply(inject(binary, [job]))
    cluster.follow_generated()
    cluster.wait_settled()
    cluster.python("open('/tmp/go', 'w')")
    cluster.kubectl("wait", "rayjob/example", "--for=jsonpath={.status.endTime}", "--timeout=150s")
    assert cluster.kubectl("get", "rayjob/example", "-ojsonpath={.status.jobStatus}") == "SUCCEEDED"
    # Sooner than the hook's grace period: it must not wait for a head that is gone.
    until("the pods to go", lambda: not cluster.pods())
    assert cluster.kube.items("rayclusters", cluster.namespace) == []


APP = """
from ray import serve
app = serve.deployment(name="hello")(lambda request: "hello").bind()
"""


@needs_kuberay
@pytest.mark.long
def test_an_injected_service_serves(cluster, binary):
    spec = with_whole_dashboard()
    for each in (head(spec), group(spec)):
        pod_spec(each)["volumes"] = [{"name": "app", "configMap": {"name": "app"}}]
        container(each)["volumeMounts"] = [{"name": "app", "mountPath": "/app"}]
        manifest.set_env(container(each), PYTHONPATH="/app:/etc/python")
    config = json.dumps({"applications": [{"name": "hello", "import_path": "hello:app"}]})
    cluster.kubectl("create", "configmap", "app", f"--from-literal=hello.py={APP}")
    cluster.apply(inject(binary, [wrap("RayService", spec, serveConfigV2=config)]))
    cluster.follow_generated()
    cluster.kubectl("wait", "rayservice/example", "--for=condition=Ready", "--timeout=170s")
    assert http.request(cluster.head()["status"]["podIP"], 8000, "/").body == "hello"
    cluster.wait_condition("HeadServicesReady", True, "Ready")
    cluster.wait_condition("WorkersJoined", True)
    cluster.kubectl("delete", "rayservice/example")
