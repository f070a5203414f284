"""What worked with the last release still does, and this build takes over from it."""

import re
import subprocess

import pytest

from e2e.harness import inject, manifest, observe, release
from e2e.harness.cluster import annotation
from e2e.harness.console import console_in
from e2e.harness.group import Group, has_version
from e2e.harness.outside import raywarden_outside
from e2e.harness.wait import until
from testbed.kube import name_of


def help_of(binary, *command):
    return subprocess.check_output([binary, *command, "--help"], text=True)


def commands_of(binary, *command):
    """Each command that the help lists, as its words."""
    text = help_of(binary, *command)
    if not re.search(r"^usage: .* (COMMAND|VERB) ", text, re.MULTILINE):
        return [command]
    words = re.findall(r"^  ([a-z]+)  +[A-Z]", text, re.MULTILINE)
    return [each for word in words for each in commands_of(binary, *command, word)]


def flags_of(binary, command):
    columns = re.findall(r"^ +(-\S+(?: --\S+)?)", help_of(binary, *command), re.MULTILINE)
    return set(re.findall(r"--?[a-z][a-z-]*", " ".join(columns)))


def test_its_commands_and_flags_are_still_taken(binary, released):
    """Each line ends in a flag that no command has, so that nothing runs."""
    old = released / "raywarden"
    lines = [(*each, flag) for each in commands_of(old) for flag in flags_of(old, each)]
    assert {("rollout", "restart", "-n"), ("run", "--drain-on-cordon")} < set(lines)

    for line in commands_of(old) + lines:
        done = subprocess.run([binary, *line, "--no-such-flag"], capture_output=True, text=True)
        taken = r"raywarden: (unknown flag --no-such-flag;|--[a-z-]+ needs a value)"
        assert re.match(taken, done.stderr), f"{line}: {done.stderr}"


def test_what_it_injected_is_brought_up_to_date_or_taken_out(binary, released):
    plain = inject.plain_example(workers=1)
    earlier = inject.inject(released / "raywarden", [plain])

    kept = "--grace=2m"  # which was its default
    assert inject.inject(binary, earlier) == inject.inject(binary, [plain], kept) != earlier
    assert inject.inject(binary, earlier, "--remove") == [plain]


def test_an_account_to_which_the_autoscalers_role_may_be_bound_stays(binary, released):
    earlier = inject.inject(released / "raywarden", [inject.plain_example()])
    earlier[-1]["spec"]["enableInTreeAutoscaling"] = True

    done = inject.run(binary, inject.dump(earlier))

    head = manifest.pod_spec(manifest.head(inject.parse(done.stdout.decode())[-1]))
    assert head["serviceAccountName"] == "example-raywarden"
    assert b"can use its Role" in done.stderr
    assert "raywarden" not in inject.inject_text(binary, done.stdout, "--remove")


@pytest.fixture(scope="module")
def cluster(create_shared, bed, released):
    """It has no sidecar. Its three workers have the release's hook."""
    bed.import_image(released / "raywarden.tar")
    spec = manifest.example(workers=3, ray=release.LAST_RAY, sidecar=False)
    flags = (f"--image={release.LAST.image}", "--grace=10m")
    inject.into_group(released / "raywarden", manifest.group(spec), *flags)
    shared = create_shared(spec)
    shared.wait_pods_ready()
    return shared


def kinds_of_series(sidecar):
    """Each metric with its type, and with the names of its labels."""
    page = sidecar.get("/metrics").body
    labelled = {re.sub(r'="[^"]*"', "", series) for series in observe.samples(page)}
    return labelled | set(re.findall(r"^# TYPE .*", page, re.MULTILINE))


def wait_mid_rollout(cluster):
    """Until whoever runs now reports a drain, of a generation that no one else has seen."""
    generation = cluster.raise_generation()
    reasons = ("Ready", "AllJoined", "RollingOut", "Draining")

    def said():
        found = map(cluster.condition, observe.OWN_CONDITIONS)
        return [(each.get("reason"), each.get("observedGeneration")) for each in found]

    until(f"{reasons}", lambda: said() == [(reason, generation) for reason in reasons])


def revisions_of(pods):
    return {name_of(pod): annotation(pod, "raywarden/revision") for pod in pods}


def test_a_rollout_that_it_began_is_finished_and_is_reported_as_before(binary, released, cluster):
    """At the handover one worker has been replaced, one is held in its drain, and one is old."""
    group = Group(cluster)

    with console_in(cluster) as ray:
        with raywarden_outside(released / "raywarden", cluster) as before:
            old = {name_of(pod): pod for pod in group.wait_up()}
            ray.hold(*old.values(), workload="large_result")
            group.change_template()
            group.wait_drained(1)
            ray.finish(old[group.drained()[0]])
            group.wait_drained(2)
            group.wait_gone(old[group.drained()[0]])
            ((replacement, revision),) = revisions_of(
                pod for pod in group.wait_up() if name_of(pod) not in old
            ).items()
            wait_mid_rollout(cluster)
            series = kinds_of_series(before)

        with raywarden_outside(binary, cluster) as after:
            wait_mid_rollout(cluster)
            in_mid_drain = kinds_of_series(after)
            _, second = group.drained()

            ray.finish(old[second])
            group.wait_drained(3)
            ray.finish(old[group.drained()[2]])
            group.wait_replaced(list(old.values()))
            assert series - in_mid_drain - kinds_of_series(after) == set()

    assert sorted(group.drained()) == sorted(old)
    assert len(group.created()) == 6
    assert replacement in group.names()
    assert set(revisions_of(group.pods()).values()) == {revision}
    assert all(has_version(pod, 2) for pod in group.pods())
