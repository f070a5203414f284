"""What `raywarden inject` prints. None of this needs a cluster."""

import copy
import json
import subprocess

import pytest
import yaml

from e2e.harness import manifest
from e2e.harness.inject import (
    SPEC_PATHS,
    dump,
    inject,
    inject_text,
    kuberay_samples,
    parse,
    run,
    unwrap,
    wrap,
)
from e2e.harness.manifest import container, group, head, pod_spec

PLAIN = """\
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: example
spec:
  headGroupSpec:
    template:
      spec:
        containers:
        - name: ray-head
          image: ray:2.54.0
  workerGroupSpecs:
  - groupName: workers
    template:
      spec:
        containers:
        - name: ray-worker
          image: ray:2.54.0
"""
DRAIN = ["/opt/raywarden/raywarden", "drain", "--self"]
GRACE = "terminationGracePeriodSeconds"
AUTOMOUNT = "automountServiceAccountToken"
HTTP_HOOK = {"preStop": {"httpGet": {"path": "/bye", "port": 80}}}


@pytest.fixture
def cluster():
    return yaml.safe_load(PLAIN)


def sidecar(obj):
    return pod_spec(head(unwrap(obj)))["initContainers"][-1]


def env(target):
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in target["env"]}


def hook(obj):
    return container(group(unwrap(obj)))["lifecycle"]["preStop"]["exec"]["command"]


def kinds(objects):
    return [each["kind"] for each in objects]


def round_trip(binary, obj, *flags):
    """Injects, and checks that doing so again changes nothing and that --remove undoes it."""
    once = inject_text(binary, dump([obj]), *flags)
    assert inject_text(binary, once, *flags) == once
    asked = [each for each in flags if each == "--recreate"]
    assert dump(parse(inject_text(binary, once, "--remove", *asked))) == dump([copy.deepcopy(obj)])
    return parse(once)


def refusal(binary, text, *flags):
    done = run(binary, text, *flags)
    assert (done.returncode, done.stdout) == (1, b"")
    return done.stderr.decode()


def assert_contains(whole, part):
    if isinstance(part, dict):
        assert [key for key in whole if key in part] == list(part)
        for key in part.keys() - {"preStop", GRACE}:
            assert_contains(whole[key], part[key])
    elif isinstance(part, list):
        assert len(whole) >= len(part)
        for kept, original in zip(whole, part, strict=False):
            assert_contains(kept, original)
    elif part is not None:
        assert whole == part


def test_the_head_and_rbac_are_those_of_the_example(binary, cluster):
    container(head(cluster))["resources"] = {"requests": {"cpu": "1"}}
    cluster["spec"]["authOptions"] = {"mode": "token"}
    *rbac, injected = round_trip(binary, cluster)
    (example,) = manifest.load("raycluster.yaml")
    container(head(example)).clear()
    container(head(injected)).clear()
    assert pod_spec(head(injected)) == pod_spec(head(example))
    assert rbac == manifest.load("rbac.yaml")


@pytest.mark.parametrize("strategy", ["None", "NewCluster"])
def test_only_a_rayservice_that_asks_may_be_read(binary, cluster, strategy):
    service = wrap("RayService", cluster, upgradeStrategy={"type": strategy})
    done = run(binary, dump([service]))
    assert b"rayservices" not in done.stdout
    assert (b"answers this change with a new cluster" in done.stderr) == (strategy != "None")
    service["metadata"]["annotations"] = {"raywarden/upgrade": "in-place"}
    assert round_trip(binary, service)[3:5] == manifest.load("rbac-upgrade.yaml")


@pytest.mark.parametrize("flags", [[], ["-n=ml"]])
def test_node_notices_get_a_cluster_role_of_their_own(binary, cluster, flags):
    assert "give -n NAME" in refusal(binary, PLAIN, "--node-notices")
    cluster["metadata"].update({} if flags else {"namespace": "ml"})
    objects = round_trip(binary, cluster, "--node-notices", *flags)
    role, binding, _token, injected = objects[3:]
    assert role["rules"] == manifest.load("rbac-cordon.yaml")[0]["rules"]
    assert role["metadata"] == {"name": "ml.example-raywarden-nodes"}
    assert [(s["name"], s["namespace"]) for s in binding["subjects"]] == [
        ("example-raywarden", "ml")
    ]
    assert env(sidecar(injected))["RAYWARDEN_NODE_NOTICES"] == "true"
    assert inject(binary, objects) == objects


