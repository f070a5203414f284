"""An injected cluster keeps its class, identity, meaning and text, or a note says what changes."""

import difflib
import re
import subprocess

import pytest
import yaml

from e2e.harness.inject import dump, inject, inject_text, kuberay_samples, parse, run, unwrap, wrap
from e2e.harness.manifest import container, group, head, pod_spec, set_env
from e2e.test_inject import PLAIN, env, refusal, round_trip, sidecar
from testbed.bed import KUBECTL

BOTH = {"cpu": "2", "memory": "8Gi"}


@pytest.fixture
def cluster():
    return yaml.safe_load(PLAIN)


def notes(binary, obj, *flags):
    done = run(binary, dump([obj]), *flags)
    assert done.returncode == 0, done.stderr
    return done.stderr.decode()


def pods_of(obj):
    spec = unwrap(obj)["spec"]
    groups = [spec["headGroupSpec"], *(spec.get("workerGroupSpecs") or [])] if spec else []
    return list(map(pod_spec, groups))


def class_of(pod):
    """As Kubernetes has it, for quantities that are spelled alike."""
    each = [c.get("resources") or {} for c in pod["containers"] + pod.get("initContainers", [])]
    amounts = [r.get(side) or {} for r in each for side in ("requests", "limits")]
    if all(str(given.get(k, 0)) in ("0", "0m") for given in amounts for k in BOTH):
        return "BestEffort"
    limits = [(r.get("limits") or {}, r.get("requests") or {}) for r in each]
    fixed = all(
        k in lim and str(req.get(k, lim[k])) == str(lim[k]) for lim, req in limits for k in BOTH
    )
    return "Guaranteed" if fixed else "Burstable"


def removed_lines(before, after):
    changes = difflib.SequenceMatcher(None, before.splitlines(), after.splitlines(), False)
    spans = [(a, b) for tag, a, b, *_ in changes.get_opcodes() if tag in ("delete", "replace")]
    return [line for a, b in spans for line in before.splitlines()[a:b]]


@pytest.mark.parametrize(
    ("resources", "has_cpu_limit"),
    [
        ({}, False),
        ({"limits": {"nvidia.com/gpu": 1}}, False),
        ({"requests": {"ephemeral-storage": "1Gi"}, "claims": [{"name": "gpu"}]}, False),
        ({"requests": {"cpu": "0m", "memory": 0}, "limits": {"cpu": "0"}}, False),
        ({"requests": {"cpu": 0.5}, "limits": {"nvidia.com/gpu": 1}}, False),
        ({"requests": BOTH}, False),
        ({"limits": BOTH}, True),
        ({"limits": BOTH, "requests": BOTH}, True),
        ({"limits": BOTH, "requests": {"cpu": "1"}}, True),
    ],
)
def test_pods_keep_their_class_and_have_a_cpu_limit_only_if_their_own_containers_do(
    binary, cluster, resources, has_cpu_limit
):
    for pod in pods_of(cluster):
        pod["containers"][0]["resources"] = resources
    injected = round_trip(binary, cluster)[-1]
    assert list(map(class_of, pods_of(injected))) == list(map(class_of, pods_of(cluster)))
    assert ("cpu" in sidecar(injected).get("resources", {}).get("limits", {})) == has_cpu_limit


def test_resources_can_be_chosen_and_then_stay(binary, cluster):
    objects = inject(binary, [cluster], "--cpu=1", "--memory=256Mi")
    chosen = {"cpu": "1", "memory": "256Mi"}
    for pod in pods_of(objects[-1]):
        assert pod["initContainers"][0]["resources"] == {"requests": chosen, "limits": chosen}
    assert inject(binary, objects) == objects


@pytest.mark.long
def test_the_first_releases_output_is_fitted_too(binary, first_released, cluster):
    container(head(cluster))["resources"] = {"limits": BOTH}
    earlier = inject(first_released / "raywarden", [cluster])
    assert class_of(pods_of(earlier[-1])[0]) == "Burstable"

    again = inject(binary, earlier)

    assert again[-1] == inject(binary, [cluster], "--grace=2m")[-1]  # it keeps its period


