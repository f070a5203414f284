"""Ray programs whose work lasts, and so has to be moved. They run in the driver of shell.py.

Each is under way once it has been made, checks every result, and goes on until `finish`. That gives
how many results were right, what went wrong with the others, and the program's own figures.
"""

import asyncio
import itertools
import os
import secrets
import threading
import time
import urllib.request
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import ray
from ray import serve
from ray.experimental import internal_kv
from starlette.responses import StreamingResponse

Figures = dict[str, Any]

TIMEOUT = 45  # for one request, call or object


def set_flag(name: str, raised: bool) -> None:
    """Every process of the cluster can see it."""
    internal_kv._internal_kv_put(f"tests/{name}", "1" if raised else "")


def flag(name: str) -> bool:
    return bool(internal_kv._internal_kv_get(f"tests/{name}"))


class Program:
    def __init__(self) -> None:
        self._errors: list[str] = []  # one for each attempt; empty if it succeeded
        self._ending = threading.Event()
        self._threads: list[threading.Thread] = []

    def _attempt(self, what: str, action: Callable[[], None]) -> None:
        try:
            action()
            self._errors.append("")
        except Exception as error:
            self._errors.append(f"{time.strftime('%X')} {what}: {error!r} {error}"[:400])
            self._ending.wait(0.5)

    def _repeat(self, action: Callable[[], None]) -> None:
        def loop() -> None:
            while not self._ending.is_set():
                action()

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()

    def _figures(self) -> Figures:
        return {}

    def attempts(self) -> int:
        return len(self._errors)

    def finish(self) -> Figures:
        assert all(each.is_alive() for each in self._threads), "a thread of the program failed"
        self._ending.set()
        for each in self._threads:
            each.join()
        figures = self._figures()
        failures = list(filter(None, self._errors))
        return {"succeeded": self._errors.count(""), "failures": failures, "figures": figures}


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise ValueError(f"{found!r}, where {wanted!r} was due")


# Serve

SECONDS = {"short": 0.5, "long": 5.0}
WORDS = [f"{n} " for n in range(10)]
SERVING = ("RUNNING", "PENDING_MIGRATION", "RECOVERING")  # the states that get requests


class Model:
    def __init__(self) -> None:
        if os.environ.get("VERSION") == "broken":
            raise ValueError("the weights are missing")
        while flag("slow-start"):
            time.sleep(0.2)

    async def answer(self, kind: str) -> str:
        await asyncio.sleep(SECONDS.get(kind) or float(kind))
        return kind

    async def stream(self) -> AsyncIterator[str]:
        for word in WORDS:
            await asyncio.sleep(0.3)
            yield word

    async def __call__(self, request: Any) -> Any:
        kind = request.query_params["kind"]
        return StreamingResponse(self.stream()) if kind == "streamed" else await self.answer(kind)


def application(options: dict[str, Any]) -> Any:
    """A builder, so that a RayService can name it too. The options are the deployment's."""
    return serve.deployment(Model).options(**{"max_ongoing_requests": 100} | options).bind()


def deploy(applications: dict[str, dict[str, Any]], proxies: str) -> None:
    serve.start(proxy_location=proxies, http_options={"host": "0.0.0.0"})
    for name, options in applications.items():
        serve.run(application(options), name=name, route_prefix=f"/{name}")


def replica_states() -> dict[str, dict[str, int]]:
    """For each application, how many replicas are in each state."""
    return {
        name: dict(each.deployments["Model"].replica_states)
        for name, each in serve.status().applications.items()
        if each.deployments
    }


def fetch(address: str, route: str, seconds: float) -> str:
    with urllib.request.urlopen(f"http://{address}:8000{route}", timeout=seconds) as reply:
        return str(reply.read().decode())