@pytest.mark.parametrize("kind", ["RayJob", "RayService", "RayCronJob"])
def test_the_role_names_no_cluster_whose_name_is_random(binary, cluster, kind):
    cluster["metadata"]["namespace"] = "ml"
    cluster["spec"]["enableInTreeAutoscaling"] = True
    *rbac, injected = round_trip(binary, wrap(kind, cluster))
    assert kinds(rbac) == ["ServiceAccount", "Role", "RoleBinding", "Secret"]
    assert all(each["metadata"]["namespace"] == "ml" for each in rbac)
    assert not any("resourceNames" in rule for rule in rbac[1]["rules"])
    assert sidecar(injected)["args"] == ["run"]
    assert hook(injected) == [*DRAIN, "--grace=1h"]


def test_a_generated_name_is_random_too(binary, cluster):
    cluster["metadata"] = {"generateName": "train-"}
    role = round_trip(binary, cluster)[1]
    assert role["metadata"]["name"] == "train-raywarden"
    assert "resourceNames" not in role["rules"][0]


@pytest.mark.parametrize("autoscaling", [True, False])
@pytest.mark.parametrize(
    "pod", [{}, {"serviceAccountName": "mine"}, {"serviceAccountName": "default", AUTOMOUNT: True}]
)
def test_the_head_keeps_its_account_and_only_the_sidecar_has_the_role(
    binary, cluster, pod, autoscaling
):
    pod_spec(head(cluster)).update(pod)
    cluster["spec"]["enableInTreeAutoscaling"] = autoscaling
    _account, _role, binding, token, injected = round_trip(binary, cluster)
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "example-raywarden"}]

    after = pod_spec(head(injected))
    assert after.pop("volumes")[0]["secret"]["secretName"] == token["metadata"]["name"]
    del after["initContainers"]
    assert after == pod_spec(head(cluster))


def test_of_rays_secrets_the_sidecar_gets_only_the_keys_that_it_needs(binary, cluster):
    ray = container(head(cluster))
    settings = {"configMapRef": {"name": "settings"}}
    ray["envFrom"] = [
        {"secretRef": {"name": "first"}},
        settings,
        {"secretRef": {"name": "hub"}, "prefix": "HF_"},
        {"secretRef": {"name": "last"}, "prefix": "RAY_"},
    ]
    found = sidecar(round_trip(binary, cluster)[-1])
    keys = {n: v["secretKeyRef"] for n, v in env(found).items() if "secretKeyRef" in v}
    assert found["envFrom"] == [settings]
    assert {name: (each["name"], each["key"]) for name, each in keys.items()} == {
        "RAY_AUTH_TOKEN": ("last", "AUTH_TOKEN"),
        "RAY_AUTH_TOKEN_2": ("first", "RAY_AUTH_TOKEN"),
        "RAY_USE_TLS": ("last", "USE_TLS"),
        "RAY_USE_TLS_2": ("first", "RAY_USE_TLS"),
    }
    assert all(each["optional"] for each in keys.values())

    renamed = inject(binary, [cluster])
    for each in (renamed[-1], cluster):
        container(head(each))["envFrom"][0]["secretRef"]["name"] = "renamed"
    assert inject(binary, renamed) == inject(binary, [cluster])


def test_a_token_that_names_a_key_of_a_secret_gets_that_key_before_it(binary, cluster):
    ray = container(head(cluster))
    ray["envFrom"] = [{"secretRef": {"name": "ray"}}]
    manifest.set_env(ray, RAY_AUTH_TOKEN="$(MINE)")
    variables = env(sidecar(round_trip(binary, cluster)[-1]))
    assert list(variables)[3:5] == ["MINE", "RAY_AUTH_TOKEN"]
    assert variables["MINE"]["secretKeyRef"] == {"name": "ray", "key": "MINE", "optional": True}
    ray["envFrom"].append({"secretRef": {"name": "other"}})
    assert b"$(MINE) may be in any of several" in run(binary, dump([cluster])).stderr


