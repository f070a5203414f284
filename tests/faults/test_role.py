"""Each verb of each rule in container/rbac*.yaml is needed, and raywarden names a missing one."""

import pytest

from e2e.harness import manifest
from e2e.harness.wait import until
from fakes.cluster import FakeCluster
from faults.scene import api_check, is_allowed, staying_ready, wait_complaint, wait_well
from testbed.kube import name_of, path

CORDON = "rbac-cordon.yaml"


def permissions(role):
    """One rule for each verb on each resource."""
    return [
        rule | {"resources": [resource], "verbs": [verb]}
        for rule in role["rules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    ]


def title(rule):
    return f"{rule['resources'][0]}/{rule['verbs'][0]}"


# Each of these brings a need about, and returns what tells whether it has been met.


def record(cluster, sidecar):
    return lambda: cluster.annotation("revisions")


def stamp(cluster, sidecar):
    return lambda: cluster.annotation("revision", min(cluster.workers))


def status(cluster, sidecar):
    return lambda: cluster.condition("HeadServicesReady")


def service_name(cluster, sidecar):
    return lambda: cluster.get().get("status", {}).get("head", {}).get("serviceName")


def tidy_list(cluster, sidecar):
    where = "/spec/workerGroupSpecs/0/scaleStrategy"
    listing = {"op": "add", "path": where, "value": {"workersToDelete": ["gone"]}}
    cluster.kube.patch(cluster.url, [listing])
    return lambda: not cluster.listed()


def replace(cluster, sidecar):
    until("the record", record(cluster, sidecar))
    cluster.roll()
    return lambda: cluster.removed


def evict(cluster, sidecar):
    cluster.annotate("removal", "evict")
    cluster.follow_evictions()
    return replace(cluster, sidecar)


def guard(cluster, sidecar):
    pod = min(cluster.workers)
    cluster.head.change(pod, driver=True)
    return lambda: "raywarden/guard" in cluster.kube.get(cluster.pod_url(pod))["metadata"]["labels"]


def event(cluster, sidecar):
    return cluster.events


def repeated_event(cluster, sidecar):
    for count, key in enumerate(["unknown", "other", "unknown"], 1):
        cluster.annotate(key, "1")
        until("a warning", lambda n=count: sidecar.log().count("UnknownAnnotation") == n)
        cluster.annotate(key, None)
    return lambda: any("series" in each for each in cluster.events())


def leave_cordoned_node(cluster, sidecar):
    pod, node = min(cluster.workers), {"name": cluster.namespace}
    binding = {"metadata": {"name": pod}, "target": node}
    cluster.kube.call("POST", f"{cluster.pod_url(pod)}/binding", binding)
    cluster.kube.create("", {"kind": "Node", "metadata": node, "spec": {"unschedulable": True}})
    cluster.workers[pod] = -1  # so that the operator expects it to go
    return lambda: cluster.removed


def follow_nodes(cluster, sidecar):
    """Without the watch it still sees a cordon, but late, by listing over and over."""
    return lambda: "kube-api ok" in api_check(sidecar)


NEEDS = {
    "rayclusters/get": stamp,
    "rayclusters/list": record,
    "rayclusters/watch": record,
    "rayclusters/patch": record,
    "rayclusters/status/patch": status,
    "pods/get": tidy_list,
    "pods/list": stamp,
    "pods/watch": stamp,
    "pods/patch": stamp,
    "services/list": service_name,
    "services/watch": service_name,
    "poddisruptionbudgets/list": replace,
    "poddisruptionbudgets/watch": replace,
    "poddisruptionbudgets/create": guard,
    "poddisruptionbudgets/patch": guard,
    "events/create": event,
    "events/patch": repeated_event,
    "pods/eviction/create": evict,
    "nodes/list": leave_cordoned_node,
    "nodes/watch": follow_nodes,
}
CASES = [
    pytest.param(file, role, rule, id=title(rule))
    for file in ("rbac.yaml", CORDON)
    for role in manifest.load(file)
    if role["kind"].endswith("Role")
    for rule in permissions(role)
]


def refusals(sidecar):
    lines = sidecar.get("/metrics").body.splitlines()
    return sum(int(line.split()[-1]) for line in lines if 'result="rejected"' in line)


@pytest.mark.parametrize(("file", "role", "rule"), CASES)
def test_a_missing_verb_is_named_and_the_work_resumes_with_it(kube, head, binary, file, role, rule):
    flags = ["--cluster=example", *(["--drain-on-cordon"] if file == CORDON else [])]
    with FakeCluster(kube, head, workers=2) as cluster:
        if file != "rbac.yaml":
            cluster.grant(file)
        url = path("roles", cluster.namespace, name_of(role))
        if file == CORDON:
            url = path("clusterroles", name=cluster.namespace)
        until("the whole Role to hold", lambda: is_allowed(cluster, rule))
        kube.patch(url, {"rules": [each for each in permissions(role) if each != rule]})
        until("the verb to go", lambda: not is_allowed(cluster, rule))

        with cluster.raywarden(binary, *flags) as sidecar, staying_ready(sidecar):
            is_met = NEEDS[title(rule)](cluster, sidecar)
            wait_complaint(sidecar, f"{role['kind']} lacks {title(rule)}; add the rule")
            tried = refusals(sidecar)
            until("more tries", lambda: refusals(sidecar) >= tried + 2)
            assert not is_met()
            kube.patch(url, {"rules": role["rules"]})
            until("the work to be done", is_met)
            wait_well(sidecar)
        cluster.check_promises()