class Traffic(Program):
    """Short, long and streamed requests to every application, by HTTP and by handle.

    Nothing is retried. Like a load balancer, it takes turns among the proxies that say they are
    healthy.
    """

    def __init__(self, clients: int = 1) -> None:
        super().__init__()
        self._fewest: dict[str, int] = {}
        self._proxies: list[str] = []
        self._used: set[str] = set()
        self._turns = itertools.count()
        self.starting = False  # whether a replica is
        self._count_replicas()
        self._check_proxies()
        self._repeat(self._count_replicas)
        self._repeat(self._check_proxies)
        for name in list(self._fewest):
            handle = serve.get_app_handle(name)
            ways = {
                "HTTP": partial(self._by_http, name),
                "handle": partial(self._by_handle, handle, handle.options(stream=True)),
            }
            for way, kind, _ in itertools.product(ways, [*SECONDS, "streamed"], range(clients)):
                request = partial(ways[way], kind)
                self._repeat(partial(self._attempt, f"{kind} to {name} by {way}", request))

    def _by_http(self, name: str, kind: str) -> None:
        proxies = self._proxies
        proxy = proxies[next(self._turns) % len(proxies)]
        self._used.add(proxy)
        wanted = "".join(WORDS) if kind == "streamed" else kind
        expect(fetch(proxy, f"/{name}?kind={kind}", TIMEOUT), wanted)

    def _by_handle(self, handle: Any, streaming: Any, kind: str) -> None:
        if kind == "streamed":
            expect(list(streaming.stream.remote()), WORDS)
        else:
            expect(handle.answer.remote(kind).result(timeout_s=TIMEOUT), kind)

    def _check_proxies(self) -> None:
        healthy = []
        for node in ray.nodes():
            with suppress(OSError):
                if node["Alive"] and fetch(node["NodeManagerAddress"], "/-/healthz", 1):
                    healthy.append(node["NodeManagerAddress"])
        self._proxies = healthy or self._proxies
        self._ending.wait(0.5)

    def _count_replicas(self) -> None:
        with suppress(ray.exceptions.RayActorError):  # while the controller restarts
            applications = replica_states()
            self.starting = any("STARTING" in states for states in applications.values())
            for name, states in applications.items():
                serving = sum(states.get(state, 0) for state in SERVING)
                self._fewest[name] = min(serving, self._fewest.get(name, serving))
        self._ending.wait(0.25)

    def _figures(self) -> Figures:
        return {"fewest replicas": self._fewest, "proxies": sorted(self._used)}


# An actor pool


class Scorer:
    def score(self, number: int) -> tuple[int, int]:
        time.sleep(0.3)
        return number, number * number


def stuck_in_restart(named_like: type) -> Any:
    """An actor on the head, of a class with that name, that stays RESTARTING."""

    def begin(_: Any) -> None:
        while ray.get_runtime_context().was_current_actor_reconstructed:
            time.sleep(1)

    kind = type(named_like.__name__, (), {"__init__": begin})
    on_head = {"node:__internal_head__": 0.001}
    actor = ray.remote(num_cpus=0, resources=on_head, max_restarts=-1)(kind).remote()
    ray.get(actor.__ray_ready__.remote())
    ray.kill(actor, no_restart=False)
    return actor


class Pool(Program):
    """Keeps busy a pool of actors that Ray may restart, and whose calls it may retry."""

    def __init__(self, size: int, named: bool) -> None:
        super().__init__()
        scorer = ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=-1)(Scorer)
        names = [secrets.token_hex(4) if named else None for _ in range(size)]
        self._actors = [scorer.options(name=name).remote() for name in names]
        ray.get([each.score.remote(0) for each in self._actors])
        self._pool = ray.util.ActorPool(self._actors)
        self._numbers = itertools.count()
        self._repeat(partial(self._attempt, "a call", self._call))

    def _call(self) -> None:
        while self._pool.has_free():
            self._pool.submit(lambda each, number: each.score.remote(number), next(self._numbers))
        number, square = self._pool.get_next_unordered(TIMEOUT)
        expect(square, number * number)

    def _figures(self) -> Figures:
        restarts = []
        for each in self._actors:
            self._attempt("the last call", partial(self._last_call, each))
            restarts.append(ray._private.state.actors(each._actor_id.hex())["NumRestarts"])
            ray.kill(each)
        return {"restarts": restarts}

    def _last_call(self, scorer: Any) -> None:
        expect(ray.get(scorer.score.remote(3), timeout=TIMEOUT), (3, 9))