@pytest.mark.parametrize(
    ("own", "flags", "seconds", "word"),
    [
        (None, [], 3630, "1h"),
        (0, [], 3600, "1h"),
        (5, ["--grace=90s"], 95, "1m30s"),
        (7200, [], 14400, "2h"),
        (600, ["--grace=1m"], 660, "1m"),
    ],
)
def test_the_drains_time_is_added_to_the_users_period(binary, cluster, own, flags, seconds, word):
    pod_spec(group(cluster)).update({} if own is None else {GRACE: own})
    objects = round_trip(binary, cluster, *flags)
    assert pod_spec(group(objects[-1]))[GRACE] == seconds
    assert hook(objects[-1]) == [*DRAIN, f"--grace={word}"]
    assert inject(binary, objects) == objects


@pytest.mark.parametrize("grace", [["--grace=5m"], ["--grace", "300s"]])
def test_a_hook_that_takes_the_whole_period_is_repaired(binary, cluster, grace):
    pod_spec(group(cluster))[GRACE] = 300
    container(group(cluster))["lifecycle"] = {"preStop": {"exec": {"command": ["a", "--grace=1s"]}}}
    good, earlier = (inject(binary, [cluster], "--grace=5m") for _ in range(2))
    pod_spec(group(earlier[-1]))[GRACE] = 300
    hook(earlier[-1])[3:4] = grace

    assert inject(binary, earlier) == good
    assert inject(binary, earlier, "--remove") == [cluster]


def test_a_period_raised_after_injecting_goes_to_the_drain(binary, cluster):
    objects = inject(binary, [cluster])
    pod_spec(group(objects[-1]))[GRACE] = 7230
    again = inject(binary, objects)[-1]
    assert (pod_spec(group(again))[GRACE], hook(again)) == (7230, [*DRAIN, "--grace=2h"])


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"exec": {"command": ["a"]}}, ["--", "a"]),
        ({"exec": None, "sleep": {"seconds": 5}}, ["--", "sleep", "5"]),
        ({}, []),
    ],
)
def test_a_handler_that_is_null_is_no_handler(binary, cluster, own, words):
    container(group(cluster))["lifecycle"] = {"preStop": own | {"httpGet": None}}
    assert hook(inject(binary, [cluster])[-1]) == [*DRAIN, "--grace=1h", *words]


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"exec": {"command": ["sh", "--", "ray stop"]}}, ["sh", "--", "ray stop"]),
        ({"sleep": {"seconds": 5}}, ["sleep", "5"]),
    ],
)
def test_the_users_hook_runs_after_the_drain(binary, cluster, own, words):
    container(group(cluster))["lifecycle"] = {"preStop": own, "postStart": copy.deepcopy(own)}
    assert hook(round_trip(binary, cluster)[-1]) == [*DRAIN, "--grace=1h", "--", *words]


def test_a_group_with_an_http_hook_is_refused_or_left_alone(binary, cluster):
    container(group(cluster))["lifecycle"] = HTTP_HOOK
    assert "--no-hook=workers" in refusal(binary, dump([cluster]))
    assert group(round_trip(binary, cluster, "--no-hook=gpu,workers")[-1]) == group(cluster)


def test_a_misspelled_group_is_pointed_out(binary):
    assert '"wrokers"' in run(binary, PLAIN, "--no-hook=workers,wrokers").stderr.decode()


def test_a_new_image_changes_only_the_image(binary):
    first = inject_text(binary, PLAIN, "--image=old:1", "--grace=5m", "--no-gate", "--cpu=1")
    first = first.replace("memory: 128Mi", "memory: 1Gi")
    assert "readinessProbe" not in first
    assert first.count("old:1") == 2
    assert inject_text(binary, first) == first
    assert inject_text(binary, first, "--image=new:2") == first.replace("old:1", "new:2")


@pytest.mark.parametrize(("given", "secret"), [({}, "example"), ({"secretName": "mine"}, "mine")])
def test_the_operators_token_is_carried(binary, cluster, given, secret):
    cluster["spec"]["authOptions"] = {"mode": "token"} | given
    variables = env(sidecar(round_trip(binary, cluster)[-1]))
    assert variables["RAY_AUTH_MODE"] == "token"
    assert variables["RAY_AUTH_TOKEN"] == {"secretKeyRef": {"name": secret, "key": "auth_token"}}