@pytest.mark.parametrize(("pods", "own"), [(None, None), (1000720000, None), (0, 65532)])
def test_no_user_is_stated_unless_the_pods_is_root(binary, cluster, pods, own):
    for pod in pods_of(cluster):
        pod["securityContext"] = {"runAsUser": pods}
    for pod in pods_of(round_trip(binary, cluster)[-1]):
        context = pod["initContainers"][0]["securityContext"]
        assert (context.get("runAsUser"), context.get("runAsGroup")) == (own, None)


@pytest.mark.parametrize(("word", "on"), [("y", True), ("Y", True), ("On", True), ("n", False)])
def test_a_switch_is_read_as_kubectl_reads_it(binary, word, on):
    output = inject_text(binary, f"{PLAIN}  tlsOptions: {{enabled: {word}}}\n")
    assert ("RAY_USE_TLS" in output) == on


@pytest.mark.parametrize(
    ("line", "field"),
    [
        ("tlsOptions:\n    enabled: ${TLS}", "tlsOptions.enabled"),
        ("authOptions:\n    mode: ${MODE}", "authOptions.mode"),
    ],
)
def test_a_placeholder_in_a_field_that_matters_is_named(binary, line, field):
    assert f"{field} must be" in refusal(binary, f"{PLAIN}  {line}\n")


@pytest.mark.parametrize(
    "mapping",
    ["{a: 1, <<: *x}", "{<<: *x, a: 1}", "{<<: [*x, {a: 3, b: 3}]}", "{a: 1, b: 2, a: 4}"],
)
def test_merged_and_repeated_keys_are_read_as_kubectl_reads_them(binary, mapping):
    text = f"apiVersion: v1\nkind: A\nmetadata: {{name: a}}\nx: &x {{a: 2}}\nm: {mapping}\n"
    argv = [KUBECTL, "label", "--local", "-f-", "-ojson", "k=v"]
    read = yaml.safe_load(subprocess.check_output(argv, input=text, text=True))

    assert inject_text(binary, text) == text
    assert parse(inject_text(binary, text.encode("utf-16")))[0]["m"] == read["m"]


def test_the_sidecars_port_can_be_chosen(binary, cluster):
    container(head(cluster))["ports"] = [{"containerPort": 9265}]
    objects = round_trip(binary, cluster, "--port=9300")
    assert "9265" not in dump([sidecar(objects[-1])])
    assert env(sidecar(objects[-1]))["RAYWARDEN_LISTEN"] == ":9300"
    assert inject(binary, objects) == objects


def test_probe_in_the_sidecar_finds_the_heads_ports(binary, cluster):
    head(cluster)["rayStartParams"] = {"port": "1", "dashboard-port": "2", "num-cpus": "0"}
    variables = env(sidecar(round_trip(binary, cluster)[-1]))
    variables = {key: value for key, value in variables.items() if isinstance(value, str)}
    argv = ["unshare", "--net", binary, "probe"]
    table = subprocess.run(argv, env=variables, capture_output=True, text=True).stdout
    assert re.findall(r"(?m)^(?:gcs|dashboard) +\w+ +(\d+)", table) == ["1", "2"]


def test_tls_files_are_carried_only_if_tls_is_on_and_with_the_variables_of_their_mount(
    binary, cluster
):
    ray = container(head(cluster))
    set_env(ray, TEAM="ml", DIR="$(TEAM)/a", RAY_USE_TLS="0", RAY_TLS_CA_CERT="/certs/ca.crt")
    assert "RAY_TLS" not in notes(binary, cluster)
    set_env(ray, RAY_USE_TLS="1")
    ray["volumeMounts"] = [{"name": "certs", "mountPath": "/certs", "subPathExpr": "$(DIR)"}]
    pod_spec(head(cluster))["volumes"] = [{"name": "certs", "secret": {"secretName": "a"}}]

    found = sidecar(round_trip(binary, cluster)[-1])

    assert [name for name in env(found) if name in ("TEAM", "DIR")] == ["TEAM", "DIR"]
    assert "runAsUser" not in found["securityContext"]


