"""The way to the API server: its name, its certificate and the token."""

import json
import socket

import pytest

from e2e.harness.wait import until
from fakes.cluster import ACCOUNT
from fakes.listener import own_address
from fakes.proxy import HOST_NAME, PORT, refuse, status_of
from fakes.resolver import NO_SUCH_NAME, SERVER_FAILURE, FakeResolver
from faults.scene import (
    api_check,
    begin_rollout,
    end_rollout,
    staying_ready,
    wait_complaint,
    wait_logged,
    wait_well,
)
from testbed.kube import path


def test_a_rotated_token_is_picked_up(cluster, binary, proxy, kube):
    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        first = begin_rollout(cluster)
        # That revokes the token, as soon as the server's cache of good ones has expired.
        kube.delete(path("serviceaccounts", cluster.namespace, ACCOUNT))
        kube.create(cluster.namespace, {"kind": "ServiceAccount", "metadata": {"name": ACCOUNT}})
        until("the token to be refused", lambda: "401: Unauth" in api_check(sidecar) or proxy.cut())
        cluster.head.finish(first)
        sidecar.token_file.write_text(kube.token(cluster.namespace, ACCOUNT) + "\n")
        end_rollout(cluster, sidecar)


def test_a_missing_token_is_named_and_waited_for(cluster, binary, proxy):
    proxy.inject(refuse(401), lambda request: "Authorization" not in request.headers)
    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        begin_rollout(cluster)
        aside = sidecar.token_file.rename(sidecar.token_file.with_name("aside"))
        proxy.cut()
        wait_complaint(sidecar, str(sidecar.token_file))
        aside.rename(sidecar.token_file)
        end_rollout(cluster, sidecar)


def test_a_rotated_authority_is_picked_up(cluster, binary, proxy):
    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        first = begin_rollout(cluster)
        proxy.certify()
        proxy.cut()
        wait_complaint(sidecar, "certificate")
        cluster.head.finish(first)
        proxy.trust()
        end_rollout(cluster, sidecar)


@pytest.mark.parametrize("flaw", ["authority", "name"])
def test_a_server_with_the_wrong_certificate_is_sent_nothing(cluster, binary, proxy, flaw):
    if flaw == "name":
        proxy.certify("DNS:other.test")
        proxy.trust()
    else:
        proxy.certify()
    with cluster.raywarden(binary, *proxy.flags) as sidecar, staying_ready(sidecar):
        wait_complaint(sidecar, "certificate")
    assert not proxy.requests


@pytest.mark.parametrize("code", [302, 307])
def test_a_redirect_is_not_followed(cluster, binary, proxy, code):
    with (
        socket.create_server((own_address(), 0)) as target,
        cluster.raywarden(binary, *proxy.flags) as sidecar,
        staying_ready(sidecar),
    ):
        redirect = refuse(code, {"Location": "http://{}:{}/".format(*target.getsockname())})
        first = begin_rollout(cluster)
        proxy.inject(redirect, "patch", times=3)
        cluster.head.finish(first)
        wait_logged(sidecar, f"{code}: ")
        proxy.inject(redirect, "list", times=4)
        proxy.cut()
        end_rollout(cluster, sidecar)
        target.setblocking(False)
        with pytest.raises(BlockingIOError):
            target.accept()


@pytest.mark.parametrize("answer", [NO_SUCH_NAME, SERVER_FAILURE, None])
def test_a_rollout_outlasts_a_failure_of_dns(cluster, binary, proxy, tmp_path, answer):
    flags = (*proxy.flags, f"--kube-url=https://{HOST_NAME}:{PORT}")
    with (
        FakeResolver(proxy.ip, tmp_path) as resolver,
        cluster.raywarden(binary, *flags, wrap=resolver.wrap) as sidecar,
        staying_ready(sidecar),
    ):
        first = begin_rollout(cluster)
        resolver.answer = answer
        words = "resolve" if answer else "no answer in time"
        until("the lookup to fail", lambda: words in api_check(sidecar) or proxy.cut())
        cluster.head.finish(first)
        resolver.answer = proxy.ip
        end_rollout(cluster, sidecar)


def test_a_token_that_the_server_echoes_is_shown_nowhere(cluster, binary, proxy):
    def echo(exchange):
        said = f"I do not like {exchange.request.headers['Authorization']}"
        exchange.answer(500, [json.dumps(status_of(500, said)).encode()])

    for kind in ("get pods", "list pods", "patch rayclusters/status", "create events"):
        proxy.inject(echo, kind, times=2)
    with cluster.raywarden(binary, *proxy.flags) as sidecar:
        wait_complaint(sidecar, "I do not like")
        outputs = [sidecar.get("/readyz?verbose").body]
        wait_well(sidecar)
        proxy.inject(echo, lambda request: bool(request.query("dryRun")))
        cluster.wait_adopted()
        cluster.roll()
        said = cluster.wait_reason("WorkersUpToDate", "ActionFailed")["message"]
        assert "I do not like" in said
        until("the Event", lambda: cluster.events("ActionFailed"))
        outputs += [sidecar.log(), sidecar.get("/metrics").body]
        outputs += [request.url + request.body.decode() for request in proxy.requests]
        token = sidecar.token_file.read_text()
    # A message is cut to a length, so a part of the token counts too.
    parts = [token[at : at + 16] for at in range(len(token) - 16)]
    assert not [output for output in outputs if any(part in output for part in parts)]