@pytest.mark.parametrize("kind", ["RayJob", "RayService"])
def test_ray_passes_on_a_token_whose_secret_has_a_random_name(binary, cluster, kind):
    cluster["spec"]["authOptions"] = {"mode": "token"}
    injected = round_trip(binary, wrap(kind, cluster))[-1]

    ray = container(head(unwrap(injected)))
    writer = ray["lifecycle"]["postStart"]["exec"]["command"][-1]
    assert f"> {env(sidecar(injected))['RAY_AUTH_TOKEN_PATH']};" in writer
    assert ray["volumeMounts"][-1] | {"readOnly": True} in sidecar(injected)["volumeMounts"]


def test_a_token_that_cannot_be_passed_on_is_pointed_out(binary, cluster):
    cluster["spec"]["authOptions"] = {"mode": "token"}
    container(head(cluster))["lifecycle"] = {"postStart": {"sleep": {"seconds": 1}}}
    assert b"set authOptions.secretName" in run(binary, dump([wrap("RayJob", cluster)])).stderr
    round_trip(binary, wrap("RayJob", cluster))


def test_the_operators_volumes_are_mounted(binary, cluster):
    cluster["spec"]["authOptions"] = {"mode": "token", "enableK8sTokenAuth": True}
    cluster["spec"]["tlsOptions"] = {"enabled": True}
    injected = round_trip(binary, cluster)[-1]
    mounts = [each["name"] for each in sidecar(injected)["volumeMounts"]]
    assert mounts == ["raywarden-token", "ray-token", "ray-tls"]
    assert env(sidecar(injected))["RAY_USE_TLS"] == "1"


def test_manual_tls_is_carried_with_its_files_and_their_owner(binary, cluster):
    ray = container(head(cluster))
    tls = {"RAY_USE_TLS": "1", "RAY_TLS_SERVER_KEY": "/etc/tls/key", "RAY_TLS_CA_CERT": "/ca.crt"}
    manifest.set_env(ray, PASSWORD="secret", **tls)
    ray["securityContext"] = {"runAsUser": 1234}
    ray["volumeMounts"] = [
        {"name": "other", "mountPath": "/etc/tl"},
        {"name": "keys", "mountPath": "/etc/tls/"},
        {"name": "ca", "mountPath": "/ca.crt", "subPath": "ca.crt"},
    ]
    pod_spec(head(cluster))["initContainers"] = [{"name": "make-keys"}]
    found = sidecar(round_trip(binary, cluster)[-1])
    assert {key: value for key, value in env(found).items() if "RAYWARDEN" not in key} == tls
    assert found["volumeMounts"][1:] == [m | {"readOnly": True} for m in ray["volumeMounts"][1:]]
    assert found["securityContext"]["runAsUser"] == 1234


def test_scalars_and_keys_keep_their_spelling(binary):
    lines = ['a: "true"', "b: 0755", "c: 1e3", "d: yes", "e: '0755'", "f: !!str 12", "g: 0.10"]
    lines += ["on: 1", '"off": 2', "80: x", '"81": x', "h: 2030-01-02", "i: -0", 'j: "a\\0b"']
    lines += ["k: 99999999999999999999", "l: naïve"]
    blocks = "m: |+\n  kept\n\nn: >-\n  folded\n  text\n\n   indented\n"
    text = PLAIN + "\n".join(lines) + "\n" + blocks
    output = inject_text(binary, text)
    assert set(lines) <= set(output.splitlines())
    assert_contains(parse(output)[-1], yaml.safe_load(text))


def test_aliases_and_merge_keys_share_nothing_afterwards(binary):
    start = PLAIN[: PLAIN.index("  workerGroupSpecs")].replace("template:", "template: &pod")
    text = start + (
        "  workerGroupSpecs:\n"
        "  - &first {groupName: a, replicas: 2, template: *pod}\n"
        "  - {<<: [{replicas: 3}, *first], groupName: b}\n"
    )
    expanded = json.loads(json.dumps(yaml.safe_load(text)))
    assert parse(inject_text(binary, text)) == inject(binary, [expanded])


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: f"---\n# nothing\n---\n{text}---\n".replace("\n", "\r\n").encode("utf-16"),
        lambda text: json.dumps(yaml.safe_load(text), ensure_ascii=False).encode("utf-16"),
        lambda text: f"---\n---\n# nothing\n--- # begins\n{text}...\n---\n",
        lambda text: f"%YAML 1.1\n---\n...\n%YAML 1.1\n---\n{text}",
        lambda text: text.rstrip(),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
        lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True),
    ],
)
def test_each_way_to_save_a_file_gives_the_same_objects(binary, variant):
    text = PLAIN + 'notes: ["é € \U0001f600", "true", "0755", "1e3", "", "a\\nb", 1.5, null]\n'
    output = inject_text(binary, variant(text))
    assert parse(output) == parse(inject_text(binary, text))