# Tasks


def square_slowly(number: int, seconds: float) -> int:
    time.sleep(seconds)
    return number * number


class Tasks(Program):
    """Keeps `slots` tasks running, which take half a CPU each and are never retried."""

    def __init__(self, slots: int, seconds: float) -> None:
        super().__init__()
        self._task = ray.remote(num_cpus=0.5, max_retries=0)(square_slowly)
        self._numbers, self._seconds = itertools.count(), seconds
        for _ in range(slots):
            self._repeat(partial(self._attempt, "a task", self._run))

    def _run(self) -> None:
        number = next(self._numbers)
        result = self._task.remote(number, self._seconds)
        expect(ray.get(result, timeout=TIMEOUT + self._seconds), number * number)


# Ray Data

BLOCKS, ROWS = 400, 40_000


class Doubler:
    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        time.sleep(1 if flag("slow-batches") else 0)
        return batch | {"double": 2 * batch["id"]}


class Pipeline(Program):
    """One pass over a dataset, through an actor pool. It is slow until `finish`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        set_flag("slow-batches", True)
        ray.data.DataContext.get_current().enable_progress_bars = False
        rows = ray.data.range(ROWS, override_num_blocks=BLOCKS)
        pool = ray.data.ActorPoolStrategy(size=size)
        self._dataset = rows.map_batches(Doubler, compute=pool, num_cpus=1)
        self._seen: Counter[tuple[int, int]] = Counter()
        self._reader = threading.Thread(
            target=self._attempt, args=("the dataset", self._read), daemon=True
        )
        self._reader.start()
        while self._reader.is_alive() and not self._seen:
            time.sleep(0.1)

    def _read(self) -> None:
        for batch in self._dataset.iter_batches(batch_size=None):
            self._seen.update(zip(batch["id"].tolist(), batch["double"].tolist(), strict=True))

    def attempts(self) -> int:
        return len(self._seen)

    def _figures(self) -> Figures:
        running = self._reader.is_alive()
        set_flag("slow-batches", False)
        self._reader.join()
        self._errors = list(filter(None, self._errors))
        for row in range(ROWS):
            times = self._seen.pop((row, 2 * row), 0)
            self._errors.append("" if times == 1 else f"row {row} came {times} times")
        self._errors += [f"a wrong row: {row}" for row in self._seen]
        return {"still running": running}


# Kept references

SHARD = 5 << 20


def shard(seed: int) -> bytes:
    return seed.to_bytes(4, "big") * (SHARD // 4)


class References(Program):
    """Results that cannot be made again, and that the driver fetches only at the end.

    Each worker first makes more than its object store holds, so that some of them are spilled.
    """

    def __init__(self, addresses: list[str], megabytes: int) -> None:
        super().__init__()
        stores = {n["NodeManagerAddress"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
        count = (megabytes << 20) // SHARD // len(addresses)
        self._kept: list[Any] = []
        for address in addresses:
            here = {f"node:{address}": 1}
            make = ray.remote(max_retries=0, num_cpus=0, resources=here)(shard)
            self._keep(make, count // 2)
            filling = int(stores[address]["object_store_memory"]) // SHARD
            passing = [make.remote(0) for _ in range(filling)]
            ray.wait(passing, num_returns=filling, fetch_local=False)
            del passing
            self._keep(make, count - count // 2)
        places = ray.experimental.get_object_locations(self._kept)
        self._spilled = sum(each["did_spill"] for each in places.values())

    def _keep(self, make: Any, count: int) -> None:
        self._kept += [make.remote(len(self._kept) + n) for n in range(count)]
        ray.wait(self._kept, num_returns=len(self._kept), fetch_local=False)

    def _check(self, seed: int) -> None:
        expect(zlib.crc32(ray.get(self._kept[seed], timeout=TIMEOUT)), zlib.crc32(shard(seed)))

    def _figures(self) -> Figures:
        for seed in range(len(self._kept)):
            self._attempt(f"object {seed}", partial(self._check, seed))
        self._kept.clear()
        return {"spilled": self._spilled}