@pytest.mark.parametrize(
    ("who", "change"),
    [
        ("Kueue", lambda c: c["metadata"].update(labels={"kueue.x-k8s.io/queue-name": "q"})),
        ("Recreate", lambda c: c["spec"].update(upgradeStrategy={"type": "Recreate"})),
    ],
)
def test_a_change_that_would_delete_every_pod_must_be_asked_for(binary, cluster, who, change):
    change(cluster)
    assert f"{who} delete all its pods" in refusal(binary, dump([cluster]))
    injected = inject(binary, [cluster], "--recreate")
    assert inject(binary, injected) == injected
    for flag in ("--image=new:2", "--remove"):
        assert "--recreate" in refusal(binary, dump(injected), flag)
    assert inject(binary, injected, "--remove", "--recreate") == [cluster]


def test_a_job_under_kueue_is_only_noted(binary, cluster):
    cluster["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "q"}
    assert "Kueue suspend it" in notes(binary, wrap("RayJob", cluster))


def test_a_group_whose_drain_istio_would_cut_is_refused(binary, cluster):
    metadata = group(cluster)["template"]["metadata"] = {
        "labels": {"sidecar.istio.io/inject": "true"}
    }
    assert "sidecar.istio.io/nativeSidecar" in refusal(binary, dump([cluster]))
    round_trip(binary, cluster, "--no-hook=workers")
    metadata["annotations"] = {"sidecar.istio.io/nativeSidecar": "true"}
    *_, hooked = round_trip(binary, cluster)
    del group(hooked)["template"]["metadata"]["annotations"]
    assert "Istio's proxy exits" in notes(binary, hooked)

    metadata.update(
        annotations={}, labels={"istio.io/rev": "a", "sidecar.istio.io/inject": "false"}
    )
    assert "Istio" not in notes(binary, cluster)


PLATFORMS = {
    "older than 2.39": lambda c: c["spec"].update(rayVersion="2.4.0"),
    "Ray 2.9.3-py310": lambda c: container(head(c)).update(image="rayproject/ray:2.9.3-py310"),
    "egressRules": lambda c: c["spec"].update(networkPolicy={"mode": "DenyAll"}),
    "--port": lambda c: pod_spec(head(c)).update(hostNetwork=True),
    "arm64": lambda c: pod_spec(group(c)).update(nodeSelector={"kubernetes.io/arch": "arm64"}),
    "after the drain": lambda c: container(group(c)).update(
        lifecycle={"preStop": {"exec": {"command": ["a"]}}}
    ),
}


@pytest.mark.parametrize("saying", PLATFORMS)
def test_what_a_platform_needs_is_noted(binary, cluster, saying):
    assert saying not in notes(binary, cluster)
    PLATFORMS[saying](cluster)
    assert saying in notes(binary, cluster)


COMMENTED = """\
---
# Our cluster, naïvely.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: example}   # é

spec:
    headGroupSpec:
        template:
            spec:
                volumes:
                    -   name: logs  # wide
                        emptyDir: {}
                containers:
                    - name: 'ray-head'
                      args:
                          - |
                            echo one

                            echo two
        # The workers follow.
    workerGroupSpecs:
    - groupName: a
      template: &worker
        spec:
          containers:
          - {name: "ray-worker", image: "ray:2.54.0"}  # LINE
    - {groupName: b, template: *worker}
"""


def test_comments_layout_and_aliases_stay_and_removal_gives_the_file_back(binary):
    output = inject_text(binary, COMMENTED)
    assert [line[-6:] for line in removed_lines(COMMENTED, output)] == ["# LINE"]
    assert "}}}}  # LINE\n" in output
    assert parse(output) == parse(inject_text(binary, COMMENTED.encode("utf-16")))
    assert inject_text(binary, output, "--remove") == COMMENTED


def test_an_alias_is_written_out_where_it_must_differ_from_its_anchor(binary):
    output = inject_text(binary, COMMENTED, "--no-hook=b")
    assert group(parse(output)[-1], 1) == group(parse(COMMENTED)[0], 1)
    assert "# The workers follow." in output


def test_kuberays_samples_keep_their_class_and_every_line(binary):
    for sample in kuberay_samples():
        text = sample.read_text()
        done = run(binary, text)
        output = done.stdout.decode()
        changed = r"terminationGracePeriodSeconds|command: \[|^---$|^\s*$"
        assert [x for x in removed_lines(text, output) if not re.search(changed, x)] == [], sample
        assert b"written anew" not in done.stderr, sample
        before, after = (
            [class_of(p) for o in parse(each) if o["kind"].startswith("Ray") for p in pods_of(o)]
            for each in (text, output)
        )
        assert after == before, sample