def test_json_strings_stay_strings(binary):
    output = inject_text(binary, '{"kind": "A", "on": "1e3", "b": "0o7", "c": "y", "d": 1}')
    assert output == 'kind: A\n"on": "1e3"\nb: "0o7"\nc: "y"\nd: 1\n'


def test_other_documents_pass_through_with_their_comments(binary):
    other = "# why\nkind: ConfigMap\ndata: &a {x: '1'}  # so\nmore: *a\n"
    output = inject_text(binary, f"{other}---\n{PLAIN}---\n{other}")
    assert output.startswith(other + "---\n")
    assert output.endswith("---\n" + other)
    done = run(binary, other)
    assert (done.stdout.decode(), b"nothing changed" in done.stderr) == (other, True)


def test_a_cluster_that_a_service_made_is_left_to_it(binary, cluster):
    owner = {"apiVersion": "ray.io/v1", "kind": "RayService", "name": "shop"}
    cluster["metadata"]["ownerReferences"] = [owner]
    done = run(binary, dump([cluster]))
    assert parse(done.stdout.decode()) == [cluster]
    assert b"the RayService shop" in done.stderr


def test_lists_and_streams_of_json_are_injected(binary, cluster):
    cluster["status"] = {"state": "ready"}
    items = [{"kind": "Namespace", "metadata": {"name": "ml"}}, cluster]
    (listed,) = round_trip(binary, {"apiVersion": "v1", "kind": "List", "items": items})
    assert listed["items"] == inject(binary, items)
    assert listed["items"] == parse(inject_text(binary, "\n".join(map(json.dumps, items))))


def test_it_says_what_a_running_cluster_needs(binary):
    notes = run(binary, PLAIN).stderr.decode()
    assert "only when it restarts" in notes
    assert "ends every job" in notes
    assert "only when they are replaced" in notes


def in_head(line):
    return PLAIN.replace("  workerGroupSpecs:", f"{line}\n  workerGroupSpecs:")


def bomb(seed, doublings):
    lines = (f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(doublings))
    return f"a0: &a0 {seed}\n" + "".join(lines)


BAD = [
    ("", 1, "no manifest"),
    ("just words", 1, "not a Kubernetes object"),
    (PLAIN + "---\na: [\n", 21, "did not find"),
    (PLAIN + "\ta: 1\n", 19, "tab"),
    (PLAIN + "kind: RayJob\n", 19, '"kind" is given twice'),
    (PLAIN + "a: *b\n", 19, "no anchor"),
    (PLAIN + "a: &a [*a]\n", 19, "no anchor"),
    (PLAIN + "<<: 1\n", 19, "takes a mapping"),
    (PLAIN + "a: {{ .Values.a }}\n", 19, "template"),
    (PLAIN.encode() + b"a: \xe9t\xe9\n", 19, "UTF-8"),
    (PLAIN + "\0", 19, "NUL"),
    (bomb("[x, x]", 40), 16, "expands to too much"),
    ((bomb("[x, x]", 14) + "---\n") * 1000, 31, "*a13 expands to too much"),
    (bomb("{? " + "k" * 99_999 + ": x}", 40), 9, "*a7 expands to too much"),
    ("a: " + "[" * 1000, 1, "too deeply"),
    ('{"a":' + "[" * 200 + "]" * 200 + "}", 1, "nested too deeply"),
    ((PLAIN + "---\n- a\n").encode("utf-16"), 20, "document is a list"),
    ((PLAIN + "a: \ud800\n").encode("utf-16", "surrogatepass"), 19, "surrogate"),
    ('{"kind": "RayCluster",\n "spec": }x', 2, "unexpected token"),
    ('\n{"kind":"List","items":[{"apiVersion":"ray.io/v1","kind":"RayJob"}]}', 2, "needs a"),
    ('{"kind": "Service"}\n[]', 2, "value is a list"),
    (PLAIN.replace("  name: example", "  labels: {}"), 2, "metadata.name"),
    (PLAIN.replace("example", "€" * 20), 4, "lower-case letters"),
    (PLAIN.replace("  headGroupSpec", "\theadGroupSpec"), 6, "indented with spaces"),
    (PLAIN.replace("RayCluster", "RayJob"), 2, "no spec.rayClusterSpec"),
    (PLAIN.replace("containers", "container"), 10, "has no container"),
    (PLAIN + "        volumes: none\n", 19, "volumes must be a list"),
    (PLAIN + f"        {GRACE}: 2m\n", 19, "number of seconds"),
    (PLAIN + "  tlsOptions: {enabled: ture}\n", 19, "must be true or false"),
    (PLAIN + "          lifecycle: {preStop: {exec: {command: [a]}, b: c}}\n", 19, "one preStop"),
    (PLAIN + "        volumes: [{name: raywarden-bin}]\n", 19, 'the name "raywarden-bin"'),
    (PLAIN + "          volumeMounts: [{mountPath: /opt/raywarden}]\n", 19, "move this mount"),
    (in_head("        - {name: raywarden}"), 12, 'the name "raywarden"'),
    (in_head("        initContainers: [{name: raywarden}]"), 12, 'the name "raywarden"'),
    (in_head("          ports: [{name: web, containerPort: 9265}]"), 12, "port 9265"),
    (in_head("    rayStartParams: {dashboard-port: '9265'}"), 12, "dashboard-port"),
    (PLAIN + "---\n" + PLAIN, 2, "has this name too"),
]


@pytest.mark.parametrize(("text", "line", "cause"), BAD, ids=[each[2] for each in BAD])
def test_bad_input_is_named_with_its_line(binary, text, line, cause):
    message = refusal(binary, text)
    assert f"standard input:{line}: " in message
    assert cause in message


@pytest.mark.parametrize(("start", "end"), [("a: [", "1]"), ('{"a": [', "1]}")])
def test_a_list_of_thirty_megabytes_is_refused_in_bounded_memory(binary, start, end):
    assert "more than 1000000 values" in refusal(binary, start + "1," * (15 << 20) + end)


def test_the_limit_on_values_is_for_the_whole_file(binary):
    values = "[" + "1," * 300_000 + "1]"
    assert "more than 1000000" in refusal(binary, f'a: {values}\n---\n{{"a":{values}}}\n---\n' * 2)


def test_each_of_many_clusters_gets_its_own_rbac_before_it(binary):
    names = [f"c{number}" for number in range(50)]
    plain = "---\n".join(PLAIN.replace("example", name) for name in names)
    once = inject_text(binary, plain)
    found = [each["metadata"]["name"] for each in parse(once)]
    assert found == [each for name in names for each in [f"{name}-raywarden"] * 4 + [name]]
    assert inject_text(binary, once) == once
    assert parse(inject_text(binary, once, "--remove")) == parse(plain)


def test_a_file_past_the_limit_is_refused(binary):
    assert "larger than 64 MiB" in refusal(binary, b"#" * (65 << 20))


@pytest.mark.parametrize(
    "flag", ["-f=b", "--grace=0", "--grace=1500ms", "--image=a b", "--image=", "--cpu=two"]
)
def test_a_bad_flag_is_a_usage_error(binary, flag):
    done = run(binary, PLAIN, flag)
    assert (done.returncode, done.stdout) == (2, b"")
    assert flag.split("=")[0] in done.stderr.decode()


def test_the_file_is_named_in_errors(binary, tmp_path):
    (tmp_path / "bad.yaml").write_text("a: b\nc: d: e\n")
    for name, saying in [("bad.yaml", "bad.yaml:2: "), ("none", "none: No such"), (".", "direct")]:
        done = subprocess.run([binary, "inject", "-f", name], cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stdout) == (1, b"")
        assert saying in done.stderr.decode()


def test_kuberays_samples_only_gain_and_can_be_restored(binary):
    for sample in kuberay_samples():
        originals = parse(sample.read_text())
        once = inject_text(binary, sample.read_bytes())
        kept = [o for o in parse(once) if not o["metadata"].get("name", "").endswith("-raywarden")]
        assert len(kept) == len(originals), sample
        assert_contains(kept, originals)
        for each in kept:
            if each["kind"] in SPEC_PATHS and unwrap(each)["spec"]:
                assert sidecar(each)["name"] == "raywarden", sample
        assert inject_text(binary, once) == once, sample
        assert parse(inject_text(binary, once, "--remove")) == originals, sample
